// Package catalog knows DuckLake's format: which rows of which tables say what, and the rules for changing them.
// It and the packages below it are the only ones that do. It needs the ducklake extension only
// to create and upgrade a lake, and to attach it for users' SQL.
package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// Catalog is an attached catalog. It is not safe for concurrent use; see [Catalog.Fork].
type Catalog struct {
	Location Location
	// Settings is what the lake's settings were at the last [Catalog.Reload].
	Settings Settings

	db   *backend.DB
	sync func(context.Context) error
	// checkedFormat is the one whose columns the tables were found to have, if nothing can have changed them since.
	checkedFormat string
}

func backendConfig(location Location, writable bool) backend.Config {
	return backend.Config{
		Location: location,
		Writable: writable,
		// The first orders lakectl's writers. On MySQL the second makes the extension's commits wait too.
		Locks:     []backend.Column{{Table: "ducklake_metadata", Name: "value"}, {Table: "ducklake_snapshot", Name: "schema_version"}},
		MayVanish: format.Created.Inlined.IsTable,
	}
}

// Open attaches an existing lake's catalog. It creates nothing, whatever the
// location names, and leaves the format to [Catalog.CheckFormat].
func Open(ctx context.Context, e *engine.Engine, location Location, writable bool) (*Catalog, error) {
	db, err := backend.Open(ctx, e, backendConfig(location, writable))
	if err != nil {
		return nil, err
	}
	c := &Catalog{Location: location, db: db}
	if err := c.Reload(ctx); err != nil {
		c.Close()
		return nil, err
	}
	if !writable {
		return c, nil
	}
	if err := db.CheckWriter(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Create makes a lake through the extension, so that each backend gets the types that the extension expects.
func Create(ctx context.Context, e *engine.Engine, location Location, dataPath string, encrypted bool) error {
	options := []string{"DATA_PATH " + engine.Literal(dataPath)}
	if encrypted {
		options = append(options, "ENCRYPTED")
	}
	if err := e.Load(ctx, "ducklake"); err != nil {
		return err
	}
	stated, err := versionOption(ctx, e)
	if err != nil {
		return err
	}
	return backend.CreateLake(ctx, e, backendConfig(location, true), append(options, stated...))
}

// versionOption asks for [FormatVersion], so that no default of the extension's decides. One that makes only that has no such option.
func versionOption(ctx context.Context, e *engine.Engine) ([]string, error) {
	conn, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var hasDefault bool
	err = conn.Get(ctx, "SELECT count(*) > 0 FROM duckdb_settings() WHERE name = 'ducklake_default_version'", &hasDefault)
	if err != nil || !hasDefault {
		return nil, err
	}
	return []string{"DUCKLAKE_VERSION " + engine.Literal(FormatVersion)}, nil
}

// Close detaches the catalog.
func (c *Catalog) Close() { c.db.Close() }

// MergeLog is [backend.DB.MergeLog].
func (c *Catalog) MergeLog(ctx context.Context) bool { return c.db.MergeLog(ctx) }

// Fork returns the same catalog on another connection, for another goroutine.
// The original must not attach the lake until the returned function is called.
func (c *Catalog) Fork(ctx context.Context) (*Catalog, func(), error) {
	db, closeFork, err := c.db.Fork(ctx)
	if err != nil {
		return nil, nil, err
	}
	fork := *c
	fork.db = db
	return &fork, closeFork, nil
}

// Identity tells this catalog from a copy of it, however each is reached.
func (c *Catalog) Identity(ctx context.Context) (string, error) { return c.db.Identity(ctx) }

// ExtensionOnly reports whether the server answers no SQL but the extension's. Transactions then fail with [ErrExtensionOnly].
func (c *Catalog) ExtensionOnly() bool { return c.db.ExtensionOnly() }

// Released lets other processes have a catalog file while idle runs.
func (c *Catalog) Released(ctx context.Context, idle func() error) error {
	c.checkedFormat = ""
	return c.db.Released(ctx, idle)
}

// OnSync sets what [Catalog.Sync] does.
func (c *Catalog) OnSync(sync func(context.Context) error) { c.sync = sync }

// Sync makes what has been committed visible to other clients, as it already is unless
// the catalog is an object in a bucket. Whoever acts outside the catalog on the strength of a commit calls it first.
func (c *Catalog) Sync(ctx context.Context) error {
	if c.sync == nil {
		return nil
	}
	return c.sync(ctx)
}

// CheckpointFile moves what has been committed to a DuckDB catalog from its log into its file.
func (c *Catalog) CheckpointFile(ctx context.Context) error { return c.db.Checkpoint(ctx) }

// Scrub makes the database itself forget the rows that were deleted from the catalog, those of some tables' inlined rows included.
// Nothing else may be using the catalog in this process. It fails with [ErrCannotScrub] where only the server's owner can do that.
func (c *Catalog) Scrub(ctx context.Context, tables []int64) error {
	names, err := Get(ctx, c, func(tx *Tx) ([]string, error) { return tx.tablesWithValues(ctx, tables) })
	if err != nil {
		return err
	}
	c.checkedFormat = ""
	return c.db.Scrub(ctx, names)
}

// ErrCannotScrub is for [Catalog.Scrub].
var ErrCannotScrub = backend.ErrCannotScrub

// StampUpload notes in the catalog's file that it is about to be uploaded, and returns the id for [FollowsUpload].
func (c *Catalog) StampUpload(ctx context.Context) (string, error) { return c.db.StampUpload(ctx) }
