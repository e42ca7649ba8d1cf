package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
)

const lastUserCommit = "last_user_commit"

// LastUserCommit returns the time of the last commit that was not maintenance,
// even if lakectl has expired it. It is zero if nothing tells.
func LastUserCommit(ctx context.Context, tx *catalog.Tx) (time.Time, error) {
	retained, err := tx.Snapshots().LastUserCommit(ctx)
	if err != nil {
		return time.Time{}, err
	}
	text, err := tx.State().Value(ctx, lastUserCommit)
	if saved, parseErr := time.Parse(time.RFC3339Nano, text); parseErr == nil && saved.After(retained) {
		return saved, err
	}
	return retained, err
}

// saveLastUserCommit lets [LastUserCommit] outlast an expiry.
func saveLastUserCommit(ctx context.Context, tx *catalog.Tx) error {
	last, err := LastUserCommit(ctx, tx)
	if err != nil || last.IsZero() {
		return err
	}
	return tx.State().SetValue(ctx, lastUserCommit, last.UTC().Format(time.RFC3339Nano))
}
