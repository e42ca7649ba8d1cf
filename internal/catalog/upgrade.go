package catalog

import (
	"context"
	"errors"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Upgrade has the extension migrate an older format, which it does in one transaction.
func (c *Catalog) Upgrade(ctx context.Context) error {
	err := c.attachLake(ctx, []string{"CREATE_IF_NOT_EXISTS false", "AUTOMATIC_MIGRATION true"})
	if reason, ok := errors.AsType[*engine.Error](err); ok {
		err = reason // the catalog did open
	}
	if reattached := c.attachPlain(ctx); err != nil || reattached != nil {
		return errors.Join(err, reattached)
	}
	if err := c.Reload(ctx); err != nil {
		return err
	}
	return c.CheckFormat()
}

// CopySchema copies a PostgreSQL or served catalog as it is, of whatever format, to a new schema of its database.
func (c *Catalog) CopySchema(ctx context.Context, schema string) error {
	return c.Write(ctx, func(tx *Tx) error {
		if err := tx.listTables(ctx); err != nil {
			return err
		}
		statements := []string{"CREATE SCHEMA " + engine.Ident(schema)}
		for name := range tx.tables {
			if !isCatalogTable(name) {
				continue
			}
			from, to := tx.NativeTable(name), engine.Ident(schema, name)
			definition := "(LIKE " + from + " INCLUDING ALL)"
			if c.Location.Kind == Quack {
				var err error
				if definition, err = tx.servedDefinition(ctx, name); err != nil {
					return err
				}
			}
			statements = append(statements, "CREATE TABLE "+to+" "+definition, "INSERT INTO "+to+" SELECT * FROM "+from)
		}
		return tx.NativeExec(ctx, strings.Join(statements, "; "))
	})
}

// DropTablesExcept removes the tables whose names start with prefix, but for one.
func (tx *Tx) DropTablesExcept(ctx context.Context, prefix, kept string) error {
	err := tx.listTables(ctx)
	for name := range tx.tables {
		if err == nil && strings.HasPrefix(name, prefix) && name != kept {
			err = tx.DropTable(ctx, name)
		}
	}
	return err
}
