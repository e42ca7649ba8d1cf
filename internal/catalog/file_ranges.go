package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// idsPerRange is how many ids of data files share one digest.
const idsPerRange = 512

// RangeOf returns the range of ids that a data file is in.
func RangeOf(file int64) int64 { return file / idsPerRange }

// RangeDigests returns, for each range in which a table has data files of any snapshot, a digest of those and their deletes.
// With it, one who keeps the files in memory reads again only what has changed, however it was changed.
func (f Files) RangeDigests(ctx context.Context, table int64) (map[int64]string, error) {
	inlined, err := f.tx.Inlined().deletesOf(ctx, table)
	if err != nil {
		return nil, err
	}
	const common = "begin_snapshot, end_snapshot, path, file_size_bytes, partial_max"
	query := fmt.Sprintf(`
		SELECT id::BIGINT // %d, sum(digest)::VARCHAR FROM (
			SELECT data_file_id AS id, %s AS digest FROM ducklake_data_file WHERE table_id = %d AND `+IsFile+`
			UNION ALL SELECT data_file_id, %s FROM ducklake_delete_file WHERE table_id = %[3]d
			UNION ALL SELECT file_id, %[5]s FROM %s)
		GROUP BY 1`,
		idsPerRange, engine.RowHash("data_file_id, record_count, partition_id, mapping_id", common), table,
		engine.RowHash("delete_file_id, delete_count", common), engine.RowHash("file_id, row_id, begin_snapshot"), inlined)
	digests := map[int64]string{}
	err = f.sql.Select(ctx, query, func(row engine.Row) error {
		var n int64
		var digest string
		err := row.Scan(&n, &digest)
		digests[n] = digest
		return err
	})
	return digests, problem.During("look for changed files", err)
}

// InRanges returns a table's data files of any snapshot in some ranges, by id.
func (f Files) InRanges(ctx context.Context, table int64, ranges []int64) ([]FileState, error) {
	if len(ranges) == 0 {
		return nil, nil
	}
	inlined, err := f.tx.Inlined().DeleteCounts(ctx, []int64{table})
	if err != nil {
		return nil, err
	}
	inRanges := engine.Among(fmt.Sprint("(f.data_file_id::BIGINT // ", idsPerRange, ")"), ranges)
	// The catalog's own database narrows them down to a span, which an index on the ids serves.
	inSpan := func(name string) string {
		query := fmt.Sprintf("SELECT * FROM %s WHERE data_file_id BETWEEN %d AND %d AND table_id = %d",
			f.sql.NativeTable(name), slices.Min(ranges)*idsPerRange, (slices.Max(ranges)+1)*idsPerRange-1, table)
		return "(FROM " + f.sql.Native(query) + " f WHERE " + inRanges + ")"
	}
	source := f.scanned(fmt.Sprint("f.table_id = ", table, " AND ", inRanges))
	source.data, source.partitionValues = inSpan("ducklake_data_file"), inSpan("ducklake_file_partition_value")
	files, err := f.readData(ctx, source)
	if err != nil {
		return nil, err
	}
	deletes, err := f.readDeletes(ctx, source)
	return statesOf(files, deletes, inlined)[table], err
}

// Existing returns those of the ids that data files have.
func (f Files) Existing(ctx context.Context, ids []int64) ([]int64, error) {
	query := "SELECT data_file_id FROM " + f.sql.NativeTable("ducklake_data_file") + " WHERE " + f.sql.AmongIDs("data_file_id", ids)
	return engine.Column[int64](ctx, f.sql.Conn, "SELECT data_file_id::BIGINT FROM "+f.sql.Native(query))
}
