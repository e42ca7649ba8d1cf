package migrate_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// expectBounds gives each column that has bounds as its name, whether it may be NULL, and its least and greatest value.
func (l lake) expectBounds(want string) {
	l.t.Helper()
	l.stock(func(db *laketest.DuckDB) { db.Expect(boundsOf("t"), want) })
}

func boundsOf(table string) string {
	return `SELECT column_name, contains_null::BOOLEAN, min_value, max_value
		FROM ` + meta + `ducklake_table_column_stats JOIN ` + meta + `ducklake_column c USING (table_id, column_id)
		JOIN ` + meta + `ducklake_table USING (table_id)
		WHERE c.end_snapshot IS NULL AND table_name = ` + laketest.Quote(table) + ` ORDER BY column_id`
}

var tableInPlan = regexp.MustCompile(`"Table": "[^"]*"`)

func TestImportedTablesArePlannedAsNativeOnes(t *testing.T) {
	t.Parallel()
	const rows = `SELECT id, id % 7 AS k, DATE '2026-01-01' + id::INT AS day, nullif('v' || id, 'v5') AS v,
		(id + 1)::DOUBLE / 4 AS x, id % 2 = 0 AS even FROM range(1000) r(id)`
	l, f := newLake(t), newFolder(t)
	tb := newTable(t, "1 id long", "2 k long", "3 day date", "4 v string", "5 x double", "6 even boolean")
	tb.Commit(tb.Data(rows + " WHERE id < 400"))
	l.bring(saved(tb), migrate.Options{As: "iceberg"})
	tb.Commit(tb.Data(rows + " WHERE id >= 400"))
	l.bring(saved(tb), migrate.Options{As: "iceberg"})
	f.parquet("a.parquet", rows)
	l.bring(migrate.Parquet{Tables: []string{f.dir}}, migrate.Options{As: "parquet"})
	columns := deltaMeta("", "", "id long", "k long", "day date", "v string", "x double", "even boolean")
	f.commit(0, deltaProtocol, columns, deltaFile("add", "a.parquet", ""))
	l.bring(migrate.Delta{Tables: []string{f.dir}}, migrate.Options{As: "delta", Copy: true})
	file := t.TempDir() + "/db.duckdb"
	f.db.Exec("ATTACH " + laketest.Quote(file) + " AS db; CREATE TABLE db.copied AS " + rows + "; DETACH db")
	l.bring(migrate.DuckDB{Files: []string{file}}, migrate.Options{})

	l.stock(func(db *laketest.DuckDB) {
		db.Exec("CREATE TABLE native AS " + rows)
		for query, operator := range map[string]string{
			"SELECT min(id), max(day), max(x) FROM @ t":                   "COLUMN_DATA_SCAN",
			"FROM @ t WHERE id > 1000 OR day IS NULL":                     "EMPTY_RESULT",
			"SELECT k, count(v) FROM @ t GROUP BY k":                      "PERFECT_HASH_GROUP_BY",
			"SELECT id FROM @ t ORDER BY id":                              "__internal_compress_integral",
			"SELECT a.v FROM @ a JOIN @ b ON a.id = b.k WHERE b.v > 'v3'": "id<=6",
		} {
			plan := func(table string) string {
				return tableInPlan.ReplaceAllString(db.Plan(strings.ReplaceAll(query, "@", table)), "")
			}
			for _, table := range []string{"iceberg", "parquet", "delta", "copied"} {
				if got := plan(table); got != plan("native") || !strings.Contains(got, operator) {
					t.Errorf("%s should have %s on %s:\n%s\nas on a native table:\n%s", query, operator, table, got, plan("native"))
				}
				expectSame(db, "("+strings.ReplaceAll(query, "@", table)+")", "("+strings.ReplaceAll(query, "@", "native")+")")
			}
		}
		db.Exec("ALTER TABLE iceberg ALTER id SET NOT NULL")
		if db.Try("ALTER TABLE iceberg ALTER v SET NOT NULL") == nil {
			t.Error("a column with a NULL became NOT NULL")
		}
	})
}

func TestOnlyCertainBoundsAreGivenAndTheyCoverAllHistory(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		l, tb := lakeAt(t, place), newTable(t, "1 id long", "2 grows int", "3 nan double", "4 text string")
		data := func(id, more string) *icebergtest.File {
			return tb.Data("SELECT " + id + "::BIGINT AS id, " + more + " FROM range(2)")
		}
		old := data("-5", "1 AS grows, 1.5::DOUBLE + range AS nan, 'b' AS text")
		first := tb.Commit(old)
		tb.Replace(files(old), data("7", "2 AS grows, 2.5::DOUBLE - range AS nan, NULL::VARCHAR AS text"))
		l.bring(saved(tb), migrate.Options{})
		l.expectBounds("id|false|-5|7; grows|false|1|2; nan|false|1.5|2.5; text|true|b|b")

		tb.SetSchema("1 id long", "2 grows long", "3 nan double", "4 text string", "5 late int")
		tb.Commit(data("300", "5000000000 AS grows, 'nan'::DOUBLE AS nan, 'a' AS text, 1 AS late"))
		l.bring(saved(tb), migrate.Options{})
		l.expectBounds("id|false|-5|300; text|true|a|b")
		l.stock(func(db *laketest.DuckDB) {
			db.Expect("SELECT min(id), max(id), max(nan), count(*) FILTER (late IS NULL) FROM t", "7|300|nan|2")
			db.Expect("SELECT DISTINCT id, grows FROM "+at(db, "t", first)+" WHERE id < 0 AND grows = 1 ORDER BY id", "-5|1")
		})

		tb.Commit(data("400", "1::BIGINT AS grows, 1::DOUBLE AS nan, 'c' AS text, 1 AS late"))
		l.bring(saved(tb), migrate.Options{Verify: migrate.VerifyFooters})
		l.expectBounds("")
		l.repair("missing_statistics")
		l.expectBounds("id|false|-5|400; text|true|a|c")

		// The repair is no change of the table's, so it still follows its source.
		tb.Commit(data("500", "1::BIGINT AS grows, 1::DOUBLE AS nan, 'c' AS text, 1 AS late"))
		l.bring(saved(tb), migrate.Options{Finish: true})
		l.stock(func(db *laketest.DuckDB) {
			db.Exec("DELETE FROM " + meta + "ducklake_table_column_stats; INSERT INTO t (id, text) VALUES (600, 'd')")
		})
		l.repair("missing_statistics")
		l.expectBounds("id|false|-5|600; text|true|a|d")
	})
}

// repair runs a deep check, which must have a finding, and mends what it finds.
func (l lake) repair(code string) {
	l.t.Helper()
	opened := l.open()
	defer opened.Close()
	report, err := check.Run(l.t.Context(), opened, check.Options{Deep: true})
	must(l.t, err)
	if !slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Code == code }) {
		l.t.Fatalf("check finds only %+v", report.Findings)
	}
	must(l.t, report.Repair(l.t.Context(), "", ""))
}
