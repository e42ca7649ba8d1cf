package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// errStale sends a commit back to staging.
var errStale = errors.New("the lake has moved on")

// maxLostRaces is how often other writers may take the predicted ids before the import gives up.
const maxLostRaces = 8

// commit predicts the snapshots' ids, since a delete file with the deletes of
// several snapshots must name them and no file may be written while the catalog is
// locked. If others commit meanwhile it leaves them room, in a gap of unused ids, and tries again.
func (m *migration) commit(ctx context.Context) error {
	var ids idForecast
	lostRaces := 0
	started := time.Now()
	// Attempts are counted, not timed, since one may take minutes.
	timeout := func(err error) time.Duration {
		if errors.Is(err, errStale) && lostRaces < maxLostRaces {
			return time.Since(started) + time.Minute
		}
		return 0
	}
	err := failure.Retry(ctx, timeout, func() error {
		tables := len(m.jobs)
		err := m.stageAndCommit(ctx, &ids)
		if len(m.jobs) == tables { // else the ids have only shifted, because a table dropped out
			lostRaces++
		}
		return err
	})
	if errors.Is(err, errStale) {
		return problem.New("other writers kept committing faster than the delete files could be written").
			Hint("run again when the lake is quieter, or with %s", remedy.CurrentOnly).Kind(problem.ErrBusy)
	}
	return err
}

// idForecast predicts the id of an import's first snapshot.
type idForecast struct {
	latest catalog.Optional // at the last attempt
	gap    int64            // the ids that are left for other writers
}

func (f *idForecast) first(latest int64) int64 {
	if f.latest.Valid && latest > f.latest.V+f.gap {
		f.gap = 4 * (latest - f.latest.V + 4)
	}
	f.latest = catalog.Some(latest)
	return latest + 1 + f.gap
}

// stageAndCommit is one attempt.
func (m *migration) stageAndCommit(ctx context.Context, ids *idForecast) error {
	latest, err := catalog.Get(ctx, m.session.Catalog, func(tx *catalog.Tx) (catalog.Snapshot, error) { return tx.Snapshots().Latest(ctx) })
	if err != nil {
		return err
	}
	first := ids.first(latest.ID)
	for i, scheduled := range m.schedule() {
		scheduled.step().snapshot = first + int64(i)
	}
	tables := len(m.jobs)
	if err := m.eachJob(ctx, func(j *tableJob) error { return j.stageDeletes(ctx, true) }); err != nil {
		return err
	}
	if len(m.jobs) < tables {
		return errStale
	}
	failpoint.Reach(ctx, failpoint.FilesWritten)
	err = m.tryCommit(ctx, first)
	m.dropFailed()
	return err
}

func (m *migration) tryCommit(ctx context.Context, first int64) error {
	m.progress("Committing", 0, 0)
	schedule := m.schedule()
	if len(schedule) == 0 && !slices.ContainsFunc(m.jobs, func(j *tableJob) bool { return len(j.adopted) > 0 }) {
		if !slices.ContainsFunc(m.jobs, (*tableJob).changesLedger) {
			return nil
		}
		return m.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
			if _, err := m.recheck(ctx, tx); err != nil {
				return err
			}
			return m.record(ctx, tx)
		})
	}
	var base int64
	last, err := m.session.Catalog.Commit(ctx, func(c *catalog.Commit) error {
		base = c.Base.ID
		predicted := m.anyEntry((*fileEntry).namesSnapshots)
		if predicted && c.Base.ID >= first {
			return errStale
		}
		if err := c.State().Lock(ctx); err != nil {
			return err
		}
		view, err := m.recheck(ctx, c.Tx)
		if err != nil {
			return err
		}
		if predicted && c.Base.ID+1 < first {
			c.Begin(catalog.SnapshotInfo{
				Author: m.options.Author, Message: "Reserve snapshot ids for an import", ExtraInfo: catalog.StepInfo("reserve"),
			})
			c.SkipTo(first)
		}
		if err := m.write(ctx, c, view, schedule); err != nil {
			return err
		}
		if err := m.record(ctx, c.Tx); err != nil {
			return err
		}
		return state.Protect(ctx, c.Tx)
	})
	if err != nil {
		return err
	}
	var made []int64
	for id := base + 1; id <= last.ID; id++ {
		made = append(made, id)
	}
	guard.FinishCommits(ctx, m.session, made...)
	return nil
}

func (m *migration) anyEntry(test func(*fileEntry) bool) bool {
	return slices.ContainsFunc(m.jobs, func(j *tableJob) bool { return slices.ContainsFunc(j.entries, test) })
}
