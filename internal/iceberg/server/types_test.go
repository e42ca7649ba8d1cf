package server_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// tableOf makes a table with the same values in a file and in an inlined row.
func tableOf(name, values string) string {
	return fmt.Sprintf("CREATE TABLE %[1]s AS SELECT id, %[2]s FROM range(20) r(id); INSERT INTO %[1]s SELECT 100, %[2]s;", name, values)
}

func (s *served) countCopies() int {
	return len(slices.DeleteFunc(s.written(), func(path string) bool { return !strings.Contains(path, "/ducklake-") }))
}

func TestOtherTypesDefaultsAndImportsAreReadInPlace(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{History: 1}, tableOf("t", `
		(1::HUGEINT << 100) AS h, 5::UHUGEINT AS uh, 255::UTINYINT AS u8, [65535::USMALLINT] AS u16, 2147483647::UINTEGER AS u32,
		9223372036854775807::UBIGINT AS u64, '{"a": 1}'::JSON AS j, TIMESTAMP_S '1969-12-31 23:59:59' AS sec, TIMETZ '12:00:00+00' AS tz`)+
		tableOf("nanos", "TIMESTAMP_NS '2020-01-01 01:02:03.123456789' AS ns")+
		tableOf("bytes", "INTERVAL '1 month 2 days 3 ms' AS i, 'POINT (1 2)'::GEOMETRY AS g")+
		`CREATE TABLE grown AS SELECT id, {a: id} AS s, [{a: 2}] AS l FROM range(20) r(id);
		ALTER TABLE grown ADD COLUMN s.b INT; ALTER TABLE grown ADD COLUMN l.element.b INT;`+
		tableOf("variants", "{a: 1}::VARIANT AS v")+addDefaults)
	s.importFolder()
	readers := localReaders(s)
	s.expectDefaults(readers)
	s.expectImported(readers)
	q := all("t")
	q.Filter = "u32 > 5 AND u64 > 5 AND h > 1000.5"
	s.expect(readers, q, "(SELECT * REPLACE (tz::TIME AS tz, j::VARCHAR AS j) FROM t)")
	s.expect(readers, all("nanos"), "nanos")
	s.expect(readers, all("grown"), "grown")
	s.expect(readers[:1], all("variants"), "variants")
	s.expect(readers[1:], all("bytes"), "(SELECT id, unhex('010000000200000003000000'), ST_AsWKB(g) FROM bytes)")
	if copies := s.countCopies(); copies != 2 {
		t.Errorf("%d copies, where only the inlined rows need one", copies)
	}
}

// Each value has a file of its own, so that a wrong bound or partition loses it.
func TestSoakEdgeValuesAreNotPrunedAway(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	s := serve(t, server.Options{History: 1}, "CALL lake.set_option('data_inlining_row_limit', 0)")
	readers := []reader{s.duckDB()}
	for kind, values := range map[string][]string{
		"DOUBLE":          {"-0.0", "nan", "-inf", "5e-324"},
		"VARCHAR":         {"", "NULL", "nan", "a=b/c %20", strings.Repeat("é", 30)},
		"BOOLEAN":         {"true", "false"},
		"DATE":            {"0044-03-15 (BC)", "1969-12-31", "infinity"},
		"TIMESTAMPTZ":     {"1969-12-31 23:59:59.999999+00", "9999-12-31 23:59:59+00", "-infinity"},
		"DECIMAL(38, 10)": {"-9999999999999999999999999999.9999999999", "0.0000000001"},
		"UUID":            {"00000000-0000-0000-0000-000000000001", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
	} {
		s.db.Exec("CREATE OR REPLACE TABLE t (id INT, v " + kind + ")")
		s.db.Exec("ALTER TABLE t SET PARTITIONED BY (v); INSERT INTO t VALUES (0, NULL)")
		filters := []string{"v IS NULL"}
		for _, value := range values {
			s.db.Exec("INSERT INTO t VALUES (1, " + laketest.Quote(value) + ")")
			filters = append(filters, "v = "+laketest.Quote(value))
		}
		q := all("t")
		for _, q.Filter = range filters {
			s.expect(readers, q, "t")
		}
	}
}

func TestWhatIcebergWouldMisread(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, tableOf("millis", "TIMESTAMP_MS '1969-12-31 23:59:59.999' AS v")+
		tableOf("unsigned", `4294967295::UINTEGER AS v, 18446744073709551615::UBIGINT AS w,
			INTERVAL 1 DAY AS i, 'POINT (1 2)'::GEOMETRY AS g`)+
		tableOf("retyped", "1 AS v")+"ALTER TABLE retyped ALTER v TYPE DOUBLE; DELETE FROM retyped WHERE id = 2;"+
		tableOf("tenth", "1 AS i")+"ALTER TABLE tenth ADD COLUMN v DOUBLE DEFAULT 0.1;"+
		`CREATE TABLE huge AS SELECT 9007199254740993::HUGEINT AS v;
		CREATE TABLE dropped AS FROM range(20) r(id); ALTER TABLE dropped ADD COLUMN v INT DEFAULT 1; ALTER TABLE dropped DROP COLUMN v`)
	for _, name := range []string{"millis", "unsigned", "retyped", "tenth"} {
		s.expectRefusal(name, `would not read column \"v\"`)
	}
	s.expectRefusal("huge", "an inlined value")
	if left := s.written(); left != nil {
		t.Errorf("refused tables left %q", left)
	}
	if table, _ := s.load("dropped"); len(table.Snapshots) != 2 || !strings.Contains(s.warned(), "of main.dropped is not shown") {
		t.Errorf("%v: %s", snapshotIDs(table), s.warned())
	}
	s.db.Exec("DELETE FROM huge")
	s.load("huge")

	s.stop()
	s.start(server.Options{AllowCopies: true})
	readers := []reader{s.duckDB()}
	s.expect(readers, all("millis"), "millis")
	s.expect(readers, all("retyped"), "retyped")
	s.expect(readers, all("unsigned"), "(SELECT id, v, w, '1 day', 'POINT (1 2)' FROM unsigned)")
	table, _ := s.load("retyped")
	q := all("retyped")
	q.Snapshot, q.Filter = table.Snapshots[0].ID, "v = 1"
	s.expect(readers, q, fmt.Sprintf("retyped AT (VERSION => %d)", q.Snapshot))
}

