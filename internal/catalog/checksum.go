package catalog

import (
	"context"
	"path"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// A file goes by its id and its name. The name outlasts a move of the data path, and tells a file from one that has taken its id.
var checksumTable = backend.LazyTable{
	Name:       "lakectl_checksum",
	Definition: "file_id BIGINT NOT NULL, file_name VARCHAR NOT NULL, checksum VARCHAR NOT NULL",
}

type fileKey struct {
	id   int64
	name string
}

// RecordedChecksums are those of some files.
type RecordedChecksums map[fileKey]string

// Of returns a file's checksum, or "" if none is recorded.
func (r RecordedChecksums) Of(file File) string { return r[fileKey{file.ID, path.Base(file.Path)}] }

// Read returns the checksums of the data and delete files with the given ids.
func (c Checksums) Read(ctx context.Context, ids []int64) (RecordedChecksums, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	type row struct {
		fileKey
		checksum string
	}
	chosen := c.sql.Native("SELECT * FROM " + c.sql.NativeTable(checksumTable.Name) + " WHERE " + c.sql.AmongIDs("file_id", ids))
	rows, err := backend.CollectLazy(ctx, c.sql, checksumTable, "SELECT file_id::BIGINT, file_name, checksum FROM "+chosen,
		func(r *row) []any { return []any{&r.id, &r.name, &r.checksum} })
	found := make(RecordedChecksums, len(rows))
	for _, r := range rows {
		found[r.fileKey] = r.checksum
	}
	return found, problem.During("read checksums", err)
}

// Fill gives each of the files its recorded checksum.
func (c Checksums) Fill(ctx context.Context, files []*File) error {
	ids := make([]int64, len(files))
	for i, file := range files {
		ids[i] = file.ID
	}
	recorded, err := c.Read(ctx, ids)
	for _, file := range files {
		file.Checksum = recorded.Of(*file)
	}
	return err
}

// Lacking removes from files those of which one is recorded.
func (c Checksums) Lacking(ctx context.Context, files []File) ([]File, error) {
	recorded, err := c.Read(ctx, FileIDs(files))
	return slices.DeleteFunc(files, func(file File) bool { return recorded.Of(file) != "" }), err
}

// Add records those of the files that have one. The files have none recorded.
func (c Checksums) Add(ctx context.Context, files []File) error {
	var rows [][]any
	for _, file := range files {
		if file.Checksum != "" {
			rows = append(rows, []any{file.ID, path.Base(file.Path), file.Checksum})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := c.tx.State().Lock(ctx); err != nil {
		return err
	}
	return checksumTable.Insert(ctx, c.sql, rows...)
}

// Forget removes those of the files with the given ids.
func (c Checksums) Forget(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	if has, err := c.sql.Has(ctx, checksumTable.Name); !has || err != nil {
		return err
	}
	if err := c.tx.State().Lock(ctx); err != nil {
		return err
	}
	return c.sql.DeleteByID(ctx, checksumTable.Name, "file_id", ids)
}

// Prune removes those of files that the catalog has ceased to name, by whichever client's hand.
func (c Checksums) Prune(ctx context.Context) error {
	unnamed := c.sql.Native("SELECT file_id FROM " + c.sql.NativeTable(checksumTable.Name) +
		" EXCEPT SELECT data_file_id FROM " + c.sql.NativeTable("ducklake_data_file") +
		" EXCEPT SELECT delete_file_id FROM " + c.sql.NativeTable("ducklake_delete_file"))
	ids, err := backend.CollectLazy(ctx, c.sql, checksumTable, "SELECT file_id::BIGINT FROM "+unnamed,
		func(id *int64) []any { return []any{id} })
	if err != nil {
		return problem.During("read checksums", err)
	}
	return c.Forget(ctx, ids)
}
