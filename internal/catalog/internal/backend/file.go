package backend

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// checkFile stops before ATTACH would create a file or fail obscurely.
func checkFile(location Location) error {
	info, err := os.Stat(location.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNoLake(location)
	case err != nil:
		return problem.New("cannot open the catalog: %v", err).Hint("check the path and its permissions").Because(err)
	case info.IsDir():
		return problem.New("%s is a folder, not a catalog", location.Path).Hint("name the catalog file, such as lake.ducklake")
	case info.Size() == 0:
		return ErrNoLake(location)
	}
	switch kind := sniff(location.Path); kind {
	case location.kind:
		return nil
	case "":
		return errNoDatabase(location)
	default:
		return problem.New("%s is a %s database, not a %s one", location.Path, kind, location.kind).Hint("give the path without a prefix")
	}
}

// errNoDatabase tells a file that may not be read from one with other bytes than a database has.
func errNoDatabase(location Location) error {
	refusal := problem.New("%s cannot be read as a DuckDB or SQLite database", location)
	file, err := os.Open(location.Path)
	if err != nil {
		return refusal.Hint("check the path and its permissions")
	}
	_ = file.Close() // It was only opened.
	return failure.WithReason(failure.BadDatabase, refusal.Hint("check the path; if it is a damaged catalog, run %s", remedy.Recover))
}

// IsDatabaseFile reports whether a path leads to a DuckDB or SQLite database.
func IsDatabaseFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && sniff(path) != ""
}

// ErrNoLake says that a location holds no lake.
func ErrNoLake(location Location) error {
	where := location.String()
	hint := "name an existing lake with " + remedy.Catalog.String() + ", or create one with " + remedy.Create.String()
	if location.Home() == "" { // Only the lost catalog knew the data path, so nothing shows whether there was a lake.
		where += ", schema " + location.Schema
		hint += "; if its catalog is lost, run " + remedy.Recover.String()
	}
	return problem.New("there is no lake at %s", where).Hint("%s", hint).Kind(problem.ErrNotFound)
}

// Checkpoint moves what has been committed to a DuckDB file from its log into the file.
func (db *DB) Checkpoint(ctx context.Context) error {
	if !HasLog(db.Location.Path) {
		return nil
	}
	if err := db.ensureWritable(ctx); err != nil {
		return err
	}
	return db.retry(ctx, failure.For(fileLockTimeout, failure.Locked), func() error {
		return db.conn.Exec(ctx, "CHECKPOINT "+Database)
	})
}

// LogSuffixes end the names of DuckDB's and SQLite's write-ahead logs.
var LogSuffixes = []string{".wal", "-wal"}

// HasLog reports whether a database file has a write-ahead log that holds something.
func HasLog(path string) bool {
	return slices.ContainsFunc(LogSuffixes, func(suffix string) bool {
		info, err := os.Stat(path + suffix)
		return err == nil && info.Size() > 0
	})
}

// Released lets go of a DuckDB file while idle runs, since even a reader locks writers out.
// The next use attaches it again.
func (db *DB) Released(ctx context.Context, idle func() error) error {
	if !db.Location.IsExclusive() {
		return idle()
	}
	if err := db.detach(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	db.released = true
	return idle()
}

// reattach follows [DB.Released]. It waits for as long as a writer holds the file.
func (db *DB) reattach(ctx context.Context) error {
	if !db.released {
		return nil
	}
	const forever = math.MaxInt64
	err := failure.Retry(ctx, failure.For(forever, failure.Locked), func() error { return db.attachPlain(ctx) })
	db.released = err != nil
	return err
}
