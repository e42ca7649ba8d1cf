package ducklake_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// scattered has five files in t, which are disjoint on id and overlap on k. Snapshot 6 has three of them.
const scattered = `
	CREATE TABLE t (id INT, k INT, "a note" VARCHAR); CREATE SCHEMA other; CREATE VIEW early AS FROM t WHERE id < 150;
	INSERT INTO t SELECT range, range % 100, md5(range::VARCHAR) FROM range(0, 100);
	INSERT INTO t SELECT range, range % 100, md5(range::VARCHAR) FROM range(100, 200);
	INSERT INTO t SELECT range, range % 100, md5(range::VARCHAR) FROM range(200, 300);
	INSERT INTO t SELECT range, range % 100, md5(range::VARCHAR) FROM range(300, 400);
	INSERT INTO t SELECT range, range % 100, md5(range::VARCHAR) FROM range(400, 500);
	INSERT INTO t VALUES (-1, -1, 'inlined'); DELETE FROM t WHERE id BETWEEN 120 AND 139;
	CREATE TABLE other.t AS SELECT range::INT AS id FROM range(310, 330)`

func explain(t *testing.T, lake *ducklake.Lake, query string, args ...any) map[string]ducklake.TableRead {
	t.Helper()
	reads, err := lake.Explain(t.Context(), nil, query, args...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	byName := map[string]ducklake.TableRead{}
	for _, read := range reads {
		byName[read.Table] = read
	}
	return byName
}

func filesRead(reads map[string]ducklake.TableRead) map[string]int64 {
	counts := map[string]int64{}
	for name, read := range reads {
		if read.FilesRead > 0 {
			counts[name] = read.FilesRead
		}
	}
	return counts
}

// filesNeeded counts, by table, the files without which each query fails in a plain DuckDB.
func filesNeeded(t *testing.T, place laketest.Place, queries []string) map[string]map[string]int64 {
	stock := laketest.Stock(t, place)
	defer stock.Close()
	stock.Exec("SET enable_external_file_cache = false; SET disabled_optimizers = 'statistics_propagation'")
	needed := map[string]map[string]int64{}
	for _, query := range queries {
		needed[query] = map[string]int64{}
	}
	for _, schema := range []string{"main", "other"} {
		for _, file := range stock.Rows("SELECT data_file FROM ducklake_list_files('lake', 't', schema => '" + schema + "')") {
			if err := os.Rename(file[0], file[0]+".away"); err != nil {
				t.Fatal(err)
			}
			for _, query := range queries {
				if stock.Try(query) != nil {
					needed[query][schema+".t"]++
				}
			}
			if err := os.Rename(file[0]+".away", file[0]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return needed
}

func TestExplainCountsTheFilesThatAQueryNeeds(t *testing.T) {
	t.Parallel()
	checkFilesRead(t, "FROM t JOIN other.t o USING (id)", "FROM early UNION ALL FROM t AT (VERSION => 6) WHERE id > 150")
}

func TestSoakExplainCountsTheFilesOfEveryKindOfScan(t *testing.T) {
	laketest.Soak(t)
	checkFilesRead(t, "FROM t WHERE id = 250", "FROM t WHERE id = -1", "FROM t WHERE k = 5", "FROM table_changes('t', 5, 6)",
		"PIVOT t ON id // 250 USING sum(k) GROUP BY k", "SELECT max(id) FROM t", "FROM t WHERE id IN (SELECT id - 300 FROM other.t)")
}

func checkFilesRead(t *testing.T, queries ...string) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec(scattered)
	stock.Close()
	needed := filesNeeded(t, place, queries)
	if needs := needed[queries[0]]["main.t"]; needs != 1 {
		t.Fatalf("%s needs %d files of t, so it no longer shows that any are skipped", queries[0], needs)
	}
	for _, format := range []string{"1.0", "1.1"} {
		if format == "1.1" {
			laketest.ToFormat11(t, place)
		}
		lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, query := range queries {
			if got := filesRead(explain(t, lake, query)); !maps.Equal(got, needed[query]) {
				t.Errorf("format %s: %s reads %v, and needs %v", format, query, got, needed[query])
			}
		}
		past := explain(t, lake, "FROM t AT (VERSION => 6) WHERE id = ?", 7)["main.t"]
		if past.Files != 3 || past.FilesRead != 1 || past.InlinedRows != 0 || fmt.Sprint(past.Snapshots, past.Filters) != "[6] [id=7]" {
			t.Errorf("format %s: the past is %+v", format, past)
		}
		if err := lake.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestExplainCountsTheBytesOfTheColumnsThatAreRead(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := madeByStock(t, place, "CREATE TABLE t AS SELECT hash(range) AS n, md5(range::VARCHAR) AS s FROM range(20000)")
	queryText(t, lake, "SELECT max(n), max(s) FROM t") // What DuckDB has cached must count too.
	read := explain(t, lake, "SELECT bit_xor(n) FROM t")["main.t"]
	files, err := lake.Files(t.Context(), "t", nil)
	if err != nil {
		t.Fatal(err)
	}
	const numbers, mostOverhead = 8 * 20000, 5000
	info, err := os.Stat(files[0].Path)
	if err != nil || read.Bytes != info.Size() || read.BytesRead < numbers || read.BytesRead > numbers+mostOverhead {
		t.Errorf("read %d of %d bytes; want about %d of the file's size (%v)", read.BytesRead, read.Bytes, numbers, err)
	}
	const settings = "SELECT current_setting('enable_external_file_cache'), current_setting('enable_logging'), count(*) FROM duckdb_logs()"
	if got := queryText(t, lake, settings); got != "true 0 0" {
		t.Errorf("afterwards the cache, the logging and the log are %s", got)
	}
}

type adviceCheck func(query string, action ducklake.Action, sql, reason string)

// checkOfAdvice takes queries that read one table.
func checkOfAdvice(t *testing.T, lake *ducklake.Lake) adviceCheck {
	return func(query string, action ducklake.Action, sql, reason string) {
		t.Helper()
		reads, err := lake.Explain(t.Context(), nil, query)
		if err != nil || len(reads) != 1 {
			t.Fatalf("%s reads %+v, %v", query, reads, err)
		}
		if got := reads[0].Advice; got.Action != action || got.SQL != sql || !strings.Contains(got.Reason, reason) {
			t.Errorf("%s: the advice is %+v, want %s after %q because %q", query, got, action, sql, reason)
		}
	}
}

const (
	// smallTarget keeps the files of a test from counting as small.
	smallTarget = "; CALL lake.set_option('target_file_size', '2KB')"
	sortT       = `ALTER TABLE "main"."t" SET SORTED BY `
	none        = ducklake.ActionNone
)

func TestExplainAdvisesOnlyWhatWouldHelp(t *testing.T) {
	t.Parallel()
	check := checkOfAdvice(t, madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB), scattered+smallTarget))
	check(`FROM t WHERE k > 3 AND "a note" = md5('7')`, ducklake.ActionCluster, sortT+`("a note")`, "needs 1 row")
	check("FROM t WHERE k > 3", none, "", "No compaction would spare")
	check("FROM t WHERE k = 5 UNION ALL FROM t", none, "", "scanned 2 times")
}

func TestSoakExplainAdvisesForEveryLayout(t *testing.T) {
	laketest.Soak(t)
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB), scattered+`;
		CREATE TABLE late AS SELECT range % 4 AS p FROM range(100); ALTER TABLE late SET PARTITIONED BY (p);
		CREATE TABLE buckets AS FROM range(100) r(id); ALTER TABLE buckets SET PARTITIONED BY (bucket(4, id));
		CREATE TABLE split (p INT, k INT); ALTER TABLE split SET PARTITIONED BY (p);
		INSERT INTO split SELECT range % 5, range FROM range(500);
		CREATE TABLE gone AS FROM t; DELETE FROM gone`+smallTarget)
	check := checkOfAdvice(t, lake)
	check("FROM t WHERE k BETWEEN 5 AND 7", ducklake.ActionCluster, sortT+`("k")`, "needs 15 rows by k, of 500")
	check("FROM t WHERE k IN (1, 30, 60, 90)", none, "", "No compaction would spare")
	check("FROM t WHERE id = 3", none, "", "only one file")
	check("FROM t WHERE k % 50 = 1", none, "", "plain column")
	check("FROM t", none, "", "no filter")
	check("FROM split WHERE k BETWEEN 10 AND 19", none, "", "No compaction would spare")
	check("FROM late WHERE p = 1", ducklake.ActionRewrite, "", "except for 1 file")
	check("FROM buckets WHERE id = 1", ducklake.ActionCompact, "", "buckets")
	before := queryText(t, lake, "SELECT max(snapshot_id) - 1 FROM lake.snapshots()")
	check("FROM gone AT (VERSION => "+before+")", none, "", "earlier snapshots")

	execute(t, lake, "ALTER TABLE t SET SORTED BY (k)")
	check("FROM t WHERE k = 5", ducklake.ActionCluster, "", "falls in 5.0 files")
	check(`FROM t WHERE "a note" = md5('7')`, ducklake.ActionCluster, sortT+`("a note")`, "ends the order by k")
	execute(t, lake, "CALL lake.set_option('target_file_size', '1MB')")
	check("FROM t", ducklake.ActionCompact, "", "5 of the files read are small")
}

func TestExplainChangesNothing(t *testing.T) {
	t.Parallel()
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB), "CREATE TABLE t AS FROM range(100) r(id)")
	for _, sql := range []string{
		"DELETE FROM t", "WITH x AS (SELECT 1) INSERT INTO t FROM x", "EXPLAIN ANALYZE DELETE FROM t", "DROP TABLE t", "SET threads = 1",
		"COPY t TO '" + t.TempDir() + "/t.csv'", "",
	} {
		if _, err := lake.Explain(t.Context(), nil, sql); !errors.Is(err, ducklake.ErrUsage) || ducklake.Hint(err) == "" {
			t.Errorf("%q gives %v", sql, err)
		}
	}
	for _, sql := range []string{"DELETE FROM t; FROM t", "FROM lake.set_option('auto_compact', false)"} {
		_, err := lake.Explain(t.Context(), nil, sql)
		wantError(t, err, "read-only")
	}
	if got := queryText(t, lake, "SELECT sum(id), (SELECT count(*) FROM lake.snapshots()) FROM t"); got != "4950 2" {
		t.Errorf("the sum and the snapshots are %s", got)
	}
}

func TestSoakExplainAndDiskUsageInNestedSchemas(t *testing.T) {
	laketest.Soak(t)
	py := laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), "1.1")
	py.Run(`
		lake.create_namespace(("a",))
		lake.create_namespace(("a", "b"))
		create(("a", "b", "t"), k="int64")
		for _ in range(4):
			append(("a", "b", "t"), k=range(50))`)
	lake, err := ducklake.Open(t.Context(), py.Place.Catalog, ducklake.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	read := explain(t, lake, "FROM a.b.t WHERE k = 3")["a.b.t"]
	if read.FilesRead != 4 || read.Advice.SQL != `ALTER TABLE "a"."b"."t" SET SORTED BY ("k")` {
		t.Errorf("the read is %+v", read)
	}
	if usage := diskUsage(t, lake, "a.b.t"); usage.Present != read.Bytes || usage.Tables[0].Table != "a.b.t" {
		t.Errorf("the usage is %+v", usage)
	}
}
