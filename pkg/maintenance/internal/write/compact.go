package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// Source is a compaction's inputs.
func Source(t *plan.Table, c *plan.Compaction) datafile.Source {
	return datafile.Source{Columns: t.Columns.At(c.Version), Mappings: t.Mappings, Files: catalog.DataFilesOf(c.Files)}
}

func hasDeletes(files []catalog.FileState) bool {
	return slices.ContainsFunc(files, catalog.FileState.HasDeletes)
}

func (w *Writer) mergeThroughDuckDB(ctx context.Context) (err error) {
	c := w.Task.Compaction
	set, partition := w.mergedSet(), "''"
	if c.Repartition {
		partitioner, err := w.Table.PresentPartitioner(c.Version)
		if err != nil {
			return err
		}
		if partition, err = w.partitionBy(ctx, &set, partitioner); err != nil {
			return err
		}
	}
	if done, err := w.divide(ctx, set, partition); done || err != nil {
		return err
	}
	// Unless they are held, the inputs would be read again for each partition.
	cut := c.Pieces() > 1 || (c.Repartition && !w.Footprint().Small())
	values := fmt.Sprintf("*, %s AS %s", partition, partitionColumn)
	if !cut {
		values = fmt.Sprintf("* EXCLUDE (%s, %s), %s AS %s", datafile.FileID, datafile.Position, partition, partitionColumn)
	}
	var join string
	if hasDeletes(c.Files) {
		deletes, err := w.tools.ReadDeletes(ctx, w.Table.ID, c.Files)
		if err != nil {
			return err
		}
		join = fmt.Sprintf(" LEFT JOIN %s USING (%s, %s)", deletes, datafile.FileID, datafile.Position)
	} else {
		values += ", NULL::BIGINT AS " + datafile.Deleted
	}
	err = w.eachScan(ctx, func(scan string) { set.queries = append(set.queries, "SELECT "+values+" FROM "+scan+join) })
	switch {
	case err != nil:
		return err
	case cut:
		return w.writeCut(ctx, set, c.RowsPerFile())
	case hasDeletes(c.Files) || c.Repartition:
		set.held = w.Footprint().Small()
		return w.writeParts(ctx, set, wholePartitions)
	}
	return w.writeWhole(ctx, set, wholeOf(c.Files))
}

// eachScan passes on FROM items that together have the inputs' rows.
func (w *Writer) eachScan(ctx context.Context, add func(scan string)) error {
	for files := range slices.Chunk(w.source.Files, datafile.FilesPerScan) {
		scan, err := w.tools.Files.Scan(ctx, datafile.Source{Columns: w.source.Columns, Files: files, Mappings: w.source.Mappings})
		if err != nil {
			return err
		}
		add(scan)
	}
	return nil
}

// mergedSet keeps the rows in their partition.
func (w *Writer) mergedSet() rowSet {
	c := w.Task.Compaction
	last := c.Files[len(c.Files)-1]
	same := place{values: last.PartitionValues, dir: PartitionFolder(w.Table, c)}
	set := rowSet{
		columns:      w.source.Columns,
		columnsSince: c.Version,
		partitionID:  last.PartitionID,
		place:        func(string) (place, error) { return same, nil },
	}
	var size int64
	for _, file := range c.Files {
		set.count += file.Rows
		size += file.Size
	}
	set.rowBytes = size / max(set.count, 1)
	return set
}

// wholeOf describes the rows of files that have no deletes, by their catalog rows.
func wholeOf(files []catalog.FileState) part {
	first := files[0]
	p := part{firstRow: first.RowIDStart, firstInserted: catalog.Some(first.Begin), lastInserted: catalog.Some(first.Begin)}
	var size int64
	for _, file := range files {
		if file.RowIDStart != catalog.Some(first.RowIDStart.V+p.rows) {
			p.firstRow.Valid = false
		}
		p.rows += file.Rows
		size += file.Size
		p.firstInserted.V = min(p.firstInserted.V, file.Begin)
		// A file's own snapshots may even precede its first, so then the last is unknown.
		if file.Begin != first.Begin || file.PartialMax.Valid {
			p.lastInserted.Valid = false
		}
	}
	p.lastRow = catalog.Some(p.firstRow.V + p.rows - 1)
	p.unordered = len(files) > datafile.FilesPerScan && size < plan.NegligibleSize*int64(len(files))
	return p
}

// PartitionFolder is where the other files of the inputs' partition are, since the extension's merge fails on two folders.
func PartitionFolder(t *plan.Table, c *plan.Compaction) string {
	for _, file := range slices.Backward(c.Files) {
		below, inside := strings.CutPrefix(storage.Parent(file.Path), t.Dir)
		if file.PartitionID.Valid && inside && datafile.IsLakeName(file.Path) && !strings.Contains(below, "..") {
			return t.Dir + below
		}
	}
	last := c.Files[len(c.Files)-1]
	at := slices.IndexFunc(t.Partitionings, func(p catalog.Partitioning) bool { return catalog.Some(p.ID) == last.PartitionID })
	if at < 0 || !t.Writing.HiveFolders || len(last.PartitionValues) != len(t.Partitionings[at].Keys) {
		return t.Dir
	}
	partitioner, err := datafile.NewPartitioner(t.Partitionings[at], t.Columns.At(c.Version))
	if err != nil {
		return t.Dir
	}
	return t.Dir + partitioner.Folder(last.PartitionValues)
}
