package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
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
			f := Finding{
				Code: "duplicate_table", Table: table.String(),
				Problem: fmt.Sprintf("the table is listed twice, also as %s, so its columns appear twice. Snapshot %d renamed it and altered it in one transaction, and lost the alteration", old, table.Begin),
				Affects: cannotOpen + c.when(overlap(old.Span, table.Span)),
				Advice:  "remove one of the two rows from ducklake_table",
			}
			if old.Begin < table.Begin {
				if err := c.planRename(ctx, tx, &f, old, table); err != nil {
					return err
				}
			}
			c.report(f)
		} else if old, ok := lastOfName[name]; ok && c.together(old.Span, table.Span) {
			c.report(Finding{
				Code: "duplicate_table_name", Table: table.String(), Problem: fmt.Sprintf("tables %d and %d have the same name", old.ID, table.ID),
				Affects: "one of them cannot be reached " + c.when(overlap(old.Span, table.Span)), Advice: "give one of them another table_name in ducklake_table",
			})
		}
		lastOfID[table.ID], lastOfName[name] = table, table
	}
	return nil
}

// planRename completes the rename. The lost alteration also made an inlined table, whose columns fit no version of the table.
// No schema version can have followed, since no client could open the lake.
func (c *checker) planRename(ctx context.Context, tx *catalog.Tx, f *Finding, old, table catalog.Table) error {
	c.misfit = fmt.Sprintf("ducklake_inlined_data_%d_%d", table.ID, c.latest.SchemaVersion)
	var rows int64
	has, err := tx.Has(ctx, c.misfit)
	if has {
		err = tx.Get(ctx, "SELECT count(*) FROM "+c.misfit, &rows)
	}
	if rows > 0 {
		f.Advice = fmt.Sprintf("that transaction also left %s in the catalog's table %s: copy them out, empty it, and %s", units.Plural(rows, "row"), c.misfit, adviceRepair)
		return err
	}
	f.Advice = adviceRepair + ", which keeps the new name; then alter the table again"
	f.fix = endRow("ducklake_table", table.ID, fmt.Sprintf("begin_snapshot = %d", old.Begin), table.Begin)
	f.fix.edits = append(f.fix.edits, edit{in: "ducklake_inlined_data_tables", where: "table_name = '" + c.misfit + "'"})
	return err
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
			lastOfID[column.ID], lastOfName[name] = column, column
		}
	}
}

func (c *checker) reportColumn(table int64, old, column catalog.Column) {
	f := Finding{
		Code: "duplicate_column", Table: c.name(table), Problem: "the column " + catalog.DisplayName(column.Name) + " is listed twice",
		Affects: cannotOpen + c.when(overlap(old.Span, column.Span)),
	}
	row := fmt.Sprintf("column_id = %d AND begin_snapshot = %d", old.ID, old.Begin)
	switch {
	case old.ID == column.ID && old.Begin < column.Begin:
		f.fix = endRow("ducklake_column", table, row, column.Begin)
	case fmt.Sprint(old) == fmt.Sprint(column):
		f.fix = &fix{table: table, altersTable: true, edits: []edit{{in: "ducklake_column", where: fmt.Sprintf("table_id = %d AND %s", table, row), keepOne: true}}}
	default:
		f.Advice = fmt.Sprintf("decide between the rows of ducklake_column with column_id %d and %d, and rename or remove the other", old.ID, column.ID)
	}
	c.report(f)
}

// endRow ends a version of a table or column where its successor begins.
func endRow(in string, table int64, row string, at int64) *fix {
	return &fix{table: table, altersTable: true, edits: []edit{{
		in: in, where: fmt.Sprintf("table_id = %d AND %s", table, row), set: fmt.Sprintf("end_snapshot = %d", at),
	}}}
}
