package rewrite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/commit"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/verify"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// A commit costs more than writing a small task, so such tasks wait for each
// other: but not so long that writers are likely to change their inputs.
const commitDelayPerTask = 8 * time.Millisecond

// tasksPerCommit grows with the lake, as the cost of a transaction does: it lists the catalog's tables, and scans those of files.
func (w *rewriter) tasksPerCommit() int {
	if w.run.Catalog.Location.IsExclusive() {
		// Nobody waits for the lock. With more, inlined tables would leave the cache between being read and being emptied.
		return 128
	}
	const commits, most = 4, 512
	return min(max(len(w.Tables)/commits, w.step.leastPerCommit), most)
}

// queue has a written task committed, now or with the next few.
func (w *rewriter) queue(ctx context.Context, t *task) error {
	if len(w.written) == 0 {
		w.writtenSince = time.Now()
	}
	w.written = append(w.written, t)
	full := len(w.written) >= w.tasksPerCommit()
	overdue := time.Since(w.writtenSince) >= time.Duration(w.tasksPerCommit())*commitDelayPerTask
	if !full && !overdue {
		return nil
	}
	return w.commitWritten(ctx)
}

func (w *rewriter) commitAll(ctx context.Context) error {
	if err := w.finishConcurrent(ctx); err != nil {
		return err
	}
	return w.commitWritten(ctx)
}

func (w *rewriter) commitWritten(ctx context.Context) error {
	written := w.written
	w.written = nil
	var unsynced []string
	for _, t := range written {
		unsynced = append(unsynced, t.Unsynced...)
	}
	var syncing errgroup.Group // the disk works while the catalog answers
	syncing.Go(func() error { return datafile.Sync(unsynced...) })
	doubtful, err := w.doubtful(ctx, written)
	if err != nil || slices.Contains(doubtful, true) { // Files may be given up, which must not be missed by the sync.
		if err := cmp.Or(err, syncing.Wait()); err != nil {
			return w.giveUpAll(ctx, written, err)
		}
	}
	tasks, err := w.verified(ctx, written, doubtful)
	if err != nil || len(tasks) == 0 {
		return err
	}
	failpoint.Reach(ctx, failpoint.FilesWritten)
	return w.commit(ctx, tasks, syncing.Wait)
}

// doubtful reports, for each task, whether its output seems to disagree with the catalog's record of its inputs.
func (w *rewriter) doubtful(ctx context.Context, tasks []*task) ([]bool, error) {
	if len(tasks) == 0 || tasks[0].Task.Compaction == nil { // the catalog has no statistics of inlined rows
		return make([]bool, len(tasks)), nil
	}
	merges := make([]verify.Merge, len(tasks))
	for i, t := range tasks {
		merges[i] = verify.Merge{Source: write.Source(t.Table, t.Task.Compaction), Outputs: t.Result.Added}
	}
	return verify.Doubtful(ctx, w.run.Catalog, merges)
}

// verified returns the tasks that are not doubtful or whose inputs prove sound, and gives up the others.
func (w *rewriter) verified(ctx context.Context, tasks []*task, doubtful []bool) (agreed []*task, _ error) {
	for i, t := range tasks {
		var fault error
		if doubtful[i] {
			fault = w.examine(ctx, t, write.Source(t.Table, t.Task.Compaction))
		}
		if fault == nil {
			agreed = append(agreed, t)
		} else if err := w.giveUp(ctx, t, fault); err != nil {
			return nil, err
		}
	}
	return agreed, nil
}

func (w *rewriter) examine(ctx context.Context, t *task, source datafile.Source) error {
	tools, err := w.tools(ctx, t)
	if err != nil {
		return err
	}
	return verify.Examine(ctx, tools.Catalog, tools.Files, source)
}

// commit halves a group of tasks that is refused, so that one table's conflict costs no other its work.
func (w *rewriter) commit(ctx context.Context, tasks []*task, synced func() error) error {
	var estimate plan.Work
	rewrites := make([]commit.Rewrite, len(tasks))
	for i, t := range tasks {
		estimate.Add(t.Task.Estimate())
		rewrites[i] = commit.Rewrite{Lease: w.resource(t.Table, t.Task), Inputs: t.Task.Inputs(t.Table), Result: t.Result}
	}
	info := catalog.SnapshotInfo{Author: "lakectl", Message: w.step.message(estimate), ExtraInfo: catalog.StepInfo(w.step.Name)}
	committer := commit.Committer{Run: w.run.ID(), DeleteExternal: w.DeleteExternal, Synced: synced}
	err := committer.Files(ctx, w.run.Catalog, info, rewrites)
	if err := synced(); err != nil {
		return w.giveUpAll(ctx, tasks, err)
	}
	conflict := errors.Is(err, problem.ErrConflict)
	switch half := len(tasks) / 2; {
	case err == nil:
		w.commits++
		for _, t := range tasks {
			w.run.Discard(ctx, t.Abandoned)
			t.table.Work.Add(w.count(t))
			w.assignment.settle(t.Task, Done, "")
		}
		return nil
	case conflict && half > 0:
		return errors.Join(w.commit(ctx, tasks[:half], synced), w.commit(ctx, tasks[half:], synced))
	case !conflict && !errors.Is(err, problem.ErrBusy):
		// After any other error, such as a lost connection, the server may be committing still. So the files stay.
		for _, t := range tasks {
			t.Begun = nil
		}
	}
	return w.giveUpAll(ctx, tasks, err)
}

// count sums up a committed task. A file that the same step wrote counts as never written, once it is merged further.
func (w *rewriter) count(t *task) plan.Work {
	estimate := t.Task.Estimate()
	work := plan.Work{Rows: estimate.Rows, Deletes: estimate.Deletes, Snapshots: 1}
	for _, file := range t.Result.Replaced {
		if w.own[file.Path] || (w.FirstOwnFile > 0 && file.ID >= w.FirstOwnFile) {
			work.Add(plan.Work{FilesWritten: -1, BytesWritten: -file.Size})
		} else {
			work.Add(plan.Work{FilesReplaced: 1, BytesReplaced: file.Size})
		}
	}
	for _, added := range t.Result.Added {
		file := added.Row()
		w.own[file.Path] = true
		if file.End.Valid {
			work.Add(plan.Work{HistoryFiles: 1, BytesWritten: file.Size})
		} else {
			work.Add(plan.Work{FilesWritten: 1, BytesWritten: file.Size})
		}
		if added.Deletes != nil {
			work.Add(plan.Work{HistoryFiles: 1, BytesWritten: added.Deletes.Size})
		}
	}
	for _, file := range t.Result.Deletes {
		work.Add(plan.Work{FilesWritten: 1, BytesWritten: file.Size})
	}
	return work
}

func (w *rewriter) giveUpAll(ctx context.Context, tasks []*task, cause error) error {
	for _, t := range tasks {
		if err := w.giveUp(ctx, t, cause); err != nil {
			return err
		}
	}
	return nil
}

// giveUp deletes the files of a task that failed, and tells its table why.
func (w *rewriter) giveUp(ctx context.Context, t *task, cause error) error {
	if ctx.Err() == nil {
		w.forks.Wait()
		if err := w.run.Recover(ctx); err != nil {
			return err
		}
	}
	w.run.Discard(ctx, t.Begun)
	// An input that another run has replaced and deleted shows as a failure to read it.
	changed := w.run.Catalog.Read(ctx, func(tx *catalog.Tx) error { return tx.Files().CheckInputs(ctx, t.Task.Inputs(t.Table)) })
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(changed, problem.ErrConflict) {
		cause = changed
	}
	t.table.fail(cause)
	return nil
}
