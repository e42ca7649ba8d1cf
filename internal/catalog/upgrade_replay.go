package catalog

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Over Quack the extension commits each statement of a migration by itself, and a failure leaves half a format.
// So it migrates a local copy, and what it ran there is repeated on the server in one transaction.

// CopyServed copies a served catalog as it is, of whatever format, to the schema main of a new DuckDB file.
func (c *Catalog) CopyServed(ctx context.Context, path string) error {
	return c.withDump(ctx, path, "(STORAGE_VERSION 'latest')", func([]dumpedTable) error {
		return c.Read(ctx, func(tx *Tx) error {
			tables, err := tx.catalogTables(ctx)
			if err != nil {
				return err
			}
			for _, name := range tables {
				rows := tx.sql.Localize("FROM " + tx.sql.Table(name))
				if err := tx.sql.Local().Exec(ctx, "CREATE OR REPLACE TABLE "+inDump(name)+" AS "+rows); err != nil {
					return problem.During("copy "+name, err)
				}
			}
			return nil
		})
	})
}

// Migration is the statements that upgraded a catalog.
type Migration []string

// RecordUpgrade is [Catalog.Upgrade] for a copy made by [Catalog.CopyServed].
func (c *Catalog) RecordUpgrade(ctx context.Context) (Migration, error) {
	conn := c.db.Local()
	if err := conn.Engine().Load(ctx, "ducklake"); err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, "CALL enable_logging('DuckLakeMetadata')"); err != nil {
		return nil, err
	}
	if err := c.Upgrade(ctx); err != nil {
		return nil, err
	}
	return engine.Column[string](ctx, conn, `SELECT query FROM duckdb_logs_parsed('DuckLakeMetadata')
		WHERE regexp_matches(query, '^\s*(ALTER|CREATE|DROP|INSERT|UPDATE|DELETE)\s')`)
}

// Migrate repeats a recorded upgrade on a served catalog, and fails unless that gives a format that lakectl works on.
func (l Lake) Migrate(ctx context.Context, migration Migration) error {
	recordedIn, schema := engine.Ident(backend.Database, "main"), engine.Ident(l.sql.Location().Schema)
	for _, statement := range migration {
		if err := l.sql.Exec(ctx, strings.ReplaceAll(statement, recordedIn, schema)); err != nil {
			return err
		}
	}
	version, err := l.version(ctx)
	if err != nil {
		return err
	}
	return checkFormat(version)
}
