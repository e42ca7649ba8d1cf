package audit

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// History is the extent of the retained snapshots.
type History struct {
	Snapshots              int64
	OldestID, LatestID     int64
	OldestTime, LatestTime time.Time
}

// History sums up the snapshots.
func (a Audit) History(ctx context.Context) (h History, err error) {
	const query = `
		SELECT count(*),
		       min(snapshot_id), arg_min(snapshot_time, snapshot_id)::TIMESTAMPTZ,
		       max(snapshot_id), arg_max(snapshot_time, snapshot_id)::TIMESTAMPTZ
		FROM ducklake_snapshot`
	err = a.sql.Get(ctx, query, &h.Snapshots, &h.OldestID, &h.OldestTime, &h.LatestID, &h.LatestTime)
	return h, problem.During("read the snapshots", err)
}

// SnapshotsBefore returns the ids of those that were committed before a time, in order.
func (a Audit) SnapshotsBefore(ctx context.Context, t time.Time) ([]int64, error) {
	query := "SELECT snapshot_id FROM ducklake_snapshot WHERE snapshot_time::TIMESTAMPTZ < " + engine.Time(t) + " ORDER BY 1"
	ids, err := engine.Column[int64](ctx, a.sql.Conn, query)
	return ids, problem.During("read the snapshots", err)
}

// HistoryBytes returns, by table, the size of the files that only earlier snapshots need.
func (a Audit) HistoryBytes(ctx context.Context) (map[int64]int64, error) {
	const query = `
		SELECT table_id, sum(file_size_bytes)::BIGINT
		FROM (SELECT table_id, file_size_bytes FROM ducklake_data_file WHERE end_snapshot IS NOT NULL
		      UNION ALL SELECT table_id, file_size_bytes FROM ducklake_delete_file WHERE end_snapshot IS NOT NULL)
		GROUP BY ALL`
	sizes := map[int64]int64{}
	err := a.sql.Select(ctx, query, func(row engine.Row) error {
		var table, bytes int64
		err := row.Scan(&table, &bytes)
		sizes[table] = bytes
		return err
	})
	return sizes, problem.During("sum up the files of earlier snapshots", err)
}

// FileBand sums up the present data files of one table that lie in one band of sizes.
type FileBand struct {
	TableID int64
	// Band is as [inventory.Band] gives it.
	Band  int
	Files int64
	// Small are no larger than half the target size. Surplus is how many files merging within partitions would save.
	Small, Surplus int64
	// MostlyDeleted have reached the threshold for a rewrite.
	MostlyDeleted int64
	// WastedBytes are those of deleted rows and of delete files.
	WastedBytes int64
}

// Present sums up the tables that have a policy, as they are now.
func (a Audit) Present(ctx context.Context, policies map[int64]catalog.CompactionPolicy) (map[int64]inventory.Totals, []FileBand, error) {
	inlined, err := inventory.FindInlined(ctx, a.tx)
	if err != nil {
		return nil, nil, err
	}
	totals, err := inlined.Totals(ctx, a.tx, catalog.Present)
	if err != nil {
		return nil, nil, err
	}
	values := []string{"(NULL, NULL, NULL)"}
	for table, policy := range policies {
		values = append(values, fmt.Sprintf("(%d, %d, %f)", table, policy.TargetSize, policy.DeleteThreshold))
	}
	query := `
		SELECT table_id,
		       ` + inventory.Band + `,
		       count(*),
		       count(*) FILTER (small),
		       count(*) FILTER (small AND rank > 1),
		       count(*) FILTER (deleted_rows > 0 AND deleted_rows >= threshold * record_count),
		       sum(delete_bytes + file_size_bytes * (deleted_rows / greatest(record_count, 1)))::BIGINT
		FROM (SELECT *, file_size_bytes <= target / 2 AS small,
		             row_number() OVER (PARTITION BY table_id, partition_id, keys ORDER BY file_size_bytes) AS rank
		      FROM ` + inlined.Files(catalog.Present) + `
		      JOIN (VALUES ` + strings.Join(values, ", ") + `) policy(table_id, target, threshold) USING (table_id)
		      LEFT JOIN ` + inventory.PartitionHashes + ` USING (data_file_id))
		GROUP BY 1, 2`
	bands, err := engine.Collect(ctx, a.sql.Conn, query, func(b *FileBand) []any {
		return []any{&b.TableID, &b.Band, &b.Files, &b.Small, &b.Surplus, &b.MostlyDeleted, &b.WastedBytes}
	})
	return totals, bands, problem.During("sum up the data files", err)
}
