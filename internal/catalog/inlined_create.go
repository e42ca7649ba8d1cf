package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// The extension makes an inlined table when it first needs one, but then leaves out its row in ducklake_schema_versions.
// Without that, it reads the rows by the table's first columns, and caches the whole lake of that day as the later version.

// addInlinedTable makes the one for a table's new columns, as the extension does, unless their rows cannot be inlined.
func (c *Commit) addInlinedTable(ctx context.Context, table, schemaVersion int64, columns []Column) error {
	names := c.format.Inlined
	definitions := []string{names.RowID + " BIGINT", names.Begin + " BIGINT", names.End + " BIGINT"}
	for _, column := range columns {
		sqlType, _ := c.storeInlined(c.sql.Location(), column.Name, strings.ReplaceAll(column.SQLType(), " WITH TIME ZONE", "TZ"))
		if sqlType == "" || c.Settings().Format().IsReserved(column.Name) || column.Contains("geometry") || column.NeedsNewerDuckDB() {
			return nil
		}
		definitions = append(definitions, engine.Ident(column.Name)+" "+sqlType)
	}
	name := names.DataTable(table, schemaVersion)
	if err := c.sql.CreateTable(ctx, name, strings.Join(definitions, ", ")); err != nil {
		return err
	}
	rows := backend.NewRows("ducklake_inlined_data_tables", "table_id", "table_name", "schema_version")
	return c.sql.InsertRows(ctx, rows.Add(table, name, schemaVersion))
}

// SchemaVersion is a row of ducklake_schema_versions.
type SchemaVersion struct{ Begin, Version, TableID int64 }

// MissingSchemaVersions returns the rows that inlined tables lack.
func (i Inlined) MissingSchemaVersions(ctx context.Context) ([]SchemaVersion, error) {
	const query = `
		SELECT coalesce(max(v.begin_snapshot), min(t.begin_snapshot)), i.schema_version, i.table_id
		FROM ducklake_inlined_data_tables i JOIN ducklake_table t USING (table_id)
		LEFT JOIN ducklake_schema_versions v ON v.table_id = i.table_id AND v.schema_version <= i.schema_version
		GROUP BY ALL HAVING max(v.schema_version) IS DISTINCT FROM i.schema_version ORDER BY ALL`
	missing, err := engine.Collect(ctx, i.sql.Conn, query, func(v *SchemaVersion) []any { return []any{&v.Begin, &v.Version, &v.TableID} })
	if err != nil {
		return nil, problem.During("read the schema versions", err)
	}
	for n, version := range missing {
		first := i.sql.Native(fmt.Sprintf("SELECT min(snapshot_id) AS id FROM %s WHERE schema_version = %d",
			i.sql.NativeTable("ducklake_snapshot"), version.Version))
		// Where every snapshot of the version has expired, any with the same columns serves.
		query := fmt.Sprintf("SELECT coalesce(id::BIGINT, %d) FROM %s", version.Begin, first)
		if err := i.sql.Get(ctx, query, &missing[n].Begin); err != nil {
			return nil, problem.During("read the schema versions", err)
		}
	}
	return missing, nil
}

// AddMissingSchemaVersions writes [Inlined.MissingSchemaVersions].
func (i Inlined) AddMissingSchemaVersions(ctx context.Context) error {
	missing, err := i.MissingSchemaVersions(ctx)
	if err != nil {
		return err
	}
	rows := backend.NewRows("ducklake_schema_versions", "begin_snapshot", "schema_version", "table_id")
	for _, v := range missing {
		rows.Add(v.Begin, v.Version, v.TableID)
	}
	return i.sql.InsertRows(ctx, rows)
}
