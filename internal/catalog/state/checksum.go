package state

import (
	"context"
	"path"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// A file goes by its id and its name. The name outlasts a move of the data path, and tells a file from one that has taken its id.
var checksums = table{"lakectl_checksum", "file_id BIGINT NOT NULL, file_name VARCHAR NOT NULL, checksum VARCHAR NOT NULL"}

type fileKey struct {
	id   int64
	name string
}

// Checksums are those that have been recorded of some files.
type Checksums map[fileKey]string

// Of returns a file's checksum, or "" if none is recorded.
func (c Checksums) Of(file catalog.File) string { return c[fileKey{file.ID, path.Base(file.Path)}] }

// ReadChecksums returns the checksums of the data and delete files with the given ids.
func ReadChecksums(ctx context.Context, tx *catalog.Tx, ids []int64) (Checksums, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	type row struct {
		fileKey
		checksum string
	}
	query := "SELECT * FROM " + tx.NativeTable(checksums.name) + " WHERE " + tx.AmongIDs("file_id", ids)
	rows, err := collect(ctx, tx, checksums, "SELECT file_id::BIGINT, file_name, checksum FROM "+tx.Native(query),
		func(r *row) []any { return []any{&r.id, &r.name, &r.checksum} })
	found := make(Checksums, len(rows))
	for _, r := range rows {
		found[r.fileKey] = r.checksum
	}
	return found, err
}

// WithoutChecksums removes from files those of which one is recorded.
func WithoutChecksums(ctx context.Context, tx *catalog.Tx, files []catalog.File) ([]catalog.File, error) {
	recorded, err := ReadChecksums(ctx, tx, catalog.FileIDs(files))
	return slices.DeleteFunc(files, func(file catalog.File) bool { return recorded.Of(file) != "" }), err
}

// AddChecksums records those of the files that have one. The files have none recorded. The caller holds [Lock].
func AddChecksums(ctx context.Context, tx *catalog.Tx, files []catalog.File) error {
	var rows [][]any
	for _, file := range files {
		if file.Checksum != "" {
			rows = append(rows, []any{file.ID, path.Base(file.Path), file.Checksum})
		}
	}
	return checksums.insert(ctx, tx, rows...)
}

// ForgetChecksums removes those of the files with the given ids. The caller holds [Lock].
func ForgetChecksums(ctx context.Context, tx *catalog.Tx, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	if has, err := tx.Has(ctx, checksums.name); !has || err != nil {
		return err
	}
	return tx.DeleteByID(ctx, checksums.name, "file_id", ids)
}

// PruneChecksums removes those of files that the catalog has ceased to name. The caller holds [Lock].
func PruneChecksums(ctx context.Context, tx *catalog.Tx) error {
	if has, err := tx.Has(ctx, checksums.name); !has || err != nil {
		return err
	}
	own := tx.NativeTable(checksums.name)
	return tx.NativeExec(ctx, "DELETE FROM "+own+" WHERE file_id IN (SELECT file_id FROM "+own+
		" EXCEPT SELECT data_file_id FROM "+tx.NativeTable("ducklake_data_file")+
		" EXCEPT SELECT delete_file_id FROM "+tx.NativeTable("ducklake_delete_file")+")")
}
