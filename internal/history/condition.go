package history

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// condition is a user's SQL on a table's columns and its rowid.
type condition struct {
	text    string
	table   catalog.Table
	columns []resultset.Column
}

// filter follows FROM, with those of some rows that meet the condition.
func (c condition) filter(rows string) string {
	if !slices.ContainsFunc(c.columns, func(column resultset.Column) bool { return engine.SameName(column.Name, "rowid") }) {
		rows = "(SELECT *, " + rowID + " AS rowid FROM " + rows + ")"
	}
	// In this form no scan prunes by it, since bounds and Bloom filters can rule out rows that match. It may end in a comment.
	return rows + " AS " + engine.Ident(c.table.Name) + " WHERE CASE WHEN (" + c.text + "\n) THEN " + rowID + " IS NOT NULL END"
}

// check tries the condition on a row of NULLs, so that a mistake in it is told as such.
func (c condition) check(ctx context.Context, conn *engine.Conn) error {
	if !sqltext.IsFragment(c.text+"\n") || strings.ContainsRune(c.text, 0) {
		return problem.Usage("the condition %q is not one SQL expression", c.text).Hint("check its quotes and parentheses")
	}
	// DuckDB would fold a plain NULL away, and with it a constant that is not of the column's type.
	nulls := each(c.columns, func(column resultset.Column) string {
		return "unnest([NULL::" + column.Type + "]) AS " + engine.Ident(column.Name)
	})
	err := conn.Exec(ctx, "SELECT 1 FROM "+c.filter("(SELECT "+nulls+", 0::BIGINT AS "+rowID+")"))
	if err == nil || ctx.Err() != nil || engine.OutOfMemory(err) {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return problem.Usage("the condition does not apply to %s: %s", c.table, cause).Hint("its columns are %s", displayNames(c.columns))
}

func displayNames(columns []resultset.Column) string {
	return each(columns, func(c resultset.Column) string { return catalog.DisplayName(c.Name) })
}

// stageMatching stages some expressions of the rows that meet a condition.
func (w *workspace) stageMatching(ctx context.Context, c condition, rows, expressions string) (string, error) {
	if err := c.check(ctx, w.conn); err != nil {
		return "", err
	}
	return w.stageUnordered(ctx, "SELECT "+expressions+" FROM "+c.filter(rows))
}
