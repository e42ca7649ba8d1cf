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
		backend.NewRows("ducklake_name_mapping",
			"mapping_id", "column_id", "source_name", "target_field_id", "parent_column", "is_partition"),
	}
}

func (r mappingRows) add(id, table int64, mapping NameMapping) {
	r.mappings.Add(id, table, "map_by_name")
	for _, f := range mapping {
		r.fields.Add(id, f.ID, f.Source, f.ColumnID, f.Parent, f.FromPath)
	}
}

// definitionRows are the rows of schemas and tables that a commit has yet to insert.
type definitionRows struct {
	schemas, tables, versions    *backend.Rows
	columns                      columnRows
	tableTags, columnTags        *backend.Rows
	partitionings, partitionKeys *backend.Rows
	sortOrders, sortKeys         *backend.Rows
	mappings                     mappingRows
}

func newDefinitionRows() definitionRows {
	return definitionRows{
		schemas: backend.NewRows("ducklake_schema",
			"schema_id", "schema_uuid", "begin_snapshot", "schema_name", "path", "path_is_relative", "parent_schema_id"),
		tables: backend.NewRows("ducklake_table",
			"table_id", "table_uuid", "begin_snapshot", "schema_id", "table_name", "path", "path_is_relative"),
		versions:      backend.NewRows("ducklake_schema_versions", "begin_snapshot", "schema_version", "table_id"),
		columns:       newColumnRows(),
		tableTags:     backend.NewRows("ducklake_tag", "object_id", "begin_snapshot", "key", "value"),
		columnTags:    backend.NewRows("ducklake_column_tag", "table_id", "column_id", "begin_snapshot", "key", "value"),
		partitionings: backend.NewRows("ducklake_partition_info", "partition_id", "table_id", "begin_snapshot", "end_snapshot"),
		partitionKeys: backend.NewRows("ducklake_partition_column",
			"partition_id", "table_id", "partition_key_index", "column_id", "transform"),
		sortOrders: backend.NewRows("ducklake_sort_info", "sort_id", "table_id", "begin_snapshot"),
		sortKeys: backend.NewRows("ducklake_sort_expression",
			"sort_id", "table_id", "sort_key_index", "expression", "dialect", "sort_direction", "null_order"),
		mappings: newMappingRows(),
	}
}

func (r *definitionRows) all() []*backend.Rows {
	return []*backend.Rows{
		r.schemas, r.tables, r.versions, r.columns.Rows, r.tableTags, r.columnTags,
		r.partitionings, r.partitionKeys, r.sortOrders, r.sortKeys, r.mappings.mappings, r.mappings.fields,
	}
}
