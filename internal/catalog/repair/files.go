package repair

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

const queueTable = "ducklake_files_scheduled_for_deletion"

// ForgetFile takes a lost data file out of every snapshot. No [ReplaceDeletes] may be for the same file.
type ForgetFile struct{ File catalog.DataFile }

func (f ForgetFile) changes() []catalog.Change {
	moved := catalog.FilesMoved(f.File.TableID)
	if f.File.End.Valid {
		return moved
	}
	return append([]catalog.Change{catalog.TableChange(catalog.DeletedFrom, f.File.TableID)}, moved...)
}

func (f ForgetFile) apply(ctx context.Context, e *editor) error {
	file := f.File
	for _, table := range e.format.TablesWith("data_file_id") {
		if table == "ducklake_delete_file" || table == queueTable {
			continue
		}
		if _, err := e.save(ctx, table, fmt.Sprint("data_file_id = ", file.ID)); err != nil {
			return err
		}
	}
	state, err := e.saveDeletes(ctx, file)
	if err != nil {
		return err
	}
	if err := e.tx.Files().Remove(ctx, state); err != nil {
		return err
	}
	// DuckDB would go on answering min and max with the values of the lost rows.
	if err := e.delete(ctx, "ducklake_table_column_stats", fmt.Sprint("table_id = ", file.TableID)); err != nil {
		return err
	}
	counted := fmt.Sprintf("table_id = %d AND record_count >= %d AND file_size_bytes >= %d", file.TableID, file.Rows, file.Size)
	return e.update(ctx, "ducklake_table_stats", counted, map[string]string{
		"record_count":    fmt.Sprint("record_count - ", file.Rows),
		"file_size_bytes": fmt.Sprint("file_size_bytes - ", file.Size),
	})
}

// ReplaceDeletes gives a data file one delete file, in place of all that it has and of its inlined deletes.
type ReplaceDeletes struct {
	Table catalog.Table
	File  catalog.DataFile
	// With has no rows if no row is left deleted.
	With catalog.DeleteFile
}

func (f ReplaceDeletes) changes() []catalog.Change { return catalog.FilesMoved(f.File.TableID) }

func (f ReplaceDeletes) apply(ctx context.Context, e *editor) error {
	state, err := e.saveDeletes(ctx, f.File)
	if err != nil {
		return err
	}
	replacement := catalog.Replacement{Table: f.Table, Kept: []catalog.FileState{state}}
	if f.With.Rows > 0 {
		replacement.Deletes = []catalog.DeleteFile{f.With}
	}
	// The old files are not queued for cleanup, since the saved rows name them.
	_, err = e.commit.ReplaceFiles(ctx, replacement)
	return err
}

// RemoveDeleteFile is for one whose data file is gone.
type RemoveDeleteFile struct{ File catalog.DeleteFile }

func (f RemoveDeleteFile) changes() []catalog.Change { return catalog.FilesMoved(f.File.TableID) }

func (f RemoveDeleteFile) apply(ctx context.Context, e *editor) error {
	if _, err := e.save(ctx, "ducklake_delete_file", fmt.Sprint("delete_file_id = ", f.File.ID)); err != nil {
		return err
	}
	gone := catalog.FileState{Deletes: []catalog.DeleteFile{f.File}}
	gone.ID = f.File.DataFileID
	_, err := e.tx.Files().Replace(ctx, catalog.Replacement{Kept: []catalog.FileState{gone}})
	return err
}

// RemoveInlinedDeletes is for those that a snapshot put on a data file that was gone.
type RemoveInlinedDeletes struct{ TableID, DataFileID, Snapshot int64 }

func (f RemoveInlinedDeletes) changes() []catalog.Change { return catalog.FilesMoved(f.TableID) }

func (f RemoveInlinedDeletes) apply(ctx context.Context, e *editor) error {
	where := fmt.Sprintf("file_id = %d AND begin_snapshot = %d", f.DataFileID, f.Snapshot)
	return e.delete(ctx, e.format.Inlined.DeleteTable(f.TableID), where)
}

// CorrectSizes stores those that are set.
type CorrectSizes struct {
	File                        catalog.File
	IsDeleteFile                bool
	Size, FooterSize, RowGroups catalog.Optional
}

func (f CorrectSizes) changes() []catalog.Change { return catalog.FilesMoved(f.File.TableID) }

func (f CorrectSizes) apply(ctx context.Context, e *editor) error {
	set := map[string]string{}
	if f.Size.Valid {
		set["file_size_bytes"] = fmt.Sprint(f.Size.V)
	}
	if f.FooterSize.Valid {
		set["footer_size"] = fmt.Sprint(f.FooterSize.V)
	}
	if f.RowGroups.Valid {
		set["row_group_count"] = fmt.Sprint(f.RowGroups.V)
	}
	if f.IsDeleteFile {
		return e.update(ctx, "ducklake_delete_file", fmt.Sprint("delete_file_id = ", f.File.ID), set)
	}
	return e.update(ctx, "ducklake_data_file", fmt.Sprint("data_file_id = ", f.File.ID), set)
}

// AdvanceFileID has later files get ids beyond one that is in use. [Apply] does so before the repair takes any.
type AdvanceFileID struct{ Past catalog.File }

func (f AdvanceFileID) changes() []catalog.Change { return catalog.FilesMoved(f.Past.TableID) }

func (AdvanceFileID) apply(context.Context, *editor) error { return nil }

// Dequeue keeps cleanup from files that are in use.
type Dequeue struct{ Entries []catalog.QueuedFile }

func (Dequeue) changes() []catalog.Change { return nil }

func (f Dequeue) apply(ctx context.Context, e *editor) error {
	paths := make([]string, len(f.Entries))
	for i, entry := range f.Entries {
		paths[i] = entry.Path
	}
	fullPath := "if(path_is_relative::BOOLEAN, " + engine.Literal(e.tx.Settings().DataPath) + " || path, path)"
	return e.delete(ctx, queueTable, fullPath+" IN ("+engine.Literals(paths)+")")
}

// AcceptChecksum records the file's checksum in place of the one that was.
type AcceptChecksum struct{ File catalog.File }

func (AcceptChecksum) changes() []catalog.Change { return nil }

func (f AcceptChecksum) apply(ctx context.Context, e *editor) error {
	if err := e.tx.Checksums().Forget(ctx, []int64{f.File.ID}); err != nil {
		return err
	}
	return e.tx.Checksums().Add(ctx, []catalog.File{f.File})
}
