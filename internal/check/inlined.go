package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/units"
)

// checkInlined looks at the rows that the catalog itself holds.
func (c *checker) checkInlined(ctx context.Context, tx *catalog.Tx) error {
	existing, err := tx.Inlined().Tables(ctx)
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
		if err := c.coverInlined(ctx, tx, table); err != nil {
			return err
		}
		if err := c.checkInlinedPromotions(ctx, tx, table); err != nil {
			return err
		}
	}
	return c.checkSchemaVersions(ctx, tx)
}

func (c *checker) checkSchemaVersions(ctx context.Context, tx *catalog.Tx) error {
	missing, err := tx.Inlined().MissingSchemaVersions(ctx)
	for _, version := range missing {
		c.report(Finding{
			Code: "missing_schema_version", Severity: Warning, Table: c.name(version.TableID),
			Problem: fmt.Sprintf("the catalog does not say which columns the rows have that were inlined at schema version %d", version.Version),
			Affects: "the extension reads them by the table's first columns, and may give other tables old columns at that version",
			fix:     &fix{addsSchemaVersions: true},
		})
	}
	return err
}

// coverInlined holds a table's bounds against its inlined rows, in a deep check.
func (c *checker) coverInlined(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable) error {
	if !c.options.Deep {
		return nil
	}
	older := c.columns[table.TableID].At(table.Version)
	// Nested values may be garbled, which is a finding of its own.
	flat := func(column catalog.Column) bool {
		return len(column.Children) == 0 && !column.Contains("variant", "geometry")
	}
	stored := []string{"(end_snapshot IS NULL)::BIGINT AS " + datafile.FileID}
	for _, column := range older {
		if flat(column) {
			stored = append(stored, tx.InlinedValue(column)+" AS "+datafile.Name(column))
		}
	}
	var columns []catalog.Column
	values := []string{datafile.FileID}
	for _, column := range c.columns[table.TableID].At(catalog.Present) {
		if flat(column) {
			columns, values = append(columns, column), append(values, datafile.ValueAs(column, older)+" AS "+datafile.Name(column))
		}
	}
	if len(columns) == 0 {
		return nil
	}
	rows := fmt.Sprintf("(SELECT %s FROM (SELECT %s FROM %s))", strings.Join(values, ", "), strings.Join(stored, ", "), engine.Ident(table.Name))
	measured, err := datafile.MeasureRows(ctx, tx.Conn, columns, rows)
	for live, held := range measured {
		for _, b := range c.bounds[table.TableID] {
			b.cover(held.Stats[b.column.ID], live == 1)
		}
	}
	return err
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
