package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// mostConflicts is how often a table is planned again before it is left for the next run.
const mostConflicts = 4

// batch is work on one table that ends in one commit.
type batch interface {
	estimate() Work
	// guard is the state that it was planned on.
	guard() guard
	// write writes its files, and says in w how the catalog is to change.
	write(ctx context.Context, w *writer) error
}

// tablePlan is a table's batches, and why anything else is left.
type tablePlan struct {
	table   *table
	batches []batch
	reasons []string
}

func (p tablePlan) estimate() (total Work) {
	for _, b := range p.batches {
		total.add(b.estimate())
	}
	return total
}

// planner plans tables from the catalog as tx sees it, taking in nothing committed after the snapshot upTo.
type planner func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64, options Options) ([]tablePlan, error)

// tablesPlan is a flush or a compaction.
type tablesPlan struct {
	step   Step
	plan   planner
	upTo   int64
	tables []tablePlan
}

func planTables(ctx context.Context, s *session.Session, step Step, plan planner, options Options) (*tablesPlan, error) {
	p := &tablesPlan{step: step, plan: plan}
	return p, s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		latest, err := tx.Latest(ctx)
		if err != nil {
			return err
		}
		chosen, err := chooseTables(ctx, tx, options)
		if err != nil || len(chosen) == 0 {
			return err
		}
		p.upTo = latest.ID
		p.tables, err = plan(ctx, tx, chosen, p.upTo, options)
		return err
	})
}

func (p *tablesPlan) section(report *Report) *TablesReport {
	section := &TablesReport{Tables: []TableReport{}}
	if p.step == Flush {
		report.Flush = section
	} else {
		report.Compact = section
	}
	return section
}

func (p *tablesPlan) forecast(report *Report) {
	section := p.section(report)
	for _, t := range p.tables {
		status := Planned
		if len(t.batches) == 0 {
			status = Skipped
		}
		section.add(TableReport{Table: t.table.String(), Status: status, Work: t.estimate(), Reasons: t.reasons})
	}
}

// tableRun is a table's progress through a step.
type tableRun struct {
	plan      tablePlan
	report    TableReport
	conflicts int
}

// stop ends the work on a table short of done.
func (t *tableRun) stop(status Status, format string, args ...any) {
	t.report.Status = status
	t.report.Reasons = append(slices.Clone(t.plan.reasons), fmt.Sprintf(format, args...))
}

// tablesRun is a step's progress through its tables.
type tablesRun struct {
	*run
	*tablesPlan
	deadline time.Time
	progress Progress
	own      map[string]bool // the files written so far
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
	defer func() {
		section := p.section(r.report)
		for _, t := range all {
			section.add(t.report)
		}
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
	step := &tablesRun{run: r, tablesPlan: p, progress: Progress{Step: p.step}, own: map[string]bool{}}
	if p.step == Compact && r.options.MaxDuration > 0 {
		step.deadline = time.Now().Add(r.options.MaxDuration)
	}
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
	again := map[int64]*tableRun{}
	for _, t := range pending {
		replan, err := s.workOn(ctx, t)
		if err != nil {
			return nil, err
		}
		if replan {
			again[t.plan.table.ID] = t
		}
	}
	if len(again) == 0 {
		return nil, nil
	}
	var plans []tablePlan
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		tables, err := tx.Tables(ctx, catalog.Present)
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
func (s *tablesRun) workOn(ctx context.Context, t *tableRun) (replan bool, err error) {
	conflicted := false
	for _, b := range t.plan.batches {
		if !s.deadline.IsZero() && time.Now().After(s.deadline) {
			if t.report.Status != Failed {
				t.stop(Deferred, "the time allowed ran out")
			}
			return false, nil
		}
		s.progress.Table = t.report.Table
		s.options.progress(s.progress)
		s.progress.Done += max(b.estimate().FilesReplaced, 1)
		switch work, err := s.runBatch(ctx, t.plan.table, b); {
		case err == nil:
			t.report.add(work)
		case ctx.Err() != nil:
			return false, context.Cause(ctx)
		case errors.Is(err, problem.ErrConflict):
			conflicted = true
		case t.report.Status == Failed:
		case errors.Is(err, problem.ErrBusy):
			t.stop(Deferred, "%v", err)
			return false, nil
		default:
			t.stop(Failed, "%v", err)
			s.report.fail(s.step, t.report.Table, err)
		}
	}
	if conflicted {
		t.conflicts++
	}
	switch {
	case t.report.Status == Failed:
		return false, nil
	case t.conflicts >= mostConflicts:
		t.stop(Deferred, "writers kept changing its rows")
		return false, nil
	case !conflicted:
		t.report.Status = Done
	}
	return conflicted || s.step == Compact, nil
}
