package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/cleanup"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

type cleanupWork struct {
	plan     *cleanup.Plan
	progress func(done, total int64)
}

func (j *job) planCleanup(ctx context.Context) (_ work, err error) {
	rules := j.cleaning
	if rules.Grace, err = j.policy.Grace(); err != nil {
		return nil, err
	}
	plan, err := cleanup.NewPlan(ctx, j.session, rules)
	if err != nil {
		return nil, err
	}
	return &cleanupWork{plan, func(done, total int64) { j.progress(Progress{Step: Cleanup, Done: done, Total: total}) }}, nil
}

func (w *cleanupWork) preview(_ context.Context, _ *session.Session, report *Report) error {
	report.Cleanup = new(CleanupReport(w.plan.Preview()))
	report.Notes = append(report.Notes, w.plan.Notes...)
	return nil
}

func (w *cleanupWork) apply(ctx context.Context, r *run.Run, report *Report) error {
	if r.Refusal != nil {
		return r.Refusal
	}
	report.Notes = append(report.Notes, w.plan.Notes...)
	result, err := w.plan.Apply(ctx, r, w.progress)
	report.Cleanup = new(CleanupReport(result.Counts))
	if undeleted := result.Err(); undeleted != nil && err == nil {
		report.fail(Cleanup, "", undeleted)
		return context.Cause(ctx)
	}
	return err
}
