package audit

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// MisnamedInlinedTables returns those whose first columns are not named as the lake's format has them.
func (a Audit) MisnamedInlinedTables(ctx context.Context, tables []catalog.InlinedTable) ([]catalog.InlinedTable, error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	columns, err := a.sql.Columns(ctx, names)
	if err != nil {
		return nil, err
	}
	wanted := a.InlinedColumnNames()
	return slices.DeleteFunc(slices.Clone(tables), func(table catalog.InlinedTable) bool {
		found := columns[table.Name]
		return slices.Equal(found[:min(len(found), len(wanted))], wanted)
	}), nil
}

// InlinedColumnNames are those of the columns that come before an inlined row's own.
func (a Audit) InlinedColumnNames() []string {
	return []string{a.names.RowID, a.names.Begin, a.names.End}
}

// NeverDeletedFrom returns the tables whose stored row count is that of their present rows.
// DuckDB takes that to mean that their bounds are those of the present rows.
func (a Audit) NeverDeletedFrom(ctx context.Context) (map[int64]bool, error) {
	totals, err := inventory.CountTables(ctx, a.tx, catalog.Present)
	if err != nil {
		return nil, err
	}
	counts, err := a.RecordCounts(ctx)
	tables := map[int64]bool{}
	for table, rows := range counts {
		tables[table] = rows == totals[table].Rows() && totals[table].DeletedRows == 0
	}
	return tables, err
}

// RecordCounts returns how many rows each table has ever had, if any.
func (a Audit) RecordCounts(ctx context.Context) (map[int64]int64, error) {
	counts := map[int64]int64{}
	const query = "SELECT table_id, record_count FROM ducklake_table_stats WHERE record_count > 0"
	err := a.sql.Select(ctx, query, func(row engine.Row) error {
		var table, rows int64
		err := row.Scan(&table, &rows)
		counts[table] = rows
		return err
	})
	return counts, problem.During("read the tables' row counts", err)
}
