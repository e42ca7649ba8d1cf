package backend

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/newerfile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// ConnectTimeout is how long a server may take to let a client in. Only tests change it.
var ConnectTimeout = 30 * time.Second

// lakeAttach is how the extension has attached the lake.
type lakeAttach struct {
	readOnly bool
	options  string
	twin     bool
}

// AttachLake attaches the lake as [LakeName] through the extension, with these options of ATTACH.
// Transactions stay possible. Connections that use the lake must be closed before other options are asked for.
func (db *DB) AttachLake(ctx context.Context, readOnly bool, options []string) error {
	wanted := lakeAttach{readOnly: readOnly, options: strings.Join(options, ", ")}
	if db.lake != nil && *db.lake == wanted {
		return nil
	}
	options = append(slices.Clone(options), "CREATE_IF_NOT_EXISTS false")
	if readOnly {
		options = append(options, "READ_ONLY")
	}
	if err := db.attachLake(ctx, options); err != nil {
		_ = db.attachPlain(ctx) // keeps the catalog usable if it can; the first error is the one to tell
		return err
	}
	db.lake = &wanted
	return db.use(ctx)
}

// DetachLake lets go of the extension's view of the lake, and of the options that it read on attaching.
func (db *DB) DetachLake(ctx context.Context) error {
	if db.lake == nil {
		return nil
	}
	return db.attachPlain(ctx)
}

func (db *DB) attachLake(ctx context.Context, options []string) error {
	if err := db.engine.Load(ctx, "ducklake"); err != nil {
		return err
	}
	for _, option := range db.attachOptions().always {
		options = append(options, "META_"+option)
	}
	if db.Location.kind != SQLite {
		options = append(options, "METADATA_SCHEMA "+engine.Literal(db.Location.Schema))
	}
	return db.attach(ctx, "ducklake:", LakeName, options)
}

func (db *DB) attachPlain(ctx context.Context) error {
	own := db.attachOptions()
	options := slices.Concat(own.always, own.plain)
	if !db.Writable {
		options = append(options, "READ_ONLY")
	}
	if err := db.attach(ctx, "", Database, options); err != nil {
		return err
	}
	if db.Location.kind == Postgres {
		if err := db.probePostgres(ctx); err != nil {
			return err
		}
	}
	err := db.use(ctx)
	if failure.Why(err) == failure.NoTable {
		return ErrNoLake(db.Location)
	}
	return err
}

func (db *DB) attachNew(ctx context.Context) error {
	own := db.attachOptions()
	if err := db.attach(ctx, "", Database, slices.Concat(own.always, own.newDatabase)); err != nil {
		return err
	}
	if db.remote != nil {
		return db.remote.createSchema(ctx, db.Location)
	}
	if db.use(ctx) == nil {
		return nil
	}
	if err := db.conn.Exec(ctx, "CREATE SCHEMA "+engine.Ident(Database, db.Location.Schema)); err != nil {
		return err
	}
	return db.use(ctx)
}

func (db *DB) ensureWritable(ctx context.Context) error {
	switch {
	case db.extensionOnly:
		return db.errExtensionOnly()
	case !db.Writable:
		return problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	case db.lake != nil && db.lake.readOnly:
		return db.attachPlain(ctx)
	}
	return db.reattach(ctx)
}

func (db *DB) use(ctx context.Context) error {
	if db.extensionOnly {
		return nil
	}
	return db.conn.Exec(ctx, "USE "+engine.Ident(Database, db.Location.Schema))
}

const detachLake = "DETACH DATABASE IF EXISTS " + LakeName + "; DETACH DATABASE IF EXISTS " + TwinDatabase

// detach comes before every attach, since one process cannot attach a DuckDB file twice.
func (db *DB) detach(ctx context.Context) error {
	db.lake = nil
	db.known = map[string]bool{}
	db.listed = nil
	return db.conn.Exec(ctx, "USE memory; "+detachLake+"; DETACH DATABASE IF EXISTS "+Database)
}

func attachStatement(target, name string, options []string) string {
	statement := "ATTACH " + engine.Literal(target) + " AS " + name
	if len(options) > 0 {
		statement += " (" + strings.Join(options, ", ") + ")"
	}
	return statement
}

func (db *DB) attach(ctx context.Context, prefix, name string, options []string) error {
	attempt := func() error {
		if err := db.detach(ctx); err != nil {
			return err
		}
		if db.Location.IsExclusive() {
			if err := newerfile.CheckLog(ctx, db.engine, db.Location.Path); err != nil {
				return err
			}
		}
		statement := attachStatement(prefix+db.dialect.target(), name, options)
		if name == Database && !db.Location.IsFile() { // the extension's attach may migrate, which takes its time
			return db.conn.ExecWithin(ctx, ConnectTimeout, statement)
		}
		return db.conn.Exec(ctx, statement)
	}
	err := db.retry(ctx, failure.For(fileLockTimeout, failure.Locked), attempt)
	if server, ok := db.dialect.(postgres); ok && !server.pooled && failure.Why(err) == failure.Unsupported {
		server.pooled = true
		db.dialect = server
		err = attempt()
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return db.explainAttach(err)
}
