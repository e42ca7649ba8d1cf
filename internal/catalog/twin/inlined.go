package twin

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// The extension reads an inlined table by the names that the columns have at the first snapshot of its schema version,
// and then matches them by id. A user's column may now have a name that the twin's format reserves, such as row_id.
// So each inlined table gets a schema version after the end of history, at which the columns are named after their ids.

// endOfHistory is later than any real snapshot, and higher than any real schema version.
const endOfHistory = 1 << 48

// inlinedCopy is an inlined table that has rows.
type inlinedCopy struct {
	catalog.InlinedTable
	columns []catalog.Column
}

// noColumn stands in for the columns of rows that are only counted. No table has its id.
var noColumn = catalog.Column{ID: 1 << 30, Type: "int32"}

func nameByID(column catalog.Column) string { return fmt.Sprint("c", column.ID) }

// copyInlined copies the inlined rows and deletes of the tables that are needed.
func (b *builder) copyInlined(ctx context.Context, tx *catalog.Tx) error {
	if len(b.needs.tables) == 0 {
		return nil
	}
	tables, err := tx.Inlined().Tables(ctx, b.needs.tables...)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := b.copyInlinedRows(ctx, tx, table); err != nil {
			return fmt.Errorf("read the inlined rows of %s: %w", b.tables[table.TableID], err)
		}
	}
	for _, table := range b.needs.tables {
		if err := copyInlinedDeletes(ctx, backend.Of(tx), table); err != nil {
			return fmt.Errorf("read the inlined deletes of %s: %w", b.tables[table], err)
		}
	}
	return nil
}

func (b *builder) copyInlinedRows(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable) error {
	if b.refusals[table.TableID] != nil {
		return nil
	}
	var columns []catalog.Column
	if !b.onlyCounts() {
		columns = b.columns[table.TableID].At(table.Version)
	}
	names := []string{older.Inlined.RowID, older.Inlined.Begin, older.Inlined.End}
	for _, column := range columns {
		names = append(names, nameByID(column))
	}
	sql := backend.Of(tx)
	err := sql.Local().Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TABLE %s (%s) AS %s",
		inTwin(table.Name), strings.Join(names, ", "), sql.Localize(tx.Inlined().Query(table, columns))))
	if err != nil {
		return err
	}
	var rows int64
	if err := sql.Local().Get(ctx, "SELECT count(*) FROM "+inTwin(table.Name), &rows); err != nil || rows == 0 {
		return err
	}
	if len(columns) == 0 {
		columns = []catalog.Column{noColumn}
	}
	b.inlined = append(b.inlined, inlinedCopy{table, columns})
	return nil
}

func copyInlinedDeletes(ctx context.Context, sql *backend.Tx, table int64) error {
	name := older.Inlined.DeleteTable(table)
	if has, err := sql.Has(ctx, name); !has || err != nil {
		return err
	}
	query := "SELECT file_id, row_id, begin_snapshot FROM " + engine.Ident(name)
	return sql.Local().Exec(ctx, "CREATE OR REPLACE TABLE "+inTwin(name)+" AS "+sql.Localize(query))
}

// describeInlined ends history, and registers each inlined table under a schema version of its own.
func (b *builder) describeInlined(ctx context.Context) error {
	if len(b.inlined) == 0 {
		return nil
	}
	if err := b.endHistory(ctx); err != nil {
		return err
	}
	schemas := backend.NewRows("ducklake_schema", "schema_id", "schema_uuid", "begin_snapshot", "schema_name")
	schemas.Add(endOfHistory, "", endOfHistory, "main")
	tables := backend.NewRows("ducklake_table", "table_id", "table_uuid", "begin_snapshot", "end_snapshot", "schema_id", "table_name")
	columns := backend.NewRows("ducklake_column", "table_id", "begin_snapshot", "end_snapshot",
		"column_id", "column_order", "parent_column", "column_name", "column_type", "nulls_allowed")
	versions := backend.NewRows("ducklake_schema_versions", "table_id", "begin_snapshot", "schema_version")
	registered := backend.NewRows("ducklake_inlined_data_tables", "table_id", "table_name", "schema_version")
	earlier := map[int64]int64{}
	for _, inlined := range b.inlined {
		table := inlined.TableID
		version := endOfHistory + earlier[table]
		earlier[table]++
		tables.Add(table, "", version, version+1, endOfHistory, fmt.Sprint("t", table))
		versions.Add(table, version, version)
		registered.Add(table, inlined.Name, version)
		for order, column := range catalog.Flatten(inlined.columns) {
			if !column.Parent.Valid {
				column.Name = nameByID(column)
			}
			columns.Add(table, version, version+1, column.ID, order, column.Parent, column.Name, column.Type, true)
		}
	}
	for _, rows := range []*backend.Rows{schemas, tables, columns, versions, registered} {
		if err := rows.InsertInto(ctx, b.conn, backend.TwinDatabase+".main"); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) endHistory(ctx context.Context) error {
	const end = "UPDATE ducklake_%s SET end_snapshot = %d WHERE end_snapshot IS NULL"
	var statements []string
	for _, table := range []string{"schema", "table", "column", "view", "macro", "partition_info"} {
		statements = append(statements, fmt.Sprintf(end, table, endOfHistory))
	}
	return b.conn.Exec(ctx, strings.Join(statements, "; "))
}
