package ducklake_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func madeByStock(t *testing.T, place laketest.Place, sql string) *ducklake.Lake {
	t.Helper()
	stock := laketest.Stock(t, place)
	stock.Exec(sql)
	stock.Close()
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lake.Close() })
	return lake
}

func judge(t *testing.T, lake *ducklake.Lake, place laketest.Place) *laketest.DuckDB {
	t.Helper()
	if err := lake.Close(); err != nil {
		t.Fatal(err)
	}
	return laketest.Stock(t, place)
}

func execute(t *testing.T, lake *ducklake.Lake, sql string) {
	t.Helper()
	if _, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{}); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func expectRefusal(t *testing.T, sql string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error()+"; "+problem.HintOf(err), want) {
		t.Errorf("%s: got %v, want %s", sql, err, want)
	}
}

// values collects all of a result's values.
type values struct{ texts []string }

func (v *values) Row(row []resultset.Value) error {
	for _, value := range row {
		v.texts = append(v.texts, value.Text)
	}
	return nil
}

func (*values) JSON() bool                       { return false }
func (*values) Columns([]resultset.Column) error { return nil }

func expectValues(t *testing.T, lake *ducklake.Lake, query, want string) {
	t.Helper()
	var got values
	err := usersql.Stream(t.Context(), lake, query, nil, &got)
	if err != nil || strings.Join(got.texts, " ") != want {
		t.Errorf("%s: got %v and %v, want %s", query, got.texts, err, want)
	}
}

// queryError is the error of a query, which must be the same for the command as for the library.
func queryError(t *testing.T, lake *ducklake.Lake, query string) error {
	t.Helper()
	streamed := usersql.Stream(t.Context(), lake, query, nil, &values{})
	_, err := lake.Query(t.Context(), query)
	if fmt.Sprint(err) != fmt.Sprint(streamed) || ducklake.Hint(err) != ducklake.Hint(streamed) {
		t.Errorf("%s: the library gives %v, and the command %v", query, err, streamed)
	}
	return err
}

func TestNoSQLRunsTheExtensionsMaintenance(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := madeByStock(t, place, `CREATE TABLE t AS FROM range(50) r(id); INSERT INTO t FROM range(50, 100);
		CREATE VIEW tidy AS FROM ducklake_expire_snapshots('lake', versions => [1]);
		CREATE MACRO sweep() AS TABLE FROM system.ducklake_cleanup_old_files('lake')`)
	for sql, command := range map[string]string{
		"DELETE FROM t; checkpoint":                                    "checkpoint",
		"FORCE CHECKPOINT lake":                                        "checkpoint",
		"CHECKPOINT\u200b":                                             "checkpoint",
		"EXPLAIN ANALYZE CHECKPOINT":                                   "checkpoint",
		"CALL force_checkpoint()":                                      "checkpoint",
		"DELETE FROM t; CALL lake.merge_adjacent_files()":              "compact",
		`FROM system.main."DuckLake_Rewrite_Data_Files" /**/ ('lake')`: "compact",
		"PREPARE p AS FROM ducklake_flush_inlined_data('lake')":        "flush",
		"FROM query('FROM ducklake_delete_orphaned_files(''lake'')')":  "orphans",
		"FROM query('FROM ' || lower('DUCKLAKE_EXPIRE_') || chr(115) || 'napshots(''lake'', versions => [1])')": "expire",
		"FROM tidy":    "expire",
		"FROM sweep()": "cleanup",
	} {
		_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
		hint := "use `lakectl " + command + "`"
		if command == "orphans" {
			hint = "use a cleanup with Options.Orphans"
		}
		expectRefusal(t, sql, err, hint)
		expectRefusal(t, sql, queryError(t, lake, sql), hint)
	}
	execute(t, lake, "CREATE TABLE main.checkpoint (id INT); INSERT INTO checkpoint (id) VALUES (1); DROP VIEW tidy")
	judge(t, lake, place).Expect("SELECT sum(id), (SELECT list(snapshot_id ORDER BY snapshot_id) FROM snapshots()) FROM t",
		"4950|[0, 1, 2, 3, 4, 5, 6, 7]")
}

