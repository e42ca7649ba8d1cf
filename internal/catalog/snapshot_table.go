package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// TablePoint is a retained snapshot at which a table may differ from what it was at the one before.
type TablePoint struct {
	Point
	// AfterGap means that the snapshot before it has expired, or the table has given that up.
	AfterGap bool
}

// OfTable returns the newest so many snapshots that have changed a table, oldest first. It leaves out those that the table has given up.
func (s Snapshots) OfTable(ctx context.Context, table, created int64, horizon Horizon, most int) ([]TablePoint, error) {
	query := fmt.Sprintf(`
		SELECT snapshot_id FROM %s WHERE snapshot_id >= %d AND (changes_made LIKE '%%:%d' OR changes_made LIKE '%%:%[3]d,%%')
		ORDER BY snapshot_id DESC LIMIT %d`, s.sql.NativeTable("ducklake_snapshot_changes"), created, table, most)
	ids, err := engine.Column[int64](ctx, s.sql.Conn, "SELECT snapshot_id::BIGINT FROM "+s.sql.Native(query))
	if err != nil {
		return nil, problem.During("read the snapshots' changes", err)
	}
	gaps, _, err := s.gaps(ctx)
	if err != nil {
		return nil, problem.During("find the expired snapshots", err)
	}
	// What was changed within a gap is no longer known.
	afterGaps := History{Gaps: gaps}.Without(horizon.Gaps).AfterGaps()
	isOutside := func(id int64) bool { return id < created || !horizon.Keeps(id) }
	points, err := s.WithIDs(ctx, slices.DeleteFunc(slices.Concat(ids, afterGaps, []int64{created}), isOutside))
	var all []TablePoint
	for _, point := range points[max(len(points)-most, 0):] {
		_, afterGap := slices.BinarySearch(afterGaps, point.ID)
		all = append(all, TablePoint{point, afterGap})
	}
	return all, err
}

// WithIDs returns those of some snapshots that are retained, in order.
func (s Snapshots) WithIDs(ctx context.Context, ids []int64) ([]Point, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	table := s.sql.NativeTable("ducklake_snapshot")
	chosen := "SELECT snapshot_id, snapshot_time FROM " + table + " WHERE " + s.sql.AmongIDs("snapshot_id", ids)
	query := "SELECT snapshot_id::BIGINT AS id, snapshot_time::TIMESTAMPTZ FROM " + s.sql.Native(chosen) + " ORDER BY id"
	points, err := engine.Collect(ctx, s.sql.Conn, query, func(p *Point) []any { return []any{&p.ID, &p.Time} })
	return points, problem.During("read the snapshots", err)
}

// Lifetime returns the snapshots in which a table exists under any name, as far as they are retained. An unknown table has none.
func (t Tables) Lifetime(ctx context.Context, table int64) (life Span, err error) {
	err = t.sql.Get(ctx, fmt.Sprintf(`
		SELECT coalesce(min(begin_snapshot), 0), if(count(*) > count(end_snapshot), NULL, coalesce(max(end_snapshot), 0))
		FROM ducklake_table WHERE table_id = %d`, table), &life.Begin, &life.End)
	return life, problem.During("read the table's rows", err)
}
