package twin

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// flattenSchemas gives each nested schema its one name.
func (b *builder) flattenSchemas(ctx context.Context) error {
	names := map[int64]string{}
	for _, schema := range b.schemas {
		if schema.Name.IsNested() {
			names[schema.ID] = schema.Name.Flat()
		}
	}
	return b.set(ctx, "ducklake_schema", "schema_name", "schema_id", names)
}

// flattenChanges does so in the log, where the names of schemas that are long gone may stand.
func (b *builder) flattenChanges(ctx context.Context) error {
	if !b.needs.log {
		return nil
	}
	flattened := map[int64]string{}
	const query = `SELECT snapshot_id, changes_made FROM ducklake_snapshot_changes WHERE contains(changes_made, '"."')`
	err := b.conn.Select(ctx, query, func(row engine.Row) error {
		var snapshot int64
		var changes string
		err := row.Scan(&snapshot, &changes)
		flattened[snapshot] = flatChanges(changes)
		return err
	})
	if err != nil {
		return err
	}
	return b.set(ctx, "ducklake_snapshot_changes", "changes_made", "snapshot_id", flattened)
}

func flatChanges(text string) string {
	var entries []string
	for _, change := range catalog.ParseChanges(text) {
		parts := engine.SplitIdent(change.Object)
		last := len(parts) - 1
		switch {
		case change.Kind == catalog.CreatedSchema:
			change.Object = engine.Ident(catalog.SchemaOf(parts...).Flat())
		case last > 1:
			change.Object = engine.Ident(catalog.SchemaOf(parts[:last]...).Flat(), parts[last])
		}
		entries = append(entries, change.Kind+":"+change.Object)
	}
	return strings.Join(entries, ",")
}
