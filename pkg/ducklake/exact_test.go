package ducklake_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestAWriteIsExactOrRefused(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := madeByStock(t, place, `CREATE TABLE i (id BIGINT, d DOUBLE, s VARCHAR DEFAULT 'it''s', v VARIANT);
		CREATE TABLE few (d DOUBLE); CREATE TABLE p (d FLOAT);
		CREATE TABLE u AS SELECT range AS id, 0::DOUBLE AS d FROM range(100);
		CREATE TABLE lossy (h HUGEINT, i INTERVAL, z TIMETZ, l DOUBLE[])`)
	const zero = "['0.0', '-0.0'][1 + range % 2]::DOUBLE"
	const zeros = "(SELECT range AS id, " + zero + " AS n FROM range(100))"
	for sql, want := range map[string]string{
		"CREATE TABLE x AS SELECT (2 ** 70)::HUGEINT + range AS h FROM range(20)":            "type HUGEINT in column h",
		"INSERT INTO lossy (i) SELECT INTERVAL 1 MICROSECOND FROM range(20)":                 "type INTERVAL in column i",
		"INSERT INTO lossy (z) VALUES " + strings.Repeat("('10:00:00+02'), ", 11) + "(NULL)": "in column z",
		"INSERT INTO lossy (l) SELECT ['0.0', '-0.0'] FROM range(100)":                       "both 0.0 and -0.0",
		"UPDATE u SET d = if(u.id % 2 = 0, d, -d) WHERE id < 90":                             "both 0.0 and -0.0",
		"MERGE INTO u USING " + zeros + " USING (id) WHEN MATCHED THEN UPDATE SET d = n":     "both 0.0 and -0.0",
	} {
		_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
		expectRefusal(t, sql, err, want)
	}
	execute(t, lake, `CREATE TABLE c (id, d) AS SELECT range, `+zero+` FROM range(100);
		CREATE TABLE IF NOT EXISTS c AS SELECT 1, 0::DOUBLE FROM range(20);
		INSERT INTO lake.main.i (d, id) SELECT `+zero+`, range FROM range(100); INSERT INTO few VALUES ('0.0'), ('-0.0');
		PREPARE q AS INSERT INTO p SELECT `+zero+` FROM range(100) WHERE range < ?; EXECUTE q(60);
		UPDATE u AS o SET d = -o.d WHERE o.id >= 50;
		MERGE INTO u USING range(20) ON u.id = range WHEN MATCHED THEN UPDATE SET id = id + 1000;
		INSERT INTO lossy (h, i) SELECT 5, INTERVAL 1 SECOND FROM range(20); INSERT INTO lossy (i) VALUES ('1 microsecond')`)
	stock := judge(t, lake, place)
	stock.Expect("SELECT id % 2, d::VARCHAR, count(*) FROM c GROUP BY ALL ORDER BY ALL", "0|0.0|50; 1|-0.0|50")
	stock.Expect("SELECT id % 2, d::VARCHAR, s, count(*) FROM i GROUP BY ALL ORDER BY ALL", "0|0.0|it's|50; 1|-0.0|it's|50")
	stock.Expect("SELECT d::VARCHAR FROM few ORDER BY ALL", "-0.0; 0.0")
	stock.Expect("SELECT d::VARCHAR, count(*) FROM p GROUP BY ALL ORDER BY ALL", "-0.0|30; 0.0|30")
	stock.Expect("SELECT d::VARCHAR, min(id), max(id), count(*) FROM u GROUP BY ALL ORDER BY ALL", "-0.0|50|99|50; 0.0|20|1019|50")
	stock.Expect("SELECT sum(h), min(i), count(*) FROM lossy", "100|00:00:00.000001|21")
}

