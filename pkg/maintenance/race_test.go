package maintenance_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// The catalogs that admit two clients at once.
var sharedKinds = []string{laketest.KindPostgres, laketest.KindSQLite}

// when calls act each time that lakectl reaches a failpoint.
func (l *lake) when(name failpoint.Name, act func()) { l.ctx = laketest.At(l.t, name, act) }

func TestMaintenanceRacingAWriterInBothOrders(t *testing.T) {
	t.Parallel()
	writes := map[string]string{
		"small delete":   "DELETE FROM %s WHERE id = 50",
		"inlined delete": "DELETE FROM %s WHERE id = 200",
		"large delete":   "DELETE FROM %s WHERE id BETWEEN 20 AND 49",
		"update":         "UPDATE %s SET v = 1 WHERE id IN (60, 201)",
		"append":         "INSERT INTO %s SELECT range, 2 FROM range(300, 330)",
		"small append":   "INSERT INTO %s VALUES (300, 2)",
	}
	for k, kind := range sharedKinds {
		for s, step := range []maintenance.Step{maintenance.Flush, maintenance.Compact} {
			if k != s && !laketest.Everywhere() {
				continue
			}
			t.Run(fmt.Sprint(kind, "/", step), func(t *testing.T) {
				t.Parallel()
				l := newLake(t, laketest.NewPlace(t, kind))
				for i, name := range slices.Sorted(maps.Keys(writes)) {
					l.race(step, fmt.Sprint("first", i), name, writes[name], true)
					l.race(step, fmt.Sprint("last", i), name, writes[name], false)
				}
			})
		}
	}
}

// race runs a write against a step on a new table, and holds the result against a plain table that gets each write that committed.
func (l *lake) race(step maintenance.Step, table, name, write string, writerFirst bool) {
	both := func(sql string) {
		l.exec(strings.ReplaceAll(sql, "%s", table) + ";" + strings.ReplaceAll(sql, "%s", "memory."+table))
	}
	both(`CREATE TABLE %s AS SELECT id, 0 AS v FROM range(100) r(id); INSERT INTO %s SELECT range, 0 FROM range(100, 200);
		INSERT INTO %s VALUES (200, 0), (201, 0); DELETE FROM %s WHERE id = 5`)
	options := maintenance.Options{Tables: []string{table}}
	if writerFirst {
		l.when(failpoint.BeforeFileWrite, sync.OnceFunc(func() { both(write) }))
	} else {
		l.exec("BEGIN; " + fmt.Sprintf(write, table))
	}
	report := l.run(step, options)
	l.ctx = nil
	done := map[maintenance.Step]*maintenance.TablesReport{maintenance.Flush: report.Flush, maintenance.Compact: report.Compact}[step]
	equal(l.t, name+": status and commits", fmt.Sprint(done.Tables[0].Status, done.Snapshots), "done1")
	if !writerFirst {
		if err := l.stock().Try("COMMIT"); err == nil {
			l.exec(fmt.Sprintf(write, "memory."+table))
		} else if strings.Contains(name, "append") && l.place.Kind == laketest.KindPostgres {
			l.t.Errorf("%s was refused: %v", name, err)
		}
	}
	// A later delete shows deleted positions that were left behind.
	both("DELETE FROM %s WHERE id IN (6, 150)")
	const contents = "SELECT '%s', (SELECT count(*) FROM %s), list((id, v) ORDER BY id) FROM %[2]s"
	l.expect(fmt.Sprintf(contents, name, table), l.stock().Text(fmt.Sprintf(contents, name, "memory."+table)))
}

func TestATableThatStaysBusyIsDeferred(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t AS FROM range(100) r(id); INSERT INTO t FROM range(100, 200)")
	deleted := 0
	l.when(failpoint.BeforeFileWrite, func() { deleted++; l.exec(fmt.Sprint("DELETE FROM t WHERE id = ", deleted)) })
	equal(t, "status", l.run(maintenance.Compact, defaults).Compact.Tables[0].Status, maintenance.Deferred)
	l.expect("SELECT sum(id) FROM t", fmt.Sprint(19900-deleted*(deleted+1)/2))
	equal(t, "files, with those of lost attempts discarded", len(l.stored()), 2)
}

