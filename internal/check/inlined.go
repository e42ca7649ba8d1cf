package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// checkInlined looks at the rows that the catalog itself holds.
func (c *checker) checkInlined(ctx context.Context, tx *catalog.Tx) error {
	existing, err := tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	missing, err := audit.Of(tx).MissingInlinedTables(ctx, existing)
	if err != nil {
		return err
	}
	for _, table := range missing {
		c.report(Finding{
			Code:    "missing_inlined_table",
			Table:   c.name(table.TableID),
			Problem: "the catalog lists " + table.Name + " but has no such table",
			Affects: "the table cannot be read, and any rows that were inlined there are gone",
			Advice:  "copy it from a backup of the catalog, or give it up by " + audit.UnlistInlinedTable,
		})
	}
	if err := c.checkInlinedNames(ctx, tx, existing); err != nil {
		return err
	}
	for _, table := range existing {
		if table.Name == c.misfit || slices.Contains(c.misnamed, table) {
			continue
		}
		for _, column := range c.columns[table.TableID].At(table.Version) {
			if err := c.checkInlinedColumn(ctx, tx, table, column); err != nil {
				return err
			}
		}
		if err := c.copyInlined(ctx, tx, table); err != nil {
			return err
		}
		if err := c.checkInlinedPromotions(ctx, tx, table); err != nil {
			return err
		}
	}
	if c.options.Deep && len(c.misnamed) == 0 {
		if c.inlinedRowIDs, err = audit.Of(tx).ExportInlinedRowIDs(ctx); err != nil {
			return err
		}
	}
	return c.checkSchemaVersions(ctx, tx)
}

func (c *checker) checkInlinedNames(ctx context.Context, tx *catalog.Tx, tables []catalog.InlinedTable) (err error) {
	c.misnamed, err = audit.Of(tx).MisnamedInlinedTables(ctx, tables)
	for _, table := range c.misnamed {
		c.report(Finding{
			Code:    "misnamed_inlined_columns",
			Table:   c.name(table.TableID),
			Problem: "the first columns of " + table.Name + " are not named as format " + tx.Settings().Version + " has them",
			Affects: "the table cannot be read; a client of another format may have been attached while the lake was upgraded",
			Advice:  "rename them, in the catalog's database, to " + strings.Join(audit.Of(tx).InlinedColumnNames(), ", "),
		})
	}
	return err
}

func (c *checker) checkSchemaVersions(ctx context.Context, tx *catalog.Tx) error {
	missing, err := tx.Inlined().MissingSchemaVersions(ctx)
	for _, version := range missing {
		c.report(Finding{
			Code:     "missing_schema_version",
			Severity: Warning,
			Table:    c.name(version.TableID),
			Problem: fmt.Sprintf("the catalog does not say which columns the rows have that were inlined at schema version %d",
				version.Version),
			Affects: "the extension reads them by the table's first columns, and may give other tables old columns at that version",
			fix:     inCatalog(repair.AddSchemaVersions{}),
		})
	}
	return err
}

// inlinedCopy is the rows of an inlined table, as the catalog had them when its bounds were read.
type inlinedCopy struct {
	catalog.InlinedTable
	// exported is the result of [audit.Audit.ExportInlinedRows].
	exported string
}

// flatColumns leaves out nested values. They may be garbled, which is a finding of its own.
func flatColumns(columns []catalog.Column) []catalog.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column catalog.Column) bool {
		return len(column.Children) > 0 || column.Contains("variant", "geometry") || column.NeedsNewerDuckDB()
	})
}

// copyInlined keeps the rows for [checker.coverInlined], in a deep check.
func (c *checker) copyInlined(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable) error {
	history := c.columns[table.TableID]
	if !c.options.Deep || len(flatColumns(history.At(catalog.Present))) == 0 {
		return nil
	}
	exported, err := audit.Of(tx).ExportInlinedRows(ctx, table, flatColumns(history.At(table.Version)))
	c.inlinedRows = append(c.inlinedRows, inlinedCopy{table, exported})
	return err
}

// coverInlined holds the tables' bounds against their inlined rows.
func (c *checker) coverInlined(ctx context.Context) error {
	for _, table := range c.inlinedRows {
		history := c.columns[table.TableID]
		older, columns := history.At(table.Version), flatColumns(history.At(catalog.Present))
		// The live rows are measured as if they were file 1, and the deleted ones as file 0.
		stored := []string{datafile.FileID}
		for _, column := range flatColumns(older) {
			stored = append(stored, datafile.Name(column))
		}
		values := []string{datafile.FileID}
		for _, column := range columns {
			values = append(values, datafile.ValueAs(column, older)+" AS "+datafile.Name(column))
		}
		rows := fmt.Sprintf("(SELECT %s FROM %s stored(%s))", strings.Join(values, ", "), table.exported, strings.Join(stored, ", "))
		measured, err := datafile.MeasureRows(ctx, c.conn, columns, rows)
		if err != nil {
			return problem.During("measure the inlined rows of "+c.name(table.TableID), err)
		}
		for live, held := range measured {
			c.unbounded[table.TableID].coverInlined(held)
			for _, b := range c.bounds[table.TableID] {
				b.cover(held.Stats[b.column.ID], live == 1)
			}
		}
		if err := c.conn.Exec(ctx, "DROP TABLE "+table.exported); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkInlinedColumn(ctx context.Context, tx *catalog.Tx, table catalog.InlinedTable, column catalog.Column) error {
	const advice = "run `lakectl flush`, which gets through such rows"
	name := catalog.DisplayName(column.Name)
	garbled, err := audit.Of(tx).GarbledRows(ctx, table, column)
	if err != nil {
		return err
	}
	if garbled > 0 {
		c.report(Finding{
			Code:    "garbled_inlined_rows",
			Table:   c.name(table.TableID),
			Problem: fmt.Sprintf("the extension inlined %s whose struct %s is stored as SQL text", units.Plural(garbled, "row"), name),
			Affects: "DuckDB cannot read the table, or reads wrong values",
			Advice:  advice,
		})
	}
	if column.Nullable || !column.End.Valid {
		return nil
	}
	nulls, err := audit.Of(tx).NullRows(ctx, table, column)
	if nulls > 0 {
		c.report(Finding{
			Code:     "unflushable_rows",
			Severity: Warning,
			Table:    c.name(table.TableID),
			Problem:  fmt.Sprintf("%s is NULL in %s inlined under its old NOT NULL", name, units.Plural(nulls, "row")),
			Affects:  "the extension's own flush and CHECKPOINT fail",
			Advice:   advice,
		})
	}
	return err
}
