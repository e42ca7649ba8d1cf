package migrate_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func (l lake) tryExport(options export.Options) (*export.Table, error) {
	l.t.Helper()
	opened := l.open()
	defer opened.Close()
	options.Tables = []string{"t"}
	plan, err := export.Plan(l.t.Context(), opened, options)
	must(l.t, err)
	report, err := plan.Apply(l.t.Context())
	return &report.Tables[0], err
}

// export exports t, and compares what iceberg_scan reads with the lake's rows under each filter.
func (l lake) export(options export.Options, filters ...string) *export.Table {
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
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		l, options := lakeAt(t, place), export.Options{To: t.TempDir()}
		filters := []string{"id = 7", "p = 'it''s 1'", "ts < '2024-01-01 20:00:00+00'", "d = 1.5", "p IS NULL"}
		l.stock(func(db *laketest.DuckDB) {
			db.Exec(`SET TimeZone = 'Asia/Tokyo';
				CREATE TABLE t (id INT NOT NULL, p VARCHAR, ts TIMESTAMPTZ, d DECIMAL(20, 1), l SMALLINT[]);
				ALTER TABLE t SET PARTITIONED BY (p, year(ts), month(ts), day(ts), bucket(2, id));
				INSERT INTO t
					SELECT i, nullif('it''s ' || i % 2, 'it''s 0'), TIMESTAMPTZ '2024-01-01 14:00:00+00' + to_minutes(4 * i), i / 2, [i]
					FROM range(200) r(i);
				DELETE FROM t WHERE id BETWEEN 20 AND 120; DELETE FROM t WHERE id = 3; INSERT INTO t (id) VALUES (1000)`)
		})
		if report := l.export(options, filters...); report.CopiedFiles != 1 || report.DeleteFiles == 0 {
			t.Errorf("%+v", report)
		}
		if report, err := l.tryExport(options); err != nil || report.Status != "up_to_date" {
			t.Errorf("%v: %+v", err, report)
		}
		l.stock(func(db *laketest.DuckDB) {
			db.Exec(`UPDATE t SET d = 0 WHERE id > 180;
				ALTER TABLE t ADD COLUMN u UINTEGER DEFAULT 4000000000;
				ALTER TABLE t ALTER id TYPE BIGINT`)
		})
		if report := l.export(options, filters...); !strings.HasSuffix(report.Metadata, "/main/t/metadata/v2.metadata.json") {
			t.Errorf("%+v", report)
		}
	})
}

func TestExportOfThePastIsHeldUntilReleased(t *testing.T) {
	t.Parallel()
	l, options := newLake(t), export.Options{To: t.TempDir(), At: &ducklake.Point{ID: 2}}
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
		atOnce := maintenance.Options{Retain: new(time.Duration), Grace: new(time.Duration), AllowRecent: true}
		_, err := maintenance.Checkpoint(t.Context(), opened, atOnce)
		must(t, err)
		release, err := export.PlanRelease(t.Context(), opened, []string{"t"}, options.To)
		must(t, err)
		_, err = release.Apply(t.Context())
		must(t, err)
		must(t, opened.Close())
		return laketest.Plain(t, "avro", "iceberg").Try("SELECT sum(id) FROM iceberg_scan("+laketest.Quote(report.Location)+")") == nil
	}
	if held, released := readable(), readable(); !held || released {
		t.Errorf("after cleanup the export is readable: %t while held, %t once released", held, released)
	}
}

