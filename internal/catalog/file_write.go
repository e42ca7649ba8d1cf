package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
)

// Every job changes files through Add, End, Replace and Remove, so that the rules for their rows stand here alone.

// Addition is new rows of a table, in files that have their ids.
type Addition struct {
	Table Table
	Data  []DataFile
	// Deletes has at most one for each of Data.
	Deletes []DeleteFile
	// NextRowID follows the last row id that Data takes.
	NextRowID int64
	// Bounds, with no rows in them yet, say that the statistics of Data have been held against its rows.
	Bounds *TableBounds
}

// Add brings rows into a table, whose bounds take them in. Without [Addition.Bounds] it loses its bounds instead.
func (f Files) Add(ctx context.Context, addition Addition) error {
	if err := checkDeleteFiles(addition.Deletes, FileIDs(addition.Data)); err != nil {
		return err
	}
	table := addition.Table
	if err := f.insert(ctx, map[int64]string{table.ID: table.Dir}, addition.Data, addition.Deletes); err != nil {
		return err
	}
	if err := f.tx.Stats().addBounds(ctx, table.ID, addition.Bounds, addition.Data); err != nil {
		return err
	}
	var rows, size int64
	for _, file := range addition.Data {
		rows += file.Rows
		size += file.Size
	}
	return f.tx.Stats().addRows(ctx, table.ID, rows, size, addition.NextRowID)
}

// End takes data files, and their delete files, out of their table from a snapshot on.
func (f Files) End(ctx context.Context, snapshot int64, dataFiles []int64) error {
	among := f.sql.AmongIDs("data_file_id", dataFiles)
	var statements []string
	for _, table := range []string{"ducklake_data_file", "ducklake_delete_file"} {
		statements = append(statements,
			fmt.Sprintf("UPDATE %s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s", f.sql.NativeTable(table), snapshot, among))
	}
	return problem.During("end files", f.sql.NativeExec(ctx, statements...))
}

// Replacement puts rows and deletes of one table in other files. Every snapshot reads as it did.
type Replacement struct {
	Table Table
	// Replaced go with all their deletes, and Flushed leave the catalog. Added take their place.
	Replaced []FileState
	Flushed  []InlinedRows
	Added    []NewFile
	// Kept stay. Each gives up all its deletes, inlined ones too, for at most one of Deletes.
	// A chain of delete files would double the deletes in the feed.
	Kept    []FileState
	Deletes []DeleteFile
}

// NewFile is a data file that was written from rows which the table had already.
type NewFile struct {
	// Written has its path, sizes, key, statistics and partition, and as PartialMax the highest value of its own snapshot column.
	Written DataFile
	Origin  Origin
	Deletes *DeleteFile
}

// Origin says where the rows of a [NewFile] come from.
type Origin struct {
	// FirstRowID counts only if the file does not store row ids.
	FirstRowID   Optional
	StoresRowIDs bool
	// FirstInserted is the first snapshot that inserted one of the rows, and ColumnsSince the first with the file's columns.
	FirstInserted, ColumnsSince int64
	// LastDeleted is set if all the rows have been deleted.
	LastDeleted Optional
}

// Begin is the file's first snapshot, from which the extension also takes its columns.
func (o Origin) Begin() int64 { return max(o.FirstInserted, o.ColumnsSince) }

// Row is the file as the catalog will have it.
func (n NewFile) Row() DataFile {
	file := n.Written
	file.Span = Span{Begin: n.Origin.Begin(), End: n.Origin.LastDeleted}
	file.PartialMax.V = max(file.PartialMax.V, file.Begin)
	file.RowIDStart = n.Origin.FirstRowID
	if n.Origin.StoresRowIDs {
		file.RowIDStart = Optional{} // or the extension's merge would renumber the rows
	}
	return file
}

// Replace makes replacements whose new files have their ids. It returns the files that the catalog has
// let go of, for [Queue.Add]. A catalog that others may be writing to needs [Commit.ReplaceFiles].
//
// Each table keeps its row count and bounds: no row has come or gone, and old snapshots are read with the same bounds.
func (f Files) Replace(ctx context.Context, replacements ...Replacement) (released []File, err error) {
	var old removal
	var flushed []InlinedRows
	var data []DataFile
	var deletes []DeleteFile
	dirs := map[int64]string{}
	growth := map[int64]int64{}
	for _, r := range replacements {
		if err := checkDeleteFiles(r.Deletes, FileIDs(r.Kept)); err != nil {
			return nil, err
		}
		dirs[r.Table.ID] = r.Table.Dir
		flushed = append(flushed, r.Flushed...)
		deletes = append(deletes, r.Deletes...)
		for _, file := range r.Kept {
			old.addDeletesOf(file)
		}
		for _, file := range r.Replaced {
			old.add(file)
			growth[r.Table.ID] -= presentSize(file.DataFile)
		}
		for _, added := range r.Added {
			file := added.Row()
			data = append(data, file)
			growth[r.Table.ID] += presentSize(file)
			if added.Deletes != nil {
				deleteFile := *added.Deletes
				deleteFile.DataFileID = file.ID
				deletes = append(deletes, deleteFile)
			}
		}
	}
	if err := f.remove(ctx, old); err != nil {
		return nil, err
	}
	if err := f.tx.Inlined().removeRows(ctx, flushed); err != nil {
		return nil, err
	}
	failpoint.Reach(ctx, failpoint.InputsRemoved)
	if err := f.insert(ctx, dirs, data, deletes); err != nil {
		return nil, err
	}
	return old.files, f.tx.Stats().resize(ctx, growth)
}

func presentSize(file DataFile) int64 {
	if file.End.Valid {
		return 0
	}
	return file.Size
}

// ReplaceFiles is [Files.Replace] in the current snapshot. It gives the new files their ids, and records that the rows have moved.
func (c *Commit) ReplaceFiles(ctx context.Context, replacements ...Replacement) (released []File, err error) {
	numbered := slices.Clone(replacements)
	for i := range numbered {
		r := &numbered[i]
		c.Record(FilesMoved(r.Table.ID)...)
		r.Added = slices.Clone(r.Added)
		for j, added := range r.Added {
			r.Added[j] = c.numbered(added)
		}
		r.Deletes = slices.Clone(r.Deletes)
		for j := range r.Deletes {
			r.Deletes[j].ID = c.NewFileID()
		}
	}
	return c.Files().Replace(ctx, numbered...)
}

// numbered gives a file and its delete file their ids.
func (c *Commit) numbered(file NewFile) NewFile {
	file.Written.ID = c.NewFileID()
	if file.Deletes != nil {
		file.Deletes = new(*file.Deletes)
		file.Deletes.ID = c.NewFileID()
	}
	return file
}

// Remove takes data files out of every snapshot, with their deletes. It leaves the table's statistics alone.
func (f Files) Remove(ctx context.Context, files ...FileState) error {
	var old removal
	for _, file := range files {
		old.add(file)
	}
	return f.remove(ctx, old)
}

// checkDeleteFiles refuses a delete file that would not be the only one of its data file.
func checkDeleteFiles(deletes []DeleteFile, withoutAny []int64) error {
	free := make(map[int64]bool, len(withoutAny))
	for _, id := range withoutAny {
		free[id] = true
	}
	for _, file := range deletes {
		if !free[file.DataFileID] {
			return errBrokenRule("%s would not be the only delete file of its data file", file.Path)
		}
		free[file.DataFileID] = false
	}
	return nil
}

// errBrokenRule stops a write that a fault in lakectl would make harmful.
func errBrokenRule(format string, args ...any) error {
	return problem.New(format+", so nothing was changed", args...).Hint("please report this")
}
