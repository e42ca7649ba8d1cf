package format

import "strings"

var v1_0 = Format{
	Version:   "1.0",
	Extension: true,
	Inlined: Inlined{
		DataPrefix:     "ducklake_inlined_data_",
		DeletePrefix:   "ducklake_inlined_delete_",
		RowID:          "row_id",
		Begin:          "begin_snapshot",
		End:            "end_snapshot",
		ReservedPrefix: "_ducklake_internal_",
	},
	Changes: strings.Fields(`
		created_schema dropped_schema created_table dropped_table altered_table created_view dropped_view altered_view
		created_scalar_macro dropped_scalar_macro created_table_macro dropped_table_macro
		inserted_into_table deleted_from_table inlined_insert inlined_delete
		inline_flush flushed_inlined merge_adjacent rewrite_delete compacted_table`),
	// DuckDB 2.0 writes lakes of this format too.
	Unreadable: []string{"timestamptz_ns"},
	Transforms: strings.Fields(`identity year month day hour bucket`),
	Tables: map[string][]string{
		"ducklake_metadata": strings.Fields(`key value scope scope_id`),

		"ducklake_snapshot":         strings.Fields(`snapshot_id snapshot_time schema_version next_catalog_id next_file_id`),
		"ducklake_snapshot_changes": strings.Fields(`snapshot_id changes_made author commit_message commit_extra_info`),
		"ducklake_schema_versions":  strings.Fields(`begin_snapshot schema_version table_id`),

		"ducklake_schema": strings.Fields(`schema_id schema_uuid begin_snapshot end_snapshot schema_name path path_is_relative`),
		"ducklake_table":  strings.Fields(`table_id table_uuid begin_snapshot end_snapshot schema_id table_name path path_is_relative`),
		"ducklake_view":   strings.Fields(`view_id view_uuid begin_snapshot end_snapshot schema_id view_name dialect sql column_aliases`),
		"ducklake_column": strings.Fields(`column_id begin_snapshot end_snapshot table_id column_order column_name column_type
			initial_default default_value nulls_allowed parent_column default_value_type default_value_dialect`),

		"ducklake_macro":      strings.Fields(`schema_id macro_id macro_name begin_snapshot end_snapshot`),
		"ducklake_macro_impl": strings.Fields(`macro_id impl_id dialect sql type`),
		"ducklake_macro_parameters": strings.Fields(`macro_id impl_id column_id parameter_name parameter_type
			default_value default_value_type`),

		"ducklake_tag":        strings.Fields(`object_id begin_snapshot end_snapshot key value`),
		"ducklake_column_tag": strings.Fields(`table_id column_id begin_snapshot end_snapshot key value`),

		"ducklake_partition_info":   strings.Fields(`partition_id table_id begin_snapshot end_snapshot`),
		"ducklake_partition_column": strings.Fields(`partition_id table_id partition_key_index column_id transform`),
		"ducklake_sort_info":        strings.Fields(`sort_id table_id begin_snapshot end_snapshot`),
		"ducklake_sort_expression":  strings.Fields(`sort_id table_id sort_key_index expression dialect sort_direction null_order`),

		"ducklake_data_file": strings.Fields(`data_file_id table_id begin_snapshot end_snapshot file_order path path_is_relative
			file_format record_count file_size_bytes footer_size row_id_start partition_id encryption_key mapping_id partial_max`),
		"ducklake_delete_file": strings.Fields(`delete_file_id table_id begin_snapshot end_snapshot data_file_id path path_is_relative
			format delete_count file_size_bytes footer_size encryption_key partial_max`),
		"ducklake_file_partition_value":         strings.Fields(`data_file_id table_id partition_key_index partition_value`),
		"ducklake_files_scheduled_for_deletion": strings.Fields(`data_file_id path path_is_relative schedule_start`),

		"ducklake_inlined_data_tables": strings.Fields(`table_id table_name schema_version`),
		"ducklake_column_mapping":      strings.Fields(`mapping_id table_id type`),
		"ducklake_name_mapping":        strings.Fields(`mapping_id column_id source_name target_field_id parent_column is_partition`),

		"ducklake_table_stats":        strings.Fields(`table_id record_count next_row_id file_size_bytes`),
		"ducklake_table_column_stats": strings.Fields(`table_id column_id contains_null contains_nan min_value max_value extra_stats`),
		"ducklake_file_column_stats": strings.Fields(`data_file_id table_id column_id column_size_bytes value_count null_count
			min_value max_value contains_nan extra_stats`),
		"ducklake_file_variant_stats": strings.Fields(`data_file_id table_id column_id variant_path shredded_type column_size_bytes
			value_count null_count min_value max_value contains_nan extra_stats`),
	},
}
