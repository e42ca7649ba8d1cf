package catalog

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Over Quack the extension commits each statement of a migration by itself, and a failure leaves half a format.
// So it migrates a local copy, and what it ran there is repeated on the server in one transaction.

// CopyServed copies a served catalog as it is, of whatever format, to the schema main of a new DuckDB file.
func (c *Catalog) CopyServed(ctx context.Context, path string) error {
	_, detach, err := c.attachDump(ctx, path, " (STORAGE_VERSION 'latest')")
	if err != nil {
		return err
	}
	err = c.Read(ctx, func(tx *Tx) error {
		err := tx.listTables(ctx)
		for name := range tx.tables {
			if err == nil && isCatalogTable(name) {
				err = c.conn.Exec(ctx, "CREATE OR REPLACE TABLE "+dumpedTable{name: name}.sql()+" AS "+c.relay.wrap("FROM "+tx.table(name)))
			}
		}
		return err
	})
	if closing := detach(); err == nil {
		err = closing
	}
	return err
}

// Migration is the statements that upgraded a catalog.
type Migration []string

// RecordUpgrade is [Catalog.Upgrade] for a copy made by [Catalog.CopyServed].
func (c *Catalog) RecordUpgrade(ctx context.Context) (Migration, error) {
	if err := c.engine.Load(ctx, "ducklake"); err != nil {
		return nil, err
	}
	if err := c.conn.Exec(ctx, "CALL enable_logging('DuckLakeMetadata')"); err != nil {
		return nil, err
	}
	if err := c.Upgrade(ctx); err != nil {
		return nil, err
	}
	return engine.Column[string](ctx, c.conn,
		`SELECT query FROM duckdb_logs_parsed('DuckLakeMetadata') WHERE regexp_matches(query, '^\s*(ALTER|CREATE|DROP|INSERT|UPDATE|DELETE)\s')`)
}

// Migrate repeats a recorded upgrade on a served catalog, and fails unless that gives the present format.
func (tx *Tx) Migrate(ctx context.Context, migration Migration) error {
	for _, statement := range migration {
		if err := tx.Exec(ctx, strings.ReplaceAll(statement, engine.Ident(Database, "main"), engine.Ident(tx.catalog.Location.Schema))); err != nil {
			return err
		}
	}
	return tx.CheckFormat(ctx)
}

// servedDefinition is what follows the name in a served table's CREATE TABLE.
func (tx *Tx) servedDefinition(ctx context.Context, table string) (string, error) {
	var statement string
	err := tx.Get(ctx, "SELECT sql FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = "+
		engine.Literal(tx.catalog.Location.Schema)+" AND table_name = "+engine.Literal(table), &statement)
	_, definition, _ := strings.Cut(statement, table+"(")
	return "(" + strings.TrimSuffix(definition, ";"), err
}
