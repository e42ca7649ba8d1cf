package server_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const (
	someFiles = `CREATE TABLE t AS FROM range(20) r(id); INSERT INTO t FROM range(20, 40); INSERT INTO t FROM range(40, 60);
		DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (1000)`
	holds = "__ducklake_metadata_lake.lakectl_hold"
)

var keepNothing = maintenance.Options{Retain: new(time.Duration), DeleteThreshold: new(0.001)}

func scanOf(location string) string { return "iceberg_scan(" + laketest.Quote(location) + ")" }

// removeServed does what an erasure does after its commit.
func (s *served) removeServed(table string) {
	s.t.Helper()
	id, err := strconv.ParseInt(s.db.Text("SELECT table_id FROM lake.table_info() WHERE table_name = "+laketest.Quote(table)), 10, 64)
	must(s.t, err)
	s.removeServedByID(id)
}

func (s *served) removeServedByID(id int64) {
	s.t.Helper()
	s.with(func(lake *ducklake.Lake) error {
		opened := session.Of(lake)
		_, err := reclaim.RemoveServed(s.t.Context(), opened.Catalog, opened.Storage, []int64{id})
		return err
	})
}

func TestAScanOutlastsMaintenanceAndTheServer(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, someFiles+"; CREATE TABLE memory.loaded AS FROM t")
	s.duckDB()
	_, location := s.load("t")
	s.db.Expect("SELECT max(snapshot_id) FROM lake.snapshots()", "5")
	s.db.Exec("DELETE FROM t WHERE id BETWEEN 10 AND 45")
	s.load("t")
	if cleanup := s.checkpoint(keepNothing).Cleanup; cleanup.FilesHeld != 3 || cleanup.FilesUnknown != 0 {
		t.Errorf("%+v", cleanup)
	}
	s.load("t")
	if heldUntil := s.stop(); time.Until(heldUntil) < 59*time.Minute {
		t.Errorf("the files are held until %s", heldUntil)
	}
	s.checkpoint(keepNothing)
	plain := laketest.Stock(t, s.place)
	plain.Exec("CHECKPOINT")
	s.expectSame("the table as it was loaded", scanOf(location), "memory.loaded")
}

func TestWhatNoReaderNeedsIsRemoved(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{ScanTime: 2 * time.Second}, someFiles)
	readers := []reader{s.duckDB()}
	s.load("t")
	before, replaced := s.written(), s.db.Text("SELECT min(data_file) FROM ducklake_list_files('lake', 't')")
	// The snapshots stay, and so must be translated again before the merged files can go.
	s.checkpoint(maintenance.Options{})
	s.eventually("the replaced files are let go while the table is in use", func() bool {
		s.load("t")
		return s.db.Text("FROM "+holds+"_file WHERE path = "+laketest.Quote(replaced)) == ""
	})
	s.checkpoint(maintenance.Options{})
	if _, err := os.Stat(replaced); err == nil {
		t.Errorf("%s is still there", replaced)
	}
	if now := s.written(); !slices.ContainsFunc(before, func(path string) bool { return !slices.Contains(now, path) }) {
		t.Errorf("none of %q is gone", before)
	}
	q := all("t")
	q.Snapshot = 2
	s.expect(readers, q, "t AT (VERSION => 2)")

	s.eventually("an idle table is removed", func() bool { return s.db.Text("FROM "+holds) == "" })
	if _, err := os.Stat(s.place.DataPath + "_lakectl_iceberg"); err == nil {
		t.Errorf("left: %q", s.written())
	}
	s.db.Expect("FROM lake.options() WHERE value LIKE '36501%'", "")
	s.expect(readers, all("t"), "t")

	s.stop()
	left := s.written()
	s.start(server.Options{ScanTime: time.Second})
	s.eventually("the next server removes what one has left", func() bool { return s.written() == nil })
	if len(left) == 0 || s.warned() != "" {
		t.Errorf("it left %q, and warned %q", left, s.warned())
	}
}

