package maintenance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/units"
)

// change is how a batch alters the catalog.
type change struct {
	// replaced are the data files that go, and refiled those whose deletes and marks are now in deletes.
	replaced, refiled []input
	flushed           []inlinedRows
	added             []output
	deletes           []catalog.DeleteFile
}

// output is a new data file, with its delete file if it has one.
type output struct {
	catalog.DataFile
	deletes *catalog.DeleteFile
}

// commit makes one snapshot of the batches, if all their inputs are as they were planned.
func (r *run) commit(ctx context.Context, step Step, group []writtenBatch) error {
	var all change
	var guards []guard
	var work Work
	dirs := map[int64]string{}
	for _, w := range group {
		all.replaced, all.refiled = append(all.replaced, w.replaced...), append(all.refiled, w.refiled...)
		all.flushed, all.added, all.deletes = append(all.flushed, w.flushed...), append(all.added, w.added...), append(all.deletes, w.deletes...)
		guards, dirs[w.table.ID] = append(guards, w.guard()), w.table.Dir
		work.add(w.estimate())
	}
	info := catalog.SnapshotInfo{Author: "lakectl", Message: "Compact " + units.Plural(work.FilesReplaced, "file"), ExtraInfo: catalog.StepInfo(string(step))}
	if step == Flush {
		info.Message = fmt.Sprintf("Flush %s and %s", units.Plural(work.Rows, "inlined row"), units.Plural(work.Deletes, "delete"))
	}
	var resources []string
	for _, table := range slices.Sorted(maps.Keys(dirs)) {
		info.Changes, resources = append(info.Changes, catalog.FilesMoved(table)...), append(resources, tableResource(table))
	}
	_, err := r.Catalog.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		if err := state.RequireLeases(ctx, commit.Tx, r.entry.ID, resources); err != nil {
			return err
		}
		if err := checkGuards(ctx, commit.Tx, guards...); err != nil {
			return err
		}
		commit.Begin(info)
		if err := all.remove(ctx, commit.Tx, r.options); err != nil {
			return err
		}
		return all.add(ctx, commit, dirs)
	})
	return err
}

func (c change) remove(ctx context.Context, tx *catalog.Tx, options Options) error {
	var gone []catalog.File
	var deleteFiles []int64
	marked := map[int64][]int64{} // by table
	for _, file := range c.replaced {
		gone = append(gone, file.File)
	}
	for _, file := range slices.Concat(c.replaced, c.refiled) {
		for _, d := range file.deletes {
			gone, deleteFiles = append(gone, d.File), append(deleteFiles, d.ID)
		}
		if file.marks > 0 {
			marked[file.TableID] = append(marked[file.TableID], file.ID)
		}
	}
	if err := tx.Checksums().Forget(ctx, idsWithChecksums(gone)); err != nil {
		return err
	}
	if err := tx.RemoveDataFiles(ctx, inputIDs(c.replaced)); err != nil {
		return err
	}
	if err := tx.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", deleteFiles); err != nil {
		return err
	}
	for table, files := range marked {
		if err := tx.DeleteByID(ctx, catalog.MarksTable(table), "file_id", files); err != nil {
			return err
		}
	}
	// Emptied and never dropped: a client that is attached would fail for good.
	emptying := make([]string, len(c.flushed))
	for i, rows := range c.flushed {
		emptying[i] = "DELETE FROM " + tx.NativeTable(rows.Name) + " WHERE " + rows.moved()
	}
	if err := tx.NativeExec(ctx, emptying...); err != nil {
		return err
	}
	if !options.DeleteExternal {
		// An imported original is left alone, even under the data path.
		gone = slices.DeleteFunc(gone, func(f catalog.File) bool { return !datafile.IsLakeName(f.Path) })
	}
	return tx.Queue().Add(ctx, toQueue(tx, options, gone))
}

// add leaves each table's row count and column bounds alone. No row has come or
// gone, and old snapshots are read with the same bounds.
func (c change) add(ctx context.Context, commit *catalog.Commit, dirs map[int64]string) error {
	var files []catalog.DataFile
	deletes := slices.Clone(c.deletes)
	growth := map[int64]int64{} // by table
	for _, file := range c.added {
		file.ID = commit.NewFileID()
		if files = append(files, file.DataFile); !file.End.Valid {
			growth[file.TableID] += file.Size
		}
		if file.deletes != nil {
			deletes = append(deletes, *file.deletes)
			deletes[len(deletes)-1].DataFileID = file.ID
		}
	}
	for i := range deletes {
		deletes[i].ID = commit.NewFileID()
	}
	for _, file := range c.replaced {
		growth[file.TableID] -= file.Size
	}
	if err := commit.Checksums().Add(ctx, catalog.AllFiles(files, deletes)); err != nil {
		return err
	}
	if err := commit.AddFiles(ctx, dirs, files, deletes); err != nil || len(growth) == 0 {
		return err
	}
	var cases strings.Builder
	for table, bytes := range growth {
		fmt.Fprintf(&cases, " WHEN %d THEN %d", table, bytes)
	}
	size := "file_size_bytes + CASE table_id" + cases.String() + " END"
	return commit.NativeExec(ctx, fmt.Sprintf("UPDATE %s SET file_size_bytes = CASE WHEN %s > 0 THEN %[2]s ELSE 0 END WHERE %s",
		commit.NativeTable("ducklake_table_stats"), size, commit.AmongIDs("table_id", slices.Collect(maps.Keys(growth)))))
}

func idsWithChecksums(files []catalog.File) (ids []int64) {
	for _, file := range files {
		if file.Checksum != "" {
			ids = append(ids, file.ID)
		}
	}
	return ids
}
