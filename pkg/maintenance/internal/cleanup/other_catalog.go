package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// A plain DuckDB leaves no marker, so a second lake on the same data path shows only in its files, which look like orphans.

const footersAtOnce = 16

// signsOfOtherCatalogs returns the files that are signs of another catalog: the notice of a restored one, and the
// unnamed files that have DuckLake's names and that none of this lake's tables can have written.
func (l *listing) signsOfOtherCatalogs(ctx context.Context, s *session.Session, collector *reclaim.Collector) (signs []string, err error) {
	own, err := ownership.NoticePath(ctx, s.Catalog)
	if err != nil {
		return nil, err
	}
	signs = slices.DeleteFunc(slices.Clone(l.notices), func(notice string) bool { return collector.Entry(notice) == collector.Entry(own) })
	var columns map[int64]catalog.ColumnHistory
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		columns, err = tx.Tables().Columns(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	byFolder := map[string][]catalog.ColumnHistory{} // a table that takes a dropped one's name takes its folder too
	for _, table := range l.tables {
		byFolder[table.Dir] = append(byFolder[table.Dir], columns[table.ID])
	}
	misfits := make([]bool, len(l.unnamed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(footersAtOnce)
	for i, file := range l.unnamed {
		entry := collector.Entry(file)
		// A held file is accounted for, and a lake with a marker has a folder of its own.
		if status := collector.Classify(reclaim.Candidate{Path: file}); status != reclaim.Free {
			continue
		}
		table, _ := l.tableOf(entry)
		group.Go(func() (err error) {
			misfits[i], err = fitsNoTable(ctx, s.Storage, file, byFolder[table.Dir], s.Catalog.Settings.Encrypted)
			return err
		})
	}
	err = group.Wait()
	for i, file := range l.unnamed {
		if misfits[i] {
			signs = append(signs, file)
		}
	}
	return signs, err
}

// fitsNoTable reports whether a file is whole and fits none of the tables of its folder.
func fitsNoTable(ctx context.Context, store *storage.Client, file string, tables []catalog.ColumnHistory, encrypted bool) (bool, error) {
	if !strings.HasSuffix(file, ".parquet") {
		return len(tables) == 0, nil
	}
	described, err := footer.Read(ctx, store, file)
	switch {
	case errors.Is(err, footer.ErrDamaged):
		// What a killed writer leaves has no footer. An encrypted one shows nothing of its columns.
		isEncrypted, err := endsEncrypted(ctx, store, file)
		return isEncrypted && (!encrypted || len(tables) == 0), err
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case encrypted:
		return true, nil
	case strings.HasSuffix(file, "-delete.parquet"):
		return len(tables) == 0, nil
	}
	return !slices.ContainsFunc(tables, func(columns catalog.ColumnHistory) bool { return fits(described.Fields, columns) }), nil
}

func endsEncrypted(ctx context.Context, store *storage.Client, file string) (bool, error) {
	const magic = "PARE"
	object, err := store.Stat(ctx, file)
	if err != nil || object.Size < int64(len(magic)) {
		return false, err
	}
	tail, err := store.ReadRange(ctx, file, object.Size-int64(len(magic)), int64(len(magic)))
	return string(tail) == magic, err
}

// fits reports whether a file has just the columns that the table had at some time, by id, name and kind of type.
func fits(fields []footer.Field, history catalog.ColumnHistory) bool {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f footer.Field) bool {
		return f.Name == native.RowIDColumn || f.Name == native.SnapshotColumn
	})
	same := func(f footer.Field, c catalog.Column) bool {
		return f.ID == catalog.Some(c.ID) && f.Name == c.Name && sameKind(f.Type, c.Type)
	}
	return slices.ContainsFunc(history, func(change catalog.Column) bool {
		ended := change.End.Valid && slices.EqualFunc(fields, history.At(change.End.V), same)
		return ended || slices.EqualFunc(fields, history.At(change.Begin), same)
	})
}

// sameKind allows for the types that Parquet stores as others.
func sameKind(stored, declared string) bool {
	family := func(kind string) string {
		switch kind = strings.ToLower(kind); {
		case strings.HasPrefix(kind, "time"):
			return "time"
		case kind == "int128" || kind == "uint128":
			return "float64"
		case kind == "geometry":
			return "blob"
		case kind == "variant":
			return "struct"
		}
		return strings.ReplaceAll(kind, " ", "")
	}
	return family(stored) == family(declared)
}
