package datafile

import (
	"cmp"
	"context"
	"errors"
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

var errTooLong = errors.New("the values are too long to hold")

// ReadInlined returns inlined rows whose columns [AreFlat]. It returns none if their values are long.
func ReadInlined(ctx context.Context, tx *catalog.Tx, inlined catalog.InlinedRows, columns []catalog.Column) (Rows, error) {
	selector := func(column catalog.Column, value string) string { return native.Selector(column.Type, value) }
	var rows Rows
	var size int
	err := tx.Inlined().Scan(ctx, inlined, columns, selector, func(result engine.Row) error {
		row := native.Row{Values: make([]any, len(columns))}
		targets := []any{&row.ID, &row.Snapshot}
		for i := range row.Values {
			targets = append(targets, &row.Values[i])
		}
		if err := result.Scan(append(targets, new(any))...); err != nil {
			return err
		}
		rows = append(rows, row)
		size += lengthOf(row.Values)
		if size > mostBytesInlined {
			return errTooLong
		}
		return nil
	})
	if errors.Is(err, errTooLong) {
		return nil, nil
	}
	slices.SortFunc(rows, func(a, b native.Row) int { return cmp.Compare(a.ID, b.ID) })
	return rows, problem.During("read the inlined rows", err)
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
