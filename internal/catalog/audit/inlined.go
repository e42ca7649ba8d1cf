package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// MissingInlinedTables returns those that the catalog lists, and that are not among the existing ones.
func (a Audit) MissingInlinedTables(ctx context.Context, existing []catalog.InlinedTable) ([]catalog.InlinedTable, error) {
	const query = "SELECT table_id, table_name FROM ducklake_inlined_data_tables SEMI JOIN ducklake_table USING (table_id)"
	listed, err := engine.Collect(ctx, a.sql.Conn, query, func(t *catalog.InlinedTable) []any { return []any{&t.TableID, &t.Name} })
	if err != nil {
		return nil, problem.During("list the inlined tables", err)
	}
	exists := make(map[string]bool, len(existing))
	for _, table := range existing {
		exists[table.Name] = true
	}
	return slices.DeleteFunc(listed, func(table catalog.InlinedTable) bool { return exists[table.Name] }), nil
}

// InlinedTableAt names the inlined table that a table would have at a schema version, and counts its rows if it exists.
func (a Audit) InlinedTableAt(ctx context.Context, table, schemaVersion int64) (name string, rows int64, err error) {
	name = a.names.DataTable(table, schemaVersion)
	if has, err := a.sql.Has(ctx, name); !has || err != nil {
		return name, 0, err
	}
	rows, err = a.countRows(ctx, name, "true")
	return name, rows, err
}

// HasRows reports whether an inlined table has any, deleted or not.
func (a Audit) HasRows(ctx context.Context, table catalog.InlinedTable) (has bool, err error) {
	err = a.sql.Get(ctx, "SELECT EXISTS (FROM "+engine.Ident(table.Name)+")", &has)
	return has, problem.During("read "+table.Name, err)
}

// NullRows counts the inlined rows that have NULL in a column.
func (a Audit) NullRows(ctx context.Context, table catalog.InlinedTable, column catalog.Column) (int64, error) {
	return a.countRows(ctx, table.Name, engine.Ident(column.Name)+" IS NULL")
}

// GarbledRows counts the inlined rows in which the extension has stored a struct's field as the SQL that would make it.
func (a Audit) GarbledRows(ctx context.Context, table catalog.InlinedTable, column catalog.Column) (int64, error) {
	if !column.Contains("struct") || a.sql.Location().InlinesAsDuckDB() {
		return 0, nil
	}
	const cast = `: CAST\('[^']*' AS [A-Z_ ]+\)`
	return a.countRows(ctx, table.Name, fmt.Sprintf("regexp_matches(%s::VARCHAR, %s)", engine.Ident(column.Name), engine.Literal(cast)))
}

func (a Audit) countRows(ctx context.Context, table, condition string) (rows int64, err error) {
	err = a.sql.Get(ctx, "SELECT count(*) FROM "+engine.Ident(table)+" WHERE "+condition, &rows)
	return rows, problem.During("read "+table, err)
}

// The exports are tables in the engine's memory, which any connection can read once the transaction has ended.

// ExportInlinedDeletes has every inlined delete of the lake: of_table, file, pos and snapshot.
func (a Audit) ExportInlinedDeletes(ctx context.Context) (string, error) {
	inlined, err := inventory.FindInlined(ctx, a.tx)
	if err != nil {
		return "", err
	}
	query := "SELECT table_id AS of_table, data_file_id AS file, pos, begin_snapshot AS snapshot FROM " + inlined.Deletes
	exported, err := a.sql.Export(ctx, "lakectl_check_inlined_deletes", query)
	return exported, problem.During("read the inlined deletes", err)
}

// ExportInlinedRowIDs has every inlined row that is not deleted: of_table and id.
func (a Audit) ExportInlinedRowIDs(ctx context.Context) (string, error) {
	inlined, err := inventory.FindInlined(ctx, a.tx)
	if err != nil {
		return "", err
	}
	query := "SELECT table_id AS of_table, row_id AS id FROM " + inlined.Rows + " r WHERE " + catalog.VisibleAt("r", catalog.Present)
	exported, err := a.sql.Export(ctx, "lakectl_check_inlined_ids", query)
	return exported, problem.During("read the ids of inlined rows", err)
}

// ExportInlinedRows has 1 for a live row and 0 for a deleted one, and then the given columns in the lake's types.
// Each inlined table has an export of its own, which the caller drops.
func (a Audit) ExportInlinedRows(ctx context.Context, table catalog.InlinedTable, columns []catalog.Column) (string, error) {
	values := []string{"(" + a.names.End + " IS NULL)::BIGINT AS live"}
	for i, column := range columns {
		value := backend.ReadInlined(a.sql.Location(), engine.Ident(table.Name, column.Name), column.SQLType())
		values = append(values, fmt.Sprintf("%s AS value_%d", value, i))
	}
	query := "SELECT " + strings.Join(values, ", ") + " FROM " + engine.Ident(table.Name)
	exported, err := a.sql.Export(ctx, "lakectl_check_"+table.Name, query)
	return exported, problem.During("read "+table.Name, err)
}
