package read

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// Snapshots returns the lake's history, with what pins it at a time.
func Snapshots(ctx context.Context, tx *catalog.Tx, now time.Time) (s plan.Snapshots, err error) {
	if s.Pinned, err = state.Pinned(ctx, tx, now); err != nil {
		return s, err
	}
	if s.GapBegan, err = state.Gaps(ctx, tx); err != nil {
		return s, err
	}
	if s.All, err = tx.Snapshots().Times(ctx); err != nil {
		return s, err
	}
	if len(s.All) == 0 {
		return s, problem.New("the catalog has no snapshot").Hint("restore it from a backup")
	}
	return s, nil
}
