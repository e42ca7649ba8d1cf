package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/storage"
)

// DeletedRow is a row of a source, with its id and the snapshots that inserted and deleted it.
type DeletedRow struct {
	Number                uint32
	ID, Inserted, Deleted int64
}

// CanHoldDeleted reports whether there is room for a [DeletedRow] of so many deletes. It follows [Files.ReadLimits].
func (f *Files) CanHoldDeleted(deletes int64) bool {
	const bytesEach, shareOfMemory = 96, 2
	return deletes*bytesEach <= f.memory/shareOfMemory
}

// DeletedInTable returns, in order, the rows that a table of [DeleteColumns] names.
func (m *Merge) DeletedInTable(ctx context.Context, table string) ([]DeletedRow, error) {
	columns, err := export[int64](ctx, m.files, "FROM "+table, FileID, Position, Deleted)
	if err != nil {
		return nil, fmt.Errorf("read the deletes: %w", err)
	}
	files := m.source.numberings()
	deleted := make([]DeletedRow, 0, len(columns[0]))
	for i, file := range columns[0] {
		deleted = files[file].addDeleted(deleted, columns[1][i], columns[2][i])
	}
	return m.withOrigins(ctx, deleted)
}

// DeletedInFiles is [Merge.DeletedInTable] without DuckDB, for data files that have at most one delete file each,
// on disk and as the extension writes it. It reports false for any others, which [Files.ReadDeletes] reads or finds fault with.
func (m *Merge) DeletedInFiles(ctx context.Context, files []catalog.FileState) (_ []DeletedRow, read bool, _ error) {
	var deleteFiles []catalog.DeleteFile
	for _, file := range files {
		if file.InlinedDeletes > 0 || len(file.Deletes) > 1 {
			return nil, false, nil
		}
		deleteFiles = append(deleteFiles, file.Deletes...)
	}
	if slices.ContainsFunc(deleteFiles, func(f catalog.DeleteFile) bool { return f.Format == "puffin" || !storage.IsLocal(f.Path) }) {
		return nil, false, nil
	}
	if err := VerifyChecksums(ctx, m.files.store, catalog.AllFiles(nil, deleteFiles), nil); err != nil {
		return nil, false, err
	}
	deleted, read := m.readDeleteFiles(deleteFiles)
	if !read {
		return nil, false, nil
	}
	deleted, err := m.withOrigins(ctx, deleted)
	return deleted, true, err
}

// readDeleteFiles reads them side by side, each into its own part of the rows.
func (m *Merge) readDeleteFiles(files []catalog.DeleteFile) (_ []DeletedRow, read bool) {
	var count int64
	for _, file := range files {
		count += file.Rows
	}
	numberings, all, parts := m.source.numberings(), make([]DeletedRow, count), make([][]DeletedRow, len(files))
	var readers errgroup.Group
	readers.SetLimit(m.files.threads)
	free := all
	for i, file := range files {
		parts[i], free = free[:0], free[file.Rows:]
		readers.Go(func() (err error) {
			parts[i], err = numberings[file.DataFileID].addDeleteFile(parts[i], file)
			return err
		})
	}
	if readers.Wait() != nil {
		return nil, false
	}
	all = all[:0]
	for _, part := range parts {
		all = append(all, part...)
	}
	return all, true
}

func (n numbering) addDeleteFile(rows []DeletedRow, file catalog.DeleteFile) ([]DeletedRow, error) {
	columns, err := native.ReadIntegers[int64](file.Path, file.Key, file.Rows, 0, deletePosField, native.SnapshotField)
	if err != nil || int64(len(columns[0])) != file.Rows {
		return nil, cmp.Or(err, errors.New("a delete file has no positions"))
	}
	for i, position := range columns[0] {
		snapshot := file.Begin // a delete counts only once its file is visible
		if len(columns[1]) > 0 {
			snapshot = max(snapshot, columns[1][i])
		}
		rows = n.addDeleted(rows, position, snapshot)
	}
	return rows, nil
}

// addDeleted passes over a position that the file does not have, as readers do.
func (n numbering) addDeleted(rows []DeletedRow, position, snapshot int64) []DeletedRow {
	if position < 0 || position >= n.rows {
		return rows
	}
	return append(rows, DeletedRow{Number: uint32(n.first + position), Deleted: snapshot})
}

// withOrigins puts rows in order and completes them. Racing writers can delete one row twice, and the first deletion counts.
func (m *Merge) withOrigins(ctx context.Context, rows []DeletedRow) ([]DeletedRow, error) {
	if !ascend(rows) {
		slices.SortFunc(rows, func(a, b DeletedRow) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Deleted, b.Deleted))
		})
		rows = slices.CompactFunc(rows, func(a, b DeletedRow) bool { return a.Number == b.Number })
	}
	err := m.inspection.Origins(ctx, NumbersOf(rows), func(i int, id, snapshot int64) { rows[i].ID, rows[i].Inserted = id, snapshot })
	return rows, explainInput(ctx, err)
}

func ascend(rows []DeletedRow) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i-1].Number >= rows[i].Number {
			return false
		}
	}
	return true
}

// NumbersOf returns the rows' numbers.
func NumbersOf(rows []DeletedRow) []uint32 {
	numbers := make([]uint32, len(rows))
	for i, row := range rows {
		numbers[i] = row.Number
	}
	return numbers
}
