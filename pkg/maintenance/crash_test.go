package maintenance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// childVariable makes the test binary run one checkpoint, as a childOrder says.
const childVariable = "LAKECTL_TEST_CHILD"

// childOrder kills the checkpoint the Nth time that it reaches a failpoint, or without one at its Nth statement.
type childOrder struct {
	Catalog string
	At      failpoint.Name
	Nth     int64
	// Erase, if set, is the condition of an erasure that runs in the checkpoint's place.
	Erase string
}

func crashOptions() maintenance.Options {
	options := atOnce()
	options.Snapshots = []int64{0, 1, 2, 3}
	return options
}

// runChild prints how often it could have been killed.
func runChild(text string) int {
	var order childOrder
	if json.Unmarshal([]byte(text), &order) != nil {
		return 2
	}
	var seen atomic.Int64
	count := func() {
		if seen.Add(1) == order.Nth {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	ctx, options := context.Background(), ducklake.Options{Writable: true}
	if order.At == "" {
		options.Trace = func(string) { count() }
	} else {
		ctx = failpoint.With(ctx, order.At, count)
	}
	opened, err := ducklake.Open(ctx, order.Catalog, options)
	switch {
	case err != nil:
	case order.Erase != "":
		_, err = erase(ctx, opened, erasing(order.Erase))
		err = errors.Join(err, opened.Close())
	default:
		_, err = maintenance.Checkpoint(ctx, opened, crashOptions())
		err = errors.Join(err, opened.Close())
	}
	fmt.Print(seen.Load())
	if err != nil {
		return 1
	}
	return 0
}

// crashLake has work for every step, and a record of its history.
type crashLake struct {
	*lake
	before string
}

var crashSnapshots = []int{5, 6, 7, 8, 9}

func newCrashLake(t *testing.T, place laketest.Place) crashLake {
	l := newLake(t, place)
	l.exec(`CREATE TABLE dropped AS FROM range(50); CREATE TABLE t AS FROM range(20) r(id); DROP TABLE dropped; DELETE FROM t;
		INSERT INTO t FROM range(100, 130); INSERT INTO t FROM range(200, 230); INSERT INTO t VALUES (300), (301);
		DELETE FROM t WHERE id IN (100, 300); DELETE FROM t WHERE id BETWEEN 200 AND 215`)
	before := l.picture("t", crashSnapshots...)
	l.detach()
	return crashLake{l, before}
}

// child runs a checkpoint in another process, and returns what it printed.
func (l crashLake) child(order childOrder, env ...string) (string, error) {
	order.Catalog = l.place.Catalog
	text, err := json.Marshal(order)
	must(l.t, err)
	cmd := exec.CommandContext(l.t.Context(), os.Args[0])
	cmd.Env = append(append(os.Environ(), env...), childVariable+"="+string(text), "TMPDIR="+l.place.Dir)
	out, err := cmd.Output()
	return string(out), err
}

// survived checks that the history is whole, and that the next run is not blocked and finishes the job.
func (l crashLake) survived() {
	l.t.Helper()
	l.expectPicture(l.before, "t", crashSnapshots...)
	l.exec("INSERT INTO t VALUES (400)") // makes what the dead run left old enough to be an orphan
	l.run(checkpoint, crashOptions())
	l.expectPicture(l.before, "t", crashSnapshots...)
	l.expect("SELECT count(*), sum(id) FROM (FROM t OFFSET 0)", "45|7151")
	l.expect("SELECT count(*) FROM ducklake_list_files('lake', 't')", "1")
	l.expect(fmt.Sprintf(`SELECT (SELECT count(*) FROM glob('%s**/*.parquet')) - count(*) FROM (
		SELECT path FROM %sducklake_data_file UNION ALL SELECT path FROM %[2]sducklake_delete_file
		UNION ALL SELECT path FROM %[2]sducklake_files_scheduled_for_deletion)`, l.place.DataPath, meta), "0")
}

func killAt(t *testing.T, kind string, order childOrder) {
	t.Run(fmt.Sprint(kind, "/", order.At, "/", order.Nth), func(t *testing.T) {
		t.Parallel()
		l := newCrashLake(t, laketest.NewPlace(t, kind))
		if _, err := l.child(order); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the checkpoint was not killed: %v", err)
		}
		l.survived()
	})
}

func TestAKilledCheckpointLosesNothing(t *testing.T) {
	t.Parallel()
	laketest.NeedFailpoints(t)
	for i, order := range []childOrder{
		{At: failpoint.BeforeFileWrite, Nth: 2}, // a flush between two files
		{At: failpoint.BeforeCommit, Nth: 1},    // of the flush
		{At: failpoint.ExpiryFilesRemoved, Nth: 1},
		{At: failpoint.InputsRemoved, Nth: 2}, // of the compaction
		{At: failpoint.StepDone, Nth: 3},      // before cleanup
		{At: failpoint.FilesDeleted, Nth: 1},
	} {
		killAt(t, laketest.Kinds[i%3], order)
	}
}

func TestSoakKillAtEveryStatement(t *testing.T) {
	laketest.Soak(t)
	for i, kind := range laketest.Kinds {
		out, err := newCrashLake(t, laketest.NewPlace(t, kind)).child(childOrder{})
		must(t, err)
		statements, err := strconv.ParseInt(out, 10, 64)
		must(t, err)
		// The backends run the same statements, so they share them out.
		for nth := int64(i + 1); nth <= statements; nth += 3 {
			killAt(t, kind, childOrder{Nth: nth})
		}
	}
}

func TestAFailingStoreLosesNothing(t *testing.T) {
	t.Parallel()
	for name, fails := range map[string]func(*http.Request) bool{
		"read": func(r *http.Request) bool {
			return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".parquet")
		},
		"write": func(r *http.Request) bool {
			return r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "-delete.parquet")
		},
		"list":   func(r *http.Request) bool { return r.URL.Query().Has("list-type") },
		"delete": func(r *http.Request) bool { return r.URL.Query().Has("delete") || r.Method == http.MethodDelete },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newCrashLake(t, laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t))
			if _, err := l.child(childOrder{}, laketest.FailingStore(t, fails)); err == nil {
				t.Error("the checkpoint reported no failure")
			}
			l.survived()
		})
	}
}

func TestSoakStoreFailsAtEveryRequest(t *testing.T) {
	laketest.Soak(t)
	for nth, reached := int64(1), true; reached; nth++ {
		t.Run(fmt.Sprint(nth), func(t *testing.T) {
			l := newCrashLake(t, laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t))
			var requests atomic.Int64
			_, err := l.child(childOrder{}, laketest.FailingStore(t, func(*http.Request) bool { return requests.Add(1) == nth }))
			reached = requests.Load() == nth
			if reached != (err != nil) {
				t.Errorf("a request failed: %v; the checkpoint's error: %v", reached, err)
			}
			l.survived()
		})
	}
}
