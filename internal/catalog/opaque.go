package catalog

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// ErrOpaque means that only the extension can use the catalog.
var ErrOpaque = errors.New("the catalog's tables cannot be read")

// Opaque reports whether the server only poses as PostgreSQL, as RockLake does. It answers
// SQL that it does not know with wrong rows, on which cleanup would delete live files.
func (c *Catalog) Opaque() bool { return c.opaque }

func (c *Catalog) errOpaque() error {
	return problem.New("%s is RockLake, or another server that only poses as PostgreSQL, so just `query` and `exec` work on it", c.Location).
		Hint("for a lake without a database server, keep the catalog in the bucket: --catalog s3://bucket/lake.ducklake").Because(ErrOpaque)
}

// detectOpaque asks a sum, for which such a server has no canned answer.
func (c *Catalog) detectOpaque(ctx context.Context) error {
	if c.Location.Kind != Postgres {
		return nil
	}
	var sum int64
	err := c.conn.Get(ctx, "FROM "+c.backend.nativeQuery("SELECT 1+1"), &sum)
	if ctx.Err() != nil || engine.Says(err, "connection", "timeout") {
		return err
	}
	c.opaque = err != nil || sum != 2
	return nil
}

// readOpaqueSettings asks the extension for what it needs no catalog SQL of lakectl's for.
func (c *Catalog) readOpaqueSettings(ctx context.Context) error {
	if c.Settings.Version != "" {
		return nil
	}
	if err := c.AttachLake(ctx, LakeMode{}); err != nil {
		return err
	}
	c.Settings.Version = FormatVersion // or the extension would have refused it
	return c.conn.Get(ctx, "SELECT data_path FROM ducklake_settings('"+LakeName+"')", &c.Settings.DataPath)
}
