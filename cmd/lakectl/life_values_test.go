package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/laketest"
)

// valueType is a type with the values that tend to go wrong.
type valueType struct {
	sql string
	// series is SQL for an ordinary value that differs for each i.
	series string
	// edges are DuckDB's text for values.
	edges  []string
	wider  []string
	weight int
}

const someTime = "TIMESTAMP '2025-12-30 22:00:00' + INTERVAL (i * 17) HOUR"

var valueTypes = []valueType{
	{"INTEGER", "i % 4", []string{"0", "-1", "2147483647", "-2147483648"}, []string{"BIGINT", "DOUBLE", "DECIMAL(18, 3)"}, 4},
	{"VARCHAR", "'v' || i", []string{
		"", "NULL", "it's \"q\" \\ ,", "é😀", "row {SNAPSHOT_ID}", "{METADATA_CATALOG}", "a=b/c %20", strings.Repeat("é", 300),
	}, nil, 6},
	{"DOUBLE", "i / 4", []string{"0.0", "-0.0", "nan", "inf", "-inf", "0.1", "1e300", "5e-324"}, nil, 6},
	{"BLOB", "unhex('00ff' || (10 + i))", []string{"", "ab", `\x00`, `\xFF\x00'`}, nil, 4},
	{"FLOAT", "i / 10", []string{"0.0", "-0.0", "nan", "0.1", "3.4028235e38"}, []string{"DOUBLE"}, 2},
	{"BOOLEAN", "i % 2", []string{"true", "false"}, nil, 1},
	{"TINYINT", "i", []string{"-128", "127"}, []string{"SMALLINT", "BIGINT", "FLOAT"}, 1},
	{"SMALLINT", "i", []string{"-32768", "32767"}, []string{"INTEGER"}, 1},
	{"BIGINT", "i", []string{"-9223372036854775808", "9223372036854775807", "9007199254740993"}, nil, 1},
	{"HUGEINT", "i", []string{"0", "9007199254740993", "-170141183460469231731687303715884105727"}, nil, 1},
	{"UTINYINT", "i", []string{"0", "255"}, []string{"USMALLINT", "INTEGER"}, 1},
	{"USMALLINT", "i", []string{"0", "65535"}, []string{"UINTEGER"}, 1},
	{"UINTEGER", "i", []string{"0", "4294967295"}, []string{"UBIGINT", "BIGINT"}, 1},
	{"UBIGINT", "i", []string{"0", "18446744073709551615"}, nil, 1},
	{"UHUGEINT", "i", []string{"0", "9007199254740993"}, nil, 1},
	{"DECIMAL(4,1)", "i / 2", []string{"-999.9", "999.9", "0.0"}, []string{"DECIMAL(18, 3)", "DECIMAL(38, 10)"}, 1},
	{"DECIMAL(18,3)", "i / 8", []string{"-999999999999999.999", "0.001"}, nil, 1},
	{"DECIMAL(38,10)", "i / 8", []string{"-9999999999999999999999999999.9999999999", "0.0000000001"}, nil, 1},
	{"UUID", "md5(i::VARCHAR)", []string{"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}, nil, 1},
	{"DATE", someTime, []string{"1970-01-01", "0044-03-15 (BC)", "9999-12-31", "infinity", "-infinity"}, []string{"TIMESTAMP"}, 2},
	{"TIMESTAMP", someTime, []string{"1969-12-31 23:59:59.999999", "9999-12-31 23:59:59", "infinity", "-infinity"}, nil, 2},
	{"TIMESTAMPTZ", someTime, []string{"1969-12-31 23:59:59.999999+00", "2026-03-29 01:30:00+05:30", "infinity"}, nil, 2},
	{"TIMESTAMP_S", someTime, []string{"1969-12-31 23:59:59", "9999-12-31 23:59:59"}, nil, 1},
	{"TIMESTAMP_MS", someTime, []string{"1969-12-31 23:59:59.999"}, nil, 1},
	{"TIMESTAMP_NS", someTime, []string{"1969-12-31 23:59:59.999999999", "2262-04-11 00:00:00.000000001"}, nil, 1},
	{"TIME", someTime, []string{"00:00:00", "23:59:59.999999", "24:00:00"}, nil, 1},
	{"TIME_NS", "(" + someTime + ")::TIME::VARCHAR", []string{"00:00:00.000000001"}, nil, 1},
	{"TIMETZ", "(" + someTime + ")::TIME", []string{"12:00:00+00", "12:00:00+05:30"}, nil, 1},
	{"INTERVAL", "to_days(i::INTEGER)", []string{"1 month", "30 days", "1 microsecond", "00:00:00.001"}, nil, 1},
	{"JSON", "to_json([i])", []string{"null", `{"a": 1.0,  "a": "é"}`, `"text"`}, nil, 1},
	{"VARIANT", "i", []string{"1", "text"}, nil, 1},
	{"GEOMETRY", "'POINT (' || i || ' 0.1)'", []string{"POINT EMPTY", "LINESTRING (0 0, 1e100 -2)"}, nil, 1},
	{"INTEGER[]", "[i, NULL]", []string{"[]", "[NULL]", "[1, 2]"}, nil, 3},
	{"DOUBLE[]", "[i / 4]", []string{"[0.0]", "[-0.0]", "[]", "[nan]"}, nil, 2},
	{"VARCHAR[]", "['v' || i]", []string{"[]", "['']", "['NULL', NULL]", "['a, b']"}, nil, 1},
	{`STRUCT(a INTEGER, "b c" VARCHAR)`, `{'a': i, 'b c': 'v' || i}`, []string{"{'a': NULL, 'b c': NULL}", "{'a': 1, 'b c': ''}"}, nil, 2},
	{"MAP(VARCHAR, INTEGER)", "MAP {'k' || i: i}", []string{"{}", "{a=NULL}"}, nil, 1},
}

// DuckDB folds only ASCII, so the two with an umlaut are different names.
var (
	tableNames  = []string{"t", "über", "Über", `it's a "t".x`}
	columnNames = []string{"a", "b", "Größe in €", `se"lect`, "k=v", "_x.y"}
)

func ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (l *life) drawType() valueType {
	var weighted []valueType
	for _, kind := range valueTypes {
		weighted = append(weighted, slices.Repeat([]valueType{kind}, kind.weight)...)
	}
	kind := oneOf(l, weighted...)
	if kind.sql == "TIME_NS" && l.format == "1.1" { // where lakectl reads no such table; see TestDuckLakePy
		return typeOf("TIME")
	}
	return kind
}

// typeOf finds a type as DESCRIBE spells it. A struct that has been altered has only NULLs.
func typeOf(sql string) valueType {
	sql = strings.Replace(sql, " WITH TIME ZONE", "TZ", 1)
	if at := slices.IndexFunc(valueTypes, func(kind valueType) bool { return kind.sql == sql }); at >= 0 {
		return valueTypes[at]
	}
	return valueType{sql: sql, series: "NULL"}
}

// drawValue is SQL for a column's value in the row i: a series, or a few edges in turn, which makes a writer use a dictionary.
func (l *life) drawValue(sql string) string {
	kind := typeOf(sql)
	if len(kind.edges) == 0 || l.oneIn(2) {
		return "CAST(" + kind.series + " AS " + sql + ")"
	}
	var texts []string
	for range 1 + l.below(3) {
		if l.oneIn(6) {
			texts = append(texts, "NULL")
		} else {
			texts = append(texts, laketest.Quote(oneOf(l, kind.edges...)))
		}
	}
	return fmt.Sprintf("CAST(([%s]::VARCHAR[])[1 + i %% %d] AS %s)", strings.Join(texts, ", "), len(texts), sql)
}

// drawRows is a query for new rows: so few that they are inlined, or enough for a file. With reuse, some of their ids are in use.
func (l *life) drawRows(columns []column, reuse bool) string {
	count := oneOf(l, 12, 12, 24, 1, 3, 6)
	first := l.nextID
	if reuse {
		first = max(first-count, 0) * l.below(2)
	}
	l.nextID = max(l.nextID, first+count)
	var values []string
	for _, c := range columns {
		value := fmt.Sprintf("CAST(i + %d AS %s)", first, c.sqlType)
		if c.name != "id" {
			value = l.drawValue(c.sqlType)
		}
		values = append(values, value+" AS "+ident(c.name))
	}
	return fmt.Sprintf("SELECT %s FROM range(%d) r(i)", strings.Join(values, ", "), count)
}

func (l *life) drawColumns() []column {
	columns := []column{{"id", "INTEGER"}}
	for range 1 + l.below(2) {
		if name := oneOf(l, columnNames...); !hasColumn(columns, name) {
			columns = append(columns, column{name, l.drawType().sql})
		}
	}
	return columns
}

func hasColumn(columns []column, name string) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return c.name == name })
}

