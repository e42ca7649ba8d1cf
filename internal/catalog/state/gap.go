package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var gaps = backend.LazyTable{
	Name:       "lakectl_gap",
	Definition: "after_snapshot BIGINT NOT NULL, began_at BIGINT NOT NULL",
}

// Gap says when a retained snapshot stopped being in force, now that its successor has expired.
// A gap that the extension's own expiry left has no such record.
type Gap struct {
	After int64
	Began time.Time
}

// Gaps returns when each known gap began, by the snapshot before it.
func Gaps(ctx context.Context, tx *catalog.Tx) (map[int64]time.Time, error) {
	all, err := collect(ctx, tx, gaps, "SELECT after_snapshot, began_at FROM lakectl_gap",
		func(g *Gap) []any { return []any{&g.After, moment{&g.Began}} })
	began := make(map[int64]time.Time, len(all))
	for _, gap := range all {
		began[gap.After] = gap.Began
	}
	return began, err
}

// recordGaps adds gaps, and forgets those whose preceding snapshot is among the expired.
func recordGaps(ctx context.Context, tx *catalog.Tx, opened []Gap, expired []int64) error {
	if _, err := remove(ctx, tx, gaps, engine.Among("after_snapshot", expired)); err != nil {
		return err
	}
	rows := make([][]any, len(opened))
	for i, gap := range opened {
		rows[i] = []any{gap.After, gap.Began.UnixMicro()}
	}
	return insert(ctx, tx, gaps, rows...)
}
