package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Selector is SQL over the value of a column.
type Selector func(column Column, value string) string

// Scan reads the rows of one inlined table, or of several that are of one plan, and have the same columns and known Definition.
// Each row has its id, the snapshot that inserted it, an expression over the value of each of the
// inlined table's own columns, the snapshot that deleted it, and the index of its inlined table.
func (i Inlined) Scan(ctx context.Context, alike []InlinedRows, columns []Column, expression Selector, each func(engine.Row) error) error {
	names := i.tx.format.Inlined
	values := []string{names.RowID, names.Begin}
	read := []string{names.RowID, names.Begin}
	for _, column := range columns {
		values = append(values, expression(column, i.tx.catalog.inlinedValue(column)))
		read = append(read, engine.Ident(column.Name))
	}
	// The star gives the rest. The scan fails if it also gives a column that would otherwise be lost.
	selection := fmt.Sprintf("SELECT %s, * EXCLUDE (%s)", strings.Join(values, ", "), strings.Join(read, ", "))
	first := alike[0]
	chosen := first.condition(names)
	if len(alike) == 1 {
		return i.sql.Select(ctx, fmt.Sprintf("%s, 0 FROM %s WHERE %s", selection, engine.Ident(first.Name), chosen), each)
	}
	index := "_lakectl_index"
	for slices.ContainsFunc(columns, func(c Column) bool { return engine.SameName(c.Name, index) }) {
		index += "_"
	}
	queries := make([]string, len(alike))
	for n, rows := range alike {
		if rows.Definition == "" || rows.Definition != first.Definition || rows.condition(names) != chosen {
			return errBrokenRule("%s would be read as %s is", rows.Name, first.Name)
		}
		queries[n] = fmt.Sprintf("SELECT *, %d AS %s FROM %s", n, index, i.sql.NativeTable(rows.Name))
	}
	for _, union := range i.sql.NativeUnions(queries) {
		// Otherwise the result has a whole vector for each table, which takes twice the time.
		query := fmt.Sprintf("WITH alike AS MATERIALIZED (FROM %s) %s FROM alike WHERE %s", union, selection, chosen)
		if err := i.sql.Select(ctx, query, each); err != nil {
			return err
		}
	}
	return nil
}

// ScanMany runs work, which calls [Inlined.Scan] and runs no other query.
func (i Inlined) ScanMany(ctx context.Context, work func() error) error {
	return i.sql.Local().Unoptimized(ctx, work)
}
