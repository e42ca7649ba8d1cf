package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// work is one step's, planned.
type work interface {
	// preview adds what apply would do to a report.
	preview(ctx context.Context, s *session.Session, report *Report) error
	apply(ctx context.Context, r *run.Run, report *Report) error
}

type stepPlan struct {
	*job
	work work
}

func (p *stepPlan) Preview(ctx context.Context) (*Report, error) {
	report := newReport(p.session)
	report.DryRun = true
	if err := p.work.preview(ctx, p.session, report); err != nil {
		return nil, err
	}
	return report, nil
}

func (p *stepPlan) Apply(ctx context.Context) (*Report, error) {
	return p.logged(ctx, func(r *run.Run, report *Report) error { return p.work.apply(ctx, r, report) })
}

type checkpointPlan struct {
	*job
	steps []Step
}

func (p *checkpointPlan) Preview(ctx context.Context) (*Report, error) {
	report := newReport(p.session)
	report.DryRun = true
	for _, step := range p.steps {
		err := p.withWork(ctx, step, func(w work) error { return w.preview(ctx, p.session, report) })
		if ctx.Err() != nil {
			return report, context.Cause(ctx)
		}
		if err != nil {
			report.fail(step, "", err)
		}
	}
	return report, report.partial()
}

func (p *checkpointPlan) Apply(ctx context.Context) (*Report, error) {
	return p.logged(ctx, func(r *run.Run, report *Report) error { return p.takeSteps(ctx, r, report) })
}

func (p *checkpointPlan) takeSteps(ctx context.Context, r *run.Run, report *Report) error {
	for _, step := range p.steps {
		err := p.withWork(ctx, step, func(w work) error { return w.apply(ctx, r, report) })
		failpoint.Reach(ctx, failpoint.StepDone)
		if err == nil {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		report.fail(step, "", err)
		if err := r.Recover(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *checkpointPlan) withWork(ctx context.Context, step Step, use func(work) error) error {
	work, err := p.plan(ctx, step)
	if err != nil {
		return err
	}
	return use(work)
}
