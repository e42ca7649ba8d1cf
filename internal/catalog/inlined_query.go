package catalog

import (
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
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