// addDefaults adds columns to a table that has a file, with the defaults that a reader might take for none, or round.
const addDefaults = `CREATE TABLE defaults AS FROM range(20) r(id);
	ALTER TABLE defaults ADD COLUMN zero INT DEFAULT 0; ALTER TABLE defaults ADD COLUMN empty VARCHAR DEFAULT '';
	ALTER TABLE defaults ADD COLUMN no BOOLEAN DEFAULT 'false'; ALTER TABLE defaults ADD COLUMN big BIGINT DEFAULT 9007199254740993;
	ALTER TABLE defaults ADD COLUMN f FLOAT DEFAULT 0.1; ALTER TABLE defaults ADD COLUMN d DOUBLE DEFAULT 0;
	ALTER TABLE defaults ADD COLUMN price DECIMAL(30, 2) DEFAULT -1.5; ALTER TABLE defaults ADD COLUMN day DATE DEFAULT '1970-01-01';
	ALTER TABLE defaults ADD COLUMN "ts é" TIMESTAMP DEFAULT '1969-12-31 23:59:59.999999';
	ALTER TABLE defaults ADD COLUMN tz TIMESTAMPTZ DEFAULT '2026-03-29 01:30:00+05:30';
	INSERT INTO defaults (id, zero, empty) SELECT i, NULL, 'x' FROM range(20, 40) r(i); DELETE FROM defaults WHERE id % 9 = 0;`

func (s *served) expectDefaults(readers []reader) {
	for _, filter := range []string{"true", "zero = 0 AND empty = ''", "zero IS NULL"} {
		q := all("defaults")
		q.Filter = filter
		s.expect(readers, q, "defaults")
	}
}

// importFolder brings in a folder of files without field ids, whose names have the values of two columns.
func (s *served) importFolder() {
	dir := storage.Parent(strings.TrimSuffix(s.place.DataPath, "/")) + "imported"
	s.db.Exec(`COPY (SELECT i AS id, {l: [i], b: i > 9} AS s, nullif('k/é ' || i % 3, 'k/é 0') AS p, i // 20 AS n FROM range(40) r(i))
		TO ` + laketest.Quote(dir) + " (FORMAT parquet, PARTITION_BY (p, n))")
	carryOut(s, func(ctx context.Context, lake *ducklake.Lake) (ducklake.Plan[migrate.Report], error) {
		return migrate.PlanImport(ctx, lake, migrate.Parquet{Tables: []string{dir}}, migrate.Options{Finish: true})
	})
	s.db.Exec(`ALTER TABLE imported RENAME id TO key; ALTER TABLE imported ADD COLUMN id INT DEFAULT 5;
		DELETE FROM imported WHERE key % 7 = 0; INSERT INTO imported (key) FROM range(100, 120)`)
}

// expectImported also wants the folders' values to prune.
func (s *served) expectImported(readers []reader) {
	for _, filter := range []string{"true", "p IS NULL AND n = 1", "key = 8 AND id = 5"} {
		q := all("imported")
		q.Filter = filter
		s.expect(readers, q, "imported")
	}
	if _, files := readers[1].read(query{Table: all("imported").Table, Filter: "p = 'k/é 1' AND n = 0", Count: true}); files != 1 {
		s.t.Errorf("pyiceberg reads %d of 7 files for one folder", files)
	}
}

func TestSoakWhatFormat11Adds(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	py := laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), "1.1")
	py.Run(`
		lake.set_option("write_deletion_vectors", True); lake.set_option("data_inlining_row_limit", 0)
		lake.create_namespace("a"); lake.create_namespace("a.b")
		create("a.b.t", id="int64", ts="timestamp").set_partitioning(by.epoch_month("ts"))
		append("a.b.t", id=range(6), ts=[-1] * 4 + [0] * 2)
		table("a.b.t").delete(col("id") == 0)
		table("a.b.t").delete(col("id") == 1)
		table("a.b.t").update_schema().add_column("n", type_of("null")).commit()
		append("a.b.t", id=[6], ts=[1], n=[None])
		append("a.b.t", id=[7], ts=[2], n=[None], inline=True)`)
	s := &served{t: t, place: py.Place, db: laketest.Plain(t)}
	s.start(server.Options{Tables: []string{"a.b.t"}, AllowCopies: true})
	for path, want := range map[string]string{"": `[["a"]]`, "?parent=a": `[["a","b"]]`, "?parent=a%1Fb": "[]"} {
		if got := s.request(http.MethodGet, "/v1/namespaces"+path); got.Body != `{"namespaces":`+want+"}" {
			t.Errorf("%+v", got)
		}
	}
	read := s.pyIceberg().read
	q := query{Table: []string{"a", "b", "t"}, Filter: "true"}
	rows, _ := read(q)
	s.db.Expect("SELECT id, n FROM "+rows+" ORDER BY id", "2|NULL; 3|NULL; 4|NULL; 5|NULL; 6|NULL; 7|NULL")
	q.Snapshot, q.Filter = py.Latest()-4, "ts < '1970-01-01T00:00:00'"
	rows, _ = read(q)
	s.db.Expect("SELECT id FROM "+rows+" ORDER BY id", "1; 2; 3")
}
