package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// NextRowID is the id that a table's next row gets.
func (s Stats) NextRowID(ctx context.Context, table int64) (id int64, err error) {
	err = s.sql.Get(ctx, fmt.Sprint("SELECT next_row_id FROM ducklake_table_stats WHERE table_id = ", table), &id)
	return id, problem.During("read the table's next row id", err)
}

// addRows counts rows that are new to a table.
func (s Stats) addRows(ctx context.Context, table, rows, size, nextRowID int64) error {
	stats := s.sql.NativeTable("ducklake_table_stats")
	var counted int64
	query := fmt.Sprintf("SELECT count(*) AS n FROM %s WHERE table_id = %d", stats, table)
	if err := s.sql.Get(ctx, "FROM "+s.sql.Native(query), &counted); err != nil {
		return err
	}
	if counted == 0 {
		row := backend.NewRows("ducklake_table_stats", "table_id", "record_count", "next_row_id", "file_size_bytes")
		return s.sql.InsertRows(ctx, row.Add(table, rows, nextRowID, size))
	}
	return s.sql.NativeExec(ctx, fmt.Sprintf(`
		UPDATE %s SET record_count = record_count + %d, next_row_id = %d, file_size_bytes = file_size_bytes + %d
		WHERE table_id = %d`, stats, rows, nextRowID, size, table))
}

// resize adds to the size of each table, by its id.
func (s Stats) resize(ctx context.Context, growth map[int64]int64) error {
	if len(growth) == 0 {
		return nil
	}
	var cases strings.Builder
	for table, bytes := range growth {
		fmt.Fprintf(&cases, " WHEN %d THEN %d", table, bytes)
	}
	update := "UPDATE " + s.sql.NativeTable("ducklake_table_stats") + " SET file_size_bytes = "
	tables := " WHERE " + s.sql.AmongIDs("table_id", slices.Collect(maps.Keys(growth)))
	return s.sql.NativeExec(ctx,
		update+"file_size_bytes + CASE table_id"+cases.String()+" END"+tables,
		update+"0"+tables+" AND (file_size_bytes < 0 OR file_size_bytes IS NULL)")
}

// MissingIndex returns the statement for an index that would speed up filtered
// queries, or "". The extension looks file statistics up by table and column, and indexes nothing.
func (s Stats) MissingIndex(ctx context.Context) (string, error) {
	const manyRows = 100_000 // from here on, reading them all is a noticeable part of a query
	return s.sql.MissingIndex(ctx, "ducklake_file_column_stats", []string{"table_id", "column_id"}, manyRows)
}
