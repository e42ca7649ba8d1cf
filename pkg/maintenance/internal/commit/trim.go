package commit

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// Trim has some tables give up the planned snapshots, but for those that were tagged or held after the plan was made.
func (c Committer) Trim(ctx context.Context, lake *catalog.Catalog, planned plan.Snapshots, trim plan.Trim) (catalog.Trimmed, error) {
	var trimmed catalog.Trimmed
	err := lake.WriteLocked(ctx, func(tx *catalog.Tx) error {
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		pinned, err := state.Pinned(ctx, tx, now)
		if err != nil {
			return err
		}
		if _, err := c.checkRules(ctx, tx); err != nil {
			return err
		}
		history, err := tx.Snapshots().History(ctx)
		if err != nil {
			return err
		}
		if err := state.SaveRowCounts(ctx, tx); err != nil {
			return err
		}
		whole := catalog.Trim{Lives: trim.Lives, Gaps: trim.Gaps(planned, pinned), History: history, Queueable: c.queueableIn(tx)}
		trimmed, err = tx.Snapshots().Trim(ctx, whole)
		if err == nil && len(trimmed.Horizons) == 0 {
			return catalog.ErrUnchanged
		}
		return err
	})
	return trimmed, err
}

// CountTrimmed says what a trim would let go of, beyond what the expiry of some snapshots does.
func (c Committer) CountTrimmed(
	ctx context.Context, lake *catalog.Catalog, planned plan.Snapshots, expired []int64, trim plan.Trim,
) (catalog.Trimmed, error) {
	return catalog.Get(ctx, lake, func(tx *catalog.Tx) (catalog.Trimmed, error) {
		expiry, err := c.expiry(ctx, tx, planned.Without(expired), expired)
		if err != nil {
			return catalog.Trimmed{}, err
		}
		whole := catalog.Trim{Lives: trim.Lives, Gaps: trim.Gaps(planned, nil), History: expiry.History, Queueable: expiry.Queueable}
		trimmed, err := tx.Snapshots().CountTrimmed(ctx, whole)
		if err != nil || len(trimmed.Horizons) == 0 || len(expired) == 0 {
			return trimmed, err
		}
		expiry.Only = slices.Collect(maps.Keys(trimmed.Horizons))
		counted, err := tx.Snapshots().CountFreed(ctx, expiry)
		trimmed.FilesQueued -= counted.FilesQueued
		trimmed.BytesQueued -= counted.BytesQueued
		trimmed.FilesForgotten -= counted.FilesForgotten
		return trimmed, err
	})
}
