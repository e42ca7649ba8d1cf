package format

import (
	"slices"
	"strings"
)

var v1_1 = Format{
	Version: "1.1",
	Inlined: Inlined{
		DataPrefix:     v1_0.Inlined.DataPrefix,
		DeletePrefix:   v1_0.Inlined.DeletePrefix,
		RowID:          "_ducklake_row_id",
		Begin:          "_ducklake_begin_snapshot",
		End:            "_ducklake_end_snapshot",
		ReservedPrefix: "_ducklake_",
		VariantAsBytes: true,
	},
	Changes:          v1_0.Changes,
	Transforms:       slices.Concat(v1_0.Transforms, strings.Fields(`epoch_year epoch_month epoch_day epoch_hour`)),
	PuffinContainers: true,
	// DuckDB 1.5 stores a time_ns as text, and fails on Parquet's own type for it.
	Unreadable: []string{"timestamptz_ns", "time_ns"},
	// It stores a NULL as a value that says null, and cuts zoned nanoseconds to microseconds.
	Altered: []string{"variant"},
	Added:   addedIn1_1,
	Tables:  withAdded(v1_0.Tables, addedIn1_1),
}

var addedIn1_1 = []Column{
	{"ducklake_schema", "parent_schema_id", "BIGINT"},

	{"ducklake_data_file", "row_group_count", "BIGINT"},
	{"ducklake_delete_file", "row_group_count", "BIGINT"},

	{"ducklake_file_column_stats", "min_is_exact", "BOOLEAN"},
	{"ducklake_file_column_stats", "max_is_exact", "BOOLEAN"},
	{"ducklake_table_column_stats", "min_is_exact", "BOOLEAN"},
	{"ducklake_table_column_stats", "max_is_exact", "BOOLEAN"},

	{"ducklake_view_column_tag", "view_id", "BIGINT"},
	{"ducklake_view_column_tag", "column_name", "VARCHAR"},
	{"ducklake_view_column_tag", "begin_snapshot", "BIGINT"},
	{"ducklake_view_column_tag", "end_snapshot", "BIGINT"},
	{"ducklake_view_column_tag", "key", "VARCHAR"},
	{"ducklake_view_column_tag", "value", "VARCHAR"},
}