// drawCondition takes a few rows or many, by a lookup or by a scan.
func (l *life) drawCondition(t *table) string {
	some := l.below(l.nextID + 1)
	conditions := []string{"id % 2 = 0", "id % 7 = 1", fmt.Sprint("id = ", some), fmt.Sprint("id < ", some), "true"}
	return oneOf(l, append(conditions, oneOf(l, t.probes...).condition)...)
}

// drawChange is an INSERT, a DELETE or an UPDATE, with @ for the table.
func (l *life) drawChange(t *table, kind string) string {
	switch c := t.columns[len(t.columns)-1]; {
	case kind == "insert":
		return "INSERT INTO @ " + l.drawRows(t.columns, false)
	case kind == "delete" || c.name == "id":
		return "DELETE FROM @ WHERE " + l.drawCondition(t)
	default:
		value := regexp.MustCompile(`\bi\b`).ReplaceAllString(l.drawValue(c.sqlType), "(id::BIGINT % 50)")
		return "UPDATE @ SET " + ident(c.name) + " = " + value + " WHERE " + l.drawCondition(t)
	}
}

func (l *life) drawPartitioning(t *table) string {
	var keys []string
	for range 1 + l.below(4)/3 {
		c := oneOf(l, t.columns...)
		name := ident(c.name)
		choices := []string{fmt.Sprintf("bucket(%d, %s)", 2+l.below(2), oneOf(l, "id", name))}
		switch {
		case c.sqlType == "DATE":
			choices = append(choices, "year("+name+")", "month("+name+")", "day("+name+")")
		case strings.HasPrefix(c.sqlType, "TIMESTAMP"):
			choices = append(choices, "year("+name+")", "month("+name+")", "day("+name+")", "hour("+name+")")
		case c.name != "id":
			choices = append(choices, name, name)
		}
		keys = append(keys, oneOf(l, choices...))
	}
	return strings.Join(slices.Compact(keys), ", ")
}