func TestRoundTripThroughALake(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	tb := newTable(t, "1 id long", "2 d decimal(9,2)", structOf(3, "s", `{"id": 4, "name": "x", "type": "string", "required": false}`))
	tb.SetSpec("1 bucket[4]")
	a := tb.Data("SELECT 5::BIGINT AS id, i::DECIMAL(9, 2) AS d, {x: 'a'} AS s FROM range(3) r(i)", ice.NewLiteral(int64(5)))
	tb.Commit(a, tb.Data(ids(6, 7), ice.NewLiteral(int64(6))))
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {1}}, ice.NewLiteral(int64(5))))
	l.bring(saved(tb), migrate.Options{})
	report := l.export(export.Options{To: t.TempDir()}, "id = 5", "d = 2")
	back := newLake(t)
	back.bring(migrate.Iceberg{Tables: []string{report.Location}}, migrate.Options{})
	back.stock(func(db *laketest.DuckDB) {
		db.Expect("FROM t ORDER BY ALL", "5|0.00|{'x': a}; 5|2.00|{'x': a}; 6|NULL|NULL")
		db.Expect("SELECT DISTINCT transform FROM __ducklake_metadata_lake.ducklake_partition_column SEMI JOIN "+
			"(FROM __ducklake_metadata_lake.ducklake_partition_info WHERE end_snapshot IS NULL) USING (partition_id)", "bucket(4)")
		db.Expect("SELECT count(*) FROM ducklake_list_files('lake', 't') WHERE starts_with(data_file, "+laketest.Quote(tb.Dir)+")", "2")
	})
	for to, want := range map[string]string{
		strings.TrimSuffix(report.Location, "/main/t"): "not lakectl's export of this one",
		back.place.DataPath:                            "overlaps",
	} {
		if _, err := back.tryExport(export.Options{To: to}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEncryptedTableIsExportedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	l, options := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB), "ENCRYPTED"), export.Options{To: t.TempDir()}
	// The first rows are inlined.
	for _, write := range []string{
		"CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (0)",
		"INSERT INTO t " + ids(1, 50) + "; DELETE FROM t WHERE id > 9",
	} {
		l.stock(func(db *laketest.DuckDB) {
			db.Load("httpfs")
			db.Exec(write)
		})
		before := fingerprint(t, options.To)
		report, err := l.tryExport(options)
		if err == nil || !strings.Contains(report.Hint, "--decrypt") || fingerprint(t, options.To) != before {
			t.Errorf("%v: %+v", err, report)
		}
		l.export(export.Options{To: options.To, Decrypt: true})
	}
}

// oneTableCatalog is a REST catalog that fails the test if its table is dropped.
type oneTableCatalog struct {
	location           string
	overwrites, broken bool
	commits            []string
}

func (c *oneTableCatalog) serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct {
			Location string `json:"metadata-location"`
		}
		content, absent := os.ReadFile(c.location)
		switch route := r.Method + " " + path.Base(r.URL.Path); {
		case route == "GET t" && absent != nil:
			w.WriteHeader(http.StatusNotFound)
		case route == "GET t":
			fmt.Fprintf(w, `{"metadata-location": %q, "metadata": %s}`, c.location, content)
			return
		case r.Method == http.MethodDelete:
			t.Error("the table was dropped")
		case r.Method == http.MethodPost && c.broken:
			w.WriteHeader(http.StatusBadRequest)
		case route == "POST register" && c.location != "" && !c.overwrites:
			w.WriteHeader(http.StatusConflict)
		case route == "POST register" && json.Unmarshal(body, &request) == nil:
			c.location = request.Location
		case route == "POST t":
			c.commits = append(c.commits, string(body))
		}
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	return "rest:" + server.URL
}

func TestRegisteringNeverDropsOrReplacesATable(t *testing.T) {
	t.Parallel()
	l, c := newLake(t), &oneTableCatalog{overwrites: true}
	options := export.Options{To: t.TempDir(), Register: c.serve(t)}
	exportAfter := func(write string) (*export.Table, error) {
		l.stock(func(db *laketest.DuckDB) { db.Exec(write) })
		return l.tryExport(options)
	}
	for _, write := range []string{"CREATE TABLE t AS " + ids(0, 50), "CREATE OR REPLACE TABLE t AS SELECT 'a' AS name, id " + ids(0, 50)} {
		if report, err := exportAfter(write); err != nil || c.location != report.Metadata {
			t.Fatalf("%v: the catalog has %s, and the export is %s", err, c.location, report.Metadata)
		}
	}
	before := c.location
	c.broken = true
	if _, err := exportAfter("ALTER TABLE t ADD COLUMN x INT"); err == nil || c.location != before {
		t.Errorf("%v: the catalog has %s", err, c.location)
	}
	c.broken, c.overwrites = false, false
	report, err := l.tryExport(options)
	must(t, err)
	commit := strings.Join(c.commits, "")
	newest := fmt.Sprint(`"snapshot-id":`, readExport(t, report).SnapshotID)
	for _, want := range []string{`"add-schema"`, `"assert-ref-snapshot-id"`, newest} {
		expectNote(t, []string{commit}, want)
	}
	c.location = catalogued(t, 1)
	if _, err := l.tryExport(options); err == nil || !strings.Contains(err.Error(), "another table of this name") {
		t.Errorf("got %v", err)
	}
}

type exportedMetadata struct {
	UUID       string `json:"table-uuid"`
	SnapshotID int64  `json:"current-snapshot-id"`
	Specs      []struct {
		Fields []struct {
			Name string
			ID   int `json:"field-id"`
		}
	} `json:"partition-specs"`
}

