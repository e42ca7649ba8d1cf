package catalog

import (
	"context"
	"fmt"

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
func (t Tables) SortStarts(ctx context.Context, tables ...int64) (map[int64]SortStart, error) {
	starts := map[int64]SortStart{}
	err := t.sql.Select(ctx, `
		SELECT table_id, begin_snapshot, coalesce(next_file_id, 0), coalesce(snapshot_id = begin_snapshot, false)
		FROM (FROM ducklake_sort_info s WHERE `+OfTables("s", tables)+` AND `+VisibleAt("s", Present)+`)
		ASOF LEFT JOIN (SELECT snapshot_id, next_file_id FROM ducklake_snapshot) ON begin_snapshot >= snapshot_id`,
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
	condition := "1 = 0"
	for id, tables := range tablesOf {
		condition += fmt.Sprintf(" OR column_id = %d AND %s", id, s.sql.AmongIDs("table_id", tables))
	}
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
