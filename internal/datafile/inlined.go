package datafile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/flatfile"
)

// mostBytesInlined bounds the text and blobs that are held of one inlined table.
const mostBytesInlined = 1 << 20

// Rows are held in memory, in the order of their ids.
type Rows []flatfile.Row

// Holdable reports whether [ReadInlined] can read such columns.
func Holdable(columns []catalog.Column) bool {
	return flatfile.Spec{Columns: flatColumns(columns)}.Check() == nil
}

// ReadInlined returns the rows of an inlined table that were inserted up to a snapshot, deleted or not.
// It fails with [ErrUnsuited] if their values are long.
func ReadInlined(ctx context.Context, tx *catalog.Tx, table string, columns []catalog.Column, upTo int64) (Rows, error) {
	values, names := []string{"row_id", "begin_snapshot"}, []string{"row_id", "begin_snapshot"}
	for i, column := range flatColumns(columns) {
		values, names = append(values, flatfile.Selector(column, tx.InlinedValue(columns[i]))), append(names, engine.Ident(column.Name))
	}
	// The star gives end_snapshot. The scan fails if it also gives a column that would otherwise be lost.
	query := fmt.Sprintf("SELECT %s, * EXCLUDE (%s) FROM %s WHERE begin_snapshot <= %d",
		strings.Join(values, ", "), strings.Join(names, ", "), engine.Ident(table), upTo)
	var rows Rows
	var size int
	err := tx.Select(ctx, query, func(result engine.Row) error {
		row := flatfile.Row{Values: make([]any, len(columns))}
		targets := []any{&row.ID, &row.Snapshot}
		for i := range row.Values {
			targets = append(targets, &row.Values[i])
		}
		err := result.Scan(append(targets, new(any))...)
		if rows, size = append(rows, row), size+lengthOf(row.Values); size > mostBytesInlined {
			return ErrUnsuited
		}
		return err
	})
	slices.SortFunc(rows, func(a, b flatfile.Row) int { return cmp.Compare(a.ID, b.ID) })
	return rows, err
}

func lengthOf(values []any) (length int) {
	for _, value := range values {
		switch long := value.(type) {
		case string:
			length += len(long)
		case []byte:
			length += len(long)
		}
	}
	return length
}

// WriteRows is [Files.Merge] for rows in memory.
func (f *Files) WriteRows(ctx context.Context, to Target, flat Flat, rows Rows) (catalog.DataFile, error) {
	return f.writeDirectly(ctx, to, flat, func(path string, spec flatfile.Spec) (flatfile.Written, error) {
		return flatfile.Write(path, spec, rows)
	})
}
