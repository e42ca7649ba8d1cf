package catalog

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The extension gives a table's column NULL for both bounds when a file has none, or when its type has just changed.
// At the next write it takes that for a column without values, and states the new rows' bounds for the whole table.

// UnboundedColumn is one whose table's bounds the extension has lost, or may have.
type UnboundedColumn struct {
	tableID, columnID int64
	isText            bool
}

// UnboundedBy returns the columns that some commits of the extension have left so.
func (s Stats) UnboundedBy(ctx context.Context, snapshots []int64) ([]UnboundedColumn, error) {
	query := fmt.Sprintf(`
		SELECT table_id::BIGINT, column_id::BIGINT, column_type, contains_nan::BOOLEAN IS TRUE, min_value, max_value
		FROM %s WHERE changes_made = '-' OR regexp_matches(changes_made, '(%s|inlined_insert):' || table_id || '\b')`,
		s.sql.Native(s.retypedBefore(snapshots)+" UNION "+s.writtenWithoutBounds(snapshots)), InsertedInto)
	var columns []UnboundedColumn
	err := s.sql.Select(ctx, query, func(row engine.Row) error {
		var u UnboundedColumn
		var column Column
		var hasNaN bool
		var low, high sql.NullString
		if err := row.Scan(&u.tableID, &u.columnID, &column.Type, &hasNaN, &low, &high); err != nil {
			return err
		}
		u.isText = column.Contains("varchar", "json")
		isOpenAlready := u.isText && low.Valid && low.String == "" && !high.Valid
		boundsAreUnused := hasNaN || column.Contains("blob", "interval", "timetz", "variant", "geometry", "int128", "uint128", "time_ns")
		if !isOpenAlready && !boundsAreUnused {
			columns = append(columns, u)
		}
		return nil
	})
	return columns, problem.During("read the tables' bounds", err)
}

const hasNoBounds = "(t.min_value IS NULL AND t.max_value IS NULL)"

// statedColumns starts a native query of the tables' bounds t and the present columns c. changes is SQL for its last column.
func (s Stats) statedColumns(changes string) string {
	return fmt.Sprintf(`
		SELECT t.table_id, t.column_id, c.column_type, t.contains_nan, t.min_value, t.max_value, %s AS changes_made
		FROM %s t JOIN %s c ON c.table_id = t.table_id AND c.column_id = t.column_id AND c.end_snapshot IS NULL`,
		changes, s.sql.NativeTable("ducklake_table_column_stats"), s.sql.NativeTable("ducklake_column"))
}

// retypedBefore has the columns whose type has changed, each with the changes that the commits made from then on.
// If one of the commits changed the type, a second write among them may have narrowed the bounds already.
func (s Stats) retypedBefore(snapshots []int64) string {
	return s.statedColumns("s.changes_made") + fmt.Sprintf(`
		JOIN %s o ON o.table_id = c.table_id AND o.column_id = c.column_id AND o.column_type <> c.column_type
		JOIN %s s ON s.snapshot_id >= o.end_snapshot
		WHERE %s AND (%s OR %s)`,
		s.sql.NativeTable("ducklake_column"), s.sql.NativeTable("ducklake_snapshot_changes"),
		s.sql.AmongIDs("s.snapshot_id", snapshots), s.sql.AmongIDs("o.end_snapshot", snapshots), hasNoBounds)
}

// writtenWithoutBounds has the columns of which the commits' files have values, while a file or the table has no bounds.
func (s Stats) writtenWithoutBounds(snapshots []int64) string {
	return s.statedColumns("'-'") + fmt.Sprintf(`
		JOIN %s f ON f.table_id = t.table_id AND f.column_id = t.column_id
		JOIN %s d ON d.data_file_id = f.data_file_id
		WHERE %s AND f.value_count > 0 AND (f.min_value IS NULL OR f.max_value IS NULL OR %s)`,
		s.sql.NativeTable("ducklake_file_column_stats"), s.sql.NativeTable("ducklake_data_file"),
		s.sql.AmongIDs("d.begin_snapshot", snapshots), hasNoBounds)
}

// KeepUnbounded makes the columns' bounds unknown in a way that lasts.
// Text keeps its row, with the one bound that always holds, since SET NOT NULL needs the row.
func (s Stats) KeepUnbounded(ctx context.Context, columns []UnboundedColumn) error {
	var statements []string
	for _, c := range columns {
		change := "DELETE FROM %s"
		if c.isText {
			change = "UPDATE %s SET min_value = '', max_value = NULL"
		}
		statements = append(statements, fmt.Sprintf(change+" WHERE table_id = %d AND column_id = %d",
			s.sql.NativeTable("ducklake_table_column_stats"), c.tableID, c.columnID))
	}
	return problem.During("write the tables' bounds", s.sql.NativeExec(ctx, statements...))
}
