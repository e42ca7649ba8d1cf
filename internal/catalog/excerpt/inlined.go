package excerpt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Conversion is the SQL that reads a user's rows of an older version of their table.
type Conversion struct {
	// Name is what a stored column is called, and Value is a column's value from those.
	Name  func(stored catalog.Column) string
	Value func(column catalog.Column, stored []catalog.Column) string
}

// CheckInlined refuses inlined rows that the dump does not hold in the lake's own types, which its readers expect.
func (d Dump) CheckInlined(ctx context.Context) error {
	tables, err := d.tx.Inlined().HeldAsStored(ctx)
	if err != nil || len(tables) == 0 {
		return err
	}
	return problem.New("%s has inlined rows with a VARIANT or a TIMESTAMPTZ_NS, which lakectl cannot put in a DuckDB file", tables[0]).
		Hint("flush it with DuckDB 2.0 first")
}

// gatherInlined leaves each table one inlined table, with its live rows in today's columns.
func (d Dump) gatherInlined(ctx context.Context, latest catalog.Snapshot, conversion Conversion) error {
	inlined, err := d.tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	histories, err := d.tx.Tables().Columns(ctx)
	if err != nil {
		return err
	}
	tables, err := d.tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return err
	}
	if _, err := d.sql.Delete(ctx, "ducklake_inlined_data_tables", "true"); err != nil {
		return err
	}
	byTable := map[int64][]catalog.InlinedTable{}
	for _, old := range inlined {
		byTable[old.TableID] = append(byTable[old.TableID], old)
	}
	for _, table := range tables {
		var queries []string
		for _, old := range byTable[table.ID] {
			// [Dump.CheckInlined] has seen that such a one is empty.
			if slices.ContainsFunc(histories[table.ID].At(old.Version), d.tx.Inlined().IsHeldAsStored) {
				continue
			}
			queries = append(queries, d.liveRows(old, histories[table.ID], conversion))
		}
		if len(queries) == 0 {
			continue
		}
		columns := histories[table.ID].At(catalog.Present)
		if err := d.storeInlined(ctx, table, columns, latest.SchemaVersion, strings.Join(queries, " UNION ALL ")); err != nil {
			return err
		}
	}
	return nil
}

// liveRows is a query for those of an inlined table, in today's columns.
func (d Dump) liveRows(old catalog.InlinedTable, history catalog.ColumnHistory, conversion Conversion) string {
	older := history.At(old.Version)
	stored := []string{d.names.RowID}
	for _, column := range older {
		stored = append(stored, engine.Ident(column.Name)+" AS "+conversion.Name(column))
	}
	values := []string{d.names.RowID, "0::BIGINT AS " + d.names.Begin, "NULL::BIGINT AS " + d.names.End}
	for _, column := range history.At(catalog.Present) {
		values = append(values, conversion.Value(column, older)+" AS "+engine.Ident(column.Name))
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s WHERE %s IS NULL)",
		strings.Join(values, ", "), strings.Join(stored, ", "), engine.Ident(old.Name), d.names.End)
}

// storeInlined makes an inlined table of a query's rows, if there are any.
func (d Dump) storeInlined(ctx context.Context, table catalog.Table, columns []catalog.Column, schemaVersion int64, query string) error {
	if err := d.sql.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_gathered AS "+query); err != nil {
		return err
	}
	var rows int64
	if err := d.sql.Get(ctx, "SELECT count(*) FROM lakectl_gathered", &rows); err != nil || rows == 0 {
		return err
	}
	for _, column := range columns {
		if slices.Contains([]string{d.names.RowID, d.names.Begin, d.names.End}, engine.FoldName(column.Name)) {
			return problem.New("%s has inlined rows, and a column %s, which no inlined table can have", table, column.Name).
				Hint("run `lakectl flush` first")
		}
	}
	name := d.names.DataTable(table.ID, schemaVersion)
	if err := d.sql.Exec(ctx, "CREATE OR REPLACE TABLE "+name+" AS FROM lakectl_gathered ORDER BY "+d.names.RowID); err != nil {
		return err
	}
	listing := backend.NewRows("ducklake_inlined_data_tables", "table_id", "table_name", "schema_version")
	return d.sql.InsertRows(ctx, listing.Add(table.ID, name, schemaVersion))
}

// InlinedDelete is a row of a data file that a snapshot has deleted.
type InlinedDelete struct{ Position, Snapshot int64 }

// InlinedDeletes returns those of the tables, by data file and in order.
func (d Dump) InlinedDeletes(ctx context.Context, tables []int64) (map[int64][]InlinedDelete, error) {
	byFile := map[int64][]InlinedDelete{}
	for _, table := range tables {
		name := d.names.DeleteTable(table)
		has, err := d.sql.Has(ctx, name)
		if err != nil {
			return nil, err
		}
		if !has {
			continue
		}
		err = d.sql.Select(ctx, "SELECT file_id, row_id, begin_snapshot FROM "+name+" ORDER BY ALL", func(row engine.Row) error {
			var file int64
			var deleted InlinedDelete
			err := row.Scan(&file, &deleted.Position, &deleted.Snapshot)
			byFile[file] = append(byFile[file], deleted)
			return err
		})
		if err != nil {
			return nil, problem.During("read "+name, err)
		}
	}
	return byFile, nil
}
