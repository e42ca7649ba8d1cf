package maintenance

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// UnlockOptions say which leases [PlanUnlock] clears.
type UnlockOptions struct {
	// Force also clears those of runs that may still be alive. Such a run can then commit nothing more.
	Force bool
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

// PlanUnlock finds the leases of dead runs. Clearing them only spares the minute for which a run that was killed on
// another machine blocks the next. The plan's error is [ducklake.ErrBusy] if a run that may be alive keeps its leases.
func PlanUnlock(ctx context.Context, lake *ducklake.Lake, options UnlockOptions) (ducklake.Plan[UnlockReport], error) {
	s := session.Of(lake)
	return catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (ducklake.Plan[UnlockReport], error) {
		now, err := tx.Now(ctx)
		if err != nil {
			return nil, err
		}
		leases, err := state.Leases(ctx, tx)
		if err != nil {
			return nil, err
		}
		p := &unlockPlan{session: s}
		for _, lease := range leases {
			if !slices.Contains(p.ids, lease.Run) {
				p.ids = append(p.ids, lease.Run)
				p.runs = append(p.runs, LockedRun{Holder: lease.Holder(), Cleared: options.Force || lease.Dead(now)})
			}
			p.runs[slices.Index(p.ids, lease.Run)].Leases++
		}
		return p, nil
	})
}

type unlockPlan struct {
	session *session.Session
	runs    []LockedRun
	ids     []string // of runs
	once    problem.Once
}

func (p *unlockPlan) Preview(context.Context) (*UnlockReport, error) {
	report := &UnlockReport{Runs: append([]LockedRun{}, p.runs...)}
	if slices.ContainsFunc(p.runs, func(run LockedRun) bool { return !run.Cleared }) {
		return report, problem.New("a run that may be alive holds leases").
			Hint("wait a minute, or add %s if you know that it is dead", remedy.Force).Kind(problem.ErrBusy)
	}
	return report, nil
}

func (p *unlockPlan) Apply(ctx context.Context) (*UnlockReport, error) {
	done := &UnlockReport{Runs: []LockedRun{}}
	if err := p.once.Use(); err != nil {
		return done, err
	}
	for i, run := range p.runs {
		if !run.Cleared {
			continue
		}
		if err := p.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.Release(ctx, tx, p.ids[i]) }); err != nil {
			return done, err
		}
		done.Runs = append(done.Runs, run)
	}
	return p.Preview(ctx)
}
