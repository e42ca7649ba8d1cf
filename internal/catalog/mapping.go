package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// NameMapping tells which column each field of a foreign file holds. It overrides the file's field ids.
type NameMapping []MappedField

// MappedField is a row of ducklake_name_mapping.
type MappedField struct {
	ID       int64 // unique within the mapping
	Parent   Optional
	Source   string // the field's name in the file
	ColumnID int64
	// FromPath means that the value is in a Source=value folder of the file's path.
	FromPath bool
}

// NameMappings returns the mappings with the given ids.
func (tx *Tx) NameMappings(ctx context.Context, ids []int64) (map[int64]NameMapping, error) {
	mappings := map[int64]NameMapping{}
	if len(ids) == 0 {
		return mappings, nil
	}
	err := tx.Select(ctx, `
		SELECT mapping_id, column_id, parent_column, source_name, target_field_id, coalesce(is_partition::BOOLEAN, false)
		FROM ducklake_name_mapping WHERE `+engine.Among("mapping_id", ids)+` ORDER BY column_id`,
		func(row engine.Row) error {
			var id int64
			var f MappedField
			err := row.Scan(&id, &f.ID, &f.Parent, &f.Source, &f.ColumnID, &f.FromPath)
			mappings[id] = append(mappings[id], f)
			return err
		})
	return mappings, err
}

// Rows returns the mapping as a row of ducklake_column_mapping and rows of ducklake_name_mapping.
func (m NameMapping) Rows(id, table int64) (mapping []any, fields [][]any) {
	for _, f := range m {
		fields = append(fields, []any{id, f.ID, f.Source, f.ColumnID, f.Parent, f.FromPath})
	}
	return []any{id, table, "map_by_name"}, fields
}
