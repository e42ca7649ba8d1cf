package check_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

var deep = check.Options{Deep: true}

func damage(t *testing.T, path, old, damaged string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s does not contain %q", path, old)
	}
	must(t, os.WriteFile(path, bytes.Replace(content, []byte(old), []byte(damaged), 1), 0o600))
}

const payees = `CALL lake.set_option('parquet_compression', 'uncompressed');
	CREATE TABLE t AS SELECT printf('payee-%04d', i) AS payee, {'inner': [i]} AS nested FROM range(50) r(i)`

func TestAChangedByteIsFoundAfterTheFirstDeepCheck(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		stock(t, place, payees)
		lake := open(t, place)
		first := expect(t, lake, deep, "")
		must(t, first.RecordChecksums(t.Context(), lake))
		if second := expect(t, lake, deep, ""); first.ChecksumsRecorded != 1 || second.HasNewChecksums() {
			t.Errorf("%d checksums were recorded, and a second check has new ones: %v", first.ChecksumsRecorded, second.HasNewChecksums())
		}
		damage(t, file(t, place, "t/*"), "payee-0042", "payee-0043")
		expect(t, lake, check.Options{Deep: true, DropLostRows: true}, "changed_file")
		must(t, expect(t, lake, check.Options{Deep: true, AcceptChangedFiles: true}, "changed_file*").Repair(t.Context(), "", ""))
		expect(t, lake, deep, "")
	})
}

func TestFilesAreHeldAgainstTheirStatistics(t *testing.T) {
	t.Parallel()
	for name, change := range map[string][2]string{
		"a value out of bounds": {"payee-0042", "payee-0942"},
		"a column's id":         {"payee\x25\x00\x35\x02", "payee\x25\x00\x35\x22"},
		"a nested field's id":   {"inner\x15\x02\x15\x06\x35\x06", "inner\x15\x02\x15\x06\x35\x26"},
	} {
		t.Run(name, func(t *testing.T) {
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			stock(t, place, payees+"; DELETE FROM @ducklake_table_column_stats")
			damage(t, file(t, place, "t/*"), change[0], change[1])
			if expect(t, open(t, place), deep, "wrong_statistics").HasNewChecksums() {
				t.Error("a doubtful file would get a checksum")
			}
		})
	}
}

func TestWrongStatisticsOfAnIntactFileAreRepaired(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		stock(t, place, "CREATE TABLE t AS SELECT i, if(i = 7, 'nan', '1')::DOUBLE AS x, nullif(i, 3) AS n FROM range(50) r(i)")
		lake := open(t, place)
		must(t, expect(t, lake, deep, "").RecordChecksums(t.Context(), lake))
		must(t, lake.Close())
		stock(t, place, `UPDATE @ducklake_file_column_stats SET max_value = '10', contains_nan = false, null_count = 0;
			UPDATE @ducklake_table_column_stats SET max_value = '10', contains_nan = false, contains_null = false`)
		lake = open(t, place)
		report := expect(t, lake, deep, "narrow_statistics* narrow_statistics* narrow_statistics* wrong_statistics*")
		must(t, report.Repair(t.Context(), "", ""))
		expect(t, lake, deep, "")
		must(t, lake.Close())
		laketest.Stock(t, place).Expect(`(SELECT i FROM t WHERE i > 48)
			UNION ALL (SELECT i FROM t WHERE x > 20)
			UNION ALL (SELECT i FROM t WHERE n IS NULL)`, "49; 7; 3")
	})
}

