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
func (f Files) NameMappings(ctx context.Context, ids []int64) (map[int64]NameMapping, error) {
	mappings := map[int64]NameMapping{}
	if len(ids) == 0 {
		return mappings, nil
	}
	err := f.sql.Select(ctx, `
		SELECT mapping_id, column_id, parent_column, source_name, target_field_id, coalesce(is_partition::BOOLEAN, false)
		FROM ducklake_name_mapping WHERE `+engine.Among("mapping_id", ids)+` ORDER BY column_id`,
		func(row engine.Row) error {
			var id int64
			var m MappedField
			err := row.Scan(&id, &m.ID, &m.Parent, &m.Source, &m.ColumnID, &m.FromPath)
			mappings[id] = append(mappings[id], m)
			return err
		})
	return mappings, err
}
