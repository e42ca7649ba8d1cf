package twin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// castColumns are those that some database keeps as another type.
var castColumns = map[string]string{
	"snapshot_time":    "TIMESTAMPTZ",
	"path_is_relative": "BOOLEAN",
	"nulls_allowed":    "BOOLEAN",
	"is_partition":     "BOOLEAN",
	"contains_null":    "BOOLEAN",
	"contains_nan":     "BOOLEAN",
	"schema_uuid":      "VARCHAR",
	"table_uuid":       "VARCHAR",
	"view_uuid":        "VARCHAR",
}

// Conditions on the rows of a table.
const (
	allRows = "true"
	noRows  = "false"
	// noTable fails every statement that would use the table.
	noTable = ""
)

func inTwin(table string) string { return engine.Ident(backend.TwinDatabase, "main", table) }

// copyCatalog reads all that the twin takes from the catalog.
func (b *builder) copyCatalog(ctx context.Context, tx *catalog.Tx) error {
	if err := b.readDefinitions(ctx, tx); err != nil {
		return err
	}
	if err := b.findNeeds(ctx, tx); err != nil {
		return err
	}
	b.refuseUnknownTypes(tx.Settings().Format())
	sql := backend.Of(tx)
	var statements []string
	for _, table := range slices.Sorted(maps.Keys(older.Tables)) {
		statements = append(statements, copyTable(sql, table, b.rowsOf(sql, table))...)
	}
	if err := sql.Local().Exec(ctx, strings.Join(statements, ";\n")); err != nil {
		return err
	}
	return b.copyInlined(ctx, tx)
}

func (b *builder) readDefinitions(ctx context.Context, tx *catalog.Tx) (err error) {
	if b.schemas, err = tx.Schemas().Versions(ctx); err != nil {
		return err
	}
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return err
	}
	b.tables = catalog.LastVersions(versions)
	others, err := tx.Views().Names(ctx)
	b.names = slices.Concat(versions, others)
	b.nested = newNestedSchemas(b.schemas, b.names)
	return err
}

// rowsOf is a condition, in native SQL, on the rows of one of the format's tables that the twin gets.
func (b *builder) rowsOf(sql *backend.Tx, table string) string {
	ofTables := noRows
	if len(b.needs.tables) > 0 {
		ofTables = sql.AmongIDs("table_id", b.needs.tables)
	}
	switch table {
	case "ducklake_data_file", "ducklake_delete_file", "ducklake_file_partition_value", "ducklake_column_mapping":
		return ofTables
	case "ducklake_name_mapping":
		return "mapping_id IN (SELECT mapping_id FROM " + sql.NativeTable("ducklake_column_mapping") + " WHERE " + ofTables + ")"
	case "ducklake_file_column_stats": // A file without statistics is read, so those of other columns would only cost time.
		if len(b.needs.columns) == 0 {
			return noRows
		}
		return ofTables + " AND " + sql.AmongIDs("column_id", b.needs.columns)
	case "ducklake_table_column_stats": // The extension would answer min and max from bounds that are not exact.
		return noRows
	case "ducklake_inlined_data_tables", "ducklake_schema_versions": // The twin has its own.
		return noRows
	case "ducklake_sort_info", "ducklake_sort_expression", "ducklake_file_variant_stats": // No read uses them.
		return noRows
	case "ducklake_files_scheduled_for_deletion":
		return noTable
	case "ducklake_snapshot_changes":
		if !b.needs.log {
			return noTable
		}
	}
	return allRows
}

// copyTable returns the statements that copy some rows of a table, with the columns that the twin's format has.
func copyTable(sql *backend.Tx, table, condition string) []string {
	var values []string
	for _, column := range older.Tables[table] {
		value := engine.Ident(column)
		if sqlType := castColumns[column]; sqlType != "" {
			value = fmt.Sprintf("%s::%s AS %[1]s", value, sqlType)
		}
		values = append(values, value)
	}
	query := "SELECT " + strings.Join(values, ", ") + " FROM " + table
	create := func(query string) string {
		return "CREATE OR REPLACE TABLE " + inTwin(table) + " AS " + sql.Localize(query)
	}
	switch condition {
	case noTable:
		return nil
	case allRows:
		return []string{create(query)}
	case noRows:
		return []string{create(query + " LIMIT 0")}
	}
	// The database picks the rows itself. SQLite then gives them as text, which the empty table casts.
	native := "SELECT " + strings.Join(older.Tables[table], ", ") + " FROM " + sql.NativeTable(table) + " WHERE " + condition
	return []string{create(query + " LIMIT 0"), "INSERT INTO " + inTwin(table) + " " + sql.Localize("FROM "+sql.Native(native))}
}
