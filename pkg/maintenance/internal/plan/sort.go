package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// Keyed is rows with the keys that they are sorted by.
type Keyed struct {
	// From is a FROM item with the rows' own columns and one for each key.
	From string
	// Keys name those columns, and Order has each with its direction.
	Keys, Order []string
}

// Keyed adds the table's sort keys to rows that have the given columns. The SQL may not bind, as when a key needs a macro.
func (t *Table) Keyed(columns []catalog.Column, from string) Keyed {
	// The expressions use today's names, and may use a column that is newer than these rows.
	var named, values []string
	for _, column := range t.Columns.At(catalog.Present) {
		value := datafile.InitialDefault(column)
		if slices.ContainsFunc(columns, func(c catalog.Column) bool { return c.ID == column.ID }) {
			value = datafile.Name(column)
		}
		named = append(named, value+" AS "+engine.Ident(column.Name))
	}
	var keyed Keyed
	for i, key := range t.SortOrder {
		name := fmt.Sprint("_lakectl_key", i)
		values = append(values, "("+key.Expression+") AS "+name)
		keyed.Keys = append(keyed.Keys, name)
		keyed.Order = append(keyed.Order, name+" "+key.Direction())
	}
	keyed.From = fmt.Sprintf("(SELECT *, %s FROM (SELECT *, %s FROM %s))", strings.Join(values, ", "), strings.Join(named, ", "), from)
	return keyed
}
