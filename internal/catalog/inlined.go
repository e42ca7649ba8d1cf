package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// InlinedTable is a catalog table that holds small inserts into one version of a table.
// Each row has its id, the snapshots that inserted and deleted it, and that version's columns.
type InlinedTable struct {
	TableID int64
	Name    string
	// Version is the snapshot whose columns it has.
	Version int64
}

// Tables returns the inlined tables of the given tables, or of all if none is named, oldest first.
func (i Inlined) Tables(ctx context.Context, tables ...int64) ([]InlinedTable, error) {
	query := `
		SELECT i.table_id, i.table_name, coalesce(max(v.begin_snapshot), min(t.begin_snapshot)) AS version
		FROM ducklake_inlined_data_tables i JOIN ducklake_table t USING (table_id)
		LEFT JOIN ducklake_schema_versions v ON v.table_id = i.table_id AND v.schema_version <= i.schema_version
		WHERE ` + OfTables("i", tables) + ` GROUP BY ALL ORDER BY version`
	listed, err := engine.Collect(ctx, i.sql.Conn, query, func(t *InlinedTable) []any { return []any{&t.TableID, &t.Name, &t.Version} })
	if err != nil {
		return nil, problem.During("list the inlined tables", err)
	}
	var existing []InlinedTable
	for _, table := range listed {
		has, err := i.sql.Has(ctx, table.Name)
		if err != nil {
			return nil, err
		}
		if has {
			existing = append(existing, table)
		}
	}
	return existing, nil
}

// InlinedRows is the rows of one inlined table that were inserted up to a snapshot, deleted or not.
type InlinedRows struct {
	InlinedTable
	UpTo int64
	// Tally is over the snapshots that inserted and deleted them.
	Tally                       Tally
	FirstRowID, LastRowID       int64
	FirstInserted, LastInserted int64
	// Skipped are the ids of rows whose deleted versions are left out, of which there are SkippedVersions in all.
	Skipped         []int64
	SkippedVersions int64
	// Definition is that of the inlined table's columns, or "" if it is not known.
	Definition string
}

// Count is the number of rows that are not left out.
func (r InlinedRows) Count() int64 { return r.Tally.Rows - r.SkippedVersions }

// AnyDeleted reports whether one of the rows has been deleted or updated.
func (r InlinedRows) AnyDeleted() bool { return r.Tally.Ends > 0 }

func (r InlinedRows) condition(names format.Inlined) string {
	inserted := fmt.Sprint(names.Begin, " <= ", r.UpTo)
	if len(r.Skipped) == 0 {
		return inserted
	}
	return fmt.Sprintf("%s AND (%s IS NULL OR %s NOT IN (%s))", inserted, names.End, names.RowID, engine.Integers(r.Skipped))
}

// Rows returns, by table, the inlined tables that hold rows from up to a snapshot.
// It leaves out the deleted versions of a row that has more than so many.
func (i Inlined) Rows(ctx context.Context, tables []int64, upTo, mostVersions int64) (map[int64][]InlinedRows, error) {
	all, err := i.sumRows(ctx, tables, upTo)
	all = slices.DeleteFunc(all, func(rows InlinedRows) bool { return rows.Tally.Rows == 0 })
	if err != nil || len(all) == 0 {
		return nil, problem.During("count the inlined rows", err)
	}
	names := i.tx.format.Inlined
	var queries []string
	for n, rows := range all {
		if rows.Tally.Rows > mostVersions && rows.AnyDeleted() {
			queries = append(queries, fmt.Sprintf(`
				SELECT %d AS n, %s, count(*) AS versions FROM %s
				WHERE %s IS NOT NULL AND %s GROUP BY %[2]s HAVING count(*) > %[6]d`,
				n, names.RowID, i.sql.NativeTable(rows.Name), names.End, rows.condition(names), mostVersions))
		}
	}
	err = i.sql.SelectUnion(ctx, queries, func(row engine.Row) error {
		var n int
		var id, versions int64
		err := row.Scan(&n, &id, &versions)
		all[n].Skipped = append(all[n].Skipped, id)
		all[n].SkippedVersions += versions
		return err
	})
	if err != nil {
		return nil, problem.During("count the versions of inlined rows", err)
	}
	definitions, err := i.sql.Definitions(ctx)
	byTable := map[int64][]InlinedRows{}
	for _, rows := range all {
		rows.Definition = definitions[rows.Name]
		byTable[rows.TableID] = append(byTable[rows.TableID], rows)
	}
	return byTable, problem.During("read the inlined tables' columns", err)
}

