package duckdb

import (
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// sameTypes are DuckDB's names for the types that DuckLake has too.
var sameTypes = map[string]string{
	"BOOLEAN": "boolean", "TINYINT": "int8", "SMALLINT": "int16", "INTEGER": "int32", "BIGINT": "int64",
	"UTINYINT": "uint8", "USMALLINT": "uint16", "UINTEGER": "uint32", "UBIGINT": "uint64", "FLOAT": "float32", "DOUBLE": "float64",
	"DATE": "date", "TIME": "time", "TIME_NS": "time_ns", "TIME WITH TIME ZONE": "timetz", "INTERVAL": "interval",
	"TIMESTAMP": "timestamp", "TIMESTAMP_S": "timestamp_s", "TIMESTAMP_MS": "timestamp_ms", "TIMESTAMP_NS": "timestamp_ns",
	"TIMESTAMP WITH TIME ZONE": "timestamptz",
	"VARCHAR":                  "varchar", "BLOB": "blob", "UUID": "uuid", "JSON": "json", "VARIANT": "variant", "GEOMETRY": "geometry",
}

// convertedTypes lose no value. DuckLake has HUGEINT, but stores it as a DOUBLE.
var convertedTypes = map[string]string{
	"ENUM": "varchar", "BIT": "varchar", "BIGNUM": "varchar", "HUGEINT": "decimal(38,0)", "UHUGEINT": "decimal(38,0)",
}

// limit is a condition on a row whose value would not survive.
type limit struct{ what, exceeded string }

var limits = map[string]limit{
	"HUGEINT":             {"a number of more than 38 digits", "@ IS NOT NULL AND TRY_CAST(@ AS DECIMAL(38, 0)) IS NULL"},
	"UHUGEINT":            {"a number of more than 38 digits", "@ IS NOT NULL AND TRY_CAST(@ AS DECIMAL(38, 0)) IS NULL"},
	"TIME WITH TIME ZONE": {"a time with an offset", "date_part('timezone', @) <> 0"},
	"INTERVAL": {"an interval that is negative, very long or finer than a millisecond",
		"microsecond(@) % 1000 <> 0 OR contains(@::VARCHAR, '-') OR hour(@) >= 1193"},
}

// converter turns a type into a column, and finds what that takes.
type converter struct {
	converted bool
	limits    []limit
}

// convert gives c the type t. value is SQL for the column's value.
func (p *converter) convert(c *foreign.Column, t sqltext.Type, value string, depth int) {
	inner := func(t sqltext.Type, name, value, wrap string) {
		child, nested := foreign.Column{Name: name}, converter{}
		nested.convert(&child, t, value, depth+1)
		for _, l := range nested.limits {
			p.limits = append(p.limits, limit{l.what, strings.Replace(wrap, "\x00", l.exceeded, 1)})
		}
		c.Children = append(c.Children, child)
		p.converted = p.converted || nested.converted
	}
	item := fmt.Sprint("item", depth)
	anyOf := func(list string) string {
		return "list_bool_or(list_transform(" + list + ", lambda " + item + ": \x00))"
	}
	switch {
	case depth > foreign.MaxDepth:
		c.Unsupported = "a type nested too deeply"
	case t.Name == "LIST":
		c.Type = "list"
		p.converted = !strings.HasSuffix(t.Text, "[]") // it had a fixed length
		inner(t.Children[0], "element", item, anyOf(value))
	case t.Name == "MAP":
		c.Type = "map"
		inner(t.Children[0], "key", item, anyOf("map_keys("+value+")"))
		inner(t.Children[1], "value", item, anyOf("map_values("+value+")"))
	case t.Name == "STRUCT":
		c.Type = "struct"
		for i, field := range t.Children {
			inner(field, field.Field, fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), "\x00")
		}
	default:
		p.plain(c, t.Text, value)
	}
}

func (p *converter) plain(c *foreign.Column, spelled, value string) {
	name, _, _ := strings.Cut(spelled, "(")
	name, _, _ = strings.Cut(name, " COLLATE ")
	switch {
	case name == "DECIMAL":
		c.Type = strings.ToLower(spelled)
	case sameTypes[name] != "":
		c.Type = sameTypes[name]
		p.converted = p.converted || name != spelled
	case convertedTypes[name] != "":
		c.Type, p.converted = convertedTypes[name], true
	default:
		c.Unsupported = "type " + spelled
	}
	if l, ok := limits[name]; ok {
		p.limits = append(p.limits, limit{l.what, "(" + strings.ReplaceAll(l.exceeded, "@", value) + ")"})
	}
}
