package datafile

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
)

// mostBytesInlined bounds the text and blobs that are held of one inlined table.
const mostBytesInlined = 1 << 20

// Rows are held in memory, in the order of their ids.
type Rows []native.Row

// AreFlat reports whether rows of such columns can be written from memory, without DuckDB.
func AreFlat(columns []catalog.Column) bool {
	return areNative(columns) && !slices.ContainsFunc(columns, func(c catalog.Column) bool { return len(c.Children) > 0 })
}

// ReadInlined returns the rows of each of some inlined tables that [catalog.Inlined.Scan] takes together, and whose columns [AreFlat].
// It returns none of a table whose values are long.
func ReadInlined(ctx context.Context, tx *catalog.Tx, alike []catalog.InlinedRows, columns []catalog.Column) ([]Rows, error) {
	selector := func(column catalog.Column, value string) string { return native.Selector(column.Type, value) }
	tables, sizes := make([]Rows, len(alike)), make([]int, len(alike))
	var n int
	row := native.Row{Values: make([]any, len(columns))}
	targets := []any{&row.ID, &row.Snapshot}
	for i := range row.Values {
		targets = append(targets, &row.Values[i])
	}
	targets = append(targets, new(any), &n)
	err := tx.Inlined().Scan(ctx, alike, columns, selector, func(result engine.Row) error {
		if err := result.Scan(targets...); err != nil {
			return err
		}
		tables[n] = append(tables[n], native.Row{ID: row.ID, Snapshot: row.Snapshot, Values: slices.Clone(row.Values)})
		sizes[n] += lengthOf(row.Values)
		if sizes[n] > mostBytesInlined {
			tables[n] = nil
		}
		return nil
	})
	for _, rows := range tables {
		slices.SortFunc(rows, func(a, b native.Row) int { return cmp.Compare(a.ID, b.ID) })
	}
	return tables, problem.During("read the inlined rows", err)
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

// WriteRows is [Merge.Write] for rows in memory.
func (f *Files) WriteRows(ctx context.Context, columns []catalog.Column, output Output, rows iter.Seq[native.Row]) (Written, error) {
	spec, err := f.spec(ctx, output.To, columns, 1)
	if err != nil {
		return Written{}, err
	}
	files, err := f.writeNatively(ctx, columns, []Output{output}, func(outputs []native.Output) ([]native.Written, error) {
		written, err := native.Write(spec, outputs[0], rows)
		return []native.Written{written}, err
	})
	return files[0], err
}
