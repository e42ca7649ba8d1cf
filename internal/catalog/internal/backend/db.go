// Package backend runs SQL on the database that holds a catalog: DuckDB, SQLite, PostgreSQL, MySQL, Quack or MotherDuck.
// It attaches the database, speaks its dialect, and runs transactions with their locks and retries.
// What the tables mean is for the packages above.
package backend

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The names under which a lake and its catalog are attached. The second is the extension's own choice.
const (
	LakeName = "lake"
	Database = "__ducklake_metadata_" + LakeName
)

// Config says which database to open, and gives the little that a backend must know of its tables.
type Config struct {
	Location Location
	Writable bool
	// Locks are columns of tables that every catalog has. SQLite's and MySQL's writers take turns by updates that leave them as they are.
	Locks []Column
	// MayVanish reports whether other clients drop such a table. All others stay once they have been seen.
	MayVanish func(table string) bool
}

// Column names a column of a table.
type Column struct{ Table, Name string }

// DB is an attached database. It is not safe for concurrent use; see [DB.Fork].
type DB struct {
	Config
	engine  *engine.Engine
	dialect dialect
	conn    *engine.Conn
	// remote is set if transactions run on a Quack server, and not on conn.
	remote *quackSession
	// lake is nil while the database is attached without the extension.
	lake          *lakeAttach
	extensionOnly bool
	// released means that the database is detached until its next use.
	released bool
	// known has the tables that DuckDB has definitions of.
	known map[string]bool
	// listed has the tables as last listed and those made here since, unless some have been dropped here.
	listed map[string]bool
	// doubt is set, for all forks, once the outcome of a commit is unknown.
	doubt   *atomic.Pointer[problem.Error]
	release func()
}

// Open attaches an existing database. It creates nothing, whatever the location names.
func Open(ctx context.Context, e *engine.Engine, config Config) (*DB, error) {
	if config.Location.IsFile() {
		if err := checkFile(config.Location); err != nil {
			return nil, err
		}
	}
	return start(ctx, e, config, func(db *DB) error { return db.attachPlain(ctx) })
}

// Create attaches a database for a catalog that is to be copied in. It makes the file or the schema if need be.
func Create(ctx context.Context, e *engine.Engine, config Config) (*DB, error) {
	return start(ctx, e, config, func(db *DB) error { return db.attachNew(ctx) })
}

// CreateLake has the extension make a lake, with these options of ATTACH.
func CreateLake(ctx context.Context, e *engine.Engine, config Config, options []string) error {
	if config.Location.kind == MotherDuck {
		return problem.Usage("a lake on MotherDuck is created there").
			Hint("run CREATE DATABASE name (TYPE DUCKLAKE) in MotherDuck, and then use md:name")
	}
	db, err := start(ctx, e, config, func(db *DB) error {
		return db.attachLake(ctx, append(db.dialect.options().newLake, options...))
	})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.detach(ctx)
}

func start(ctx context.Context, e *engine.Engine, config Config, attach func(*DB) error) (*DB, error) {
	release, err := openFiles.claim(config.Location, config.Writable)
	if err != nil {
		return nil, err
	}
	db := &DB{Config: config, engine: e, dialect: dialectOf(config.Location), release: release}
	db.doubt = new(atomic.Pointer[problem.Error])
	if err := db.dialect.prepare(ctx, e); err != nil {
		release()
		return nil, err
	}
	if err := db.connect(ctx); err != nil {
		release()
		return nil, err
	}
	if err := attach(db); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) connect(ctx context.Context) (err error) {
	if db.conn, err = db.engine.Connect(ctx); err != nil {
		return err
	}
	if db.Location.kind == DuckDB {
		// The first doubles the time to get the newest row of a narrow table, as most transactions do.
		// Through an index, each row takes as long as a scan of a few hundred.
		if err := db.conn.Exec(ctx, "SET SESSION late_materialization_max_rows = 0; SET index_scan_max_count = 32"); err != nil {
			db.conn.Close()
			return err
		}
	}
	if db.remote, err = db.dialect.connect(ctx, db.conn); err != nil {
		db.conn.Close()
		return db.explainAttach(err)
	}
	return nil
}

func (db *DB) disconnect() {
	if db.remote != nil {
		db.remote.close()
	}
	db.conn.Close()
}

// txConn is the connection on which transactions run.
func (db *DB) txConn() *engine.Conn {
	if db.remote != nil {
		return db.remote.conn
	}
	return db.conn
}

// Close detaches the database.
func (db *DB) Close() {
	_ = db.detach(context.Background()) // a broken engine cannot, and lets go when it is closed
	db.disconnect()
	db.release()
}

// MergeLog writes the log of a DuckDB file into the file, as closing it does.
// It reports whether that has left the engine with nothing to save: no log, and no other database.
func (db *DB) MergeLog(ctx context.Context) bool {
	if db.Location.kind != DuckDB || db.lake != nil || db.released {
		return false
	}
	var attached int
	err := db.conn.Get(ctx, "SELECT count(path) FROM duckdb_databases()", &attached)
	if err != nil || attached != 1 || (db.Writable && db.conn.Exec(ctx, "CHECKPOINT "+Database) != nil) {
		return false
	}
	_, err = os.Lstat(db.Location.Path + ".wal")
	return errors.Is(err, fs.ErrNotExist)
}

// Fork returns the same database on another connection, for another goroutine.
// The original must not attach the lake until the returned function is called.
func (db *DB) Fork(ctx context.Context) (*DB, func(), error) {
	if err := db.ensureWritable(ctx); err != nil {
		return nil, nil, err
	}
	fork := *db
	fork.known = map[string]bool{}
	fork.listed = nil
	if err := fork.connect(ctx); err != nil {
		return nil, nil, err
	}
	if err := fork.use(ctx); err != nil {
		fork.disconnect()
		return nil, nil, err
	}
	return &fork, fork.disconnect, nil
}

// Local is the connection in this process, on which the catalog's tables go by their bare names.
func (db *DB) Local() *engine.Conn { return db.conn }

// Table is a table's full name, for use on any connection in this process.
func (db *DB) Table(name string) string { return engine.Ident(Database, db.Location.Schema, name) }

// Identity tells this database from a copy of it, however each is reached.
func (db *DB) Identity(ctx context.Context) (string, error) {
	return db.dialect.identity(ctx, db.txConn())
}

// CheckWriter refuses a server through which no lake can be written safely.
func (db *DB) CheckWriter(ctx context.Context) error {
	if db.remote == nil {
		return nil
	}
	return db.remote.checkWriter(ctx, db.Location)
}
