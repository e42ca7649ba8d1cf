package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/rewrite"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// rewriteWork is a flush or a compaction.
type rewriteWork struct {
	step     Step
	plan     *rewrite.Plan
	settings rewrite.Settings
}

func (j *job) planRewrite(ctx context.Context, step Step, planner rewrite.Step) (work, error) {
	planned, err := planner.Plan(ctx, j.session.Catalog, j.selection)
	if err != nil {
		return nil, err
	}
	return j.rewriteWork(step, planned), nil
}

func (j *job) rewriteWork(step Step, planned *rewrite.Plan) *rewriteWork {
	settings := j.rewriting
	if step == Flush {
		settings.MaxDuration = 0
	}
	settings.Progress = func(table string, done, total int64) {
		j.progress(Progress{Step: step, Table: table, Done: done, Total: total})
	}
	return &rewriteWork{step, planned, settings}
}

func (w *rewriteWork) preview(_ context.Context, _ *session.Session, report *Report) error {
	section := w.section(report)
	for _, t := range w.plan.Tables {
		status := Planned
		if len(t.Tasks) == 0 {
			status = Skipped
		}
		section.add(t.Table.String(), status, t.Estimate(), t.Reasons)
	}
	return nil
}

func (w *rewriteWork) apply(ctx context.Context, r *run.Run, report *Report) error {
	result, err := w.plan.Apply(ctx, r, w.settings)
	section := w.section(report)
	for _, t := range result.Tables {
		section.add(t.Table, Status(t.Status), t.Work, t.Reasons)
		if t.Err != nil {
			report.fail(w.step, t.Table, t.Err)
		}
	}
	section.Snapshots = result.Commits
	return err
}

func (w *rewriteWork) section(report *Report) *TablesReport {
	section := &TablesReport{Tables: []TableReport{}}
	if w.step == Flush {
		report.Flush = section
	} else {
		report.Compact = section
	}
	return section
}

func (r *TablesReport) add(table string, status Status, work plan.Work, reasons []string) {
	total := plan.Work(r.Work)
	total.Add(work)
	r.Work = Work(total)
	r.Tables = append(r.Tables, TableReport{Table: table, Status: status, Work: Work(work), Reasons: append([]string{}, reasons...)})
}