func TestFiltersFollowAChangeOfType(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := madeByStock(t, place, `CREATE TABLE n AS SELECT range::INT AS x, {f: range::INT} AS s FROM range(20);
		ALTER TABLE n ALTER x TYPE DECIMAL(18,2);
		ALTER TABLE n ALTER s TYPE STRUCT(f DOUBLE); ALTER TABLE n RENAME x TO y;
		CREATE TABLE d AS SELECT DATE '2026-01-01' + range::INT AS x FROM range(20); ALTER TABLE d ALTER x TYPE TIMESTAMP;
		CREATE TABLE later AS SELECT range::INT AS x FROM range(20); CREATE TABLE same AS FROM later; CREATE TABLE wide AS FROM later;
		CREATE TABLE added AS FROM later; ALTER TABLE added ADD c INT; INSERT INTO added SELECT 1, 1 FROM range(20)`)
	for query, want := range map[string]string{
		"SELECT min(y) FROM n WHERE y > 1.5":                                                  "2.00",
		"SELECT count(*) FROM n WHERE y = 1.5":                                                "0",
		"SELECT min(s.f) FROM n WHERE s.f > 1.5":                                              "2.0",
		"SELECT count(*) FROM d WHERE x < '2026-01-02 12:00'":                                 "2",
		"SELECT count(*) FROM d JOIN (SELECT max(x) + INTERVAL 1 HOUR AS x FROM d) USING (x)": "0",
		"SELECT count(*) FROM added WHERE c IS NULL":                                          "20",
		"SELECT count(c) FROM added":                                                          "20",
		// Only a count of whole tables is left to the statistics.
		"SELECT count(*), current_setting('disabled_optimizers') LIKE '%statistics%' FROM added": "40 false",
		"SELECT max(c), current_setting('disabled_optimizers') LIKE '%statistics%' FROM added":   "1 true",
	} {
		expectValues(t, lake, query, want)
	}
	execute(t, lake, `DELETE FROM later WHERE x = 19; CREATE TEMP TABLE seen AS FROM later JOIN wide USING (x) WHERE x > 3;
		ALTER TABLE later ALTER x TYPE DOUBLE;
		ALTER TABLE wide ALTER x TYPE BIGINT; DELETE FROM later WHERE x > 1.5; DELETE FROM wide WHERE x > 1 AND x IN (FROM same);
		INSERT INTO wide VALUES (5000000000);
		BEGIN; DELETE FROM same WHERE x = 19; ALTER TABLE same ALTER x TYPE DOUBLE; DELETE FROM same WHERE x > 1.5; COMMIT`)
	stock := judge(t, lake, place)
	stock.Expect("SELECT list(x ORDER BY x), (SELECT list(x ORDER BY x) FROM same) FROM later", "[0.0, 1.0]|[0.0, 1.0]")
	stock.Expect("FROM wide WHERE x >= 1 ORDER BY x", "1; 5000000000")
}

func TestAWriteWithoutAnAnswerIsLookedUp(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (1)")
	through := func(fate laketest.Fate, sql string) (*ducklake.ExecResult, error) {
		var armed, struck atomic.Bool
		proxy := laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) {
			if bytes.Contains(body, []byte("ducklake_snapshot_changes")) && bytes.Contains(body, []byte("INSERT")) {
				armed.Store(true)
			} else if armed.Load() && bytes.Contains(body, []byte("COMMIT")) && !struck.Swap(true) {
				return body, fate
			}
			return body, laketest.Pass
		})
		lake, err := ducklake.Open(t.Context(), proxy, ducklake.Options{Writable: true})
		if err != nil {
			t.Fatal(err)
		}
		defer lake.Close()
		return lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
	}
	_, err := through(laketest.Drop, "INSERT INTO t VALUES (2)")
	expectRefusal(t, "a commit that did not arrive", err, "was not committed")
	result, err := through(laketest.LoseAnswer, "INSERT INTO t VALUES (3); INSERT INTO t VALUES (4)")
	if err != nil || len(result.Snapshots) != 2 || result.Snapshots[0] != 3 {
		t.Errorf("got %+v, %v", result, err)
	}
	stock.Expect("FROM t ORDER BY id", "1; 3; 4")
	_, err = through(laketest.LoseAnswer, "INSERT INTO t FROM range(20)")
	if !errors.Is(err, problem.ErrUnsound) {
		t.Errorf("a commit whose file the extension deletes: %v", err)
	}
}

func TestAWriteNoticesANewDataPath(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	lake, stock := filledLake(t, place), laketest.Stock(t, place)
	_, err := lake.Exec(t.Context(), "CREATE TABLE u AS FROM range(20)", ducklake.ExecOptions{Progress: func(int, int) {
		laketest.PostgresExec(t, place.Catalog, "UPDATE ducklake_metadata SET value = value || 'new/' WHERE key = 'data_path'")
	}})
	expectRefusal(t, "a table in the former data path", err, "was relocated")
	stock.Expect("SHOW TABLES", "t")
	files, _ := os.ReadDir(filepath.Join(place.DataPath, "main", "u"))
	if len(files) > 0 {
		t.Errorf("%v was left behind", files)
	}
}
