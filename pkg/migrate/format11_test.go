package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// pyLake is a lake that ducklakepy makes and judges.
type pyLake struct {
	lake
	py *laketest.PyLake
}

func newPyLake(t *testing.T, kind, version string) pyLake {
	py := laketest.NewPyLake(t, laketest.NewPlace(t, kind), version)
	return pyLake{lake{t, py.Place}, py}
}

func (l pyLake) expect(what, got, want string) {
	l.t.Helper()
	if got != want {
		l.t.Errorf("%s\n got: %s\nwant: %s", what, got, want)
	}
}

func (l pyLake) expectQuery(query, want string) {
	l.t.Helper()
	l.expect(query, l.py.Query(query), want)
}

// expectColumn compares the present values of a column, in order.
func (l pyLake) expectColumn(table, column, want string) {
	l.t.Helper()
	l.expect(table, l.py.Run(fmt.Sprintf("print(*sorted(table(%s).scan().to_arrow()[%q].to_pylist()))", table, column)), want)
}

// expectSound holds the catalog against the files whose ids start at first, and filtered scans against full ones.
func (l pyLake) expectSound(first int64) {
	l.t.Helper()
	for _, fault := range slices.Concat(l.py.FileFaults(first), l.py.TableFaults(), l.py.FilterFaults(l.py.Latest())) {
		l.t.Error(fault)
	}
}

// momentFile is a file of one row, in the partition of a moment that is off by so much.
func momentFile(tb *icebergtest.Table, id int64, moment string, off time.Duration, others ...ice.Literal) *icebergtest.File {
	at, _ := time.Parse(time.DateTime, moment)
	stated := ice.NewLiteral(ice.Timestamp(at.Add(off).UnixMicro()))
	query := fmt.Sprintf("SELECT %d::BIGINT AS id, TIMESTAMPTZ '%s+00' AS ts", id, moment)
	return tb.Data(query, append([]ice.Literal{stated}, others...)...)
}

func TestIcebergsTimeTransformsBecomeEpochsThatPrune(t *testing.T) {
	t.Parallel()
	l := newPyLake(t, laketest.KindSQLite, "1.1")
	var tables []*icebergtest.Table
	units := []string{"year", "month", "day", "hour"}
	for _, unit := range units {
		tb := icebergtest.New(t, filepath.Join(t.TempDir(), unit), "1 id long", "2 ts timestamptz")
		tb.SetSpec("2 " + unit)
		tb.Commit(momentFile(tb, 1, "1969-12-31 23:59:59", 0), momentFile(tb, 2, "2020-01-02 03:00:00", 0),
			momentFile(tb, 3, "2021-06-01 00:00:00", -time.Hour)) // in the wrong month, day and hour
		tables = append(tables, tb)
	}
	report, err := l.try(saved(tables...), migrate.Options{})
	must(t, err)
	expectNote(t, report.Tables[1].Notes, "not in the partition that the source states")
	l.expectQuery(`
		SELECT transform, partition_value FROM ducklake_data_file JOIN ducklake_partition_column USING (partition_id)
		JOIN ducklake_file_partition_value USING (data_file_id) ORDER BY 1, 2`,
		"epoch_day|-1; epoch_day|18263; epoch_hour|-1; epoch_hour|438315; epoch_month|-1; epoch_month|600; "+
			"epoch_year|-1; epoch_year|50; epoch_year|51")
	l.expectSound(0)

	// Without bounds, only its partition can spare a file.
	l.py.Exec("DELETE FROM ducklake_file_column_stats")
	for _, unit := range units {
		got := l.py.Run(`
			import datetime
			scan = table("main.` + unit + `").scan(row_filter=col("ts") >= datetime.datetime(2021, 6, 1, tzinfo=datetime.UTC))
			print(len(scan.plan_files()), scan.to_arrow()["id"].to_pylist())`)
		l.expect("the files opened of three, and the rows, by "+unit, got, "1 [3]")
	}
}

