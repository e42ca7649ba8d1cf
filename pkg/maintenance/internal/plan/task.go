// Package plan decides what flush, compaction and expiry are to do.
// Its functions are pure: they take what was read from the catalog, and return plain data.
package plan

import (
	"cmp"
	"math"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
)

// Table is what planning and writing need to know of a table, all from one state of the catalog.
type Table struct {
	catalog.Table
	catalog.Layouts
	SortOrder []catalog.SortKey
	Mappings  map[int64]catalog.NameMapping
	History   catalog.History
	Writing   catalog.WritePolicy
}

// Target says how the table's files are written.
func (t *Table) Target() datafile.Target { return datafile.NewTarget(t.Dir, t.Writing) }

// Direct reports whether neither its options nor a sort order need DuckDB to write its files.
func (t *Table) Direct() bool { return len(t.SortOrder) == 0 && t.Target().IsNative() }

// Task is work on one table that is committed whole or not at all. It is either a compaction or a flush.
type Task struct {
	Compaction *Compaction
	Flush      *Flush
}

// Compaction is files that are written again. As a rule they are of one partition, and become one.
type Compaction struct {
	Files []catalog.FileState
	// Version is the snapshot whose columns are written.
	Version int64
	// Repartition means that the rows are partitioned anew, by [Table.PresentPartitioner].
	Repartition bool
	// FileSize, unless it is 0, cuts each partition's live rows into files of about that many bytes, with disjoint
	// ranges of the sort order. Every value is then encoded anew, by the table's Parquet options.
	FileSize int64
}

// RowsPerFile is how many live rows go to a file, so that each has about FileSize bytes, going by the inputs.
func (c *Compaction) RowsPerFile() int64 {
	live, _ := c.live()
	pieces := max(c.Pieces(), 1)
	return max((live+pieces-1)/pieces, 1)
}

// Pieces is how many files the live rows need, if they are all of one partition.
func (c *Compaction) Pieces() int64 {
	// Files may be this much over their size. Otherwise each pass over files that are just over it would add to their number.
	const slack = 1.25
	rows, bytes := c.live()
	if c.FileSize == 0 {
		return min(rows, 1)
	}
	exact := bytes / float64(c.FileSize)
	return min(rows, int64(max(math.Round(exact), math.Ceil(exact/slack), 1)))
}

// live counts the rows that are not deleted, and about the bytes of their values.
func (c *Compaction) live() (rows int64, bytes float64) {
	for _, file := range c.Files {
		live := file.Rows - file.DeletedRows()
		rows += live
		bytes += float64(file.Size-file.FooterSize.V) * float64(live) / float64(max(file.Rows, 1))
	}
	return rows, bytes
}

// Flush is all of one table's flush.
type Flush struct {
	Rows []FlushedRows
	// Deletes are the data files that get a new delete file.
	Deletes []catalog.FileState
}

// FlushedRows are the rows of one inlined table.
type FlushedRows struct {
	catalog.InlinedRows
	// WrittenAs is the snapshot whose columns the files get. It is Version, unless that would make filters miss rows.
	WrittenAs int64
	// Partitioned means that they are put in partitions, by [Table.Partitioner].
	Partitioned bool
}

// OneFile reports whether the rows go to one file, with none deleted.
func (r FlushedRows) OneFile() bool { return !r.AnyDeleted() && !r.Partitioned }

// Inputs is the state that the task was planned on.
func (task Task) Inputs(t *Table) catalog.Inputs {
	inputs := catalog.Inputs{TableID: t.ID}
	if c := task.Compaction; c != nil {
		inputs.Files = c.Files
		if c.Repartition {
			inputs.Layouts = &t.Layouts
		}
		return inputs
	}
	inputs.Files = task.Flush.Deletes
	inputs.Layouts = &t.Layouts
	for _, rows := range task.Flush.Rows {
		inputs.Inlined = append(inputs.Inlined, rows.InlinedRows)
	}
	return inputs
}

// Estimate counts one file for each that is sure to be written, and no bytes.
func (task Task) Estimate() Work {
	work := Work{Snapshots: 1}
	if c := task.Compaction; c != nil {
		work.FilesReplaced = int64(len(c.Files))
		work.FilesWritten = c.Pieces()
		for _, file := range c.Files {
			work.BytesReplaced += file.Size
		}
		return work
	}
	work.FilesWritten = int64(len(task.Flush.Rows) + len(task.Flush.Deletes))
	for _, rows := range task.Flush.Rows {
		work.Rows += rows.Count()
	}
	for _, file := range task.Flush.Deletes {
		work.Deletes += file.InlinedDeletes
	}
	return work
}

// Tasks is a table's tasks, and why anything else is left.
type Tasks struct {
	Table   *Table
	Tasks   []Task
	Reasons []string
	// Last means that the tasks leave nothing for another plan.
	Last bool
}

// Estimate sums up the tasks.
func (p Tasks) Estimate() (total Work) {
	for _, task := range p.Tasks {
		total.Add(task.Estimate())
	}
	return total
}

// Work counts what is moved. maintenance.Work says what each figure means.
type Work struct {
	Rows, Deletes                            int64
	FilesReplaced, BytesReplaced             int64
	FilesWritten, HistoryFiles, BytesWritten int64
	Snapshots                                int64
}

// Add adds each figure.
func (w *Work) Add(more Work) {
	w.Rows += more.Rows
	w.Deletes += more.Deletes
	w.FilesReplaced += more.FilesReplaced
	w.BytesReplaced += more.BytesReplaced
	w.FilesWritten += more.FilesWritten
	w.HistoryFiles += more.HistoryFiles
	w.BytesWritten += more.BytesWritten
	w.Snapshots += more.Snapshots
}

// WorstFirst orders work by the files that it saves, and then by its bytes.
func WorstFirst(a, b Work) int {
	saved := func(w Work) int64 { return w.FilesReplaced - w.FilesWritten }
	return cmp.Or(cmp.Compare(saved(b), saved(a)), cmp.Compare(b.BytesReplaced, a.BytesReplaced))
}
