package state

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var copies = backend.LazyTable{
	Name:       "lakectl_copy",
	Definition: "kind VARCHAR NOT NULL, place VARCHAR NOT NULL, table_id BIGINT, snapshot_id BIGINT NOT NULL",
}

// The kinds of [Copy].
const (
	PublishedCopy = "published_copy"
	ExportCopy    = "export"
)

// Copy is rows that lakectl has written outside the lake, for an erasure to name.
type Copy struct {
	Kind, Place string
	// Table is NULL for all of them.
	Table catalog.Optional
	// Snapshot was the newest when the rows were read.
	Snapshot int64
}

// Copies returns them all.
func Copies(ctx context.Context, tx *catalog.Tx) ([]Copy, error) {
	return collect(ctx, tx, copies, "SELECT kind, place, table_id, snapshot_id FROM lakectl_copy ORDER BY place",
		func(c *Copy) []any { return []any{&c.Kind, &c.Place, &c.Table, &c.Snapshot} })
}

// PutCopy replaces the record of the same place. It returns [catalog.ErrUnchanged] if that says the same.
func PutCopy(ctx context.Context, tx *catalog.Tx, c Copy) error {
	all, err := Copies(ctx, tx)
	if err != nil {
		return err
	}
	if slices.Contains(all, c) {
		return catalog.ErrUnchanged
	}
	if _, err := remove(ctx, tx, copies, "place = "+engine.Literal(c.Place)); err != nil {
		return err
	}
	return insert(ctx, tx, copies, []any{c.Kind, c.Place, c.Table, c.Snapshot})
}
