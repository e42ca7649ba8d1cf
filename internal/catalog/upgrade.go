package catalog

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/engine"
)

// Upgrade has the extension migrate an older format, which it does in one transaction.
func (c *Catalog) Upgrade(ctx context.Context) error {
	err := c.db.AttachLake(ctx, false, []string{"AUTOMATIC_MIGRATION true"})
	if reason, ok := errors.AsType[*engine.Error](err); ok {
		return reason // the catalog did open
	}
	if err != nil {
		return err
	}
	if err := c.DetachLake(ctx); err != nil {
		return err
	}
	if err := c.Reload(ctx); err != nil {
		return err
	}
	return c.CheckFormat(ctx)
}

// CopySchema copies a catalog on a server as it is, of whatever format, to a new schema of its database.
func (c *Catalog) CopySchema(ctx context.Context, schema string) error {
	return c.Write(ctx, func(tx *Tx) error {
		tables, err := tx.catalogTables(ctx)
		if err != nil {
			return err
		}
		return tx.sql.CopyToSchema(ctx, schema, tables)
	})
}
