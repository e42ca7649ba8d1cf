package datafile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/deletevector"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
)

// The field ids of a delete file's columns.
const (
	deletePathField = 2147483646
	deletePosField  = 2147483645
)

// DeleteColumns defines a table of deletes: which row of which data file was deleted, and by which snapshot.
const DeleteColumns = FileID + " BIGINT, " + Position + " BIGINT, " + Deleted + " BIGINT"

// ReadDeletes adds the deletes in delete files to a table of [DeleteColumns]. It verifies the checksums that the files have.
func (f *Files) ReadDeletes(ctx context.Context, into string, files []catalog.DeleteFile) error {
	stored := make([]catalog.File, len(files))
	for i, file := range files {
		stored[i] = file.File
	}
	if err := VerifyChecksums(ctx, f.store, stored, nil); err != nil {
		return err
	}
	var selects []string
	for _, file := range files {
		if file.Format == "puffin" {
			if err := f.readVector(ctx, into, file); err != nil {
				return err
			}
			continue
		}
		// Positions are the second column, whatever its name. A delete counts only once its file is visible.
		positions := ReadParquet([]string{file.Path}, keyOption(", encryption_config = ", file.Key))
		selects = append(selects, fmt.Sprintf(`
			SELECT %d, #2, greatest(%s, %d)
			FROM (FROM %s UNION ALL BY NAME SELECT NULL::BIGINT AS %[2]s WHERE false)`,
			file.DataFileID, native.SnapshotColumn, file.Begin, positions))
	}
	const perStatement = 64
	for some := range slices.Chunk(selects, perStatement) {
		if err := f.conn.Exec(ctx, "INSERT INTO "+into+" "+strings.Join(some, " UNION ALL ")); err != nil {
			return err
		}
	}
	return nil
}

func (f *Files) readVector(ctx context.Context, into string, file catalog.DeleteFile) error {
	blob, err := f.store.ReadFile(ctx, file.Path)
	if err != nil {
		return err
	}
	var earlier deletevector.Vector
	var inserting error
	err = deletevector.DecodeFile(blob, func(vector deletevector.Vector) error {
		added, err := vector.Since(earlier)
		if err != nil {
			return err
		}
		earlier = vector
		// A delete counts only once its file is visible.
		inserting = f.insertDeletes(ctx, into, file.DataFileID, added, max(vector.Snapshot.V, file.Begin))
		return inserting
	})
	switch {
	case err == nil || inserting != nil:
		return err
	case errors.Is(err, deletevector.ErrUnknown):
		return problem.New("%s: %v", file.Path, err).Hint("install a newer lakectl").Because(err)
	}
	return fmt.Errorf("%s: %w", file.Path, err)
}

func (f *Files) insertDeletes(ctx context.Context, into string, dataFile int64, positions []int64, snapshot int64) error {
	const perInsert = 100_000
	for some := range slices.Chunk(positions, perInsert) {
		rows := make([][]any, len(some))
		for i, position := range some {
			rows[i] = []any{dataFile, position, snapshot}
		}
		if err := f.conn.Insert(ctx, into, rows); err != nil {
			return err
		}
	}
	return nil
}

// WriteEarlier writes without DuckDB a delete file for a data file of the given rows. It leaves out those that end with that file.
// The result is as for [Files.WriteDeletes], but the caller must [Sync] it.
func (f *Files) WriteEarlier(ctx context.Context, to Target, data catalog.DataFile, rows []DeletedRow) (catalog.DeleteFile, error) {
	columns := []catalog.Column{{ID: deletePathField, Name: "file_path", Type: "varchar"}, {ID: deletePosField, Name: "pos", Type: "int64"}}
	output := Output{To: to.withoutOptions(), Output: native.Output{Snapshots: true}, suffix: "-delete.parquet"}
	earlier := func(yield func(native.Row) bool) {
		row := native.Row{Values: []any{data.Path, nil}}
		for position, deleted := range rows {
			if deleted.Deleted < data.End.V {
				row.Snapshot, row.Values[1] = deleted.Deleted, int64(position)
				if !yield(row) {
					return
				}
				row.ID++
			}
		}
	}
	for range earlier {
		output.Count++
	}
	written, err := f.WriteRows(ctx, columns, output, earlier)
	written.TableID, written.Begin, written.End = data.TableID, written.FirstInserted, data.End
	return catalog.DeleteFile{File: written.File, DataFileID: data.ID, Format: "parquet"}, err
}

// WritePositions is [Files.WriteDeletes] for deletes of one snapshot that is not yet known. The caller sets Begin.
func (f *Files) WritePositions(ctx context.Context, to Target, data catalog.DataFile, deletes string) (catalog.DeleteFile, error) {
	query := fmt.Sprintf("SELECT DISTINCT %s AS file_path, %s::BIGINT AS pos FROM %s ORDER BY pos",
		engine.Literal(data.Path), Position, deletes)
	ids := fmt.Sprintf("{file_path: %d, pos: %d}", deletePathField, deletePosField)
	file, _, err := f.copy(ctx, to.withoutOptions(), "-delete.parquet", query, ids)
	return catalog.DeleteFile{File: file, DataFileID: data.ID, Format: "parquet"}, err
}

// WriteDeletes writes a delete file for one data file. deletes is a FROM item with
// [Position] and [Deleted]; where it repeats a position, the first deletion counts.
// The result has its Path whenever a file may have been left, and no Rows if there were none.
func (f *Files) WriteDeletes(ctx context.Context, to Target, data catalog.DataFile, deletes string) (catalog.DeleteFile, error) {
	query := fmt.Sprintf("SELECT %s AS file_path, %s::BIGINT AS pos, min(%s)::BIGINT AS %s FROM %s GROUP BY pos ORDER BY pos",
		engine.Literal(data.Path), Position, Deleted, native.SnapshotColumn, deletes)
	ids := fmt.Sprintf("{file_path: %d, pos: %d, %s: %d}", deletePathField, deletePosField, native.SnapshotColumn, native.SnapshotField)
	file, stats, err := f.copy(ctx, to.withoutOptions(), "-delete.parquet", query, ids)
	file.TableID, file.End = data.TableID, data.End
	if err == nil && file.Rows > 0 {
		snapshots := stats.leaves[engine.Ident(native.SnapshotColumn)]
		file.Begin, file.PartialMax = snapshots.number("min").V, snapshots.number("max")
	}
	return catalog.DeleteFile{File: file, DataFileID: data.ID, Format: "parquet"}, err
}
