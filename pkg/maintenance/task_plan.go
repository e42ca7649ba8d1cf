package maintenance

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/rewrite"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// PlanTasks holds tasks from [ListTasks] against the lake as it is now. It refuses them all, as wrong usage, if one is
// malformed or from another lake. Of the options only MaxDuration, DeleteExternal, Horizon and Progress count.
//
// Apply skips the tasks that are stale or that another run is doing, so a task may be done twice, late, or beside
// its twin. It adds nothing to the run log. Its errors are as for [PlanStep].
func PlanTasks(ctx context.Context, lake *ducklake.Lake, tasks []Task, options Options) (ducklake.Plan[Report], error) {
	choices := make([]plan.Choice, len(tasks))
	for i, t := range tasks {
		if err := t.validate(); err != nil {
			return nil, problem.Usage("task %d is malformed: %v", i+1, err).Hint(hintPlanAgain)
		}
		files := slices.Clone(t.Files)
		choices[i] = plan.Choice{Table: t.TableID, Files: files, Rewrite: t.Rewrite, Cluster: t.Cluster, FileSize: t.FileSize}
	}
	s := session.Of(lake)
	options = Options{
		MaxDuration: options.MaxDuration, DeleteExternal: options.DeleteExternal, Horizon: options.Horizon, Progress: options.Progress,
	}
	job, err := newJob(ctx, s, string(Compact), []Step{Compact}, options)
	if err != nil {
		return nil, err
	}
	job.run.Unlogged = true
	witness, err := newWitness(ctx, s.Catalog)
	if err != nil {
		return nil, err
	}
	planned, err := rewrite.PlanChosen(ctx, s.Catalog, choices, func(tx *catalog.Tx) error { return witness.checkTasks(ctx, tx, tasks) })
	if err != nil {
		return nil, err
	}
	return &stepPlan{job, taskWork{job.rewriteWork(Compact, planned)}}, nil
}

func (w *witness) checkTasks(ctx context.Context, tx *catalog.Tx, tasks []Task) error {
	if err := w.read(ctx, tx); err != nil {
		return err
	}
	for i, t := range tasks {
		subject := fmt.Sprint("task ", i+1)
		if i == 0 || t.Origin != tasks[i-1].Origin {
			if err := w.check(ctx, tx, subject, t.Origin); err != nil {
				return err
			}
		}
		if t.TableID >= w.latest.NextCatalogID || slices.Max(t.Files) >= w.latest.NextFileID {
			return problem.Usage("%s names a table or a file that this lake never had", subject).Hint(hintPlanAgain)
		}
	}
	return nil
}

// taskWork is a compaction whose report also counts its tasks.
type taskWork struct{ *rewriteWork }

func (w taskWork) preview(ctx context.Context, s *session.Session, report *Report) error {
	counts := w.plan.Counts()
	report.Tasks = &TaskCounts{Done: counts[""], Stale: counts[rewrite.Skipped]}
	return w.rewriteWork.preview(ctx, s, report)
}

func (w taskWork) apply(ctx context.Context, r *run.Run, report *Report) error {
	err := w.rewriteWork.apply(ctx, r, report)
	counts := w.plan.Counts()
	report.Tasks = &TaskCounts{Done: counts[rewrite.Done], Stale: counts[rewrite.Skipped], Busy: counts[rewrite.Busy], Left: counts[""]}
	return err
}
