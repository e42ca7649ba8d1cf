package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
)

// FinishCommits adds what the extension leaves out of its commits. They stand in any case, so a failure is only a note.
func FinishCommits(ctx context.Context, s *session.Session, snapshots ...int64) {
	if len(snapshots) == 0 || s.Catalog.ExtensionOnly() {
		return
	}
	err := errors.Join(admitNaN(ctx, s, snapshots), keepUnbounded(ctx, s, snapshots), addSchemaVersions(ctx, s),
		recordChecksums(ctx, s, snapshots))
	if err != nil {
		s.Engine.Notify(fmt.Sprintf(
			"The commit was made, but its files may have no checksums, or wrong statistics: %v. %s completes it.", err, remedy.DeepRepair))
	}
}

// admitNaN corrects what DuckDB's writer says of a file's NaN, which is true only of its last row group.
func admitNaN(ctx context.Context, s *session.Session, snapshots []int64) error {
	files, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]catalog.DataFile, error) {
		return tx.Stats().SaidToHaveNoNaN(ctx, snapshots)
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		if !datafile.IsLakeName(file.Path) {
			continue
		}
		described, err := footer.ReadWithKey(ctx, s.Storage, file.Path, file.Key)
		if err == nil && len(described.MayHaveNaN) > 0 {
			columns := slices.Sorted(maps.Keys(described.MayHaveNaN))
			err = s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return tx.Stats().AdmitNaN(ctx, file, columns) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keepUnbounded(ctx context.Context, s *session.Session, snapshots []int64) error {
	columns, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]catalog.UnboundedColumn, error) {
		return tx.Stats().UnboundedBy(ctx, snapshots)
	})
	if err != nil || len(columns) == 0 {
		return err
	}
	return s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return tx.Stats().KeepUnbounded(ctx, columns) })
}

func addSchemaVersions(ctx context.Context, s *session.Session) error {
	var missing []catalog.SchemaVersion
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		missing, err = tx.Inlined().MissingSchemaVersions(ctx)
		return err
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return tx.Inlined().AddMissingSchemaVersions(ctx) })
}
