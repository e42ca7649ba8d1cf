// Package write makes the files of one task, and reads each back. It changes nothing in the catalog.
package write

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// Up to these sizes of input, rows are held between reading, writing and checking them.
const (
	MostBytesHeld  = 16 << 20
	mostValuesHeld = 2_000_000
)

// Footprint is what a task holds in memory while it is written.
type Footprint struct{ bytes, values int64 }

// Plus is the footprint of two tasks at once.
func (f Footprint) Plus(other Footprint) Footprint {
	return Footprint{f.bytes + other.bytes, f.values + other.values}
}

// Small reports whether so much may be held.
func (f Footprint) Small() bool { return f.bytes <= MostBytesHeld && f.values <= mostValuesHeld }

// Writer writes one task's files: first those that need no DuckDB, and then the rest. It must be closed.
type Writer struct {
	Table *plan.Table
	Task  plan.Task
	// Held has the rows of a flush that are written without DuckDB.
	Held map[string]datafile.Rows

	// Result is how the catalog is to change.
	Result catalog.Replacement
	// Begun names every file that may have been left, and Abandoned those of them that are not in Result.
	Begun, Abandoned []string
	// Unsynced must reach the disk before the commit. Many do so together about as fast as one.
	Unsynced []string
	// Notes are for the report.
	Notes []string

	tools Tools
	// source has a compaction's inputs, once they have been fetched.
	source       datafile.Source
	removeCopies func()
}

// Footprint is the task's.
func (w *Writer) Footprint() (f Footprint) {
	if c := w.Task.Compaction; c != nil {
		leaves := int64(len(catalog.Flatten(w.Table.Columns.At(c.Version))))
		for _, file := range c.Files {
			f = f.Plus(Footprint{bytes: file.Size, values: file.Rows * leaves})
		}
		return f
	}
	for _, rows := range w.Task.Flush.Rows {
		f.values += rows.Count() * int64(len(w.Table.Columns.At(rows.Version)))
	}
	return f
}

// MayBeDirect reports whether the catalog shows nothing in the task that needs DuckDB.
func (w *Writer) MayBeDirect() bool {
	if c := w.Task.Compaction; c != nil {
		_, plainOrder := w.sortColumns()
		joins := plainOrder && !c.Repartition && c.Pieces() <= 1 && !hasDeletes(c.Files)
		return joins && w.Table.Target().IsNative() && Source(w.Table, c).IsNative()
	}
	return len(w.Held) == len(w.Task.Flush.Rows) && len(w.Task.Flush.Deletes) == 0
}

// Directly writes what needs no DuckDB, and reports whether that was all. It decides so before it writes anything.
// It leaves the engine alone, and so may run beside others, with whom it shares the memory.
func (w *Writer) Directly(ctx context.Context, tools Tools, sharers int) (done bool, err error) {
	w.tools = tools
	w.Result.Table = w.Table.Table
	if w.Task.Compaction != nil {
		return w.mergeDirectly(ctx, sharers)
	}
	return w.flushDirectly(ctx)
}

// ThroughDuckDB writes what [Writer.Directly] has left.
func (w *Writer) ThroughDuckDB(ctx context.Context, tools Tools) error {
	w.tools = tools
	write := func() error { return w.flushThroughDuckDB(ctx) }
	if w.Task.Compaction != nil {
		write = func() error { return w.mergeThroughDuckDB(ctx) }
	}
	if w.Footprint().Small() {
		return write()
	}
	return tools.Files.WithinMemory(ctx, write)
}

// Close lets go of the inputs.
func (w *Writer) Close() {
	if w.removeCopies != nil {
		w.removeCopies()
	}
	w.removeCopies = nil
	w.source = datafile.Source{}
	w.Held = nil
}

// partitionBy has a set's rows placed by a partitioner. It returns SQL for each row's partition.
func (w *Writer) partitionBy(ctx context.Context, set *rowSet, partitioner datafile.Partitioner) (_ string, err error) {
	set.partitionID = partitioner.ID
	set.place = func(partition string) (place, error) {
		values, err := catalog.ParseValues(partition)
		if err != nil || !w.Table.Writing.HiveFolders {
			return place{values, w.Table.Dir}, err
		}
		return place{values, w.Table.Dir + partitioner.Folder(values)}, nil
	}
	if partitioner.Buckets { // the hash is the extension's
		err = w.tools.Conn.Engine().Load(ctx, "ducklake")
	}
	return partitioner.Values(), err
}
