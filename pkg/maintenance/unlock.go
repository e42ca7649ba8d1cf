package maintenance

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// UnlockOptions say which leases [Unlock] clears.
type UnlockOptions struct {
	// Force also clears those of runs that may still be alive. Such a run can then commit nothing more.
	Force  bool
	DryRun bool
}

// UnlockReport lists the runs that held leases.
type UnlockReport struct {
	Runs []LockedRun `json:"runs"`
}

// LockedRun is a run and its leases.
type LockedRun struct {
	Holder  string `json:"holder"`
	Leases  int64  `json:"leases"`
	Cleared bool   `json:"cleared"`
}

// Unlock clears the leases of dead runs. It is needed only to spare the minute
// for which a run that was killed on another machine blocks the next.
// The error is [ducklake.ErrBusy] if a run that may be alive keeps its leases.
func Unlock(ctx context.Context, lake *ducklake.Lake, options UnlockOptions) (*UnlockReport, error) {
	c := session.Of(lake).Catalog
	var report UnlockReport
	var clearable []string
	if err := c.Read(ctx, func(tx *catalog.Tx) error {
		report, clearable = UnlockReport{Runs: []LockedRun{}}, nil
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		leases, err := state.Leases(ctx, tx)
		at := map[string]int{}
		for _, lease := range leases {
			if _, seen := at[lease.Run]; !seen {
				run := LockedRun{Holder: lease.Holder(), Cleared: options.Force || lease.Dead(now)}
				if at[lease.Run], report.Runs = len(report.Runs), append(report.Runs, run); run.Cleared {
					clearable = append(clearable, lease.Run)
				}
			}
			report.Runs[at[lease.Run]].Leases++
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, run := range clearable {
		if options.DryRun {
			break
		}
		if err := c.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.Release(ctx, tx, run) }); err != nil {
			return nil, err
		}
	}
	if len(clearable) < len(report.Runs) {
		return &report, problem.New("a run that may be alive holds leases").
			Hint("wait a minute, or add --force if you know that it is dead").Kind(problem.ErrBusy)
	}
	return &report, nil
}
