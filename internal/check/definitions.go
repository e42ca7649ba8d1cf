package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/units"
)

const cannotOpen = "DuckDB cannot open the lake "

// checkTables finds what the extension leaves when one transaction alters and renames a table.
func (c *checker) checkTables(ctx context.Context, tx *catalog.Tx) error {
	lastOfID, lastOfName := map[int64]catalog.Table{}, map[string]catalog.Table{}
	for _, table := range c.versions {
		name := fmt.Sprint(table.SchemaID, ".", engine.FoldName(table.Name))
		if old, ok := lastOfID[table.ID]; ok && c.together(old.Span, table.Span) {
			if err := c.reportDuplicateTable(ctx, tx, old, table); err != nil {
				return err
			}
		} else if old, ok := lastOfName[name]; ok && c.together(old.Span, table.Span) {
			c.report(Finding{
				Code:    "duplicate_table_name",
				Table:   table.String(),
				Problem: fmt.Sprintf("tables %d and %d have the same name", old.ID, table.ID),
				Affects: "one of them cannot be reached " + c.when(overlap(old.Span, table.Span)),
				Advice:  audit.RenameTableRow,
			})
		}
		lastOfID[table.ID] = table
		lastOfName[name] = table
	}
	return nil
}

func (c *checker) reportDuplicateTable(ctx context.Context, tx *catalog.Tx, old, table catalog.Table) error {
	f := Finding{
		Code:  "duplicate_table",
		Table: table.String(),
		Problem: fmt.Sprintf("the table is listed twice, also as %s, so its columns appear twice. "+
			"Snapshot %d renamed it and altered it in one transaction, and lost the alteration", old, table.Begin),
		Affects: cannotOpen + c.when(overlap(old.Span, table.Span)),
		Advice:  audit.RemoveTableRow,
	}
	if old.Begin >= table.Begin {
		c.report(f)
		return nil
	}
	// The lost alteration also made an inlined table, whose columns fit no version of the table.
	// No schema version can have followed, since no client could open the lake.
	misfit, rows, err := audit.Of(tx).InlinedTableAt(ctx, table.ID, c.latest.SchemaVersion)
	if err != nil {
		return err
	}
	c.misfit = misfit
	if rows > 0 {
		f.Advice = fmt.Sprintf("that transaction also left %s in the catalog's table %s: copy them out, empty it, and %s",
			units.Plural(rows, "row"), misfit, adviceRepair)
	} else {
		f.Advice = adviceRepair + ", which keeps the new name; then alter the table again"
		f.fix = inCatalog(repair.EndTableVersion{Version: old, At: table.Begin, Unlist: misfit})
	}
	c.report(f)
	return nil
}

func (c *checker) checkColumns() {
	for _, table := range slices.Sorted(maps.Keys(c.columns)) {
		columns := slices.SortedStableFunc(slices.Values(c.columns[table]), func(a, b catalog.Column) int { return int(a.Begin - b.Begin) })
		lastOfID, lastOfName := map[int64]catalog.Column{}, map[string]catalog.Column{}
		for _, column := range columns {
			name := fmt.Sprint(column.Parent, engine.FoldName(column.Name))
			if old, ok := lastOfID[column.ID]; ok && c.together(old.Span, column.Span) {
				c.reportColumn(table, old, column)
			} else if old, ok := lastOfName[name]; ok && c.together(old.Span, column.Span) {
				c.reportColumn(table, old, column)
			}
			lastOfID[column.ID] = column
			lastOfName[name] = column
		}
	}
}

func (c *checker) reportColumn(table int64, old, column catalog.Column) {
	f := Finding{
		Code:    "duplicate_column",
		Table:   c.name(table),
		Problem: "the column " + catalog.DisplayName(column.Name) + " is listed twice",
		Affects: cannotOpen + c.when(overlap(old.Span, column.Span)),
	}
	switch {
	case old.ID == column.ID && old.Begin < column.Begin:
		f.fix = inCatalog(repair.EndColumnVersion{TableID: table, Version: old, At: column.Begin})
	case fmt.Sprint(old) == fmt.Sprint(column):
		f.fix = inCatalog(repair.DeduplicateColumn{TableID: table, Version: old})
	default:
		f.Advice = audit.ChooseColumnRow(old.ID, column.ID)
	}
	c.report(f)
}
