package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// sorted returns from with an ORDER BY for the table's sort order, or "" if there is none that applies.
func (w *Writer) sorted(ctx context.Context, columns []catalog.Column, from string) string {
	keyed, applies := w.keyed(ctx, columns, from)
	if !applies {
		return ""
	}
	return keyed.From + " ORDER BY " + strings.Join(keyed.Order, ", ") + ", " + datafile.RowID
}

// keyed adds the table's sort keys to rows, if it has a sort order that applies to them.
func (w *Writer) keyed(ctx context.Context, columns []catalog.Column, from string) (_ plan.Keyed, applies bool) {
	if len(w.Table.SortOrder) == 0 {
		return plan.Keyed{}, false
	}
	keyed := w.Table.Keyed(columns, from)
	// Order is only an aid to reading, so one that needs a macro or a newer field must not stop maintenance.
	err := w.tools.Conn.Exec(ctx, "DESCRIBE FROM "+keyed.From)
	if err != nil && ctx.Err() == nil {
		note := fmt.Sprintf("Rows of %s were written unsorted, since its sort order does not apply to them: %v", w.Table, err)
		if !slices.Contains(w.Notes, note) {
			w.Notes = append(w.Notes, note)
		}
	}
	return keyed, err == nil
}
