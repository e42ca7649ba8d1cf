package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// sorted returns from with an ORDER BY for the table's sort order, or "" if there is none that applies.
func (w *Writer) sorted(ctx context.Context, columns []catalog.Column, from string) string {
	if len(w.Table.SortOrder) == 0 {
		return ""
	}
	// The expressions use today's names, and may use a column that is newer than these rows.
	var named, keys, order []string
	for _, column := range w.Table.Columns.At(catalog.Present) {
		value := datafile.InitialDefault(column)
		if slices.ContainsFunc(columns, func(c catalog.Column) bool { return c.ID == column.ID }) {
			value = datafile.Name(column)
		}
		named = append(named, value+" AS "+engine.Ident(column.Name))
	}
	for i, key := range w.Table.SortOrder {
		keys = append(keys, fmt.Sprintf("(%s) AS _lakectl_key%d", key.Expression, i))
		order = append(order, fmt.Sprintf("_lakectl_key%d %s", i, key.Direction()))
	}
	sorted := fmt.Sprintf("(SELECT *, %s FROM (SELECT *, %s FROM %s)) ORDER BY %s, %s",
		strings.Join(keys, ", "), strings.Join(named, ", "), from, strings.Join(order, ", "), datafile.RowID)
	// Order is only an aid to reading, so one that needs a macro or a newer field must not stop maintenance.
	if err := w.tools.Conn.Exec(ctx, "DESCRIBE FROM "+sorted); err != nil {
		if ctx.Err() == nil {
			note := fmt.Sprintf("Rows of %s were written unsorted, since its sort order does not apply to them: %v", w.Table, err)
			w.Notes = append(w.Notes, note)
		}
		return ""
	}
	return sorted
}
