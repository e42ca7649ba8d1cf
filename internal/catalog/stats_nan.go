package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// SaidToHaveNoNaN returns the data files of some snapshots that may have several row groups, and a column of which that is stated.
// They have only their ids, paths and keys.
func (s Stats) SaidToHaveNoNaN(ctx context.Context, snapshots []int64) ([]DataFile, error) {
	const smallestRowGroup = 2048
	stated := s.sql.Native(fmt.Sprintf(`
		SELECT d.data_file_id, d.table_id, d.path, d.path_is_relative, d.encryption_key, s.contains_nan
		FROM %s d JOIN %s s ON s.data_file_id = d.data_file_id
		WHERE %s AND d.record_count > %d AND d.mapping_id IS NULL AND s.contains_nan IS NOT NULL`,
		s.sql.NativeTable("ducklake_data_file"), s.sql.NativeTable("ducklake_file_column_stats"),
		s.sql.AmongIDs("d.begin_snapshot", snapshots), smallestRowGroup))
	query := `
		SELECT DISTINCT f.data_file_id::BIGINT, f.table_id, ` + fullPath + `, coalesce(f.encryption_key::VARCHAR, '')
		FROM (SELECT * REPLACE (table_id::BIGINT AS table_id) FROM ` + stated + ` WHERE NOT contains_nan::BOOLEAN) f
		JOIN ` + s.tx.tableDirs() + ` d USING (table_id)`
	files, err := engine.Collect(ctx, s.sql.Conn, query, func(f *DataFile) []any { return []any{&f.ID, &f.TableID, &f.Path, &f.Key} })
	return files, problem.During("read the new files' statistics", err)
}

// AdmitNaN states that some columns of a file, and so of its table, have one.
func (s Stats) AdmitNaN(ctx context.Context, file DataFile, columns []int64) error {
	const update = "UPDATE %s SET contains_nan = true WHERE %s = %d AND %s"
	among := s.sql.AmongIDs("column_id", columns)
	return problem.During("correct a new file's statistics", s.sql.NativeExec(ctx,
		fmt.Sprintf(update, s.sql.NativeTable("ducklake_file_column_stats"), "data_file_id", file.ID, among),
		fmt.Sprintf(update, s.sql.NativeTable("ducklake_table_column_stats"), "table_id", file.TableID, among)))
}
