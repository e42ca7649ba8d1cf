package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

// BenchmarkLoad loads ten million rows into a new table, beside CREATE TABLE AS on DuckDB's own reader.
func BenchmarkLoad(b *testing.B) {
	const mixed = `i, md5(i::VARCHAR) AS name, hash(i) % 1000000 / 100 AS price, DATE '2020-01-01' + (i % 2000)::INT AS day,
		i % 2 = 0 AS even, TIMESTAMP '2026-01-01' + to_seconds(i) AS moment`
	for _, c := range []struct{ name, columns, writing, reading string }{
		{"mixed.csv", mixed, "", "read_csv(%s)"},
		{"mixed.jsonl", mixed, "", "read_json(%s)"},
		{
			"numbers.csv", "i, hash(i) % 100 AS a, hash(i, 1) % 100000 AS b, hash(i, 2) % 10 AS c, hash(i, 3) / 2 ** 64 AS x", "",
			"read_csv(%s)",
		},
		{
			"nested.jsonl", "i, {city: 'c' || i % 500, zip: i % 99999} AS place, ['t' || i % 7, 't' || i % 11] AS tags", "",
			"read_json(%s)",
		},
		{
			"lines.csv",
			"i, 'Street ' || i % 9000 || chr(10) || 'City, ' || i % 700 AS address, hash(i) % 1000000 / 100 AS price", "",
			"read_csv(%s)",
		},
		{
			"shapes.jsonl",
			`i, 'e' || i % 50 AS event, [{page: '/p/' || i % 900, v: i % 77}::JSON, {v: 'x', price: i % 1000 / 8}::JSON,
				[1, 2]::JSON][1 + i % 3] AS payload`, "",
			"read_json(%s)",
		},
		{
			"german.csv",
			"i, replace((i / 100)::VARCHAR, '.', ',') AS price, DATE '2020-01-01' + (i % 2000)::INT AS day, md5(i::VARCHAR) AS name",
			"(DELIMITER ';', DATEFORMAT '%d.%m.%Y')", "read_csv(%s, decimal_separator = ',', dateformat = '%%d.%%m.%%Y')",
		},
	} {
		b.Run(c.name, func(b *testing.B) {
			file := filepath.Join(b.TempDir(), c.name)
			laketest.Plain(b).Exec("COPY (SELECT " + c.columns + " FROM range(10000000) r(i)) TO " + laketest.Quote(file) + c.writing)
			const runs = 5
			var ours, theirs [runs]cost
			for i := range runs {
				place, twin := laketest.NewPlace(b, laketest.KindDuckDB), laketest.NewPlace(b, laketest.KindDuckDB)
				tell(b, place, "SELECT 1")
				tell(b, twin, "SELECT 1")
				ours[i] = lakectl(b, place, "load", "t", file)
				theirs[i] = stock(b, twin, "CREATE TABLE lake.t AS FROM "+fmt.Sprintf(c.reading, laketest.Quote(file)))
				const digest = "SELECT count(*), sum(hash(t)) FROM t"
				if got, want := ask(b, place, digest), ask(b, twin, digest); got != want {
					b.Errorf("the rows differ: %s against %s", got, want)
				}
				must(b, os.RemoveAll(place.DataPath))
				must(b, os.RemoveAll(twin.DataPath))
			}
			report(b, median(ours[:]), median(theirs[:]))
		})
	}
}
