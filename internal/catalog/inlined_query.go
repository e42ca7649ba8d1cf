package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Query is SQL, for this transaction, with all rows of an inlined table. Each has its id,
// the snapshots that inserted and deleted it, and the given ones of the table's own columns as the lake's types.
func (i Inlined) Query(table InlinedTable, columns []Column) string {
	names := i.tx.format.Inlined
	values := []string{names.RowID + "::BIGINT", names.Begin + "::BIGINT", names.End + "::BIGINT"}
	for _, column := range columns {
		values = append(values, "CAST("+i.tx.catalog.inlinedValue(column)+" AS "+column.SQLType()+")")
	}
	return "SELECT " + strings.Join(values, ", ") + " FROM " + engine.Ident(table.Name)
}

// LiveWhere returns the ids of the rows that are not deleted and meet a condition. name says what that calls each of the columns.
func (i Inlined) LiveWhere(
	ctx context.Context, table InlinedTable, columns []Column, name func(Column) string, condition string,
) ([]int64, error) {
	names := []string{"id", "inserted", "deleted"}
	for _, column := range columns {
		names = append(names, name(column))
	}
	query := fmt.Sprintf("SELECT id FROM (%s) inlined(%s) WHERE if(deleted IS NULL, %s, false)",
		i.Query(table, columns), strings.Join(names, ", "), condition)
	ids, err := engine.Column[int64](ctx, i.sql.Conn, query)
	return ids, problem.During("read the inlined rows", err)
}
