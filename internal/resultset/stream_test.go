package resultset

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/engine"
)

type collector struct {
	json    bool
	columns []Column
	rows    [][]Value
	stop    error
}

func (c *collector) JSON() bool                     { return c.json }
func (c *collector) Columns(columns []Column) error { c.columns = columns; return nil }
func (c *collector) Row(row []Value) error          { c.rows = append(c.rows, slices.Clone(row)); return c.stop }

func connect(t *testing.T) *engine.Conn {
	t.Helper()
	e, err := engine.Open(engine.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	conn, err := e.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestValuesAsJSON(t *testing.T) {
	conn := connect(t)
	for expression, want := range map[string]string{
		"170141183460469231731687303715884105727::HUGEINT": "170141183460469231731687303715884105727",
		"[-0.5::DECIMAL(3,3), NULL]":                       "[-0.500,null]",
		"['nan', '-inf', '0.1']::FLOAT[]":                  `["NaN","-Infinity",0.1]`,
		"[]::INT[]":                                        "[]",
		"[[1], NULL]::INT[1][]":                            "[[1],null]",
		`{'a "b", c]': TIMESTAMPTZ '2020-01-01 00:00:00.5+02', 'with': 1}`: `{"a \"b\", c]":"2019-12-31T22:00:00.5Z","with":1}`,
		"ROW(1, TIMESTAMPTZ 'infinity', 1.5::DECIMAL(9,2), {x: true})":     `[1,"infinity",1.50,{"x":true}]`,
		"MAP {1: ['a'], 2: NULL}":                            `{"1":["a"],"2":null}`,
		"union_value(b := 'x')::UNION(a INT, b VARCHAR)":     `{"b":"x"}`,
		"{a: [1, 'nan'::DOUBLE], s: 'NaN \"inf\"'}::VARIANT": `{"a":[1.0,"NaN"],"s":"NaN \"inf\""}`,
		"e'{\"a\":\\n 12345678901234567890123}'::JSON":       `{"a":12345678901234567890123}`,
		"'a,b]'::ENUM('a,b]')":                               `"a,b]"`,
		`'\xAA'::BLOB`:                                       `"\\xAA"`,
	} {
		got := &collector{json: true}
		err := Stream(t.Context(), conn, "SELECT "+expression, got)
		if err != nil || got.rows[0][0].Text != want {
			t.Errorf("%s: %v, %v; want %s", expression, got.rows, err, want)
		}
	}
}

func TestEveryTypeIsValidJSONAndKeepsItsNulls(t *testing.T) {
	conn := connect(t)
	for _, asJSON := range []bool{true, false} {
		got := &collector{json: asJSON}
		err := Stream(t.Context(), conn, "FROM test_all_types()", got)
		if err != nil || len(got.rows) != 3 {
			t.Fatal(len(got.rows), err)
		}
		for r, row := range got.rows {
			for i, value := range row {
				if value.Null != (r == 2) || asJSON && !value.Null && !json.Valid([]byte(value.Text)) {
					t.Errorf("%s, row %d: %+v", got.columns[i].Name, r, value)
				}
			}
		}
	}
}

func TestTextSurvivesThePipe(t *testing.T) {
	got := &collector{}
	query := `SELECT * FROM (VALUES (NULL), (''), ('"'), (e'a\r\n,"b'), (chr(0)), (repeat('"x', 300000)), (NULL))`
	if err := Stream(t.Context(), connect(t), query, got); err != nil {
		t.Fatal(err)
	}
	want := []Value{{Null: true}, {}, {Text: `"`}, {Text: "a\r\n,\"b"}, {Text: "\x00"}, {Text: strings.Repeat(`"x`, 300000)}, {Null: true}}
	if !slices.Equal(slices.Concat(got.rows...), want) {
		t.Errorf("got %.200v", got.rows)
	}
}

func TestStatementsOtherThanSelect(t *testing.T) {
	conn := connect(t)
	if err := conn.Exec(t.Context(), "CREATE TABLE t AS SELECT 1 AS a"); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"SHOW TABLES": "t", "SUMMARIZE t": "a", "DESC t": "a", "TABLE t": "1", "VALUES (2)": "2", "(FROM t) -- end": "1",
		"WITH x AS (FROM t) UNPIVOT x ON a": "a",
	} {
		got := &collector{}
		err := Stream(t.Context(), conn, query, got)
		if err != nil || got.rows[0][0].Text != want {
			t.Errorf("%s: %v, %v", query, got.rows, err)
		}
	}
}

func TestASinkCanStopAnEndlessQuery(t *testing.T) {
	got := &collector{stop: errors.New("enough")}
	err := Stream(t.Context(), connect(t), "FROM range(1e13::BIGINT)", got)
	if !errors.Is(err, got.stop) || len(got.rows) != 1 {
		t.Errorf("%d rows, %v", len(got.rows), err)
	}
}

func TestRowsKeepTheirOrderAcrossThreads(t *testing.T) {
	conn := connect(t)
	if err := conn.Exec(t.Context(), "SET threads = 4; CREATE TABLE t AS FROM range(400000)"); err != nil {
		t.Fatal(err)
	}
	for _, query := range []string{
		"FROM t",
		"SELECT 399999 - range AS n FROM t ORDER BY n",
		"FROM t WHERE range < 200000 UNION ALL FROM t WHERE range >= 200000",
	} {
		got := &collector{}
		err := Stream(t.Context(), conn, query, got)
		if err != nil || len(got.rows) != 400000 {
			t.Fatal(len(got.rows), err)
		}
		for i, row := range got.rows {
			if row[0].Text != strconv.Itoa(i) {
				t.Fatalf("%s: row %d is %s", query, i, row[0].Text)
			}
		}
	}
}
