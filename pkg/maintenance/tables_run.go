package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
)

// mostConflicts is how often a table is planned again before it is left for the next run.
const mostConflicts = 4

// tableRun is a table's progress through a step.
type tableRun struct {
	plan      tablePlan
	report    TableReport
	conflicts int
	// conflicted is about the present round. stopped is for good.
	conflicted, stopped bool
}

// stop ends the work on a table short of done.
func (t *tableRun) stop(status Status, format string, args ...any) {
	t.report.Status, t.stopped = status, true
	t.report.Reasons = append(slices.Clone(t.plan.reasons), fmt.Sprintf(format, args...))
}

// tablesRun is a step's progress through its tables.
type tablesRun struct {
	*run
	*tablesPlan
	deadline time.Time
	progress Progress
	own      map[string]bool // the files written so far
	light    []lightBatch
	waiting  []writtenBatch
	// waitingSince is when the first of the waiting batches was ready.
	waitingSince time.Time
	commits      int64
}

func (p *tablesPlan) apply(ctx context.Context, r *run) error {
	all := make([]*tableRun, len(p.tables))
	var pending []*tableRun
	var resources []string
	for i, plan := range p.tables {
		all[i] = &tableRun{plan: plan, report: TableReport{Table: plan.table.String(), Status: Skipped, Reasons: plan.reasons}}
		if len(plan.batches) > 0 {
			all[i].report.Status = Deferred // until it is reached
			pending, resources = append(pending, all[i]), append(resources, tableResource(plan.table.ID))
		}
	}
	step := &tablesRun{run: r, tablesPlan: p, progress: Progress{Step: p.step}, own: map[string]bool{}}
	defer func() {
		section := p.section(r.report)
		for _, t := range all {
			section.add(t.report)
		}
		section.Snapshots = step.commits // tables share them
	}()
	if len(pending) == 0 {
		return nil
	}
	taken, err := r.lease(ctx, resources...)
	if err != nil {
		return err
	}
	pending = slices.DeleteFunc(pending, func(t *tableRun) bool {
		lease, busy := taken[tableResource(t.plan.table.ID)]
		if busy {
			t.stop(Busy, "%s is working on it", lease.Holder())
		}
		return busy
	})
	if p.step == Compact && r.options.MaxDuration > 0 {
		step.deadline = time.Now().Add(r.options.MaxDuration)
	}
	defer step.abandonLight(ctx)
	for len(pending) > 0 && err == nil {
		pending, err = step.round(ctx, pending)
	}
	return err
}

// round works through the tables once, and returns those with a new plan: after
// a conflict, or because what was merged can be merged further.
func (s *tablesRun) round(ctx context.Context, pending []*tableRun) ([]*tableRun, error) {
	s.progress.Total = s.progress.Done
	for _, t := range pending {
		s.progress.Total += max(t.plan.estimate().FilesReplaced, 1)
	}
	for i, t := range pending {
		s.holdInlined(ctx, pending[i:])
		if err := s.workOn(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := s.commitAll(ctx); err != nil {
		return nil, err
	}
	again := map[int64]*tableRun{}
	for _, t := range pending {
		if t.endRound(s.step) {
			again[t.plan.table.ID] = t
		}
	}
	if len(again) == 0 {
		return nil, nil
	}
	var plans []tablePlan
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		tables, err := tx.Tables().At(ctx, catalog.Present)
		if tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return again[t.ID] == nil }); err != nil || len(tables) == 0 {
			return err
		}
		plans, err = s.plan(ctx, tx, tables, s.upTo, s.options)
		return err
	}); err != nil {
		return nil, err
	}
	for _, t := range again {
		t.report.Status, t.report.Reasons = Done, nil
	}
	var next []*tableRun
	for _, plan := range plans {
		t := again[plan.table.ID]
		if t.plan, t.report.Reasons = plan, plan.reasons; len(plan.batches) > 0 {
			t.report.Status, next = Deferred, append(next, t)
		}
	}
	return next, nil
}

// workOn runs a table's batches. One that fails does not stop the others.
func (s *tablesRun) workOn(ctx context.Context, t *tableRun) error {
	for _, b := range t.plan.batches {
		late := !s.deadline.IsZero() && time.Now().After(s.deadline)
		if late && !t.stopped {
			t.stop(Deferred, "the time allowed ran out")
		}
		if late || t.stopped && t.report.Status == Deferred {
			return nil
		}
		s.progress.Table = t.report.Table
		s.options.progress(s.progress)
		s.progress.Done += max(b.estimate().FilesReplaced, 1)
		if err := s.runBatch(ctx, t, b); err != nil {
			return err
		}
	}
	return nil
}

// endRound reports whether the table is to be planned again.
func (t *tableRun) endRound(step Step) bool {
	conflicted := t.conflicted
	if t.conflicted = false; conflicted {
		t.conflicts++
	}
	switch {
	case t.stopped:
	case t.conflicts >= mostConflicts:
		t.stop(Deferred, "writers kept changing its rows")
	case !conflicted:
		t.report.Status = Done
	}
	return !t.stopped && (conflicted || step == Compact)
}