func (i Inlined) sumRows(ctx context.Context, tables []int64, upTo int64) ([]InlinedRows, error) {
	listed, err := i.Tables(ctx, tables...)
	if err != nil {
		return nil, err
	}
	empty, err := i.sql.SurelyEmpty(ctx)
	if err != nil {
		return nil, err
	}
	names := i.tx.format.Inlined
	var all []InlinedRows
	var queries []string
	for _, table := range listed {
		if empty[table.Name] {
			continue
		}
		queries = append(queries, fmt.Sprintf("SELECT %d AS n, %s AS row_id, %s AS id, %s AS ended FROM %s",
			len(all), names.RowID, names.Begin, names.End, i.sql.NativeTable(table.Name)))
		all = append(all, InlinedRows{InlinedTable: table, UpTo: upTo})
	}
	const extent = ", min(row_id) AS d, max(row_id) AS e, min(id) AS f, max(id) AS g"
	return all, i.sql.SumTables(ctx, tallyColumns("")+extent, fmt.Sprint("id <= ", upTo), queries, func(row engine.Row) error {
		var n int
		var r InlinedRows
		err := row.Scan(&n, &r.Tally.Rows, &r.Tally.IDs, &r.Tally.Ends, &r.FirstRowID, &r.LastRowID, &r.FirstInserted, &r.LastInserted)
		r.InlinedTable = all[n].InlinedTable
		r.UpTo = upTo
		all[n] = r
		return err
	})
}

// InlinedRowsFrom is a FROM item, for any connection, with the rows as they are when it is read. Its columns are
// the row id, the snapshots that inserted and deleted the row, and the inlined table's own columns, which are given.
func (c *Catalog) InlinedRowsFrom(rows InlinedRows, columns []Column) string {
	names := c.format().Inlined
	values := []string{names.RowID, names.Begin, names.End}
	for _, column := range columns {
		values = append(values, c.inlinedValue(column))
	}
	// The union fails if the inlined table has a column that would otherwise be lost.
	table := "(FROM " + c.db.Table(rows.Name) + " UNION ALL SELECT NULL" + strings.Repeat(", NULL", len(values)-1) + " WHERE false)"
	return "(SELECT " + strings.Join(values, ", ") + " FROM " + table + " WHERE " + rows.condition(names) + ")"
}

// removeRows drops no table that a client may know, which would then fail for good.
func (i Inlined) removeRows(ctx context.Context, all []InlinedRows) error {
	if len(all) == 0 {
		return nil
	}
	superseded, err := i.unlistSuperseded(ctx, all)
	if err != nil {
		return problem.During("remove inlined rows", err)
	}
	var statements []string
	for _, rows := range all {
		if !slices.Contains(superseded, rows.Name) {
			statements = append(statements, i.removal(rows))
		}
	}
	err = i.sql.Local().Unoptimized(ctx, func() error {
		if err := i.sql.DropTables(ctx, superseded...); err != nil {
			return err
		}
		return i.sql.NativeExec(ctx, statements...)
	})
	return problem.During("remove inlined rows", err)
}

// unlistSuperseded returns the tables that lose all their rows and will get no more, since a later version has its own.
// The extension's flush drops those too. Here that takes a catalog without any client.
func (i Inlined) unlistSuperseded(ctx context.Context, all []InlinedRows) ([]string, error) {
	var emptied []string
	for _, rows := range all {
		if i.takesAll(rows) {
			emptied = append(emptied, rows.Name)
		}
	}
	if len(emptied) == 0 || !i.sql.HasNoClient() || !i.tx.format.Extension {
		return nil, nil
	}
	return engine.Column[string](ctx, i.sql.Conn, `
		DELETE FROM ducklake_inlined_data_tables i
		WHERE list_contains([`+engine.Literals(emptied)+`], table_name)
		  AND schema_version < (SELECT max(schema_version) FROM ducklake_inlined_data_tables WHERE table_id = i.table_id)
		RETURNING table_name`)
}

// takesAll reports whether [Files.CheckInputs] has found no other row in the table.
func (i Inlined) takesAll(rows InlinedRows) bool {
	total, counted := i.tx.inlinedTotals[rows.Name]
	return counted && total == rows.Count()
}

// removal is the statement that takes rows out of their inlined table.
func (i Inlined) removal(rows InlinedRows) string {
	table, chosen := i.sql.NativeTable(rows.Name), rows.condition(i.tx.format.Inlined)
	// DuckDB keeps 256 KiB in memory for each table with deletes. No client can be attached to an exclusive catalog, so
	// there a table is made again of the rows that stay. A newer format may have types that such a copy would change.
	remake := i.sql.Location().IsExclusive() && i.tx.format.Extension
	switch {
	case !remake:
		return "DELETE FROM " + table + " WHERE " + chosen
	case i.takesAll(rows) && rows.Definition != "":
		return "CREATE OR REPLACE TABLE " + table + " (" + rows.Definition + ")"
	}
	return "CREATE OR REPLACE TABLE " + table + " AS FROM " + table + " WHERE (" + chosen + ") IS NOT TRUE"
}
