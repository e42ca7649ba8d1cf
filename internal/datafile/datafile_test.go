package datafile

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

func TestMain(m *testing.M) { laketest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table is a lake's only table, with what it takes to read and write its files.
type table struct {
	*Files
	source  Source
	deletes []catalog.DeleteFile
	target  Target
	id      int64
	catalog *catalog.Catalog
	close   func()
}

func openTable(t *testing.T, place laketest.Place) table {
	t.Helper()
	ctx := t.Context()
	location, err := catalog.ParseLocation(place.Catalog, "")
	must(t, err)
	e, err := engine.Open(engine.Config{})
	must(t, err)
	c, err := catalog.Open(ctx, e, location, true)
	must(t, err)
	if c.Settings.Encrypted {
		must(t, e.Load(ctx, "httpfs"))
	}
	conn, err := e.Connect(ctx)
	must(t, err)
	opened := table{Files: New(conn, storage.New()), catalog: c}
	opened.close = sync.OnceFunc(func() { opened.Close(); c.Close(); _ = e.Close() })
	t.Cleanup(opened.close)
	must(t, c.Read(ctx, func(tx *catalog.Tx) error {
		tables, err := tx.Tables().At(ctx, catalog.Present)
		must(t, err)
		columns, err := tx.Tables().Columns(ctx)
		must(t, err)
		opened.id = tables[0].ID
		opened.target, opened.source.Columns = TargetOf(c.Settings, tables[0]), columns[tables[0].ID].At(catalog.Present)
		opened.source.Files, err = tx.Files().Data(ctx, catalog.FileFilter{})
		must(t, err)
		opened.deletes, err = tx.Files().Deletes(ctx, catalog.FileFilter{})
		must(t, err)
		opened.source.Mappings, err = tx.Files().NameMappings(ctx, []int64{0, 1, 2, 3, 4, 5})
		return err
	}))
	return opened
}

func (tb table) text(t *testing.T, values, from string) string {
	t.Helper()
	rows, err := engine.Column[string](t.Context(), tb.conn, "SELECT concat_ws('|', "+values+") FROM "+from+" ORDER BY ALL")
	must(t, err)
	return strings.Join(rows, "; ")
}

func (tb table) rows(t *testing.T, files []catalog.DataFile) string {
	t.Helper()
	source := tb.source
	source.Files = files
	scan, err := tb.Scan(t.Context(), source)
	must(t, err)
	values := []string{RowID, Inserted}
	for _, column := range source.Columns {
		values = append(values, "coalesce("+Name(column)+"::VARCHAR, 'NULL')")
	}
	return tb.text(t, strings.Join(values, ", "), scan)
}

func TestScanReadsWhatTheExtensionReadsAndWriteKeepsIt(t *testing.T) {
	for name, test := range map[string]struct{ option, history string }{
		"flat": {"ENCRYPTED false", `CREATE TABLE t AS SELECT 1 AS id, 'x' AS filename_, 0.1::FLOAT AS f, 5 AS gone;
			ALTER TABLE t DROP gone; ALTER TABLE t ADD gone VARCHAR DEFAULT 'it''s'; ALTER TABLE t ALTER id TYPE BIGINT;
			ALTER TABLE t RENAME f TO "a ""b"; INSERT INTO t VALUES (2, NULL, 'nan', 'y'); UPDATE t SET id = 3 WHERE id = 2`},
		"nested and encrypted": {"ENCRYPTED", `CREATE TABLE t AS SELECT {a: 1, m: MAP {'k': [1, NULL]}} AS s, 7::VARIANT AS v;
			ALTER TABLE t RENAME s.a TO b; ALTER TABLE t ADD s.c INTEGER DEFAULT 9; INSERT INTO t VALUES (NULL, NULL)`},
		"mapped": {"ENCRYPTED false", `CREATE TABLE t (a INTEGER, day INTEGER, b VARCHAR);
			COPY (SELECT 'x' AS b, 1 AS a, 7 AS day) TO '@/foreign' (FORMAT parquet, PARTITION_BY day);
			CALL ducklake_add_data_files('lake', 't', '@/foreign/*/*.parquet', hive_partitioning => true);
			ALTER TABLE t RENAME a TO z; INSERT INTO t VALUES (2, 8, 'y')`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "flat" {
				laketest.NeedsExtensions(t)
			}
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			place.DataPath = filepath.Join(place.Dir, "da[t]a*") + "/"
			stock := laketest.Stock(t, place, test.option, "DATA_INLINING_ROW_LIMIT 0")
			stock.Load("httpfs")
			stock.Exec("CALL lake.set_option('parquet_row_group_size', 5000); CALL lake.set_option('parquet_compression', 'zstd')")
			stock.Exec(strings.ReplaceAll(test.history, "@", place.Dir))
			want := stock.Text("SELECT rowid, snapshot_id, * FROM t ORDER BY rowid")
			stock.Close()

			tb := openTable(t, place)
			var live []catalog.DataFile
			for _, file := range tb.source.Files {
				if !file.End.Valid {
					live = append(live, file)
				}
			}
			if got := tb.rows(t, live); got != want {
				t.Fatalf("scan = %s\nwant   %s", got, want)
			}
			source := tb.source
			source.Files = live
			tb.Reset()
			scan, err := tb.Scan(t.Context(), source)
			must(t, err)
			if got, want := tb.text(t, FileID+", "+Position, scan), fmt.Sprintf("%d|0; %d|0", live[0].ID, live[1].ID); got != want {
				t.Errorf("files and positions = %s, want %s", got, want)
			}
			written, err := tb.Write(t.Context(), tb.target, Content{Columns: source.Columns, From: scan, RowIDs: true, Snapshots: true})
			must(t, err)
			if got := tb.rows(t, []catalog.DataFile{written}); got != want || written.PartialMax.V != live[1].Begin {
				t.Errorf("written = %s up to snapshot %d\nwant      %s", got, written.PartialMax.V, want)
			}
		})
	}
}

