package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

func (w *Writer) flushDirectly(ctx context.Context) (done bool, _ error) {
	flush := w.Task.Flush
	w.Result.Kept = flush.Deletes
	for _, inlined := range flush.Rows {
		w.Result.Flushed = append(w.Result.Flushed, inlined.InlinedRows)
		rows, isHeld := w.Held[inlined.Name]
		if !isHeld {
			continue
		}
		set := w.flushedSet(inlined)
		err := w.writeNatively(set, []part{wholeOfInlined(inlined)}, func(outputs []datafile.Output) ([]datafile.Written, error) {
			file, err := w.tools.Files.WriteRows(ctx, set.columns, outputs[0], slices.Values(rows))
			return []datafile.Written{file}, err
		})
		if err != nil {
			return false, err
		}
	}
	return w.MayBeDirect(), nil
}

func (w *Writer) flushThroughDuckDB(ctx context.Context) error {
	for _, inlined := range w.Task.Flush.Rows {
		if _, written := w.Held[inlined.Name]; written {
			continue
		}
		if err := w.flushRows(ctx, inlined); err != nil {
			return err
		}
	}
	return w.flushDeletes(ctx, w.Task.Flush.Deletes)
}

// flushedSet has no partitions.
func (w *Writer) flushedSet(inlined plan.FlushedRows) rowSet {
	set := rowSet{
		columns: w.Table.Columns.At(inlined.WrittenAs),
		count:   inlined.Count(),
		inlined: true,
		place:   func(string) (place, error) { return place{dir: w.Table.Dir}, nil },
	}
	if inlined.WrittenAs != inlined.Version {
		set.columnsSince = inlined.WrittenAs
	}
	return set
}

func wholeOfInlined(inlined plan.FlushedRows) part {
	return part{
		partition:     "[]",
		rows:          inlined.Count(),
		firstRow:      catalog.Some(inlined.FirstRowID),
		lastRow:       catalog.Some(inlined.LastRowID),
		firstInserted: catalog.Some(inlined.FirstInserted),
		lastInserted:  catalog.Some(inlined.LastInserted),
	}
}

func (w *Writer) flushRows(ctx context.Context, inlined plan.FlushedRows) error {
	set := w.flushedSet(inlined)
	partitioner, err := w.Table.Partitioner(inlined.WrittenAs)
	if err != nil {
		return err
	}
	partition, err := w.partitionBy(ctx, &set, partitioner)
	if err != nil {
		return err
	}
	own := w.Table.Columns.At(inlined.Version)
	names := []string{datafile.RowID, datafile.Inserted, datafile.Deleted}
	values := slices.Clone(names)
	for _, column := range own {
		names = append(names, datafile.Name(column))
	}
	for _, column := range set.columns {
		value := datafile.Name(column)
		if inlined.WrittenAs != inlined.Version {
			value = datafile.ValueAs(column, own) + " AS " + value
		}
		values = append(values, value)
	}
	stored := w.tools.Catalog.InlinedRowsFrom(inlined.InlinedRows, own) + " inlined(" + strings.Join(names, ", ") + ")"
	set.queries = []string{
		fmt.Sprintf("SELECT *, %s AS %s FROM (SELECT %s FROM %s)", partition, partitionColumn, strings.Join(values, ", "), stored),
	}
	if inlined.OneFile() {
		return w.writeWhole(ctx, set, wholeOfInlined(inlined))
	}
	set.held = true
	return w.writeParts(ctx, set, wholePartitions)
}

// flushDeletes gives each file one delete file, which holds all its deletes.
func (w *Writer) flushDeletes(ctx context.Context, files []catalog.FileState) error {
	if len(files) == 0 {
		return nil
	}
	all, err := w.tools.ReadDeletes(ctx, w.Table.ID, files)
	if err != nil {
		return err
	}
	for _, file := range files {
		own := fmt.Sprintf("(FROM %s WHERE %s = %d AND %s < %d)", all, datafile.FileID, file.ID, datafile.Position, file.Rows)
		deletes, err := w.writeDeletes(ctx, file.DataFile, own)
		if err != nil {
			return err
		}
		if deletes.Rows > 0 {
			w.Result.Deletes = append(w.Result.Deletes, deletes)
		} else {
			w.Abandoned = append(w.Abandoned, deletes.Path)
		}
	}
	return nil
}
