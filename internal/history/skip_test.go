package history_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func (f fixture) revertTheRest(id int64) *history.Plan {
	f.t.Helper()
	plan := f.apply(history.PlanRevert(f.t.Context(), f.Lake, history.Revert{Snapshot: id, SkipConflicts: true}))
	if !errors.Is(plan.ErrConflicts(), ducklake.ErrPartial) {
		f.t.Errorf("got %v", plan.ErrConflicts())
	}
	return plan
}

func (f fixture) info(id int64) (info catalog.CommitInfo) {
	f.t.Helper()
	must(f.t, session.Of(f.Lake).Catalog.Read(f.t.Context(), func(tx *catalog.Tx) error {
		return tx.Snapshots().Log(f.t.Context(), catalog.LogFilter{Oldest: id, Newest: id}, func(e catalog.LogEntry) { info = e.Info })
	}))
	return info
}

func conflictRows(plan *history.Plan) (rows lines) {
	for _, c := range plan.Conflicts {
		rows = append(rows, fmt.Sprint(c.Table, " ", c.Reason, " ", c.Row))
	}
	return rows
}

// The commit updates the ids below n, deletes those from n on, and inserts those from 1000 on.
func TestARevertSkipsOnlyWhatLaterWorkTouched(t *testing.T) {
	t.Parallel()
	sizes := map[string]int{"in files": 30}
	if laketest.Everywhere() {
		sizes["inlined"] = 4
	}
	for name, n := range sizes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
				f := newLake(t, place, "CREATE TABLE t AS SELECT range::INT AS id, 'old' AS v, 1 AS spare FROM range(100)")
				bad := f.exec(strings.ReplaceAll(`BEGIN; UPDATE t SET v = 'bad' WHERE id < @; DELETE FROM t WHERE id >= @ AND id < 2 * @;
					INSERT INTO t SELECT 1000 + range, 'bad', 1 FROM range(@); COMMIT`, "@", fmt.Sprint(n)))
				f.exec("UPDATE t SET v = 'mended' WHERE id IN (0, 1000, 99); DELETE FROM t WHERE id IN (1, 1001)")
				f.checkpoint(0)
				later := f.exec(fmt.Sprintf(`ALTER TABLE t DROP spare; ALTER TABLE t ALTER id TYPE BIGINT; ALTER TABLE t RENAME v TO w;
					UPDATE t SET w = 'old' WHERE id = 2; INSERT INTO t VALUES (%d, 'old')`, n))
				plan := f.revertTheRest(bad)
				const changed = "main.t changed or deleted {'id': %d, 'w': bad}; "
				expect(t, conflictRows(plan), fmt.Sprintf(strings.Repeat(changed, 5)+"main.t put back {'id': %d, 'w': old}",
					0, 1000, 1, 1001, 2, n))
				info := f.info(*plan.Snapshot)
				expect(t, fmt.Sprint(plan.Skipped, info.Reverts, info.Partial), fmt.Sprintf("6 [%d] true", bad))

				again, err := history.PlanRevert(t.Context(), f.Lake, history.Revert{Snapshot: bad, SkipConflicts: true})
				if !errors.Is(err, ducklake.ErrConflict) {
					t.Fatalf("a second run gives %v", err)
				}
				again.Close()

				db := f.stock()
				touched := fmt.Sprintf("id IN (0, 1, 2, %d, 99, 1000, 1001)", n)
				db.Expect("FROM t ORDER BY ALL", db.Text(fmt.Sprintf(`SELECT id, v FROM t AT (VERSION => %d) WHERE NOT %s
					UNION ALL FROM t AT (VERSION => %d) WHERE %[2]s ORDER BY ALL`, bad-1, touched, later)))
			})
		})
	}
}

func TestASkippingRevertCountsEqualRows(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS FROM (VALUES ('a'), ('a'), ('a'), ('b'), ('b'), ('same'), ('old')) r(v);
		CREATE TABLE gone (v INT)`)
	bad := f.exec(`BEGIN; DELETE FROM t WHERE v <> 'b'; UPDATE t SET v = 'c'; INSERT INTO t VALUES ('same'), ('new');
		INSERT INTO gone VALUES (1); COMMIT`)
	f.exec(`INSERT INTO t VALUES ('a'); UPDATE t SET v = 'b' WHERE rowid = 4; UPDATE t SET v = v || '!' WHERE v IN ('same', 'new');
		DROP TABLE gone`)
	plan := f.revertTheRest(bad)
	expect(t, conflictRows(plan).sorted(), "main.gone table dropped {'v': 1}; main.t changed or deleted {'v': c}; "+
		"main.t changed or deleted {'v': new}; main.t changed or deleted {'v': same}; main.t put back {'v': a}")
	expect(t, plan.Steps[0].Details, "[a row that returns may be an older version of a skipped one]")
	f.stock().Expect("FROM t ORDER BY v", "a; a; a; b; b; new!; old; same!")
}

func TestAnUndoRecordsWhatItTookBack(t *testing.T) {
	f := fileLake(t, `CREATE SCHEMA "a b"; CREATE TABLE "a b".t AS FROM range(3); DELETE FROM "a b".t`)
	first := *f.revert(3).Snapshot
	second := *f.revert(first).Snapshot
	expect(t, fmt.Sprint(f.info(first).Reverts, f.info(second).Reverts, f.info(second).Partial), "[3] [4] false")
	restore := f.restore(history.Restore{Names: []string{`"a b".t`}, To: 2, As: "u"})
	expect(t, f.info(*restore.Snapshot).Restored, `[{"a b" u 2 2}]`)
}
