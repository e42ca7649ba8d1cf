package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// addOtherVersions finds those that do not match, by the ids of those that do.
func (f *Found) addOtherVersions(ctx context.Context, s *Subject) error {
	ids, err := engine.Column[int64](ctx, f.conn, "SELECT DISTINCT "+datafile.RowID+" FROM "+s.versions()+" ORDER BY 1")
	if err != nil || len(ids) == 0 {
		return err
	}
	files, err := f.mayHoldVersions(ctx, s, ids)
	if err != nil {
		return err
	}
	add := func(scan string, _ int64) error {
		return f.conn.Exec(ctx, fmt.Sprintf(
			"INSERT INTO %s SELECT %s, NULL, false FROM %s SEMI JOIN %[1]s USING (%[4]s) %s",
			s.versions(), rowColumns, scan, datafile.RowID, s.exceptFound()))
	}
	if err := add(s.inlinedRows(), 0); err != nil {
		return err
	}
	if err := f.eachScan(ctx, s, files, add); err != nil {
		return err
	}
	if err := f.dateDeletes(ctx, s); err != nil {
		return err
	}
	return f.spareSharedIDs(ctx, s)
}

// mayHoldVersions returns the files that can hold another version of the rows with some ids, which are in order.
// An earlier version has been deleted, and a later one was written after a delete.
func (f *Found) mayHoldVersions(ctx context.Context, s *Subject, ids []int64) ([]catalog.FileState, error) {
	var firstDelete catalog.Optional
	query := fmt.Sprintf("SELECT min(%s) FROM %s", datafile.Deleted, s.versions())
	if err := f.conn.Get(ctx, query, &firstDelete); err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(slices.Clone(s.files), func(file catalog.FileState) bool {
		mayBeLater := firstDelete.Valid && max(file.Begin, file.PartialMax.V) >= firstDelete.V
		return !mayBeLater && !file.End.Valid && !file.HasDeletes()
	})
	if len(files) == 0 {
		return nil, nil
	}
	appended, err := catalog.Get(ctx, f.catalog, func(tx *catalog.Tx) ([]int64, error) { return tx.Files().Appended(ctx, s.ID) })
	return slices.DeleteFunc(files, func(file catalog.FileState) bool {
		if _, isAppended := slices.BinarySearch(appended, file.ID); !isAppended {
			return false
		}
		at, _ := slices.BinarySearch(ids, file.RowIDStart.V)
		return at == len(ids) || ids[at] >= file.RowIDStart.V+file.Rows
	}), err
}

// spareSharedIDs keeps the versions that do not match, of an id that two rows have had at once. The extension can give such ids out.
func (f *Found) spareSharedIDs(ctx context.Context, s *Subject) error {
	shared := fmt.Sprintf(`
		SELECT DISTINCT %s FROM %s a JOIN %[2]s b USING (%[1]s)
		WHERE a.matches AND NOT b.matches AND greatest(a.%[3]s, b.%[3]s) < least(a.%[4]s, b.%[4]s, %[5]d)`,
		datafile.RowID, s.versions(), datafile.Inserted, datafile.Deleted, int64(catalog.Present))
	ids, err := engine.Column[int64](ctx, f.conn, shared)
	if err != nil || len(ids) == 0 {
		return err
	}
	s.Shared = int64(len(ids))
	return f.conn.Exec(ctx, "DELETE FROM "+s.versions()+" WHERE NOT matches AND "+engine.Among(datafile.RowID, ids))
}
