package resultset

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

var integerType = regexp.MustCompile(`^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM)$`)

func isDecimal(name string) bool {
	return strings.HasPrefix(name, "DECIMAL") && !strings.HasSuffix(name, "]")
}
func isFloat(name string) bool { return name == "FLOAT" || name == "DOUBLE" }

// valueType is a DuckDB type, taken apart as far as JSON cares.
type valueType struct {
	name     string // LIST, STRUCT, MAP, UNION, or a plain type as DuckDB spells it
	field    string // its name within a struct or union
	children []valueType
}

func parseType(text string) valueType {
	s := sqltext.Statement{Text: text, Tokens: sqltext.Scan(text)}
	last := len(s.Tokens) - 1
	switch {
	case s.At(last).Is("]"):
		return valueType{name: "LIST", children: []valueType{parseType(text[:strings.LastIndexByte(text, '[')])}}
	case !s.At(0).Is("STRUCT", "MAP", "UNION") || !s.At(1).Is("("):
		return valueType{name: strings.TrimSpace(text)}
	}
	t := valueType{name: s.At(0).Text}
	for start, i := 2, 3; i <= last; i++ {
		if i < last && (s.At(i).Depth != 1 || !s.At(i).Is(",")) {
			continue
		}
		// The fields of a ROW have no names, and some types are of several words.
		field, second := "", s.At(start+1)
		if t.name != "MAP" && start+1 < i && second.IsName() && !second.Is("WITH") {
			field, start = s.At(start).Text, start+1
		}
		child := parseType(text[s.At(start).Start:s.At(i).Start])
		child.field = field
		t.children, start = append(t.children, child), i+1
	}
	return t
}

// textOf is SQL for DuckDB's text for a value, but with the zero that it leaves out of -.5.
func textOf(value, typeName string) string {
	if isDecimal(typeName) {
		return fmt.Sprintf(`regexp_replace(%s::VARCHAR, '^(-?)\.', '\10.')`, value)
	}
	return value + "::VARCHAR"
}

// jsonOf is SQL for a value as JSON text, or NULL. DuckDB's own to_json writes NaN,
// which is not JSON, widens floats, and gives all the fields of a ROW one key.
func jsonOf(value string, t valueType, depth int) string {
	item := fmt.Sprintf("item%d", depth)
	inner := func(value string, t valueType) string { return "coalesce(" + jsonOf(value, t, depth+1) + ", 'null')" }
	joined := func(list, each string) string {
		return fmt.Sprintf("coalesce(list_aggregate(list_transform(%s, lambda %s: %s), 'string_agg', ','), '')", list, item, each)
	}
	var text string
	switch t.name {
	case "LIST":
		text = "'[' || " + joined(value, inner(item, t.children[0])) + " || ']'"
	case "MAP":
		text = "'{' || " + joined("map_entries("+value+")",
			"to_json(("+item+").key::VARCHAR)::VARCHAR || ':' || "+inner("("+item+").value", t.children[1])) + " || '}'"
	case "UNION":
		text = "CASE union_tag(" + value + ")::VARCHAR"
		for _, member := range t.children {
			tag := engine.Literal(member.field)
			text += " WHEN " + tag + " THEN '{' || " + key(member) + inner("union_extract("+value+", "+tag+")", member) + " || '}'"
		}
		text += " END"
	case "STRUCT":
		fields := make([]string, len(t.children))
		for i, field := range t.children {
			fields[i] = key(field) + inner(fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), field)
		}
		if text = "concat_ws(',', " + strings.Join(fields, ", ") + ")"; t.children[0].field == "" {
			text = "'[' || " + text + " || ']'"
		} else {
			text = "'{' || " + text + " || '}'"
		}
	default:
		return plainJSON(value, t.name)
	}
	return "CASE WHEN " + value + " IS NOT NULL THEN " + text + " END"
}

func key(field valueType) string {
	if field.field == "" {
		return ""
	}
	name, _ := json.Marshal(field.field) // A string always marshals.
	return engine.Literal(string(name)+":") + " || "
}

func plainJSON(value, typeName string) string {
	var text string
	switch {
	case typeName == "BOOLEAN" || integerType.MatchString(typeName) || isDecimal(typeName):
		return textOf(value, typeName)
	case isFloat(typeName):
		text = `CASE WHEN isfinite(@) THEN @::VARCHAR WHEN isnan(@) THEN '"NaN"' WHEN @ > 0 THEN '"Infinity"' WHEN @ < 0 THEN '"-Infinity"' END`
	case typeName == "TIMESTAMP WITH TIME ZONE":
		text = `'"' || CASE WHEN isfinite(@) THEN regexp_replace(make_timestamp(epoch_us(@))::VARCHAR, ' (\d)', 'T\1') || 'Z' ELSE @::VARCHAR END || '"'`
	case typeName == "JSON" || typeName == "VARIANT":
		// These may hold NaN too. The pattern steps over strings, so the word is quoted only where it is a value.
		text = `CASE WHEN @ IS NOT NULL THEN regexp_replace(regexp_replace(json(@::JSON)::VARCHAR,
			'("(?:[^"\\]|\\.)*")|(?i:(-?(?:nan|inf(?:inity)?)))', e'\\1\x01\\2\x01', 'g').replace(e'\x01\x01', ''), '\x01', '"', 'g') END`
	default:
		text = "to_json(@::VARCHAR)::VARCHAR"
	}
	return strings.ReplaceAll(text, "@", value)
}