func TestPlaceholdersNeverReachTheCatalog(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		lake := madeByStock(t, place, `CREATE TABLE t (snapshot_id INT, s VARCHAR, n MAP(INT, VARCHAR[]), b BLOB);
			INSERT INTO t (s) VALUES ('a')`)
		const computed = "'{SNAPSHOT' || '_ID}'"
		for _, sql := range []string{
			"INSERT INTO t (s) VALUES ('a {SNAPSHOT_ID}')",
			`INSERT INTO t (s) VALUES (e'\x7bAUTHOR}')`,
			"INSERT INTO t (b) VALUES ('{NEXT_FILE_ID}')",
			"INSERT INTO t (n) SELECT MAP {1: ['a', " + computed + "]} FROM range(20)",
			"UPDATE t SET s = " + computed,
			"MERGE INTO t USING (SELECT " + computed + " AS s) ON false WHEN NOT MATCHED THEN INSERT BY NAME",
			"PREPARE p AS INSERT INTO t (s) VALUES (?); EXECUTE p('{DATA_PATH}')",
			"BEGIN; INSERT INTO t (s) SELECT if(range = 0, " + computed + ", 'b') FROM range(20); DELETE FROM t WHERE s > 'c'; COMMIT",
			"BEGIN; CREATE TABLE u AS SELECT {f: " + computed + "} AS x FROM range(20); ALTER TABLE u RENAME TO w; COMMIT",
			`CREATE TABLE u AS SELECT 1 AS "{AUTHOR}"`,
			`CREATE SCHEMA "{SCHEMA_VERSION}"`,
			"ALTER TABLE t ADD c VARCHAR DEFAULT '{COMMIT_MESSAGE}'",
			`ALTER TABLE t RENAME s TO "{METADATA_PATH}"`,
			"COMMENT ON TABLE t IS '{SNAP'\n'SHOT_ID}'",
			"CREATE VIEW v AS SELECT '{SNAPSHOT_ID}'",
			"CREATE MACRO m() AS '{SNAPSHOT_ID}'",
			"ATTACH ':memory:' AS other; CREATE VIEW other.v AS SELECT " + computed + "; " +
				"CREATE TABLE other.o AS FROM other.v; COPY FROM DATABASE other TO lake",
		} {
			_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
			expectRefusal(t, sql, err, "which the DuckLake extension would replace")
		}
		_, err := lake.Exec(t.Context(), "DELETE FROM t", ducklake.ExecOptions{Message: "see {DATA_PATH}"})
		expectRefusal(t, "a message", err, "holds {DATA_PATH}")
		expectValues(t, lake, "SELECT max(snapshot_id) FROM snapshots()", "2")

		// Between the bounds of a file it is safe.
		execute(t, lake, "INSERT INTO t (s) SELECT ['m', 'm {AUTHOR}', 'z'][1 + range % 3] FROM range(21)")
		expectValues(t, lake, "SELECT count(*) FROM t WHERE s = 'm {AUTHOR}'", "7")
		expectValues(t, lake, "SELECT count(*) FROM t JOIN (SELECT 'm {AUTH' || max('OR}') AS s FROM range(2)) USING (s)", "7")
		judge(t, lake, place).Expect("SELECT DISTINCT s FROM t ORDER BY s", "a; m; m {AUTHOR}; z")
	})
}

func TestSmallWritesKeepTheirValues(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		lake := madeByStock(t, place, `CREATE TABLE t (d DOUBLE, f FLOAT, l DOUBLE[], s VARCHAR[]); CREATE TABLE v (v VARIANT);
			CREATE TABLE plain (d DOUBLE)`)
		execute(t, lake, `INSERT INTO t (d) VALUES ('0.09387810013778071'); INSERT INTO t (f) VALUES ('0.43323618');
			INSERT INTO t (l) VALUES ('[0.09387810013778071]'); INSERT INTO t (s) VALUES ([chr(0)]);
			INSERT INTO v VALUES (1.5::DOUBLE::VARIANT); INSERT INTO v VALUES (1::VARIANT), ('x'::VARIANT), (true::VARIANT);
			INSERT INTO plain VALUES (1 / 4)`)
		stock := judge(t, lake, place)
		stock.Expect("SELECT max(d), max(f), max(l), max(s) = [chr(0)] FROM t", "0.09387810013778071|0.43323618|[0.09387810013778071]|true")
		stock.Expect("SELECT variant_typeof(v) FROM v ORDER BY ALL", "BOOL_TRUE; DOUBLE; INT32; VARCHAR")
		stock.Expect("SELECT d, (SELECT count(*) FROM ducklake_list_files('lake', 'plain')) FROM plain", "0.25|0")
	})
}

// scansAll is true in a statement for which the guard has turned off the skipping of files.
const scansAll = "current_setting('disabled_optimizers') LIKE '%pushdown%'"

