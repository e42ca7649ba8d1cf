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

// textOf is SQL for DuckDB's text for a value, but with the zero that it leaves out of -.5.
func textOf(value, typeName string) string {
	if isDecimal(typeName) {
		return fmt.Sprintf(`regexp_replace(%s::VARCHAR, '^(-?)\.', '\10.')`, value)
	}
	return value + "::VARCHAR"
}

// jsonOf is SQL for a value as JSON text, or NULL. DuckDB's own to_json writes NaN,
// which is not JSON, widens floats, and gives all the fields of a ROW one key.
func jsonOf(value string, t sqltext.Type, depth int) string {
	item := fmt.Sprintf("item%d", depth)
	inner := func(value string, t sqltext.Type) string {
		return "coalesce(" + jsonOf(value, t, depth+1) + ", 'null')"
	}
	joined := func(list, each string) string {
		return fmt.Sprintf("coalesce(list_aggregate(list_transform(%s, lambda %s: %s), 'string_agg', ','), '')", list, item, each)
	}
	var text string
	switch t.Name {
	case "LIST":
		text = "'[' || " + joined(value, inner(item, t.Children[0])) + " || ']'"
	case "MAP":
		text = "'{' || " + joined("map_entries("+value+")",
			"to_json(("+item+").key::VARCHAR)::VARCHAR || ':' || "+inner("("+item+").value", t.Children[1])) + " || '}'"
	case "UNION":
		text = "CASE union_tag(" + value + ")::VARCHAR"
		for _, member := range t.Children {
			tag := engine.Literal(member.Field)
			text += " WHEN " + tag + " THEN '{' || " + key(member) + inner("union_extract("+value+", "+tag+")", member) + " || '}'"
		}
		text += " END"
	case "STRUCT":
		if len(t.Children) == 0 {
			text = "'{}'"
			break
		}
		fields := make([]string, len(t.Children))
		for i, field := range t.Children {
			fields[i] = key(field) + inner(fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), field)
		}
		text = "concat_ws(',', " + strings.Join(fields, ", ") + ")"
		if t.Children[0].Field == "" {
			text = "'[' || " + text + " || ']'"
		} else {
			text = "'{' || " + text + " || '}'"
		}
	default:
		return plainJSON(value, t.Name)
	}
	return "CASE WHEN " + value + " IS NOT NULL THEN " + text + " END"
}

func key(field sqltext.Type) string {
	if field.Field == "" {
		return ""
	}
	name, _ := json.Marshal(field.Field) // A string always marshals.
	return engine.Literal(string(name)+":") + " || "
}

func plainJSON(value, typeName string) string {
	var text string
	switch {
	case typeName == "BOOLEAN" || integerType.MatchString(typeName) || isDecimal(typeName):
		return textOf(value, typeName)
	case isFloat(typeName):
		text = `CASE WHEN isfinite(@) THEN @::VARCHAR WHEN isnan(@) THEN '"NaN"'
			WHEN @ > 0 THEN '"Infinity"' WHEN @ < 0 THEN '"-Infinity"' END`
	case typeName == "TIMESTAMP WITH TIME ZONE":
		text = `'"' || CASE WHEN isfinite(@) THEN regexp_replace(make_timestamp(epoch_us(@))::VARCHAR, ' (\d)', 'T\1') || 'Z'
			ELSE @::VARCHAR END || '"'`
	case typeName == "JSON" || typeName == "VARIANT":
		// These may hold NaN too. The pattern steps over strings, so the word is quoted only where it is a value.
		text = `CASE WHEN @ IS NOT NULL THEN regexp_replace(regexp_replace(json(@::JSON)::VARCHAR,
			'("(?:[^"\\]|\\.)*")|(?i:(-?(?:nan|inf(?:inity)?)))', e'\\1\x01\\2\x01', 'g').replace(e'\x01\x01', ''),
			'\x01', '"', 'g') END`
	default:
		text = "to_json(@::VARCHAR)::VARCHAR"
	}
	return strings.ReplaceAll(text, "@", value)
}