func TestFilesThatAPlainDuckDBTakesForOrphansAreWrittenAnew(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{ScanTime: 2 * time.Second}, "CREATE TABLE t AS FROM range(3) r(id)")
	s.load("t")
	s.db.Exec("CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)")
	s.eventually("the server notices", func() bool {
		s.load("t")
		return strings.Contains(s.warned(), "has been deleted")
	})
	s.eventually("it writes the rows again", func() bool {
		s.load("t")
		return s.countCopies() == 1
	})
	s.expect([]reader{s.duckDB()}, all("t"), "t")
}

func TestACommitCostsWhatItChanged(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, `CREATE TABLE t (id BIGINT, p INT); ALTER TABLE t SET PARTITIONED BY (p);
		INSERT INTO t SELECT i, i // 2 FROM range(1200) r(i); CREATE TABLE other (i INT)`)
	readers := []reader{s.duckDB()}
	s.load("t")
	// Each also takes a manifest list and a metadata file.
	for _, step := range []struct {
		statement          string
		manifests, parquet int
	}{
		{"INSERT INTO t SELECT i, 0 FROM range(20) r(i)", 1, 0},
		{"DELETE FROM t WHERE id = 100", 1, 1},
		{"INSERT INTO t VALUES (1, 1)", 1, 1},
		{"INSERT INTO other VALUES (1)", 0, 0},
	} {
		before := s.written()
		s.db.Exec(step.statement)
		s.load("t")
		added := strings.Join(slices.DeleteFunc(s.written(), func(path string) bool { return slices.Contains(before, path) }), "\n")
		if strings.Count(added, "-m0.avro") != step.manifests || strings.Count(added, ".parquet") != step.parquet ||
			strings.Count(added, "/snap-") != step.manifests {
			t.Errorf("after %s the server wrote:\n%s", step.statement, added)
		}
	}
	q := all("t")
	q.Filter = "p IN (0, 1, 50, 599)"
	s.expect(readers, q, "t")
}

func TestAnErasureReachesWhatARunningServerWrote(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, someFiles+"; CREATE TABLE other AS SELECT 1 AS i")
	readers := []reader{s.duckDB()}
	s.load("other")
	ofOther := s.written()
	s.load("t")
	carryOut(s, func(ctx context.Context, lake *ducklake.Lake) (ducklake.Plan[maintenance.Erasure], error) {
		return maintenance.PlanErasure(ctx, lake, maintenance.ErasureOptions{Table: "t", Where: "id IN (1, 1000)", AllowRecent: true})
	})
	if left := s.written(); !slices.Equal(left, ofOther) {
		t.Errorf("left %q, want %q", left, ofOther)
	}
	q := all("t")
	for _, q.Snapshot = range []int64{0, 5} {
		s.expect(readers, q, "range(60) r(id) WHERE id NOT IN (1, 3)")
	}
	q.Snapshot = 1
	s.expect(readers, q, "range(20) r(id) WHERE id <> 1")
}

func TestSnapshotsThatATableHasGivenUpAreNotShown(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, someFiles+"; DELETE FROM t WHERE id < 40")
	readers := []reader{s.duckDB()}
	s.tag("kept", 2)
	s.load("t")
	carryOut(s, func(ctx context.Context, lake *ducklake.Lake) (ducklake.Plan[maintenance.RetentionChanged], error) {
		return maintenance.PlanRetention(ctx, lake, maintenance.RetentionChange{Table: "t", History: new(time.Duration)})
	})
	s.checkpoint(maintenance.Options{Skip: []maintenance.Step{maintenance.Flush, maintenance.Compact}})
	s.db.Expect("SELECT count(*) FROM lake.snapshots() WHERE snapshot_id <= 6", "7")
	for range 2 {
		table, _ := s.load("t")
		if ids := snapshotIDs(table); !slices.Equal(ids[:2], []int64{2, 6}) || table.Log[0].Snapshot != 6 {
			t.Errorf("it shows %v, and logs %v", ids, table.Log)
		}
		q := all("t")
		s.expect(readers, q, "t")
		q.Tag = "kept"
		s.expect(readers, q, "range(40)")
		s.removeServed("t")
	}
}