func TestADropDuringAFlushWins(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t AS SELECT 1 AS id")
	l.when(failpoint.BeforeFileWrite, func() { l.exec("DROP TABLE t") })
	equal(t, "commits", l.run(maintenance.Flush, defaults).Flush.Snapshots, 0)
	l.expect("FROM t AT (VERSION => 1)", "1")
}

func TestATagRacingExpiryInBothOrders(t *testing.T) {
	t.Parallel()
	for _, kind := range sharedKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := newLake(t, laketest.NewPlace(t, kind), noInlining)
			l.fiveCommits()
			tagger, err := ducklake.Open(t.Context(), l.place.Catalog, ducklake.Options{Writable: true})
			must(t, err)
			defer tagger.Close()
			tag := func(snapshot int64) error {
				return session.Of(tagger).Catalog.WriteLocked(t.Context(), func(tx *catalog.Tx) error {
					tag := state.Tag{Name: fmt.Sprint("v", snapshot), Snapshot: snapshot, Created: time.Now()}
					return state.AddTag(t.Context(), tx, tag)
				})
			}
			// One tag commits between plan and apply. The other starts while the expiry's transaction is open.
			late := make(chan error, 1)
			options := everything()
			options.Progress = func(p maintenance.Progress) {
				if p.Step == maintenance.Expire && p.Total > 0 {
					must(t, tag(2))
				}
			}
			l.when(failpoint.ExpiryFilesRemoved, sync.OnceFunc(func() {
				go func() { late <- tag(3) }()
				select {
				case err := <-late:
					t.Errorf("a tag went through during the expiry, with error %v", err)
					late <- err
				case <-time.After(500 * time.Millisecond):
				}
			}))
			l.run(checkpoint, options)
			says(t, <-late, "snapshot 3 does not exist, or has expired")
			l.expectSnapshots("2 5")
			l.expect("FROM t AT (VERSION => 2)", "2")
		})
	}
}

func TestAnOpenTransactionSurvivesACheckpointWithNoRetention(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t AS FROM range(100) r(id); INSERT INTO t FROM range(100, 200); CREATE TABLE u (id BIGINT)")
	deleter, inserter := laketest.Stock(t, l.place), laketest.Stock(t, l.place)
	deleter.Exec("BEGIN; DELETE FROM t WHERE id < 20")
	inserter.Exec("BEGIN; INSERT INTO u FROM range(300)")
	options := everything()
	options.AllowRecent = false
	l.run(checkpoint, options)
	l.exec("CREATE TABLE later (i INTEGER)")
	l.run(checkpoint, options)

	says(t, deleter.Try("COMMIT"), "conflict")
	inserter.Exec("COMMIT")
	l.expect("SELECT (SELECT sum(id) FROM t), (SELECT sum(id) FROM u)", "19900|44850")
}

func TestOverlappingRunsLeaveEachOthersTablesAlone(t *testing.T) {
	t.Parallel()
	for _, kind := range sharedKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := newLake(t, laketest.NewPlace(t, kind))
			l.exec("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 2 AS id")
			other := newLake(t, l.place)
			l.when(failpoint.BeforeFileWrite, func() {
				report := other.run(checkpoint, defaults)
				equal(t, "the other run's tables",
					fmt.Sprint(report.Flush.Tables[0].Status, " ", report.Flush.Tables[1].Status), "busy done")
				_, err := other.try(checkpoint, defaults)
				equal(t, "busy with nothing else to do", errors.Is(err, ducklake.ErrBusy), true)
			})
			l.run(maintenance.Flush, maintenance.Options{Tables: []string{"a"}})
			l.expect("FROM a UNION ALL FROM b", "1; 2")
			l.detach()
			l.expect("SELECT command, outcome FROM "+meta+"lakectl_run ORDER BY started_at", "flush|ok; checkpoint|ok; checkpoint|busy")
		})
	}
}

