package catalog

import (
	"cmp"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
)

type columnRows struct{ *backend.Rows }

func newColumnRows() columnRows {
	return columnRows{backend.NewRows("ducklake_column",
		"column_id", "begin_snapshot", "end_snapshot", "table_id", "column_order", "column_name", "column_type",
		"initial_default", "default_value", "nulls_allowed", "parent_column", "default_value_type", "default_value_dialect")}
}

// add takes one column or field, without its children. The extension orders them by id unless Order is set.
func (r columnRows) add(table int64, c Column) {
	r.Add(c.ID, c.Begin, c.End, table, cmp.Or(c.Order, c.ID), c.Name, c.Type,
		c.InitialDefault, c.Default, c.Nullable, c.Parent, c.DefaultType, "duckdb")
}

type mappingRows struct{ mappings, fields *backend.Rows }

func newMappingRows() mappingRows {
	return mappingRows{
		backend.NewRows("ducklake_column_mapping", "mapping_id", "table_id", "type"),
		backend.NewRows("ducklake_name_mapping", "mapping_id", "column_id", "source_name", "target_field_id", "parent_column", "is_partition"),
	}
}

func (r mappingRows) add(id, table int64, mapping NameMapping) {
	r.mappings.Add(id, table, "map_by_name")
	for _, f := range mapping {
		r.fields.Add(id, f.ID, f.Source, f.ColumnID, f.Parent, f.FromPath)
	}
}
