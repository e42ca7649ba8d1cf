package lifecycle

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// FileKind is what a file holds that a backup does not know.
type FileKind string

// The kinds. Only the first two are loaded.
const (
	// NewRows are those of an insert or a load.
	NewRows FileKind = "new_rows"
	// SomeNewRows were written by a flush or a compaction, among rows that may be elsewhere too.
	SomeNewRows FileKind = "some_new_rows"
	// RepeatedRows are all in the backup, or in files with new rows.
	RepeatedRows FileKind = "repeated_rows"
	// ChangedRows have the ids of rows in the backup. An update writes such a file, and so may a compaction.
	ChangedRows FileKind = "changed_rows"
	Deletes     FileKind = "deletes"
	// Encrypted files cannot be read, since their keys were in the lost catalog.
	Encrypted FileKind = "encrypted"
	// Incomplete files have no footer, and so were never committed.
	Incomplete FileKind = "incomplete"
	// Older files were orphans when the backup was made.
	Older FileKind = "older"
	// Unexamined files could not be told, for the reason in [Newer.Failure].
	Unexamined FileKind = "unexamined"
)

// longestTransaction is how long before a backup a file may have been written, and still be taken for that of a later commit.
const longestTransaction = time.Hour

// NewerFile is a file in the data path that a backup does not know.
type NewerFile struct {
	Path string   `json:"path"`
	Kind FileKind `json:"kind"`
	Size int64    `json:"size_bytes"`
	// Rows is nil if the file was not read.
	Rows    *int64    `json:"rows"`
	Written time.Time `json:"written"`

	fields []footer.Field
}

// Newer is what the data path has beyond a backup.
type Newer struct {
	NewerFiles []*NewerFile `json:"newer_files"`
	Loads      []Load       `json:"loads"`
	// SQL does the loads in one transaction. It is empty if there are none.
	SQL string `json:"load_sql"`
	// Failure is why some files are [Unexamined]. It does not stop the recovery, which holds them all.
	Failure string `json:"newer_files_error,omitempty"`
}

// examineNewer sorts the files by kind, and works out how to load their new rows.
func examineNewer(ctx context.Context, s *session.Session, paths []string, backupTime time.Time) (Newer, error) {
	n := Newer{NewerFiles: []*NewerFile{}, Loads: []Load{}}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		n.NewerFiles = append(n.NewerFiles, &NewerFile{Path: path, Kind: Unexamined})
	}
	if len(paths) == 0 {
		return n, nil
	}
	since, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (time.Time, error) { return newerSince(ctx, tx, backupTime) })
	if err != nil {
		return n, err
	}
	err = eachFile(ctx, n.NewerFiles, nil, func(ctx context.Context, f *NewerFile) error {
		return f.read(ctx, s.Storage, since, s.Catalog.Settings.Encrypted)
	})
	if err == nil {
		err = n.planLoads(ctx, s)
	}
	if err != nil {
		n.Failure = err.Error()
	}
	return n, context.Cause(ctx)
}

// newerSince leaves out the files that an earlier recovery has found, since their rows may have been loaded then.
func newerSince(ctx context.Context, tx *catalog.Tx, backupTime time.Time) (time.Time, error) {
	since := backupTime.Add(-longestTransaction)
	runs, err := state.Runs(ctx, tx)
	for _, run := range runs {
		if run.Command == state.MoveCommand && run.Started.After(since) {
			since = run.Started
		}
	}
	return since, err
}

// read leaves a data file that can be read as [Unexamined], with its fields.
func (f *NewerFile) read(ctx context.Context, store *storage.Client, since time.Time, encrypted bool) error {
	object, err := store.Stat(ctx, f.Path)
	if errors.Is(err, fs.ErrNotExist) { // Its writer has given it up since the listing.
		f.Kind = Incomplete
		return nil
	}
	if err != nil {
		return err
	}
	f.Size, f.Written = object.Size, object.Modified.UTC()
	switch {
	case f.Written.Before(since):
		f.Kind = Older
	case strings.HasSuffix(f.Path, "-delete.parquet"), strings.HasSuffix(f.Path, "-delete.puffin"):
		f.Kind = Deletes
	case encrypted:
		f.Kind = Encrypted
	default:
		described, err := footer.Read(ctx, store, f.Path)
		if errors.Is(err, footer.ErrDamaged) {
			f.Kind = Incomplete
			return nil
		}
		if err != nil {
			return err
		}
		f.Rows, f.fields = &described.Rows, described.Fields
	}
	return nil
}

func (f *NewerFile) has(column string) bool {
	return slices.ContainsFunc(f.fields, func(field footer.Field) bool { return field.Name == column })
}

// isBelow reports whether the footer shows that all values of an integer column are less than a limit.
func (f *NewerFile) isBelow(column string, limit int64) bool {
	for _, field := range f.fields {
		if field.Name == column && field.Stats != nil {
			greatest, err := strconv.ParseInt(field.Stats.Max.String, 10, 64)
			return err == nil && greatest < limit
		}
	}
	return false
}
