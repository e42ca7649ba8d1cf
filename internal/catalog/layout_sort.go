package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// SortStart says when a table got its present sort order.
type SortStart struct {
	Snapshot int64
	// NextFileID is above the id of no file that was committed later. It is exact while the snapshot is retained.
	NextFileID int64
	Exact      bool
}

// SortStarts returns the start of each of the tables that has a sort order.
func (t Tables) SortStarts(ctx context.Context, tables []int64) (map[int64]SortStart, error) {
	starts := map[int64]SortStart{}
	// The catalog's own database finds each snapshot by its key, where a scan would fetch them all.
	found := t.sql.Native(fmt.Sprintf(`
		SELECT o.table_id, o.begin_snapshot, n.snapshot_id, n.next_file_id
		FROM (SELECT table_id, begin_snapshot, (SELECT max(snapshot_id) FROM %s WHERE snapshot_id <= s.begin_snapshot) AS retained
		      FROM %s s WHERE end_snapshot IS NULL AND %s) o
		LEFT JOIN %[1]s n ON n.snapshot_id = o.retained`,
		t.sql.NativeTable("ducklake_snapshot"), t.sql.NativeTable("ducklake_sort_info"), t.sql.AmongIDs("table_id", tables)))
	err := t.sql.Select(ctx, `
		SELECT table_id::BIGINT, begin_snapshot::BIGINT, coalesce(next_file_id::BIGINT, 0), coalesce(snapshot_id = begin_snapshot, false)
		FROM `+found,
		func(row engine.Row) error {
			var table int64
			var start SortStart
			err := row.Scan(&table, &start.Snapshot, &start.NextFileID, &start.Exact)
			starts[table] = start
			return err
		})
	return starts, problem.During("read the sort orders", err)
}

// OfColumns returns, by data file, the counts and bounds of some of a table's columns, by table. It has ended files too.
func (s Stats) OfColumns(ctx context.Context, columns map[int64][]int64) (map[int64][]ColumnStats, error) {
	all := map[int64][]ColumnStats{}
	tablesOf := map[int64][]int64{}
	for table, ids := range columns {
		for _, id := range ids {
			tablesOf[id] = append(tablesOf[id], table)
		}
	}
	if len(tablesOf) == 0 {
		return all, nil
	}
	var conditions []string
	for id, tables := range tablesOf {
		conditions = append(conditions, fmt.Sprintf("column_id = %d AND %s", id, s.sql.AmongIDs("table_id", tables)))
	}
	condition := strings.Join(conditions, " OR ")
	query := `
		SELECT data_file_id::BIGINT, column_id::BIGINT, value_count::BIGINT, null_count::BIGINT, min_value, max_value, contains_nan::BOOLEAN
		FROM ` + s.sql.Native("SELECT * FROM "+s.sql.NativeTable("ducklake_file_column_stats")+" WHERE "+condition)
	err := s.sql.Select(ctx, query, func(row engine.Row) error {
		var file int64
		var c ColumnStats
		err := row.Scan(&file, &c.ColumnID, &c.Values, &c.Nulls, &c.Min, &c.Max, &c.HasNaN)
		all[file] = append(all[file], c)
		return err
	})
	return all, problem.During("read the files' bounds", err)
}