func TestAFilterFindsWhatAFullScanFinds(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := madeByStock(t, place, `
		CREATE TABLE late AS FROM range(100) r(id); ALTER TABLE late SET PARTITIONED BY (bucket(4, id));
		CREATE VIEW renamed AS SELECT id AS n FROM late;
		CREATE TABLE widened (id INT); ALTER TABLE widened SET PARTITIONED BY (bucket(5, id)); INSERT INTO widened FROM range(100);
		ALTER TABLE widened ALTER id TYPE DOUBLE;
		CREATE TABLE sound AS FROM range(100) r(id); INSERT INTO sound FROM range(100, 200);
		CREATE TABLE spelled AS SELECT '3.4028235e38'::FLOAT AS large, '0.43323618'::FLOAT AS long FROM range(20);
		INSERT INTO spelled SELECT 0.25, 0.25 FROM range(20);
		CREATE TABLE bloom AS SELECT unhex('00ff0' || range % 3) AS "a blob", ['-0.0', '1', '-1'][1 + range % 3]::DOUBLE AS d,
			['nan', '1', '1'][1 + range % 3]::DOUBLE AS n FROM range(300)`)
	for query, want := range map[string]string{
		"FROM late WHERE id = 4":                                                      "4",
		"FROM renamed WHERE n IN (4, 9) ORDER BY n":                                   "4 9",
		"FROM late AT (VERSION => 2) WHERE id = 4":                                    "4",
		"FROM late JOIN (SELECT max(range) AS id FROM range(5)) USING (id)":           "4",
		"SET VARIABLE v = (FROM late WHERE id = 4); SELECT getvariable('v')":          "4",
		"CREATE TEMP TABLE x AS FROM late WHERE id = 4; FROM x":                       "4",
		"SELECT (FROM widened WHERE id = 1), (FROM widened WHERE id = 2)":             "1.0 2.0",
		`SELECT count(*) FROM bloom WHERE "a blob" = unhex('00ff01')`:                 "100",
		"SELECT count(*) FROM (SELECT d AS other FROM bloom) WHERE other = 0":         "100",
		"SELECT count(*) FROM bloom WHERE d IN (0, 0.5)":                              "100",
		"SELECT count(*) FROM bloom WHERE n <> 1":                                     "100",
		"SELECT count(*) FROM bloom WHERE d IN (SELECT min(range) / 2 FROM range(2))": "100",
		"SELECT count(*) FROM spelled WHERE large = '3.4028235e38'::FLOAT":            "20",
		"SELECT count(*) FROM spelled WHERE long = '0.43323618'::FLOAT":               "20",
		// Other filters go on skipping files.
		"SELECT " + scansAll + " FROM sound JOIN range(5, 6) r(id) USING (id) WHERE sound.id < 9": "false",
		"SELECT DISTINCT " + scansAll + " FROM bloom WHERE d > 0":                                 "false",
	} {
		expectValues(t, lake, query, want)
	}
	execute(t, lake, `DELETE FROM late WHERE id = 4; UPDATE late SET id = -5 WHERE id = 5; PREPARE p AS DELETE FROM late WHERE id = ?;
		EXECUTE p(7);
		MERGE INTO late USING (SELECT 6 AS id) USING (id) WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT;
		BEGIN; ALTER TABLE sound SET PARTITIONED BY (bucket(2, id)); DELETE FROM sound WHERE id = 1; COMMIT; DELETE FROM bloom WHERE d = 0`)
	judge(t, lake, place).Expect(`
		SELECT list_sort(list(id))[:6], (SELECT sum(id) FROM sound), (SELECT sum(abs(d)) || '/' || count(*) FROM bloom) FROM late`,
		"[-5, 0, 1, 2, 3, 8]|19899|200.0/200")
}