func TestATableIsFollowedAcrossItsLakesUpgrade(t *testing.T) {
	t.Parallel()
	l, warehouse := newPyLake(t, laketest.KindPostgres, "1.0"), t.TempDir()
	tb := icebergtest.New(t, warehouse+"/a/b/t", "1 id long", "2 ts timestamptz")
	tb.SetSpec("2 month", "1 bucket[4]")
	file := func(id int64, moment string) *icebergtest.File {
		return momentFile(tb, id, moment, 0, ice.NewLiteral(id))
	}
	first := file(1, "2020-01-02 03:00:00")
	tb.Commit(first, file(2, "2020-02-02 03:00:00"))
	source := migrate.Iceberg{Tables: []string{warehouse}}
	bringBoth := func(want migrate.Status) {
		t.Helper()
		tb.Save()
		// A run without a schema goes first, or it would take the other's table for its own.
		for i, options := range []migrate.Options{{}, {Schema: "c.d", Copy: true}} {
			name := []string{"a_b.t", `"c.d".t`}[i]
			if report := l.bring(source, options); report.Name != name || report.Status != want {
				t.Errorf("%s: %+v", name, report)
			}
		}
	}
	bringBoth(migrate.Imported)
	l.py.Migrate()
	before, firstNew := l.py.History(0), l.py.NextFile()
	bringBoth(migrate.UpToDate)
	tb.Replace(files(first), file(3, "2021-03-02 03:00:00"))
	bringBoth(migrate.CaughtUp)

	l.expectColumn(`"a_b.t"`, "id", "2 3")
	l.expectColumn(`("c.d", "t")`, "id", "2 3")
	l.expectQuery(`
		SELECT DISTINCT partition_key_index, transform FROM ducklake_partition_info JOIN ducklake_partition_column USING (partition_id)
		WHERE end_snapshot IS NULL ORDER BY 1`, "0|year; 1|month; 2|bucket(4)")
	l.expectSound(firstNew)
	after := l.py.History(0)
	for snapshot, state := range before {
		l.expect(fmt.Sprint("snapshot ", snapshot), fmt.Sprint(after[snapshot]), fmt.Sprint(state))
	}
}

func TestNamespacesAndTargetsNestWhereSchemasDo(t *testing.T) {
	t.Parallel()
	l, warehouse := newPyLake(t, laketest.KindSQLite, "1.1"), t.TempDir()
	l.py.Run(`lake.create_namespace("Sales")`)
	var tb *icebergtest.Table
	for i, name := range []string{"sales/eu/north/t", "sales/eu/t", "sales.eu/t"} {
		tb = icebergtest.New(t, warehouse+"/"+name, "1 id long")
		tb.Commit(tb.Data(ids(i, i+1)))
		tb.Save()
	}
	for _, want := range []migrate.Status{migrate.Imported, migrate.UpToDate} {
		report, err := l.try(migrate.Iceberg{Tables: []string{warehouse}}, migrate.Options{})
		must(t, err)
		for _, table := range report.Tables {
			l.expect(table.Name, string(table.Status), string(want))
		}
	}
	l.bring(saved(tb), migrate.Options{Schema: `x."y.z"`, Copy: true})
	l.bring(saved(tb), migrate.Options{As: "x.eu.own", Copy: true})
	l.refuses(saved(tb), migrate.Options{Schema: "x..y"}, "is not a schema's name")
	l.refuses(saved(tb), migrate.Options{Schema: "pg_catalog.y"}, "does not allow this name")
	for table, want := range map[string]string{
		`"Sales.eu.north.t"`: "0", `"Sales.eu.t"`: "1", `("sales.eu", "t")`: "2", `("x", "y.z", "t")`: "2", `"x.eu.own"`: "2",
	} {
		l.expectColumn(table, "id", want)
	}
	l.expectQuery("SELECT changes_made FROM ducklake_snapshot_changes WHERE changes_made LIKE '%y.z%' AND changes_made LIKE '%created%'",
		`created_schema:"x",created_schema:"x"."y.z",created_table:"x"."y.z"."t",inserted_into_table:10`)
	l.expectQuery("SELECT DISTINCT length(path) FROM ducklake_schema WHERE parent_schema_id IS NOT NULL", "37") // a UUID's folder
	l.py.Run(`append("x.eu.own", id=[7])`)
	l.expectColumn(`"x.eu.own"`, "id", "2 7")

	old := newLake(t)
	old.refuses(saved(tb), migrate.Options{As: "x.eu.own"}, "is not a table's name")
}

// loosen changes a BIGINT bound in a file's footer, and leaves its flag saying that it is exact.
func loosen(t *testing.T, path string, from, to byte) {
	content, err := os.ReadFile(path)
	must(t, err)
	encoded := func(n byte) string { return string([]byte{8, n, 0, 0, 0, 0, 0, 0, 0}) } // its length comes first
	if !strings.Contains(string(content), encoded(from)) {
		t.Fatalf("%s has no bound %d", path, from)
	}
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), encoded(from), encoded(to))), 0o600))
}

