package maintenance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/backlog"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// Round is one piece of a [Watcher]'s work.
type Round struct {
	// Full means a whole checkpoint. Any other round flushes and compacts some tables that are due.
	Full bool `json:"full"`
	// Report is nil if the round failed before it began.
	*Report
}

// Work does one round, and returns nil if nothing is due. A round that finds nothing to do leaves no trace in the lake.
// What fails is due again after a wait that grows with each failure. The lake must be writable.
func (w *Watcher) Work(ctx context.Context, lake *ducklake.Lake) (*Round, error) {
	started := time.Now()
	if !started.Before(w.nextFull) {
		return w.fullRound(ctx, session.Of(lake), started)
	}
	due := w.backlog.Due(started)
	if len(due) == 0 {
		return nil, nil
	}
	tables, err := w.choose(ctx, session.Of(lake), due)
	if err != nil {
		w.settle(due, nil, err, started)
		return &Round{}, err
	}
	if len(tables) == 0 {
		return nil, nil
	}
	// A change of layout would write a busy table again in every round.
	options := w.options
	options.Skip = append([]Step{Retention, Expire, Cleanup}, options.Skip...)
	options.Rewrite, options.Cluster, options.TakeOver = false, false, false
	report, err := w.checkpoint(ctx, session.Of(lake), options, tables)
	w.settle(tables, report, err, started)
	return &Round{Report: report}, err
}

func (w *Watcher) fullRound(ctx context.Context, s *session.Session, started time.Time) (*Round, error) {
	var report *Report
	err := w.refresh(ctx, s, nil)
	if err == nil {
		report, err = w.checkpoint(ctx, s, w.options, nil)
	}
	if report != nil {
		w.settle(slices.Collect(maps.Keys(w.names)), report, err, started)
	}
	// A table that failed has its own wait.
	ofStep := func(f Failure) bool { return f.Table == "" }
	if err != nil && (!errors.Is(err, problem.ErrPartial) || slices.ContainsFunc(report.Failures, ofStep)) {
		w.fullFailures++
		w.nextFull = time.Now().Add(failure.Backoff(w.fullFailures, w.pace.Every, backlog.LongestBackoff))
		return &Round{true, report}, err
	}
	w.fullFailures, w.nextFull = 0, time.Now().Add(w.pace.FullEvery)
	// Two catalogs would otherwise take the data path from each other for ever.
	w.options.TakeOver, w.options.Snapshots = false, nil
	return &Round{true, report}, err
}

// refresh selects the tables again, since an option may have changed without a snapshot, and then reads on.
func (w *Watcher) refresh(ctx context.Context, s *session.Session, then func(*catalog.Tx) error) error {
	if err := s.Catalog.Reload(ctx); err != nil {
		return err
	}
	return s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		if err := w.selectTables(ctx, tx); err != nil || then == nil {
			return err
		}
		return then(tx)
	})
}

// choose takes the worse half of the due tables that no other run has, and so leaves the rest to a second watcher.
func (w *Watcher) choose(ctx context.Context, s *session.Session, due []int64) (chosen []int64, err error) {
	leased := map[string]bool{}
	err = w.refresh(ctx, s, func(tx *catalog.Tx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		leases, err := state.Leases(ctx, tx)
		for _, lease := range leases {
			leased[lease.Resource] = !lease.Dead(now)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, id := range due {
		if w.names[id] != "" && !leased[state.TableResource(id)] {
			chosen = append(chosen, id)
		}
	}
	const mostPerRound = 128
	return chosen[:min((len(chosen)+1)/2, mostPerRound)], nil
}

// checkpoint runs one on some of the selected tables, or with nil on all.
func (w *Watcher) checkpoint(ctx context.Context, s *session.Session, options Options, tables []int64) (*Report, error) {
	plan, err := planCheckpoint(ctx, s, options, tables)
	if err != nil {
		return nil, err
	}
	plan.run.LogsOnlyWork = true
	report, err := plan.Apply(ctx)
	if errors.Is(err, run.ErrAllLeased) {
		return report, nil // The report says which tables another run has.
	}
	return report, err
}

// settle enters in the backlog what became of a round's tables.
func (w *Watcher) settle(tables []int64, report *Report, err error, started time.Time) {
	allFailed := err != nil && !errors.Is(err, problem.ErrPartial)
	outcomes := map[string][]Status{}
	if report != nil {
		allFailed = allFailed || slices.ContainsFunc(report.Failures, func(f Failure) bool {
			return f.Table == "" && (f.Step == Flush || f.Step == Compact)
		})
		for _, t := range report.tables() {
			outcomes[t.Table] = append(outcomes[t.Table], t.Status)
		}
	}
	now := time.Now()
	for _, id := range tables {
		switch statuses := outcomes[w.names[id]]; {
		case allFailed || slices.Contains(statuses, Failed):
			w.backlog.Failed(id, now)
		case slices.Contains(statuses, Busy) || slices.Contains(statuses, Deferred):
			w.backlog.Postpone(id, now)
		default:
			w.backlog.Done(id, started)
		}
	}
}
