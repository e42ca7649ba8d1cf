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
	"TIMESTAMP": "timestamp", "TIMESTAMP_S": "timestamp_s", "TIMESTAMP_MS": "timestamp_ms", "TIMESTAMP_NS": "timestamp_ns", "TIMESTAMP WITH TIME ZONE": "timestamptz",
	"VARCHAR": "varchar", "BLOB": "blob", "UUID": "uuid", "JSON": "json", "VARIANT": "variant", "GEOMETRY": "geometry",
}

// convertedTypes lose no value. DuckLake has HUGEINT, but stores it as a DOUBLE.
var convertedTypes = map[string]string{"ENUM": "varchar", "BIT": "varchar", "BIGNUM": "varchar", "HUGEINT": "decimal(38,0)", "UHUGEINT": "decimal(38,0)"}

// limit is a condition on a row whose value would not survive.
type limit struct{ what, exceeded string }

var limits = map[string]limit{
	"HUGEINT":             {"a number of more than 38 digits", "@ IS NOT NULL AND TRY_CAST(@ AS DECIMAL(38, 0)) IS NULL"},
	"UHUGEINT":            {"a number of more than 38 digits", "@ IS NOT NULL AND TRY_CAST(@ AS DECIMAL(38, 0)) IS NULL"},
	"TIME WITH TIME ZONE": {"a time with an offset", "timezone(@) <> 0"},
	"INTERVAL": {"an interval that is negative, very long or finer than a millisecond",
		"microsecond(@) % 1000 <> 0 OR contains(@::VARCHAR, '-') OR hour(@) >= 1193"},
}

// typeParser reads a type as DuckDB spells it.
type typeParser struct {
	text      string
	tokens    []sqltext.Token
	converted bool
	limits    []limit
}

// parse reads the whole of the parser's tokens into c. value is SQL for the column's value.
func (p *typeParser) parse(c *foreign.Column, value string, depth int) {
	tokens, last := p.tokens, len(p.tokens)-1
	inner := func(tokens []sqltext.Token, name, value, wrap string) {
		child, nested := foreign.Column{Name: name}, typeParser{text: p.text, tokens: tokens}
		nested.parse(&child, value, depth+1)
		for _, l := range nested.limits {
			p.limits = append(p.limits, limit{l.what, strings.Replace(wrap, "\x00", l.exceeded, 1)})
		}
		c.Children, p.converted = append(c.Children, child), p.converted || nested.converted
	}
	item := fmt.Sprint("item", depth)
	anyOf := func(list string) string {
		return "list_bool_or(list_transform(" + list + ", lambda " + item + ": \x00))"
	}
	switch {
	case last < 0 || depth > foreign.MaxDepth:
		c.Unsupported = "a type nested too deeply"
	case last > 1 && tokens[last].Is("]"):
		open := last - 1
		if !tokens[open].Is("[") { // of a fixed length
			open, p.converted = open-1, true
		}
		c.Type = "list"
		inner(tokens[:open], "element", item, anyOf(value))
	case tokens[0].Is("MAP") && len(arguments(tokens)) == 2:
		c.Type = "map"
		inner(arguments(tokens)[0], "key", item, anyOf("map_keys("+value+")"))
		inner(arguments(tokens)[1], "value", item, anyOf("map_values("+value+")"))
	case tokens[0].Is("STRUCT"):
		c.Type = "struct"
		for i, field := range arguments(tokens) {
			inner(field[1:], field[0].Text, fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), "\x00")
		}
	default:
		p.plain(c, p.text[tokens[0].Start:tokens[last].End], value)
	}
}

func (p *typeParser) plain(c *foreign.Column, spelled, value string) {
	name, _, _ := strings.Cut(spelled, "(")
	name, _, _ = strings.Cut(name, " COLLATE ")
	switch {
	case name == "DECIMAL":
		c.Type = strings.ToLower(spelled)
	case sameTypes[name] != "":
		c.Type, p.converted = sameTypes[name], p.converted || name != spelled
	case convertedTypes[name] != "":
		c.Type, p.converted = convertedTypes[name], true
	default:
		c.Unsupported = "type " + spelled
	}
	if l, ok := limits[name]; ok {
		p.limits = append(p.limits, limit{l.what, "(" + strings.ReplaceAll(l.exceeded, "@", value) + ")"})
	}
}

// arguments splits NAME(a, b) at its own commas.
func arguments(tokens []sqltext.Token) [][]sqltext.Token {
	var all [][]sqltext.Token
	for start, i := 2, 2; i < len(tokens); i++ {
		if i > start && (i == len(tokens)-1 || tokens[i].Is(",") && tokens[i].Depth == tokens[0].Depth+1) {
			all, start = append(all, tokens[start:i]), i+1
		}
	}
	return all
}