func TestOnlyRealValuesPassForExactBounds(t *testing.T) {
	t.Parallel()
	l, f := newPyLake(t, laketest.KindSQLite, "1.1"), newFolder(t)
	path := f.dir + "/k=7/a.parquet"
	f.parquet("k=7/a.parquet",
		"SELECT range AS id, repeat('x', 300) || range AS long, 's' || range AS short, 0.1::FLOAT * range AS f FROM range(71, 99)")
	loosen(t, path, 71, 70)
	l.bring(migrate.Parquet{Tables: []string{f.dir}}, migrate.Options{As: "read"})
	const bounds = `
		SELECT column_name, substr(min_value, 1, 4), min_is_exact, substr(max_value, 1, 4), max_is_exact
		FROM ducklake_file_column_stats JOIN ducklake_column USING (table_id, column_id) WHERE data_file_id = %d ORDER BY column_id`
	fileID := func(table string) (id int64) {
		_, err := fmt.Sscan(l.py.Query("SELECT max(data_file_id) FROM ducklake_data_file JOIN ducklake_table USING (table_id) "+
			"WHERE table_name = '"+table+"'"), &id)
		must(t, err)
		return id
	}
	l.expectQuery(fmt.Sprintf(bounds, fileID("read")),
		"id|None|None|98|1; long|xxxx|0|xxxx|0; short|s71|1|s98|1; f|7.09|1|9.80|1; k|7|1|7|1")

	// A footer that is believed says itself that a bound is loose.
	other := newFolder(t)
	other.parquet("a.parquet", ids(71, 99))
	content, err := os.ReadFile(other.dir + "/a.parquet")
	must(t, err)
	const bothExact, minInexact = "\x00\x11\x11\x00", "\x00\x11\x12\x00"
	must(t, os.WriteFile(other.dir+"/a.parquet", []byte(strings.Replace(string(content), bothExact, minInexact, 1)), 0o600))
	l.bring(migrate.Parquet{Tables: []string{other.dir}}, migrate.Options{As: "believed", Verify: migrate.VerifyFooters})
	l.expectQuery(fmt.Sprintf(bounds, fileID("believed")), "id|None|None|98|1")

	l.py.Exec(`
		INSERT INTO ducklake_metadata SELECT 'skip_stats_columns', '1', 'table', table_id
		FROM ducklake_table WHERE table_name = 'believed'`)
	other.parquet("b.parquet", ids(0, 3))
	l.bring(migrate.Parquet{Tables: []string{other.dir}}, migrate.Options{As: "believed"})
	l.expectQuery(fmt.Sprintf(bounds, fileID("believed")), "id|None|None|None|None")
}

func TestCopiesRewritesAndDeletesGetTheirCountsAndFlags(t *testing.T) {
	t.Parallel()
	l, tb := newPyLake(t, laketest.KindSQLite, "1.1"), newTable(t, "1 row_id long", "2 x double", "3 name string")
	const rows = "SELECT range AS row_id, (0.1 * range)::%s AS x, 'n' || range AS name FROM range(%d, %d)"
	kept, narrow := tb.Data(fmt.Sprintf(rows, "DOUBLE", 0, 3)), tb.Data(fmt.Sprintf(rows, "FLOAT", 3, 6))
	tb.Commit(kept, narrow)
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{kept: {0}, narrow: {2}}))
	if report := l.bring(saved(tb), migrate.Options{Verify: migrate.VerifyRows}); report.Verified != migrate.VerifyRows {
		t.Errorf("%+v", report)
	}
	l.expectSound(0)
	l.bring(saved(tb), migrate.Options{Copy: true, Finish: true})
	must(t, os.RemoveAll(tb.Dir))
	l.py.Run(`append("main.t", row_id=[8], x=[1.5], name=["new"], inline=True); append("main.t", row_id=[9], x=[2.5], name=["newer"])`)
	l.expectColumn(`"main.t"`, "row_id", "1 2 3 4 8 9")
	l.expectSound(0)

	reserved := newTable(t, "1 _DuckLake_note long")
	reserved.Commit(reserved.Data(`SELECT 1::BIGINT AS "_DuckLake_note"`))
	l.refuses(saved(reserved), migrate.Options{As: "reserved"}, "does not allow the column name")
	newLake(t).bring(saved(reserved), migrate.Options{})
}

