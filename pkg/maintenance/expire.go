package maintenance

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
)

// snapshotsPerTransaction bounds how long an expiry keeps writers waiting. Each transaction scans the tables of files once more.
const snapshotsPerTransaction = 250_000

func (p *expirePlan) apply(ctx context.Context, r *run) error {
	report := &ExpireReport{
		Cutoff: p.report.Cutoff, Ranges: [][2]int64{}, SnapshotsKept: p.report.SnapshotsKept,
		SnapshotsPinned: p.report.SnapshotsPinned, SnapshotsRecent: p.report.SnapshotsRecent,
	}
	r.report.Expire, r.report.Notes = report, append(r.report.Notes, p.notes.Notes...)
	if len(p.expired) == 0 {
		return nil
	}
	if _, ok, err := r.leaseStep(ctx, Expire); !ok {
		return err
	}
	var done []int64
	for planned := range slices.Chunk(p.expired, snapshotsPerTransaction) {
		r.options.progress(Progress{Step: Expire, Done: int64(len(done)), Total: int64(len(p.expired))})
		var batch []int64
		var freed ExpireReport
		err := r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
			freed = ExpireReport{}
			if batch, err = stillUnpinned(ctx, tx, planned); err != nil || len(batch) == 0 {
				return err
			}
			return p.expire(ctx, tx, r.options, slices.Concat(done, batch), batch, &freed)
		})
		if err != nil {
			return err
		}
		done = append(done, batch...)
		report.count(batch)
		report.SnapshotsPinned += int64(len(planned) - len(batch))
		report.FilesQueued += freed.FilesQueued
		report.BytesQueued += freed.BytesQueued
		report.FilesReleased += freed.FilesReleased
		report.TablesRemoved += freed.TablesRemoved
	}
	return nil
}

// stillUnpinned drops the snapshots that were tagged or held after the plan was made.
func stillUnpinned(ctx context.Context, tx *catalog.Tx, planned []int64) ([]int64, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	pinned, err := state.Pinned(ctx, tx, now)
	return slices.DeleteFunc(slices.Clone(planned), func(id int64) bool { return pinned[id] }), err
}

// expire removes one batch, which ends the list of all expired so far, and leaves a valid lake.
func (p *expirePlan) expire(ctx context.Context, tx *catalog.Tx, options Options, expired, batch []int64, freed *ExpireReport) error {
	if err := state.SaveLastUserCommit(ctx, tx); err != nil {
		return err
	}
	// Snapshots committed since the plan lie past every gap, so all that they need stays.
	retained := p.retained(expired)
	h, err := historyOf(ctx, tx, retained)
	if err != nil {
		return err
	}
	var opened []state.Gap
	for _, id := range batch {
		if _, follows := slices.BinarySearch(retained, id-1); follows {
			at, _ := p.find(id)
			opened = append(opened, state.Gap{After: id - 1, Began: time.UnixMicro(p.all[at].time)})
		}
	}
	if err := state.RecordGaps(ctx, tx, opened, batch); err != nil {
		return err
	}
	if err := state.SaveDroppedNames(ctx, tx, h.afterGaps(), batch); err != nil {
		return err
	}
	sweep, err := findUnreachable(ctx, tx, h)
	if err != nil {
		return err
	}
	if err := sweep.remove(ctx, tx, options, freed); err != nil {
		return err
	}
	for _, table := range []string{"ducklake_snapshot", "ducklake_snapshot_changes"} {
		if err := tx.DeleteByID(ctx, table, "snapshot_id", batch); err != nil {
			return err
		}
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	return state.DropLapsed(ctx, tx, now)
}
