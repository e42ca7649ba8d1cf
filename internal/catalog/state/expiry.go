package state

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
)

// BeforeExpiry saves what an expiry would otherwise take with it: the time of the last user's commit, the times at
// which the opened gaps began, the files that were loaded, the counts of
// deleted rows, and the names of objects that a retained snapshot has dropped.
func BeforeExpiry(ctx context.Context, tx *catalog.Tx, expiry catalog.Expiry, opened []Gap) error {
	if err := saveLastUserCommit(ctx, tx); err != nil {
		return err
	}
	if err := recordGaps(ctx, tx, opened, expiry.Snapshots); err != nil {
		return err
	}
	if err := SaveLoads(ctx, tx); err != nil {
		return err
	}
	if err := keepRowCounts(ctx, tx, expiry.Snapshots); err != nil {
		return err
	}
	return saveDroppedNames(ctx, tx, expiry.History.AfterGaps(), expiry.Snapshots)
}
