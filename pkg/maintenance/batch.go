package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/state"
)

// change is how a batch alters the catalog.
type change struct {
	message string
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

// runBatch writes a batch's files and commits them. If it fails, the lake is as it was.
func (s *tablesRun) runBatch(ctx context.Context, t *table, b batch) (Work, error) {
	w, err := s.newWriter(ctx, t, b.guard())
	if err != nil {
		return Work{}, err
	}
	uncommitted := true
	if err = b.write(ctx, w); err == nil {
		if err = s.commit(ctx, s.step, t, b.guard(), w.change); err == nil {
			_ = reclaim.Discard(ctx, s.Catalog, s.Storage, w.discarded) // what stays is an orphan
			return w.work(b.estimate(), s.own), nil
		}
		// After any other error, such as a lost connection, the server may be committing still.
		uncommitted = errors.Is(err, problem.ErrConflict) || errors.Is(err, problem.ErrBusy)
	}
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if ctx.Err() == nil {
		if err := s.mend(ctx); err != nil {
			return Work{}, err
		}
	}
	if uncommitted {
		_ = reclaim.Discard(tidy, s.Catalog, s.Storage, w.written) // what stays is an orphan, for a later cleanup
	}
	// An input that another run has replaced and deleted shows as a failure to read it.
	if changed := s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return b.guard().check(ctx, tx) }); errors.Is(changed, problem.ErrConflict) {
		return Work{}, changed
	}
	return Work{}, err
}

func (r *run) newWriter(ctx context.Context, t *table, g guard) (*writer, error) {
	paths := []string{t.Dir}
	for _, file := range g.files {
		paths = append(paths, file.Path)
	}
	if err := r.Reach(ctx, paths...); err != nil {
		return nil, err
	}
	if r.files == nil {
		// The cache would keep every small file in memory, and answer the read that checks what was stored.
		if err := r.Engine.Exec(ctx, "SET enable_external_file_cache = false"); err != nil {
			return nil, err
		}
		r.files = datafile.New(r.Catalog.Conn(), r.Storage)
	}
	r.files.Reset()
	return &writer{report: r.report, catalog: r.Catalog, files: r.files, table: t, target: datafile.TargetOf(r.Catalog.Settings, t.Table)}, nil
}

// work counts a committed batch. A file in own, which the same step wrote, counts as never written once it is merged further.
func (w *writer) work(planned Work, own map[string]bool) Work {
	work := Work{Rows: planned.Rows, Deletes: planned.Deletes, Snapshots: 1}
	for _, file := range w.replaced {
		if own[file.Path] {
			work.add(Work{FilesWritten: -1, BytesWritten: -file.Size})
		} else {
			work.add(Work{FilesReplaced: 1, BytesReplaced: file.Size})
		}
	}
	for _, file := range w.added {
		own[file.Path] = true
		if work.BytesWritten += file.Size; file.End.Valid {
			work.HistoryFiles++
		} else {
			work.FilesWritten++
		}
		if file.deletes != nil {
			work.HistoryFiles++
			work.BytesWritten += file.deletes.Size
		}
	}
	for _, file := range w.deletes {
		work.FilesWritten++
		work.BytesWritten += file.Size
	}
	return work
}

func (r *run) commit(ctx context.Context, step Step, t *table, g guard, c change) error {
	_, err := r.Catalog.Commit(ctx, func(commit *catalog.Commit) error {
		if err := state.Lock(ctx, commit.Tx); err != nil {
			return err
		}
		if err := state.RequireLease(ctx, commit.Tx, r.entry.ID, tableResource(t.ID)); err != nil {
			return err
		}
		if err := g.check(ctx, commit.Tx); err != nil {
			return err
		}
		commit.Begin(catalog.SnapshotInfo{
			Changes: catalog.FilesMoved(t.ID), Author: "lakectl", Message: c.message, ExtraInfo: catalog.StepInfo(string(step)),
		})
		if err := c.remove(ctx, commit.Tx, t, r.options); err != nil {
			return err
		}
		return c.add(ctx, commit, t)
	})
	return err
}

func (c change) remove(ctx context.Context, tx *catalog.Tx, t *table, options Options) error {
	var gone []catalog.File
	var deleteFiles, marked []int64
	for _, file := range c.replaced {
		gone = append(gone, file.File)
	}
	for _, file := range slices.Concat(c.replaced, c.refiled) {
		for _, d := range file.deletes {
			gone, deleteFiles = append(gone, d.File), append(deleteFiles, d.ID)
		}
		if file.marks > 0 {
			marked = append(marked, file.ID)
		}
	}
	if err := tx.RemoveDataFiles(ctx, inputIDs(c.replaced)); err != nil {
		return err
	}
	if err := tx.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", deleteFiles); err != nil {
		return err
	}
	if err := tx.DeleteByID(ctx, catalog.MarksTable(t.ID), "file_id", marked); err != nil {
		return err
	}
	// Emptied and never dropped: a client that is attached would fail for good.
	for _, rows := range c.flushed {
		if err := tx.NativeExec(ctx, "DELETE FROM "+tx.NativeTable(rows.Name)+" WHERE "+rows.moved()); err != nil {
			return err
		}
	}
	return tx.Enqueue(ctx, toQueue(tx, options, gone))
}

// add leaves the table's row count and column bounds alone. No row has come or
// gone, and old snapshots are read with the same bounds.
func (c change) add(ctx context.Context, commit *catalog.Commit, t *table) error {
	var files []catalog.DataFile
	deletes := slices.Clone(c.deletes)
	var growth int64
	for _, file := range c.added {
		file.ID = commit.NewFileID()
		if files = append(files, file.DataFile); !file.End.Valid {
			growth += file.Size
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
		growth -= file.Size
	}
	if err := commit.AddDataFiles(ctx, t.Dir, files); err != nil {
		return err
	}
	if err := commit.AddDeleteFiles(ctx, t.Dir, deletes); err != nil || growth == 0 {
		return err
	}
	return commit.NativeExec(ctx, fmt.Sprintf(
		"UPDATE %s SET file_size_bytes = CASE WHEN file_size_bytes + (%[2]d) > 0 THEN file_size_bytes + (%[2]d) ELSE 0 END WHERE table_id = %d",
		commit.NativeTable("ducklake_table_stats"), growth, t.ID))
}
