package migrate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/iceberg"
)

func (l lake) tryExport(options iceberg.ExportOptions) (*iceberg.ExportedTable, error) {
	l.t.Helper()
	opened := l.open()
	defer opened.Close()
	options.Tables = []string{"t"}
	export, err := iceberg.PlanExport(l.t.Context(), opened, options)
	must(l.t, err)
	return export.Tables[0], export.Apply(l.t.Context())
}

// export exports t, and compares what iceberg_scan reads with the lake's rows under each filter.
func (l lake) export(options iceberg.ExportOptions, filters ...string) *iceberg.ExportedTable {
	l.t.Helper()
	report, err := l.tryExport(options)
	must(l.t, err)
	table := "t"
	if options.At != nil {
		table = fmt.Sprintf("t AT (VERSION => %d)", options.At.ID)
	}
	l.stock(func(db *laketest.DuckDB) {
		db.Load("avro")
		db.Load("iceberg")
		for _, filter := range append(filters, "true") {
			expectSame(db, "(FROM iceberg_scan("+laketest.Quote(report.Metadata)+") WHERE "+filter+")", "(FROM "+table+" WHERE "+filter+")")
		}
		db.Expect("SELECT count(*) FROM (FROM "+table+" WHERE id IS NOT NULL)", fmt.Sprint(report.Rows))
	})
	return report
}

func TestExportFollowsTheLake(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		l, options := lakeAt(t, place), iceberg.ExportOptions{To: t.TempDir()}
		filters := []string{"id = 7", "p = 'it''s 1'", "ts < '2024-01-01 20:00:00+00'", "d = 1.5", "p IS NULL"}
		l.stock(func(db *laketest.DuckDB) {
			db.Exec(`SET TimeZone = 'Asia/Tokyo';
				CREATE TABLE t (id INT NOT NULL, p VARCHAR, ts TIMESTAMPTZ, d DECIMAL(20, 1), l SMALLINT[]);
				ALTER TABLE t SET PARTITIONED BY (p, year(ts), month(ts), day(ts), bucket(2, id));
				INSERT INTO t SELECT i, nullif('it''s ' || i % 2, 'it''s 0'), TIMESTAMPTZ '2024-01-01 14:00:00+00' + to_minutes(4 * i), i / 2, [i] FROM range(200) r(i);
				DELETE FROM t WHERE id BETWEEN 20 AND 120; DELETE FROM t WHERE id = 3; INSERT INTO t (id) VALUES (1000)`)
		})
		if report := l.export(options, filters...); report.CopiedFiles != 1 || report.DeleteFiles == 0 {
			t.Errorf("%+v", report)
		}
		if report, err := l.tryExport(options); err != nil || report.Status != "up_to_date" {
			t.Errorf("%v: %+v", err, report)
		}
		l.stock(func(db *laketest.DuckDB) {
			db.Exec("UPDATE t SET d = 0 WHERE id > 180; ALTER TABLE t ADD COLUMN u UINTEGER DEFAULT 4000000000; ALTER TABLE t ALTER id TYPE BIGINT")
		})
		if report := l.export(options, filters...); !strings.HasSuffix(report.Metadata, "/main/t/metadata/v2.metadata.json") {
			t.Errorf("%+v", report)
		}
	})
}

func TestExportOfThePastIsHeldUntilReleased(t *testing.T) {
	t.Parallel()
	l, options := newLake(t), iceberg.ExportOptions{To: t.TempDir(), At: &ducklake.Point{ID: 2}}
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`CREATE TABLE t (id BIGINT); INSERT INTO t FROM range(50); INSERT INTO t FROM range(50, 100);
			CALL ducklake_merge_adjacent_files('lake'); DELETE FROM t WHERE id < 20`)
	})
	report := l.export(options, "id > 40")
	if report.CopiedFiles != 0 || report.Rows != 50 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) { db.Exec("DROP TABLE t") })
	readable := func() bool {
		opened := l.open()
		_, err := maintenance.Checkpoint(t.Context(), opened, maintenance.Options{Retain: new(time.Duration), Grace: new(time.Duration), AllowRecent: true})
		must(t, err)
		release, err := iceberg.PlanRelease(t.Context(), opened, []string{"t"}, options.To)
		must(t, err)
		must(t, release.Apply(t.Context()))
		must(t, opened.Close())
		return laketest.Plain(t, "avro", "iceberg").Try("SELECT sum(id) FROM iceberg_scan("+laketest.Quote(report.Location)+")") == nil
	}
	if held, released := readable(), readable(); !held || released {
		t.Errorf("after cleanup the export is readable: %t while held, %t once released", held, released)
	}
}

