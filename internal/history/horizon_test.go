package history_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestHistoryKeepsToWhatATableHasNotGivenUp(t *testing.T) {
	f := fileLake(t, "CREATE TABLE other (id INT); CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(60)")
	ctx := t.Context()
	tagged := f.by("ann", "UPDATE t SET v = 1 WHERE id < 30")
	tag, err := history.PlanTag(ctx, f.Lake, "kept", "latest", history.TagOptions{})
	must(t, err)
	_, err = tag.Apply(ctx)
	must(t, err)
	gone := f.by("bob", "UPDATE t SET v = 2 WHERE id < 30")
	removal := f.unguarded("DELETE FROM t WHERE id BETWEEN 2 AND 29")
	f.by("cat", "INSERT INTO other VALUES (1)")
	_, err = maintenance.Checkpoint(ctx, f.Lake, maintenance.Options{
		Tables: []string{"t"}, Retain: new(time.Duration), Grace: new(time.Duration), AllowRecent: true,
	})
	must(t, err)
	last := f.by("dan", "UPDATE t SET v = 3 WHERE id = 1")

	expect(t, f.blame("id IN (1, 2)"),
		"ann earliest 1|1; ? update 1|1 to 1|2 [1]; dan update 1|2 to 1|3 [1]; ann earliest 2|1; ? delete 2|1")
	expect(t, f.diff(tagged, last), "update main.other +1 -0; update main.t +2 -30")
	found, err := history.Diff(ctx, f.Lake, gone, last)
	if !errors.Is(err, problem.ErrPartial) || len(found) != 2 || found[0].RowsAdded != 1 || found[1].Unread == nil {
		t.Errorf("a diff from a snapshot that was given up has %+v, and %v", found, err)
	}
	errorOf := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"changes":     errorOf(history.Changes(ctx, f.Lake, history.Range{Table: "t", From: tagged, To: last})),
		"net changes": errorOf(history.Changes(ctx, f.Lake, history.Range{Table: "t", From: gone, To: last, Net: true})),
		"diff":        errorOf(history.DiffRows(ctx, f.Lake, history.TableDiff{Table: "t", From: tagged, To: gone})),
		"restore":     errorOf(history.PlanRestore(ctx, f.Lake, history.Restore{All: true, To: gone})),
		"revert":      errorOf(history.PlanRevert(ctx, f.Lake, history.Revert{Snapshot: removal})),
	} {
		if !errors.Is(err, ducklake.ErrNotFound) || !strings.Contains(err.Error(), "past the retention of main.t") {
			t.Errorf("%s gives %v", what, err)
		}
	}

	f.restore(history.Restore{Names: []string{"t"}, To: tagged})
	f.stock().Expect("SELECT v, count(*), sum(id) FROM t GROUP BY v ORDER BY v", "0|30|1335; 1|30|435")
}
