package session

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Dump copies one consistent state of the catalog to a DuckDB file in a folder, and returns what opens that.
// It calls inspect, unless that is nil, on the same state.
func (s *Session) Dump(ctx context.Context, dir string, inspect func(*catalog.Tx) error) (Config, error) {
	config := Config{
		Location:  catalog.LocalDuckDB(filepath.Join(dir, "lake.ducklake")),
		Writable:  true,
		AnyFormat: true,
		Engine:    s.Config.Engine,
	}
	e, err := engine.Open(config.Engine)
	if err != nil {
		return config, err
	}
	if err := errors.Join(catalog.Create(ctx, e, config.Location, dir, false), e.Close()); err != nil {
		return config, err
	}
	return config, s.Catalog.Dump(ctx, config.Location.Path, func(tx *catalog.Tx) error {
		if err := tx.State().CheckVersion(ctx); err != nil || inspect == nil {
			return err
		}
		return inspect(tx)
	})
}