func TestRoundTripThroughALake(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long", "2 d decimal(9,2)", structOf(3, "s", `{"id": 4, "name": "x", "type": "string", "required": false}`))
	tb.SetSpec("1 bucket[4]")
	a := tb.Data("SELECT 5::BIGINT AS id, i::DECIMAL(9, 2) AS d, {x: 'a'} AS s FROM range(3) r(i)", ice.NewLiteral(int64(5)))
	tb.Commit(a, tb.Data(ids(6, 7), ice.NewLiteral(int64(6))))
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {1}}, ice.NewLiteral(int64(5))))
	l.bring(saved(tb), migrate.Options{})
	report := l.export(iceberg.ExportOptions{To: t.TempDir()}, "id = 5", "d = 2")
	back := newLake(t)
	back.bring(iceberg.Source{Tables: []string{report.Location}}, migrate.Options{})
	back.stock(func(db *laketest.DuckDB) {
		db.Expect("FROM t ORDER BY ALL", "5|0.00|{'x': a}; 5|2.00|{'x': a}; 6|NULL|NULL")
		db.Expect("SELECT DISTINCT transform FROM __ducklake_metadata_lake.ducklake_partition_column SEMI JOIN "+
			"(FROM __ducklake_metadata_lake.ducklake_partition_info WHERE end_snapshot IS NULL) USING (partition_id)", "bucket(4)")
		db.Expect("SELECT count(*) FROM ducklake_list_files('lake', 't') WHERE starts_with(data_file, "+laketest.Quote(tb.Dir)+")", "2")
	})
	for to, want := range map[string]string{strings.TrimSuffix(report.Location, "/main/t"): "not lakectl's export of this one", back.place.DataPath: "overlaps"} {
		if _, err := back.tryExport(iceberg.ExportOptions{To: to}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExportOfAnEncryptedLakeIsRegistered(t *testing.T) {
	t.Parallel()
	var registered string
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }
	mux.HandleFunc("GET /v1/config", answer)
	mux.HandleFunc("POST /v1/namespaces", answer)
	mux.HandleFunc("GET /v1/namespaces/main/tables/t", func(w http.ResponseWriter, r *http.Request) {
		if content, err := os.ReadFile(registered); err != nil {
			http.NotFound(w, r)
		} else {
			fmt.Fprintf(w, `{"metadata-location": %q, "metadata": %s}`, registered, content)
		}
	})
	mux.HandleFunc("DELETE /v1/namespaces/main/tables/t", func(w http.ResponseWriter, _ *http.Request) {
		registered = ""
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("POST /v1/namespaces/main/register", func(w http.ResponseWriter, r *http.Request) {
		var request map[string]any
		if json.NewDecoder(r.Body).Decode(&request) != nil || registered != "" {
			w.WriteHeader(http.StatusConflict)
			return
		}
		registered, _ = request["metadata-location"].(string)
		answer(w, r)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	l, options := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB), "ENCRYPTED"), iceberg.ExportOptions{To: t.TempDir(), Register: "rest:" + server.URL}
	for _, write := range []string{"CREATE TABLE t AS " + ids(0, 50), "DELETE FROM t WHERE id > 9"} {
		l.stock(func(db *laketest.DuckDB) {
			db.Load("httpfs")
			db.Exec(write)
		})
		report := l.export(options)
		if expectNote(t, report.Notes, "in the clear"); registered != report.Metadata {
			t.Errorf("the catalog has %s, and the export is %s", registered, report.Metadata)
		}
	}
	registered = catalogued(t, 1)
	if _, err := l.tryExport(options); err == nil || !strings.Contains(err.Error(), "another table of this name") {
		t.Errorf("got %v", err)
	}
}
