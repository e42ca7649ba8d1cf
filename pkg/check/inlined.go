package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/units"
)

// checkInlined looks at the rows that the catalog itself holds.
func (c *checker) checkInlined(ctx context.Context, tx *catalog.Tx) error {
	existing, err := tx.InlinedTables(ctx)
	if err != nil {
		return err
	}
	listed, err := engine.Collect(ctx, tx.Conn, "SELECT table_id, table_name FROM ducklake_inlined_data_tables SEMI JOIN ducklake_table USING (table_id)",
		func(t *catalog.InlinedTable) []any { return []any{&t.TableID, &t.Name} })
	if err != nil {
		return err
	}
	for _, table := range listed {
		if !slices.ContainsFunc(existing, func(t catalog.InlinedTable) bool { return t.Name == table.Name }) {
			c.report(Finding{
				Code: "missing_inlined_table", Table: c.name(table.TableID), Problem: "the catalog lists " + table.Name + " but has no such table",
				Affects: "the table cannot be read, and any rows that were inlined there are gone",
				Advice:  "copy it from a backup of the catalog, or give it up by deleting its row from ducklake_inlined_data_tables",
			})
		}
	}
	for _, table := range existing {
		if table.Name == c.misfit {
			continue
		}
		for _, column := range c.columns[table.TableID].At(table.Version) {
			if err := c.checkInlinedColumn(ctx, tx, table, column); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) checkInlinedColumn(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable, column catalog.Column) error {
	f := Finding{Table: c.name(table.TableID), Advice: "run `lakectl flush`, which gets through such rows"}
	name, value := catalog.DisplayName(column.Name), engine.Ident(column.Name)
	rowsWhere := func(condition string) (n int64, err error) {
		err = tx.Get(ctx, "SELECT count(*) FROM "+engine.Ident(table.Name)+" WHERE "+condition, &n)
		return n, err
	}
	if column.Contains("struct") && c.session.Catalog.Location.Kind != catalog.DuckDB {
		n, err := rowsWhere(fmt.Sprintf(`regexp_matches(%s::VARCHAR, ': CAST\(''[^'']*'' AS [A-Z_ ]+\)')`, value))
		if err != nil {
			return err
		}
		if n > 0 {
			f.Code, f.Problem = "garbled_inlined_rows", fmt.Sprintf("the extension inlined %s whose struct %s is stored as SQL text", units.Plural(n, "row"), name)
			f.Affects = "DuckDB cannot read the table, or reads wrong values"
			c.report(f)
		}
	}
	if column.Nullable || !column.End.Valid {
		return nil
	}
	n, err := rowsWhere(value + " IS NULL")
	if n > 0 {
		f.Code, f.Severity, f.Problem = "unflushable_rows", Warning, fmt.Sprintf("%s is NULL in %s inlined under its old NOT NULL", name, units.Plural(n, "row"))
		f.Affects = "the extension's own flush and CHECKPOINT fail"
		c.report(f)
	}
	return err
}
