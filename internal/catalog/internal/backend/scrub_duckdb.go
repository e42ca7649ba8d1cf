package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const freshDatabase = "lakectl_fresh"

// rewriteFile puts a copy in the place of a DuckDB file. DuckDB has no way to clear free blocks, or deleted rows in used ones.
// Both files stay locked until the copy is in place, so no other client can commit to the wrong one.
func (db *DB) rewriteFile(ctx context.Context) (err error) {
	if err := db.DetachLake(ctx); err != nil {
		return err
	}
	if err := db.Checkpoint(ctx); err != nil {
		return err
	}
	path := storage.Canonical(db.Location.Path)
	dir := path + ".rewriting" // A killed run leaves it to the next.
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return problem.New("the catalog's file cannot be written anew: %v", err).Hint("allow writing to its folder").Because(err)
	}
	defer os.RemoveAll(dir)
	fresh := filepath.Join(dir, "catalog")
	var old *os.File
	err = db.copyTo(ctx, fresh)
	if err == nil {
		failpoint.Reach(ctx, failpoint.CatalogRewritten)
		old, err = replaceFile(path, fresh)
	}
	ctx = context.WithoutCancel(ctx)
	if old != nil {
		err = errors.Join(err, db.detach(ctx), old.Close())
		db.released = true
	}
	return errors.Join(err, db.conn.Exec(ctx, "DETACH DATABASE IF EXISTS "+freshDatabase))
}

// copyTo leaves the copy attached, in a file that the same versions of DuckDB can read.
func (db *DB) copyTo(ctx context.Context, path string) error {
	var version string
	query := "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = '" + Database + "'"
	if err := db.conn.Get(ctx, query, &version); err != nil {
		return err
	}
	option := "STORAGE_VERSION " + engine.Literal(strings.TrimSuffix(version, "+"))
	err := db.conn.ExecAll(ctx,
		attachStatement(string(DuckDB)+":"+path, freshDatabase, []string{option}),
		"COPY FROM DATABASE "+Database+" TO "+freshDatabase,
		"CHECKPOINT "+freshDatabase)
	if err != nil {
		return problem.During("copy the catalog", err)
	}
	tables, err := engine.Collect(ctx, db.conn, "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = '"+Database+"'",
		func(name *[2]string) []any { return []any{&name[0], &name[1]} })
	if err != nil {
		return err
	}
	for _, table := range tables {
		digest := func(database string) string {
			return fmt.Sprintf("(SELECT [count(*), coalesce(sum(%s), 0)] FROM %s _lakectl_row)",
				engine.RowHash("_lakectl_row::VARCHAR"), engine.Ident(database, table[0], table[1]))
		}
		var same bool
		if err := db.conn.Get(ctx, "SELECT "+digest(Database)+" = "+digest(freshDatabase), &same); err != nil {
			return problem.During("compare the catalog with its copy", err)
		}
		if !same {
			return problem.New("a copy of the catalog differs from it in %s, so the file was left as it is", table[1]).
				Hint("run `lakectl flush`, and then this command again")
		}
	}
	return nil
}

// replaceFile returns the old file once it has lost its name. Closing that gives up the process's lock on it.
func replaceFile(path, fresh string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	owner, _ := info.Sys().(*syscall.Stat_t)
	if err := errors.Join(os.Chown(fresh, int(owner.Uid), int(owner.Gid)), os.Chmod(fresh, info.Mode())); err != nil {
		return nil, problem.New("a copy of the catalog cannot be given its owner: %v", err).
			Hint("run the command again as the owner of %s", path).Because(err)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(fresh, path); err != nil {
		return old, err
	}
	if err := dir.Sync(); err != nil || owner.Nlink > 1 {
		return old, err
	}
	// A client may have opened it and not yet asked for its lock. That one must fail, and not commit to a file without a name.
	return old, old.Truncate(0)
}
