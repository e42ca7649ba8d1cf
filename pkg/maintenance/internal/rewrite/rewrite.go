package rewrite

import (
	"context"
	"sync"
	"time"

	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// Settings say how a plan is applied.
type Settings struct {
	// MaxDuration, unless it is 0, is the time after which no further task is started.
	MaxDuration    time.Duration
	DeleteExternal bool
	// FirstOwnFile, unless it is 0, is the id from which on inputs were written by earlier passes of the same compaction.
	FirstOwnFile int64
	// Progress counts the files of a compaction, and the tables of a flush.
	Progress func(table string, done, total int64)
}

// Result is what a step has done.
type Result struct {
	Tables []Outcome
	// Commits may be fewer than the tables' snapshots, since tables share them.
	Commits int64
}

// rewriter is a step in progress.
type rewriter struct {
	*Plan
	Settings
	run         *run.Run
	deadline    time.Time
	done, total int64

	// inlined has the rows that are read ahead for the next flushes.
	inlined map[*plan.Flush]*inlinedRead
	// forks counts the connections on which they are being read.
	forks sync.WaitGroup
	// writing are the tasks that are being written side by side, and written those that wait for a commit, since writtenSince.
	writing      []concurrentTask
	written      []*task
	writtenSince time.Time
	// writers work through writing.
	writers pool

	// own has the files that were committed so far.
	own     map[string]bool
	commits int64
}

// Apply does the planned work. A table that fails does not stop the others: an error means that the run cannot go on.
func (p *Plan) Apply(ctx context.Context, r *run.Run, settings Settings) (Result, error) {
	tables := make([]*table, len(p.Tables))
	for i, tasks := range p.Tables {
		tables[i] = &table{Outcome: Outcome{Table: tasks.Table.String(), Status: Skipped}}
		tables[i].start(tasks)
	}
	w := &rewriter{Plan: p, Settings: settings, run: r, inlined: map[*plan.Flush]*inlinedRead{}, own: map[string]bool{}}
	w.limitWriters(catalogCores)
	err := w.rewrite(ctx, tables)
	result := Result{Commits: w.commits}
	for _, t := range tables {
		p.assignment.conclude(t)
		result.Tables = append(result.Tables, t.Outcome)
	}
	return result, err
}

func (w *rewriter) rewrite(ctx context.Context, tables []*table) error {
	pending, err := w.lease(ctx, tables)
	if err != nil {
		return err
	}
	if w.MaxDuration > 0 {
		w.deadline = time.Now().Add(w.MaxDuration)
	}
	defer w.abandonWriting(ctx)
	for len(pending) > 0 {
		if err := w.round(ctx, pending); err != nil {
			return err
		}
		if pending, err = w.planAgain(ctx, pending); err != nil {
			return err
		}
	}
	return nil
}

// round works through the tables once.
func (w *rewriter) round(ctx context.Context, tables []*table) error {
	w.total = w.done
	for _, t := range tables {
		w.total += max(t.plan.Estimate().FilesReplaced, 1)
	}
	for i, t := range tables {
		w.readInlined(ctx, tables[i:])
		if err := w.writeTable(ctx, t); err != nil {
			return err
		}
	}
	return w.commitAll(ctx)
}

// writeTable starts a table's tasks. One that fails does not stop the others.
func (w *rewriter) writeTable(ctx context.Context, t *table) error {
	for _, planned := range t.plan.Tasks {
		late := !w.deadline.IsZero() && time.Now().After(w.deadline)
		if late && !t.stopped {
			t.stop(Deferred, "the time allowed ran out")
		}
		if late || (t.stopped && t.Status == Deferred) {
			return nil
		}
		w.Progress(t.Table, w.done, w.total)
		w.done += max(planned.Estimate().FilesReplaced, 1)
		if err := w.write(ctx, t, planned); err != nil {
			return err
		}
	}
	return nil
}

// planAgain returns the tables with a new plan: after a conflict, or because the step repeats.
func (w *rewriter) planAgain(ctx context.Context, tables []*table) (next []*table, _ error) {
	again := map[int64]*table{}
	for _, t := range tables {
		conflicted := t.endRound()
		if !t.stopped && (conflicted || w.step.repeats && !t.plan.Last) {
			again[t.plan.Table.ID] = t
		}
	}
	if len(again) == 0 {
		return nil, nil
	}
	plans, err := w.replan(ctx, w.run.Catalog, func(table int64) bool { return again[table] != nil })
	if err != nil {
		return nil, err
	}
	for _, t := range again {
		t.Status = Done
		t.Reasons = nil
	}
	for _, tasks := range plans {
		t := again[tasks.Table.ID]
		t.start(tasks)
		if len(tasks.Tasks) > 0 {
			next = append(next, t)
		}
	}
	return next, nil
}
