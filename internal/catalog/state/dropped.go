package state

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var droppedNames = backend.LazyTable{
	Name:       "lakectl_dropped",
	Definition: "object_id BIGINT NOT NULL, schema_name VARCHAR NOT NULL, name VARCHAR NOT NULL, dropped_in BIGINT NOT NULL",
}

// DroppedNames returns the tables, views, macros and schemas whose catalog rows
// expiry may have removed while the snapshot that dropped them remains. That snapshot names them only by id.
func DroppedNames(ctx context.Context, tx *catalog.Tx) ([]catalog.Table, error) {
	type row struct {
		catalog.Table
		schema string
	}
	rows, err := collect(ctx, tx, droppedNames, "SELECT object_id, schema_name, name, dropped_in FROM lakectl_dropped",
		func(r *row) []any { return []any{&r.ID, &r.schema, &r.Name, &r.End} })
	objects := make([]catalog.Table, len(rows))
	for i, r := range rows {
		objects[i] = r.Table
		objects[i].Schema = catalog.SchemaOfFlat(r.schema)
	}
	return objects, err
}

// saveDroppedNames comes before an expiry removes objects. It saves the names of
// those that the given snapshots ended, and forgets those ended by the expired.
func saveDroppedNames(ctx context.Context, tx *catalog.Tx, droppedIn, expired []int64) error {
	tables, err := tx.Tables().Versions(ctx)
	if err != nil {
		return err
	}
	others, err := tx.Views().Names(ctx)
	if err != nil {
		return err
	}
	var ids []int64
	var rows [][]any
	for _, object := range slices.Concat(tables, others) {
		if object.End.Valid && slices.Contains(droppedIn, object.End.V) {
			ids = append(ids, object.ID)
			rows = append(rows, []any{object.ID, object.Schema.Flat(), object.Name, object.End})
		}
	}
	if _, err := remove(ctx, tx, droppedNames, engine.Among("dropped_in", expired)+" OR "+engine.Among("object_id", ids)); err != nil {
		return err
	}
	return insert(ctx, tx, droppedNames, rows...)
}