func TestALeaseFromAnotherMachineBlocksUntilItRunsOut(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS SELECT 1 AS id")
	l.write(func(tx *catalog.Tx) error {
		_, err := state.Acquire(t.Context(), tx, state.Run{ID: "dead", Host: "worker-7"}, "table:1")
		return err
	})
	l.exec("UPDATE " + meta + "lakectl_lease SET machine = 'elsewhere', pid = 999999999")
	_, err := l.try(maintenance.Flush, defaults)
	says(t, err, "process 999999999 on worker-7")
	l.exec("UPDATE " + meta + "lakectl_lease SET expires_at = expires_at - 60000000")
	equal(t, "rows flushed a minute later", l.run(maintenance.Flush, defaults).Flush.Rows, 1)
}

func TestAWriterAgainstACheckpointLoop(t *testing.T) {
	t.Parallel()
	writeAgainstCheckpoints(t, 40)
}

func TestSoakWriterAgainstACheckpointLoop(t *testing.T) {
	laketest.Soak(t)
	writeAgainstCheckpoints(t, 1500)
}

// writeAgainstCheckpoints has a plain DuckDB write to a lake, and keep a ledger of what committed, while checkpoints run without pause.
func writeAgainstCheckpoints(t *testing.T, writes int) {
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t (id BIGINT, v INTEGER); CREATE TABLE memory.ledger (id BIGINT, v INTEGER)")
	opened, err := ducklake.Open(t.Context(), l.place.Catalog, ducklake.Options{Writable: true})
	must(t, err)
	defer opened.Close()
	writing, stop := context.WithCancel(t.Context())
	var loop sync.WaitGroup
	var runs, commits int64
	loop.Go(func() {
		// The floor stays: it is what protects the writer's open transactions.
		options := maintenance.Options{Retain: new(time.Duration(0)), Grace: new(time.Duration(0)), DeleteThreshold: new(0.2)}
		for ; writing.Err() == nil; runs++ {
			report, err := maintenance.Checkpoint(t.Context(), opened, options)
			if err != nil {
				t.Errorf("checkpoint: %v: %+v", err, report)
				return
			}
			commits += report.Flush.Snapshots + report.Compact.Snapshots
		}
	})
	random, next, refused := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range writes {
		rows, from := []int{2, 30}[random.IntN(2)], random.IntN(next+1)
		sql := []string{
			fmt.Sprintf("INSERT INTO %%s SELECT range, 0 FROM range(%d, %d)", next, next+rows),
			fmt.Sprintf("DELETE FROM %%s WHERE id BETWEEN %d AND %d", from, from+rows/2),
			fmt.Sprintf("UPDATE %%s SET v = v + 1 WHERE id BETWEEN %d AND %d", from, from+rows),
		}[random.IntN(4)%3]
		next += rows
		switch err := l.stock().Try(fmt.Sprintf(sql, "t")); {
		case err == nil:
			l.exec(fmt.Sprintf(sql, "memory.ledger"))
		case strings.HasPrefix(sql, "INSERT") || !strings.Contains(err.Error(), "conflict"):
			t.Errorf("%s: %v", sql, err)
		default:
			refused++
		}
	}
	stop()
	loop.Wait()
	t.Logf("%d writes, %d refused as conflicts; %d checkpoints with %d commits", writes, refused, runs, commits)
	equal(t, "maintenance committed meanwhile", commits > 0, true)
	l.expect("FROM t ORDER BY ALL", l.stock().Text("FROM memory.ledger ORDER BY ALL"))
	l.expect("SELECT count(*) FROM t", l.stock().Text("SELECT count(*) FROM memory.ledger"))
}

func TestOneTablesConflictCostsNoOtherItsWork(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	for _, table := range []string{"a", "b", "c"} {
		l.exec("CREATE TABLE " + table + " AS FROM range(3) r(id)")
	}
	copies := 0
	l.when(failpoint.BeforeFileWrite, func() {
		copies++
		if copies == 2 {
			l.exec("DELETE FROM b WHERE id = 1")
		}
	})
	report := l.run(maintenance.Flush, defaults)
	equal(t, "rows flushed, and files kept", fmt.Sprint(report.Flush.Rows, len(l.stored())), "9 4")
	// Only b is written again, as a file for its present and one for its history.
	equal(t, "files written", copies, 5)
	l.expect("SELECT (FROM a SELECT sum(id)), (FROM b SELECT sum(id)), (FROM c SELECT sum(id))", "3|2|3")
}