func TestASingleFileOfSeveralRowGroupsIsScannedOnce(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS FROM range(300000)")
	stock.Close()
	tb := openTable(t, place)
	scan, err := tb.Scan(t.Context(), tb.source)
	must(t, err)
	value := Name(tb.source.Columns[0])
	values := fmt.Sprintf("count(*), count(DISTINCT %s), bool_and(%[1]s = %s AND %[1]s = %[3]s)", value, RowID, Position)
	if got := tb.text(t, values, scan); len(tb.source.Files) != 1 || got != "300000|300000|true" {
		t.Errorf("%d files have the rows %s", len(tb.source.Files), got)
	}
}

func TestANaNBeforeTheLastRowGroupIsStated(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE t AS SELECT if(range = 7, 'nan'::DOUBLE, 1) AS d, {f: d::FLOAT} AS s, nullif(range // 3000, 0) / 2 AS plain
		FROM range(9000); CALL lake.set_option('parquet_row_group_size', 2048)`)
	stock.Close()
	tb := openTable(t, place)
	scan, err := tb.Scan(t.Context(), tb.source)
	must(t, err)
	file, err := tb.Write(t.Context(), tb.target, Content{Columns: tb.source.Columns, From: scan})
	must(t, err)
	var stated []bool
	for _, stats := range file.Stats {
		stated = append(stated, stats.HasNaN.Bool)
	}
	if file.RowGroups.V < 2 || fmt.Sprint(stated) != "[true true false]" {
		t.Errorf("of %d row groups, a NaN is stated for %v", file.RowGroups.V, stated)
	}
}

func TestStatisticsEqualTheExtensions(t *testing.T) {
	laketest.NeedsExtensions(t)
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE t AS SELECT i, if(i = 3, 'nan'::DOUBLE, i) AS d, nullif(i, 2)::VARCHAR AS "s.""", i % 2 = 0 AS b,
		{x: [i, NULL], y: MAP {i: DATE '2020-01-01' + i::INT}} AS n, 'x'::BLOB AS bytes FROM range(20) r(i)`)
	want := stock.Text(`SELECT column_id, value_count, null_count, min_value, max_value, contains_nan
		FROM __ducklake_metadata_lake.ducklake_file_column_stats ORDER BY ALL`)
	stock.Close()

	tb := openTable(t, place)
	scan, err := tb.Scan(t.Context(), tb.source)
	must(t, err)
	written, err := tb.Write(t.Context(), tb.target, Content{Columns: tb.source.Columns, From: scan})
	must(t, err)
	var got []string
	for _, s := range written.Stats {
		nan := map[bool]string{true: fmt.Sprint(s.HasNaN.Bool), false: "NULL"}[s.HasNaN.Valid]
		got = append(got, fmt.Sprintf("%d|%d|%d|%s|%s|%s", s.ColumnID, s.Values.V, s.Nulls.V, s.Min.String, s.Max.String, nan))
	}
	if strings.Join(got, "; ") != want {
		t.Errorf("statistics = %s\nwant         %s", strings.Join(got, "; "), want)
	}
}

func TestDeletesOfEveryFormAreReadAndWritten(t *testing.T) {
	for _, option := range []string{"ENCRYPTED", "WRITE_DELETION_VECTORS true"} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			if option == "ENCRYPTED" {
				laketest.NeedsExtensions(t)
			}
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			stock := laketest.Stock(t, place, option, "DATA_INLINING_ROW_LIMIT 0")
			stock.Load("httpfs")
			stock.Exec("CREATE TABLE t AS FROM range(10) r(id); DELETE FROM t WHERE id IN (2, 7)")
			stock.Close()

			tb, ctx := openTable(t, place), t.Context()
			must(t, tb.conn.Exec(ctx, "CREATE TEMP TABLE deletes ("+DeleteColumns+"); CREATE TEMP TABLE again ("+DeleteColumns+")"))
			must(t, tb.ReadDeletes(ctx, "deletes", tb.deletes))
			must(t, tb.conn.Exec(ctx, "INSERT INTO deletes VALUES (0, 7, 5), (0, 4, 3)"))
			written, err := tb.WriteDeletes(ctx, tb.target, tb.source.Files[0], "deletes")
			must(t, err)
			must(t, tb.ReadDeletes(ctx, "again", []catalog.DeleteFile{written}))
			got := tb.text(t, Position+", "+Deleted, "again")
			if got != "2|2; 4|3; 7|2" || written.Begin != 2 || written.PartialMax.V != 3 {
				t.Errorf("deletes = %s, from snapshot %d to %d", got, written.Begin, written.PartialMax.V)
			}
		})
	}
}
