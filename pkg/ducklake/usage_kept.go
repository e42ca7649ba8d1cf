package ducklake

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/retention"
)

// usageQuery reads what keeps files: tags, holds, the retention and the tables' thresholds.
func usageQuery(ctx context.Context, tx *catalog.Tx, versions []catalog.Table) (q inventory.UsageQuery, err error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return q, err
	}
	pinned, err := state.Pinned(ctx, tx, now)
	if err != nil {
		return q, err
	}
	q.Pinned = slices.Sorted(maps.Keys(pinned))
	if q.HeldPaths, err = heldPaths(ctx, tx, now); err != nil {
		return q, err
	}
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return q, err
	}
	pinned[latest.ID] = true
	if q.Least, err = tx.Snapshots().HistoryOf(ctx, slices.Sorted(maps.Keys(pinned))); err != nil {
		return q, err
	}
	if q.Due, err = dueByRetention(ctx, tx, now, pinned); err != nil {
		return q, err
	}
	q.Thresholds = map[int64]float64{}
	for _, table := range versions {
		if !table.End.Valid {
			q.Thresholds[table.ID] = tx.Settings().Policy().CompactionOrDefault(table).DeleteThreshold
		}
	}
	return q, nil
}

func heldPaths(ctx context.Context, tx *catalog.Tx, now time.Time) ([]string, error) {
	holds, err := state.Holds(ctx, tx)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, hold := range holds {
		if !hold.Lapsed(now) {
			ids = append(ids, hold.ID)
		}
	}
	return state.HeldPaths(ctx, tx, ids...)
}

// dueByRetention is what an expiry would leave now, of the lake or of each group of tables.
func dueByRetention(ctx context.Context, tx *catalog.Tx, now time.Time, kept map[int64]bool) ([]catalog.Expiry, error) {
	lake, _ := tx.Settings().Policy().Retention() // `status` tells of an unusable one.
	if lake.Lake == nil {
		lake.Longest = nil
	}
	rules, err := retention.Read(ctx, tx)
	if err != nil {
		return nil, err
	}
	groups := []retention.Group{{}}
	if all := rules.Groups(func(table int64) (retention.Keep, bool) { return rules.Keep(table), true }); len(all) > 0 {
		groups = all
	}
	due := make([]catalog.Expiry, len(groups))
	for i, group := range groups {
		due[i].Only = slices.Collect(maps.Keys(group.Lives))
		if due[i].History, err = historyByRetention(ctx, tx, now, group.Within(lake.Longest), kept); err != nil {
			return nil, err
		}
	}
	return due, nil
}

// historyByRetention is what a retention would leave now. Without one, that is all.
func historyByRetention(
	ctx context.Context, tx *catalog.Tx, now time.Time, period *time.Duration, kept map[int64]bool,
) (catalog.History, error) {
	if period == nil {
		return catalog.History{}, nil
	}
	snapshots, err := tx.Snapshots().Times(ctx)
	if err != nil {
		return catalog.History{}, err
	}
	gaps, err := state.Gaps(ctx, tx)
	if err != nil {
		return catalog.History{}, err
	}
	cutoff := now.Add(-max(*period, time.Hour)).UnixMicro()
	var retained []int64
	var superseded int64
	for i, s := range snapshots {
		next := snapshots[min(i+1, len(snapshots)-1)].Micros
		if began, known := gaps[s.ID]; known {
			next = began.UnixMicro()
		}
		superseded = max(superseded, s.Micros, next)
		if kept[s.ID] || superseded > cutoff {
			retained = append(retained, s.ID)
		}
	}
	history, err := tx.Snapshots().HistoryOf(ctx, retained)
	return history, problem.During("apply the retention", err)
}
