package check

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/footer"
)

// unboundedTable is an imported one without bounds, which a deep check works out from its rows.
type unboundedTable struct {
	bounds *catalog.TableBounds
	// recorded is the rows that the catalog says it has ever had, and seen those that the bounds cover.
	recorded, seen int64
}

// findUnbounded follows [checker.readBounds].
func (c *checker) findUnbounded(ctx context.Context, tx *catalog.Tx) error {
	c.unbounded = map[int64]*unboundedTable{}
	imports, err := state.Imports(ctx, tx)
	if err != nil || len(imports) == 0 {
		return err
	}
	counts, err := audit.Of(tx).RecordCounts(ctx)
	for _, imported := range imports {
		table := imported.TableID
		if len(c.bounds[table]) == 0 && counts[table] > 0 {
			bounds := catalog.NewTableBounds(c.columns[table].At(catalog.Present), c.columns[table])
			c.unbounded[table] = &unboundedTable{bounds: bounds, recorded: counts[table]}
		}
	}
	return err
}

// coverFile takes the file's stated bounds, since the extension may work the table's out again from those. t may be nil.
func (t *unboundedTable) coverFile(columns []catalog.Column, stated []catalog.ColumnStats, held datafile.Measured) {
	if t == nil {
		return
	}
	var confirmed []catalog.ColumnStats
	for _, s := range stated {
		at := slices.IndexFunc(columns, func(column catalog.Column) bool { return column.ID == s.ColumnID })
		if at < 0 || datafile.Compare(columns[at], s, held.Stats[s.ColumnID]) != datafile.NoDiscrepancy {
			continue
		}
		equal := func(a, b sql.NullString) sql.NullBool {
			order, known := catalog.CompareBounds(columns[at].Type, a, b)
			return sql.NullBool{Bool: known && order == 0, Valid: true}
		}
		values := held.Stats[s.ColumnID]
		s.Nulls, s.HasNaN, s.MinExact, s.MaxExact = values.Nulls, values.HasNaN, equal(s.Min, values.Min), equal(s.Max, values.Max)
		confirmed = append(confirmed, s)
	}
	t.bounds.Add(held.Rows, confirmed)
	t.seen += held.Rows
}

// coverInlined is [unboundedTable.coverFile] for inlined rows.
func (t *unboundedTable) coverInlined(held datafile.Measured) {
	if t == nil {
		return
	}
	tooLong := func(s catalog.ColumnStats) bool {
		return max(len(s.Min.String), len(s.Max.String)) > footer.LongestBound
	}
	t.bounds.Add(held.Rows, slices.DeleteFunc(slices.Collect(maps.Values(held.Stats)), tooLong))
	t.seen += held.Rows
}

// reportMissingBounds comes last, as any fault leaves rows unseen or in doubt.
func (c *checker) reportMissingBounds(context.Context) error {
	if slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Severity == Error }) {
		return nil
	}
	for _, table := range slices.Sorted(maps.Keys(c.unbounded)) {
		t := c.unbounded[table]
		unread := func(file *storedFile) bool { return file.TableID == table && !file.isDelete && !file.measured }
		// With too low a count, DuckDB could take the table for one that has lost no row, and answer min and max with deleted values.
		if t.recorded < t.seen || len(t.bounds.Certain()) == 0 || slices.ContainsFunc(c.stored, unread) {
			continue
		}
		c.report(Finding{
			Code:     "missing_statistics",
			Severity: Warning,
			Table:    c.name(table),
			Problem:  "the imported table has no bounds for its columns",
			Affects:  "answers are right, but a plain DuckDB plans its queries less well, and cannot SET NOT NULL",
			fix:      inCatalog(repair.SetBounds{TableID: table, Bounds: t.bounds.Certain()}),
		})
	}
	return nil
}
