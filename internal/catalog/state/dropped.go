package state

import (
	"context"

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
	return collect(ctx, tx, droppedNames, "SELECT object_id, schema_name, name, dropped_in FROM lakectl_dropped", droppedFields)
}

func droppedFields(t *catalog.Table) []any { return []any{&t.ID, &t.Schema, &t.Name, &t.End} }

// saveDroppedNames comes before an expiry removes objects. It saves the names of
// those that the given snapshots ended, and forgets those ended by the expired.
func saveDroppedNames(ctx context.Context, tx *catalog.Tx, droppedIn, expired []int64) error {
	ended, err := engine.Collect(ctx, backend.Of(tx).Conn, `
		SELECT id, coalesce(schema_name, ''), name, o.end_snapshot FROM (
			SELECT table_id AS id, schema_id, table_name AS name, end_snapshot FROM ducklake_table
			UNION ALL SELECT view_id, schema_id, view_name, end_snapshot FROM ducklake_view
			UNION ALL SELECT macro_id, schema_id, macro_name, end_snapshot FROM ducklake_macro
			UNION ALL SELECT schema_id, NULL, schema_name, end_snapshot FROM ducklake_schema
		) o LEFT JOIN ducklake_schema USING (schema_id) WHERE `+engine.Among("o.end_snapshot", droppedIn), droppedFields)
	if err != nil {
		return err
	}
	ids, rows := make([]int64, len(ended)), make([][]any, len(ended))
	for i, object := range ended {
		ids[i] = object.ID
		rows[i] = []any{object.ID, object.Schema, object.Name, object.End}
	}
	if _, err := remove(ctx, tx, droppedNames, engine.Among("dropped_in", expired)+" OR "+engine.Among("object_id", ids)); err != nil {
		return err
	}
	return insert(ctx, tx, droppedNames, rows...)
}
