package guard

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/session"
)

// recordChecksums records one of each file that the commits added below the data path, unless it has one.
func recordChecksums(ctx context.Context, s *session.Session, snapshots []int64) error {
	var files []catalog.File
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		written, err := tx.Files().WrittenIn(ctx, snapshots)
		if err != nil {
			return err
		}
		own := slices.DeleteFunc(written, func(file catalog.File) bool { return !strings.HasPrefix(file.Path, s.DataPath()) })
		files, err = tx.Checksums().Lacking(ctx, own)
		return err
	})
	if err != nil || len(files) == 0 {
		return err
	}
	sums, err := datafile.Checksums(ctx, s.Storage, files)
	if err != nil {
		return err
	}
	for i, sum := range sums {
		files[i].Checksum = sum
	}
	return s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		lacking, err := tx.Checksums().Lacking(ctx, slices.Clone(files))
		if err != nil {
			return err
		}
		return tx.Checksums().Add(ctx, lacking)
	})
}

// VerifyTable fails if a file that a table has at a snapshot differs from its checksum.
// Rows that are copied from it would get a new one, and so hide the damage for good.
func VerifyTable(ctx context.Context, s *session.Session, table, snapshot int64) error {
	var files []catalog.File
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		visible := catalog.FileFilter{Tables: []int64{table}, At: catalog.Some(snapshot)}
		data, err := tx.Files().Data(ctx, visible)
		if err != nil {
			return err
		}
		deletes, err := tx.Files().Deletes(ctx, visible)
		if err != nil {
			return err
		}
		files = catalog.AllFiles(data, deletes)
		recorded, err := tx.Checksums().Read(ctx, catalog.FileIDs(files))
		for i, file := range files {
			files[i].Checksum = recorded.Of(file)
		}
		return err
	})
	if err != nil {
		return err
	}
	return datafile.VerifyChecksums(ctx, s.Storage, files, nil)
}