func TestTheEdgesOfEveryTypeAreSound(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE t (day DATE, stamp TIMESTAMP, zoned TIMESTAMPTZ, big BIGINT, x DOUBLE, s VARCHAR);
		INSERT INTO t SELECT '-infinity', '294247-01-10 04:00:54.775806', '2026-01-01', 9223372036854775807, '-inf', '10' FROM range(20);
		INSERT INTO t SELECT '0044-03-15 (BC)', '-infinity', 'infinity', 9223372036854775806, 'inf', '9' FROM range(20);
		INSERT INTO t SELECT '2026-01-01', '2026-01-01', '0001-01-01 00:00:00+00', -9223372036854775807, 1e300, repeat('é', 400)
			FROM range(20);
		CREATE TABLE uncounted AS
			SELECT if(range = 0, NULL, INTERVAL 1 DAY) AS span, if(range = 0, NULL, TIMETZ '12:00:00+00') AS clock FROM range(20)`)
	lake := open(t, place)
	expect(t, lake, check.Options{}, "")
	expect(t, lake, deep, "")
	must(t, lake.Close())
	stock(t, place, "UPDATE @ducklake_table_column_stats SET min_value = '0100-01-01' WHERE table_id = 1 AND column_id = 1")
	lake = open(t, place)
	must(t, expect(t, lake, check.Options{}, "narrow_statistics*").Repair(t.Context(), "", ""))
	must(t, lake.Close())
	laketest.Stock(t, place).Expect(`SELECT min_value, max_value FROM __ducklake_metadata_lake.ducklake_table_column_stats
		WHERE table_id = 1 AND column_id = 1`, "-infinity|2026-01-01")
}

func TestWhatMakesLookupsMissRowsIsFound(t *testing.T) {
	t.Parallel()
	const bucketed = "CREATE TABLE t (id INT); ALTER TABLE t SET PARTITIONED BY (bucket(1, id)); INSERT INTO t FROM range(50);"
	for name, c := range map[string]struct{ sql, want, mended string }{
		"files from before the buckets": {
			sql:  "CREATE TABLE t AS FROM range(50) r(id); ALTER TABLE t SET PARTITIONED BY (bucket(4, id))",
			want: "wrong_buckets",
		},
		"a widened column": {
			sql:  bucketed + "ALTER TABLE t ALTER id TYPE DOUBLE",
			want: "promoted_column wrong_buckets", mended: "promoted_column wrong_buckets",
		},
		"whole numbers in a column of fractions": {
			sql: `CREATE TABLE t (x INT); COPY (SELECT 2 AS x) TO '#'; CALL ducklake_add_data_files('lake', 't', '#');
				UPDATE @ducklake_column SET column_type = 'float64'`,
			want: "external_files promoted_column unprotected*", mended: "external_files promoted_column",
		},
		"inlined rows from before a widening": {
			sql:  "CREATE TABLE t AS SELECT 2 AS x; ALTER TABLE t ALTER x TYPE DOUBLE",
			want: "promoted_column", mended: "promoted_column",
		},
		"a harmless widening": {sql: bucketed + "ALTER TABLE t ALTER id TYPE BIGINT"},
		"a wrong value": {
			sql:  bucketed + "UPDATE @ducklake_file_partition_value SET partition_value = '1'",
			want: "wrong_buckets", mended: "wrong_buckets",
		},
		"a blob's Bloom filter": {
			sql:  "CREATE TABLE t AS SELECT unhex('00ff') AS b FROM range(50); INSERT INTO t FROM t",
			want: "bloom_filter",
		},
		"a printable blob": {sql: "CREATE TABLE t AS SELECT 'ab'::BLOB AS b FROM range(50)"},
	} {
		t.Run(name, func(t *testing.T) {
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			stock(t, place, strings.ReplaceAll(c.sql, "#", place.Dir+"/added.parquet"))
			lake := open(t, place)
			expect(t, lake, deep, c.want)
			_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{})
			must(t, err)
			expect(t, lake, deep, c.mended)
		})
	}
}

func TestAFailureOfTheStoreIsNoLostFile(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t)
	stock(t, place, "CREATE TABLE t AS FROM range(100) r(id)")
	upstream, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(t, err)
	for name, answer := range map[string]http.HandlerFunc{
		"refused":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"unheard of":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) },
		"not the bytes": nil,
	} {
		t.Run(name, func(t *testing.T) {
			store := httputil.NewSingleHostReverseProxy(upstream)
			byDuckDB := func(r *http.Request) bool { return strings.Contains(strings.ToLower(r.UserAgent()), "duckdb") }
			store.ModifyResponse = func(response *http.Response) error {
				if byDuckDB(response.Request) && response.Request.Method == http.MethodGet {
					response.Body = io.NopCloser(bytes.NewReader(make([]byte, response.ContentLength)))
				}
				return nil
			}
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if answer != nil && byDuckDB(r) {
					answer(w, r)
					return
				}
				store.ServeHTTP(w, r)
			}))
			defer proxy.Close()
			lake := open(t, place)
			must(t, expect(t, lake, deep, "").RecordChecksums(t.Context(), lake))
			must(t, lake.Close())
			t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
			if report, err := check.Run(t.Context(), open(t, place), check.Options{Deep: true, DropLostRows: true}); err == nil {
				t.Errorf("the check went on, and found %+v", report.Findings)
			}
		})
	}
}

func TestWrongStatisticsOfADroppedColumnAreMendedForCompaction(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE t AS SELECT range AS id, range AS gone FROM range(50); INSERT INTO t FROM t;
		ALTER TABLE t DROP COLUMN gone;
		UPDATE @ducklake_file_column_stats SET max_value = '9' WHERE column_id = 2`)
	lake := open(t, place)
	accepting := check.Options{Deep: true, AcceptChangedFiles: true}
	must(t, expect(t, lake, accepting, "wrong_statistics* wrong_statistics*").Repair(t.Context(), "", ""))
	expect(t, lake, deep, "")
	_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{})
	must(t, err)
	must(t, lake.Close())
	laketest.Stock(t, place).Expect("SELECT id FROM t AT (VERSION => 2) WHERE gone = 40", "40; 40")
}

func TestANestedNullBesideADroppedColumnIsNoFinding(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, "CREATE TABLE t AS SELECT range AS gone, {a: nullif(range, 1)} AS s FROM range(100); ALTER TABLE t DROP gone")
	expect(t, open(t, place), check.Options{Deep: true}, "")
}

func TestDamageInADroppedColumnIsAFinding(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE t AS SELECT range::VARCHAR AS gone, range AS id FROM range(1000); INSERT INTO t FROM t;
		ALTER TABLE t DROP COLUMN gone`)
	damaged := file(t, place, "t/*")
	content, err := os.ReadFile(damaged)
	must(t, err)
	copy(content[4:], make([]byte, 200)) // the first column's first page
	must(t, os.WriteFile(damaged, content, 0o600))
	laketest.Plain(t).Expect("SELECT sum(id) FROM "+laketest.Quote(damaged), "499500")

	if report := expect(t, open(t, place), deep, "unreadable_file"); report.Findings[0].Path != damaged {
		t.Errorf("the finding is %+v", report.Findings[0])
	}
}

func TestAnInlinedRowWithTheIDOfAStoredOneIsFound(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE t AS FROM range(100); INSERT INTO t VALUES (1); UPDATE @ducklake_inlined_data_1_1 SET row_id = 5;
		CREATE TABLE other AS FROM range(100)`)
	if report := expect(t, open(t, place), deep, "duplicate_row_ids"); report.Findings[0].Table != "main.t" {
		t.Errorf("the finding is %+v", report.Findings[0])
	}
}