func readExport(t *testing.T, report *export.Table) (meta exportedMetadata) {
	text, err := os.ReadFile(report.Metadata)
	must(t, err)
	must(t, json.Unmarshal(text, &meta))
	return meta
}

func TestPartitionFieldsHaveLastingIDsAndValidNames(t *testing.T) {
	t.Parallel()
	l, options := newLake(t), export.Options{To: t.TempDir()}
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`CREATE TABLE t (d DATE, yea_1 INT, "2 é" VARCHAR, id INT); ALTER TABLE t SET PARTITIONED BY ("2 é")`)
	})
	l.export(options)
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`ALTER TABLE t SET PARTITIONED BY (year(d), "2 é", bucket(2, id), bucket(3, id));
			INSERT INTO t SELECT '2026-01-01', 0, 'north', i FROM range(30) r(i)`)
	})
	specs := readExport(t, l.export(options, "id = 7", `"2 é" = 'north'`)).Specs
	const want = "[{[]} {[{_x32_x20_xE9 1000}]} {[{yea_1_ 1001} {_x32_x20_xE9 1000} {buc_4 1002} {buc_4_ 1003}]}]"
	if got := fmt.Sprint(specs); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExportedBoundsAndUnitsAreIcebergs(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`CREATE TABLE t AS
			SELECT id, ['0.0', '-0.0'][id % 2 + 1]::DOUBLE AS d, -d::FLOAT AS f, TIMESTAMP_MS '2024-01-01' AS ms, '' AS p ` + ids(0, 30) +
			"; ALTER TABLE t SET PARTITIONED BY (p)")
	})
	report := l.export(export.Options{To: t.TempDir()})
	expectNote(t, report.Notes, `would not read "ms"`)
	db := laketest.Plain(t, "avro")
	lists := laketest.Quote(report.Location + "/metadata/snap-*.avro")
	db.Expect("SELECT octet_length(partitions[1].lower_bound) FROM read_avro("+lists+")", "0")
	db.Expect(`SELECT hex(b.l[2]), hex(b.u[2]), hex(b.l[3]), hex(b.u[3])
		FROM (SELECT {l: data_file.lower_bounds, u: data_file.upper_bounds} AS b
		FROM read_avro(`+laketest.Quote(report.Location+"/metadata/*-m0.avro")+"))", "0000000000000080|0000000000000000|00000080|00000000")
}

func TestAnExportGoesOnWhenItsTableOrLakeIsReplaced(t *testing.T) {
	t.Parallel()
	l, options := newLake(t), export.Options{To: t.TempDir()}
	exportAfter := func(write string) *export.Table {
		l.stock(func(db *laketest.DuckDB) { db.Exec(write) })
		return l.export(options)
	}
	first := readExport(t, exportAfter("CREATE TABLE t AS "+ids(0, 20)))
	if same := readExport(t, exportAfter("CREATE OR REPLACE TABLE t AS "+ids(100, 130))); same.UUID != first.UUID {
		t.Error("the same columns made another Iceberg table")
	}
	if other := readExport(t, exportAfter("CREATE OR REPLACE TABLE t (other BIGINT, id INT)")); other.UUID == first.UUID {
		t.Error("a field id went to another column of the same Iceberg table")
	}

	backup, err := os.ReadFile(l.place.Catalog)
	must(t, err)
	exportAfter("INSERT INTO t VALUES (1, 2)")
	must(t, os.WriteFile(l.place.Catalog, backup, 0o666))
	report := exportAfter("INSERT INTO t VALUES (1, 333)")

	hint := report.Location + "/metadata/version-hint.text"
	must(t, os.WriteFile(hint, []byte("1"), 0o666))
	l.export(options)
	if text, err := os.ReadFile(hint); string(text) != "5" {
		t.Errorf("%v: the hint is %q", err, text)
	}
}

func TestExportOfAPromotedBucketAndAColumnCalledFilename(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`CREATE TABLE t (id USMALLINT, filename VARCHAR); ALTER TABLE t SET PARTITIONED BY (bucket(4, id));
			INSERT INTO t SELECT id, 'x' ` + ids(0, 30) + `; ALTER TABLE t ALTER id TYPE INT; INSERT INTO t VALUES (99, 'inlined')`)
	})
	report := l.export(export.Options{To: t.TempDir()})
	back := newLake(t)
	imported := back.bring(migrate.Iceberg{Tables: []string{report.Location}}, migrate.Options{})
	if notes := strings.Join(imported.Notes, "; "); strings.Contains(notes, "not in the bucket") {
		t.Error(notes)
	}
}