func TestADeleteOutlastsAMergeOfItsFiles(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	lake := madeByStock(t, place, "CREATE TABLE t AS FROM range(50) r(id); INSERT INTO t FROM range(50, 100)")
	other, merged := laketest.Stock(t, place), false
	_, err := lake.Exec(t.Context(), "DELETE FROM t WHERE id = 1; SET VARIABLE done = true", ducklake.ExecOptions{
		SingleTransaction: true,
		Progress: func(done, _ int) {
			if done == 1 && !merged {
				merged = true
				other.Exec("CALL ducklake_merge_adjacent_files('lake')")
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	other.Expect("SELECT list(id ORDER BY id)[:3], sum(id) FROM t", "[0, 2, 3]|4949")
}

func TestDefinitionsSuitOtherClients(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := filledLake(t, place)
	execute(t, lake, `CREATE SCHEMA datalake; CREATE TABLE datalake.t AS SELECT 1 AS id; CREATE VIEW a AS FROM datalake.t;
		CREATE VIEW b AS SELECT max(lake.id) FROM t AS lake; CREATE VIEW c AS SELECT min(id) FROM lake.main.t;
		CREATE MACRO pair(x) AS ([x, x])`)
	const nested = "CREATE MACRO m(a) AS (a), (a, b := [1]) AS a"
	_, err := lake.Exec(t.Context(), nested, ducklake.ExecOptions{})
	expectRefusal(t, nested, err, "unable to open the lake")
	stock := judge(t, lake, place)
	stock.Exec("USE memory; DETACH lake; ATTACH " + laketest.Quote("ducklake:"+place.Catalog) + " AS shop; USE shop")
	stock.Expect("SELECT *, pair(2) FROM a, b, c", "1|99|0|[2, 2]")
}

func TestARelativeDataPathIsUsedOnlyFromItsFolder(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	place.DataPath = "relative/"
	elsewhere := t.TempDir()
	t.Chdir(place.Dir)
	lake := madeByStock(t, place, "CREATE TABLE t (id INT)")
	const insert = "INSERT INTO t FROM range(20)"
	for _, want := range []string{"no file shows yet", "not below this directory"} {
		t.Chdir(elsewhere)
		_, err := lake.Exec(t.Context(), insert, ducklake.ExecOptions{})
		expectRefusal(t, insert, err, want)
		t.Chdir(place.Dir)
		execute(t, lake, insert)
	}
	expectValues(t, lake, "SELECT sum(id) FROM t", "380")
	t.Chdir(elsewhere)
	expectRefusal(t, "a query", queryError(t, lake, "FROM t"), "not below this directory")
	_, err := os.Stat(filepath.Join(elsewhere, "relative"))
	if err == nil {
		t.Error("a folder was made outside the lake")
	}
}

func TestAScriptLeavesTheFilesOfOthersProtected(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	lake, file := filledLake(t, place), laketest.Quote(filepath.Join(t.TempDir(), "a.parquet"))
	const options = "SELECT value FROM __ducklake_metadata_lake.ducklake_metadata WHERE key LIKE '%delete_older_than' ORDER BY key"
	stock := laketest.Stock(t, place)
	execute(t, lake,
		"CALL set_option('delete_older_than', '1 day'); COPY t TO "+file+"; CALL ducklake_add_data_files('lake', 't', "+file+")")
	stock.Expect(options, "36501 days; 1 day")
	execute(t, lake, "CALL lake.set_option('delete_older_than', '2 days')")
	stock.Expect(options, "36501 days; 2 days")
}

func TestAPlainDuckDBFindsEveryRowAfterAWriteThatLosesTheTablesBounds(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		lake := madeByStock(t, place, "CREATE TABLE retyped AS SELECT 1 AS v FROM range(20); CREATE TABLE twice AS FROM retyped")
		execute(t, lake, "DELETE FROM retyped WHERE rowid = 0; ALTER TABLE retyped ALTER v TYPE BIGINT; INSERT INTO retyped VALUES (5)")
		execute(t, lake, `BEGIN; ALTER TABLE twice ALTER v TYPE BIGINT; INSERT INTO twice SELECT 5 FROM range(20); COMMIT;
			INSERT INTO twice VALUES (7)`)
		execute(t, lake, "CREATE TABLE long AS SELECT repeat('語', 200) AS v, 'x'::BLOB AS bytes, 1 AS n FROM range(20)")
		execute(t, lake, "ALTER TABLE long ALTER n TYPE BIGINT; INSERT INTO twice VALUES (8)")
		stock := judge(t, lake, place)
		stock.Exec("INSERT INTO retyped VALUES (9); INSERT INTO twice VALUES (9); INSERT INTO long VALUES ('a', 'y', 2)")
		stock.Expect("SELECT v, count(*) FROM retyped WHERE v < 9 GROUP BY v ORDER BY v", "1|19; 5|1")
		stock.Expect("SELECT v, count(*) FROM twice WHERE v < 7 GROUP BY v ORDER BY v", "1|20; 5|20")
		stock.Expect("SELECT v[:2], count(*) FROM long WHERE v > 'b' GROUP BY ALL", "語語|20")
		for _, column := range []string{"v", "bytes", "n"} {
			stock.Exec("ALTER TABLE long ALTER " + column + " SET NOT NULL")
		}
	})
}

func TestAPlainDuckDBFindsANaNInAnyRowGroup(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		const columns = "d DOUBLE, plain DOUBLE"
		lake := madeByStock(t, place, "CREATE TABLE t ("+columns+"); CALL lake.set_option('parquet_row_group_size', 2048)")
		execute(t, lake, "INSERT INTO t SELECT if(range = 7, 'nan'::DOUBLE, 1), nullif(range // 3000, 0) FROM range(9000)")
		stock := judge(t, lake, place)
		stock.Expect("SELECT rowid FROM t WHERE d = 'nan'", "7")
		const stats = "__ducklake_metadata_lake.ducklake_file_column_stats"
		stock.Expect("SELECT contains_nan::BOOLEAN FROM "+stats+" ORDER BY column_id", "true; false")
	})
}
