// Package iceberg reads Apache Iceberg tables, format versions 1 to 3, for
// package migrate, and never writes to those. It also exports a lake's tables as Iceberg: see [PlanExport].
package iceberg

import (
	"context"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/session"
)

// Source names Iceberg tables. It is a migrate.Source.
type Source struct {
	// Tables are metadata files, table folders or warehouse folders. With a
	// Catalog they are names such as "sales.orders", "sales.*" or "*".
	Tables []string
	// Catalog is "rest:URL", "glue:" or "sql:URI", or empty.
	Catalog string
	// Properties configure the catalog, by Iceberg's names: warehouse, token, credential, and so on.
	Properties map[string]string
	// Rewrites say where files are now that lie outside a moved table's folder.
	Rewrites []Rewrite
}

// Rewrite replaces the folder Old with New in every path that a table states.
type Rewrite struct{ Old, New string }

// Find is for package migrate to call, and is no part of the API.
func (s Source) Find(ctx context.Context, lake *session.Session) ([]foreign.Found, error) {
	if s.Catalog != "" {
		return s.findInCatalog(ctx, lake)
	}
	var all []foreign.Found
	for _, location := range s.Tables {
		found, err := s.findAt(ctx, lake.Storage, location)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
