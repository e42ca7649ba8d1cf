package maintenance

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// FinishCheckpoint is [Checkpoint] for one whose first steps were taken elsewhere. options.Skip names those, and earlier is
// their report. The report, the error and the entry in the run log are those of the whole checkpoint.
func FinishCheckpoint(ctx context.Context, lake *ducklake.Lake, options Options, earlier Report) (*Report, error) {
	plan, err := planCheckpoint(ctx, session.Of(lake), options, nil)
	if err != nil {
		return nil, err
	}
	return plan.logged(ctx, func(r *run.Run, report *Report) error {
		*report = earlier
		report.Failures = append([]Failure{}, earlier.Failures...)
		report.Notes = append([]string{}, earlier.Notes...)
		if err := plan.takeSteps(ctx, r, report); err != nil {
			return err
		}
		busy := earlier.Flush.anyBusy() || earlier.Compact.anyBusy()
		if busy && report.Summary() == "" && len(report.Failures) == 0 {
			return problem.New("another run is working on all that there is to do").
				Hint("let it finish; if it was killed, its lease ends within a minute").Kind(problem.ErrBusy)
		}
		return nil
	})
}

func (r *TablesReport) anyBusy() bool {
	return r != nil && slices.ContainsFunc(r.Tables, func(t TableReport) bool { return t.Status == Busy })
}
