// Package iceberg reads Apache Iceberg tables, format versions 1 to 3, for package migrate. It never writes to them.
package iceberg

import (
	"context"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/catalogs"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/storage"
)

// Source names Iceberg tables.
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

// Find lists the tables, and reads none of them.
func (s Source) Find(ctx context.Context, env foreign.Env) ([]foreign.Found, error) {
	if s.Catalog != "" {
		return s.findInCatalog(ctx, env)
	}
	var all []foreign.Found
	for _, location := range s.Tables {
		found, err := s.findAt(ctx, env.Storage, location)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s Source) findInCatalog(ctx context.Context, env foreign.Env) ([]foreign.Found, error) {
	tables, err := catalogs.Find(ctx, env, s.Catalog, s.Properties, s.Tables)
	if err != nil {
		return nil, err
	}
	found := make([]foreign.Found, len(tables))
	for i, t := range tables {
		found[i] = foreign.Found{
			Namespace: t.Namespace, Name: t.Name, Source: t.String(),
			Open: func(ctx context.Context) (foreign.Reader, error) { return s.openListed(ctx, env.Storage, t) },
		}
	}
	return found, nil
}

func (s Source) openListed(ctx context.Context, store *storage.Client, t catalogs.Table) (foreign.Reader, error) {
	stated, content, err := t.Load(ctx)
	if err != nil {
		return nil, err
	}
	file, err := (&locator{rewrites: longestFirst(s.Rewrites)}).locate(stated)
	if err != nil {
		return nil, err
	}
	if content == nil {
		return s.openFile(ctx, store, file)
	}
	meta, err := metadata.Parse(file, content)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, store, file, meta)
}