func TestViewsAndMacrosGetTheRowsThatTheExtensionWouldWrite(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/shop.duckdb"
	source := writeDatabase(t, path, `
		CREATE SCHEMA sales; CREATE SCHEMA empty; CREATE TABLE sales.orders AS SELECT 1 AS id; CREATE TABLE mixed (u UNION(a INT));
		CREATE MACRO sales.plus(a, b := 5) AS a + b, (a, b, c) AS a + b + c; CREATE MACRO firsts(n) AS TABLE FROM range(n);
		CREATE VIEW z(n) AS SELECT sales.plus(id) FROM sales.orders; COMMENT ON VIEW z IS 'it''s z';
		CREATE VIEW broken AS FROM mixed`)
	old, l := newLake(t), newLake(t)
	laketest.ToFormat11(t, l.place)
	bringBoth := func() {
		t.Helper()
		var outcomes []string
		for _, each := range []lake{old, l} {
			report, _ := each.try(source, migrate.Options{})
			var lines []string
			for _, table := range report.Tables {
				lines = append(lines, fmt.Sprint(table.Name, " ", table.Status, " ", table.Error))
			}
			outcomes = append(outcomes, strings.Join(lines, "; "))
		}
		if outcomes[0] != outcomes[1] || !strings.Contains(outcomes[1], "main.broken failed") {
			t.Errorf("1.0 has %s\n1.1 has %s", outcomes[0], outcomes[1])
		}
	}
	bringBoth()
	writeDatabase(t, path, "CREATE VIEW a AS FROM z, firsts(1)")
	bringBoth()

	before, after := laketest.Catalog(t, old.place), laketest.Catalog(t, l.place)
	for _, query := range []string{
		"SELECT * EXCLUDE (view_uuid) FROM ducklake_view", "FROM ducklake_tag", "FROM ducklake_macro", "FROM ducklake_macro_impl",
		"FROM ducklake_macro_parameters", "FROM ducklake_schema_versions", "SELECT schema_id, schema_name, path FROM ducklake_schema",
		"SELECT snapshot_id, schema_version, next_catalog_id, changes_made, commit_message " +
			"FROM ducklake_snapshot JOIN ducklake_snapshot_changes USING (snapshot_id)",
	} {
		after.Expect(query+" ORDER BY ALL", before.Text(query+" ORDER BY ALL"))
	}
	after.Close()
	laketest.ToFormat10(t, l.place)
	l.stock(func(db *laketest.DuckDB) { db.Expect("FROM a", "6|0") })
}

func TestAViewMayNameWhatOnlyFormat11Allows(t *testing.T) {
	t.Parallel()
	l := newPyLake(t, laketest.KindSQLite, "1.1")
	source := writeDatabase(t, t.TempDir()+"/shop.duckdb", "CREATE TABLE t AS SELECT 7 AS row_id; CREATE VIEW v AS SELECT row_id FROM t")
	l.bring(source, migrate.Options{Verify: migrate.VerifyRows})
	l.expectColumn(`"main.t"`, "row_id", "7")
	l.expect("the view", l.py.Run(`print(lake.load_view("main.v").sql)`), "SELECT row_id FROM t")
}

func TestADeltaTableWithPartitionsAndVectorsOnFormat11(t *testing.T) {
	t.Parallel()
	l, tables := newPyLake(t, laketest.KindSQLite, "1.1"), laketest.Shared(t, "tables")
	source := migrate.Delta{Tables: []string{tables + "/delta/dv_partitioned"}}
	l.bring(source, migrate.Options{As: "a.b.t", History: 1})
	l.bring(source, migrate.Options{As: "a.b.t", Copy: true})
	l.expectSound(0)
	got := l.py.Run(`
		import pyarrow.parquet
		from reading import lines
		rows = table("a.b.t").scan().to_arrow()
		want = pyarrow.parquet.read_table("` + tables + `/expected/dv_partitioned.parquet").select(rows.column_names).cast(rows.schema)
		print(want.num_rows > 0 and sorted(lines(rows)) == sorted(lines(want)))`)
	l.expect("whether the rows are those of Delta's own reader", got, "True")
}

func TestADatabasesValuesThatOtherReadersWouldSeeChangedAreRefused(t *testing.T) {
	t.Parallel()
	l := newPyLake(t, laketest.KindSQLite, "1.1")
	database := func(values string) migrate.DuckDB {
		path := t.TempDir() + "/shop.duckdb"
		laketest.Plain(t).Exec("ATTACH " + laketest.Quote(path) + " AS shop (STORAGE_VERSION 'latest'); DETACH shop")
		return writeDatabase(t, path, "CREATE TABLE t AS SELECT 1 AS id, unnest("+values+") AS v")
	}
	l.refuses(database("[5::VARIANT, NULL]"), migrate.Options{}, "holds a VARIANT")
	l.refuses(database("['10:00:00.123456789'::TIME_NS]"), migrate.Options{}, "holds a TIME_NS")
	l.bring(database("[5::VARIANT]"), migrate.Options{})
	l.expectColumn(`"main.t"`, "v", `{'metadata': b'\x01\x00\x00', 'value': b'\x14\x05\x00\x00\x00'}`)
}