func TestAServerThatIsWritingWhenItsHoldEndsLeavesNothingOfThat(t *testing.T) {
	t.Parallel()
	s := newLake(t, laketest.NewPlace(t, laketest.KindSQLite), someFiles)
	reached, goOn := make(chan struct{}), make(chan struct{})
	first := true
	s.ctx = laketest.At(t, failpoint.BeforeFileWrite, func() {
		if first {
			first = false
			reached <- struct{}{}
			<-goOn
		}
	})
	s.start(server.Options{})
	loaded := make(chan error)
	go func() {
		_, err := s.ask(http.DefaultClient, http.MethodGet, inMain+"t", "")
		loaded <- err
	}()
	<-reached
	s.db.Exec("UPDATE __ducklake_metadata_lake.ducklake_inlined_data_1_1 SET id = 2000")
	s.removeServed("t")
	close(goOn)
	must(t, <-loaded)
	s.db.Expect("FROM "+laketest.Quote(s.place.DataPath+"_lakectl_iceberg/**/ducklake-*.parquet"), "2000")
}

func TestHistoryKeepsToItsLimitAndToGaps(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{History: 3}, someFiles+"; CREATE TABLE other (i INT)")
	s.tag("early", 1)
	s.tag("late", 6)
	s.tag("main", 2)
	expect := func(want string) {
		t.Helper()
		table, _ := s.load("t")
		var logged []int64
		for _, entry := range table.Log {
			logged = append(logged, entry.Snapshot)
		}
		if got := fmt.Sprint(snapshotIDs(table), logged, table.Refs); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("[1 3 4 5] [3 4 5] map[early:{1 tag} late:{5 tag} main:{5 branch}]")
	s.checkpoint(maintenance.Options{Snapshots: []int64{4}, Skip: []maintenance.Step{maintenance.Flush, maintenance.Compact}})
	expect("[1 2 3 5] [5] map[early:{1 tag} late:{5 tag} main:{5 branch}]")
}

// Only one process can have a DuckDB file open, so the server must let go of it between requests.
func TestOtherCatalogs(t *testing.T) {
	t.Parallel()
	kinds := []string{laketest.KindDuckDB}
	if laketest.Everywhere() {
		kinds = append(kinds, laketest.KindQuack, laketest.KindMySQL, "bucket")
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			s := &served{t: t, place: laketest.NewPlace(t, strings.Replace(kind, "bucket", laketest.KindDuckDB, 1))}
			if kind == "bucket" {
				s.place = s.place.OnS3(t)
				s.place.Catalog = laketest.S3(t) + "lake.ducklake"
			}
			write := func(statement string) {
				s.with(func(lake *ducklake.Lake) error {
					_, err := lake.Exec(t.Context(), statement, ducklake.ExecOptions{})
					return err
				})
			}
			statements := []string{"CREATE TABLE t AS FROM range(40) r(id)", "INSERT INTO t VALUES (7)", "DELETE FROM t WHERE id > 35"}
			if kind == laketest.KindMySQL { // in which the extension can write to a table only once
				write, statements = laketest.Stock(t, s.place).Exec, statements[:1]
			} else {
				lake, err := ducklake.Create(t.Context(), s.place.Catalog, ducklake.CreateOptions{DataPath: s.place.DataPath})
				must(t, err)
				must(t, lake.Close())
			}
			s.start(server.Options{})
			s.db = laketest.Plain(t, "httpfs")
			var readers []reader
			for _, statement := range statements {
				write(statement)
				s.db.Exec(statement)
				if readers == nil {
					readers = []reader{s.duckDB()}
				}
				s.expect(readers, all("t"), "t")
			}
			s.removeServedByID(1)
			s.expect(readers, all("t"), "t")
		})
	}
}
