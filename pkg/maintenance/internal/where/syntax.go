package where

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// node is an expression as DuckDB's json_serialize_sql gives it.
type node map[string]any

type syntaxError string

func (e syntaxError) Error() string { return string(e) }

func parse(ctx context.Context, conn *engine.Conn, expression string) (node, error) {
	var encoded string
	if err := conn.Get(ctx, "SELECT json_serialize_sql("+engine.Literal("SELECT "+expression)+")::VARCHAR", &encoded); err != nil {
		return nil, err
	}
	var parsed struct {
		Message    string `json:"error_message"`
		Statements []struct {
			Node struct {
				Values []node `json:"select_list"`
			}
		}
	}
	// DuckDB writes a number beyond a double's range as Infinity, which is no JSON.
	decoder := json.NewDecoder(strings.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&parsed); err != nil {
		return nil, syntaxError("it is nested too deeply, or has a number that is out of range")
	}
	if len(parsed.Statements) != 1 || len(parsed.Statements[0].Node.Values) != 1 {
		return nil, syntaxError(parsed.Message)
	}
	return parsed.Statements[0].Node.Values[0], nil
}

// spell turns a node back into SQL.
func (n node) spell(ctx context.Context, conn *engine.Conn) (string, error) {
	encoded, err := json.Marshal(n)
	if err != nil {
		return "", err
	}
	const statement = `{"statements": [{"node": {"type": "SELECT_NODE", "select_list": [%s],
		"from_table": {"type": "EMPTY"}, "aggregate_handling": "STANDARD_HANDLING", "cte_map": {}}}]}`
	var query string
	err = conn.Get(ctx, "SELECT json_deserialize_sql("+engine.Literal(fmt.Sprintf(statement, encoded))+")", &query)
	return "(" + strings.TrimPrefix(query, "SELECT ") + ")", err
}

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) children() (children []node) {
	list, _ := n["children"].([]any)
	for _, item := range list {
		child, _ := item.(map[string]any)
		children = append(children, child)
	}
	return children
}

// name is the dotted name of a column, or nil for any other node.
func (n node) name() (parts []string) {
	list, _ := n["column_names"].([]any)
	for _, part := range list {
		parts = append(parts, fmt.Sprint(part))
	}
	return parts
}

// constantText is the value of a string constant, or "".
func (n node) constantText() string { return n.child("value").text("value") }

// descendants returns the node and all within it.
func (n node) descendants() (all []node) {
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			all = append(all, value)
			for _, field := range value {
				walk(field)
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk(map[string]any(n))
	return all
}

func (n node) has(classes ...string) bool {
	return slices.ContainsFunc(n.descendants(), func(inner node) bool { return slices.Contains(classes, inner.text("class")) })
}
