// Package duckdb reads DuckDB database files for package migrate. It never writes to them.
package duckdb

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/engine/newerfile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Source names DuckDB database files. They stay open, read-only, until the lake is closed.
type Source struct {
	Files []string
}

// database is an attached file.
type database struct {
	env        foreign.Env
	path, name string
}

func attach(ctx context.Context, env foreign.Env, file string) (database, error) {
	path, err := storage.Absolute(file)
	if err != nil {
		return database{}, err
	}
	if _, err := env.Storage.Stat(ctx, path); errors.Is(err, fs.ErrNotExist) {
		return database{}, problem.New("there is no database file at %s", path).
			Hint("check the path").Kind(problem.ErrNotFound).Because(err)
	}
	if err := env.DuckDB.Reach(ctx, path); err != nil {
		return database{}, err
	}
	db := database{env, path, fmt.Sprintf("source_%.6x", sha256.Sum256([]byte(storage.Canonical(path))))}
	e := env.DuckDB.Conn().Engine()
	err = newerfile.CheckLog(ctx, e, path)
	if err == nil {
		err = e.Exec(ctx, "ATTACH IF NOT EXISTS "+engine.Literal(path)+" AS "+db.name+" (TYPE duckdb, READ_ONLY)")
	}
	switch {
	case failure.Why(err) == failure.NewerStorage:
		return db, errNewerStorage(path).Because(err)
	case failure.Why(err) == failure.NewerType:
		return db, problem.New("%s has a type or a nested schema that lakectl's DuckDB %s does not know", path, extension.DuckDBVersion).
			Hint("export its tables to Parquet with the DuckDB that wrote it, and import those").Because(err)
	case failure.Why(err) == failure.Locked:
		return db, problem.New("another process is writing to %s", path).
			Hint("close it there, and run again").Kind(problem.ErrBusy).Because(err)
	case err != nil && ctx.Err() == nil:
		return db, problem.New("cannot open %s as a DuckDB database: %v", path, err).
			Hint("name a DuckDB file other than the lake's own catalog").Because(err)
	default:
		return db, err
	}
}

func errNewerStorage(path string) *problem.Error {
	refusal := problem.New("%s was written by DuckDB 2.0 or later, in a storage version that lakectl's DuckDB %s cannot read",
		path, extension.DuckDBVersion)
	first := ""
	if !storage.IsLocal(path) {
		path = "./" + filepath.Base(path)
		first = "download it to " + path + ", "
	}
	readable := path + ".copy"
	return refusal.Hint("%scopy it with that DuckDB's shell, and import %s:\n%s", first, readable, newerfile.CopyCommand(path, readable))
}

// Find lists the tables, and reads none of them.
func (s Source) Find(ctx context.Context, env foreign.Env) ([]foreign.Found, error) {
	var found []foreign.Found
	for _, file := range s.Files {
		db, err := attach(ctx, env, file)
		if err != nil {
			return nil, err
		}
		tables, err := engine.Collect(ctx, env.DuckDB.Conn(), `
			SELECT schema_name, table_name, coalesce(comment, ''), sql
			FROM duckdb_tables()
			WHERE database_name = `+engine.Literal(db.name)+`
			ORDER BY ALL`,
			func(t *table) []any { return []any{&t.schema, &t.name, &t.comment, &t.sql} })
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(tables, func(t table) bool { return catalog.ShowsALake(t.name) }) {
			return nil, problem.New("%s is a lake's catalog, and holds none of its rows", db.path).
				Hint("move a lake with `lakectl migrate catalog`")
		}
		for _, t := range tables {
			found = append(found, foreign.Found{
				Namespace: []string{t.schema}, Name: t.name, Source: db.path + ":" + catalog.DisplayName(t.schema, t.name),
				Open: func(ctx context.Context) (_ foreign.Reader, err error) {
					t.db, err = attach(ctx, env, file) // the engine may have been reopened
					return &t, err
				},
			})
		}
	}
	return found, nil
}
