package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/units"
)

// DuckDB 2.0 answers min and max from the bounds that a lake calls exact, and makes a table's bounds of its files'.

// checkRowGroups holds the count that the catalog has against the file's footer.
func (c *checker) checkRowGroups(ctx context.Context, file *storedFile) error {
	if !file.RowGroups.Valid || file.broken || file.changed() {
		return nil
	}
	described, err := footer.ReadWithKey(ctx, c.session.Storage, file.Path, file.Key)
	if errors.Is(err, footer.ErrDamaged) { // DuckDB has read the file, so it is Puffin, or beyond this reader's limits.
		return nil
	}
	if err != nil || described.RowGroups == file.RowGroups.V {
		return err
	}
	found := catalog.Some(described.RowGroups)
	c.report(Finding{
		Code:     "wrong_row_group_count",
		Severity: Warning,
		Table:    c.name(file.TableID),
		Path:     file.Path,
		Problem:  fmt.Sprintf("the file has %s, where the catalog says %d", units.Plural(found.V, "row group"), file.RowGroups.V),
		Affects:  "readers that go by the count plan their scans badly",
		fix:      inCatalog(repair.CorrectSizes{File: file.File, IsDeleteFile: file.isDelete, RowGroups: found}),
	})
	return nil
}

func (c *checker) checkRowGroupCounts(ctx context.Context) error {
	for _, file := range c.stored {
		if err := c.checkRowGroups(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// checkExactness finds a file's bounds that take in its values, and pass for values of it though they are none.
func (c *checker) checkExactness(file *storedFile, columns []catalog.Column, stated []catalog.ColumnStats, held datafile.Measured) {
	if !c.session.Catalog.Settings.Format().HasExactBounds() {
		return
	}
	var names []string
	var right []catalog.ColumnStats
	for _, column := range columns {
		at := slices.IndexFunc(stated, func(s catalog.ColumnStats) bool { return s.ColumnID == column.ID })
		if at >= 0 && datafile.FalselyExact(column.Type, stated[at], held.Stats[column.ID]) {
			names = append(names, catalog.DisplayName(column.Name))
			right = append(right, held.Stats[column.ID])
		}
	}
	if len(right) == 0 {
		return
	}
	f := Finding{
		Code:     "inexact_statistics",
		Severity: Warning,
		Table:    c.name(file.TableID),
		Path:     file.Path,
		Problem:  "the file's bounds for " + strings.Join(names, ", ") + " count as exact, and are not values of it",
		Affects:  "DuckDB 2.0 may come to answer min and max with them",
		Advice:   adviceAccept,
	}
	if file.intact() || c.options.AcceptChangedFiles {
		f.Advice = adviceRepair
		f.fix = inCatalog(repair.CorrectStatistics{File: file.File, Stats: right})
	}
	c.report(f)
}

// reportInexactBounds finds the same in the bounds of a table from which DuckDB answers. It follows a deep check of all its rows.
func (c *checker) reportInexactBounds(context.Context) error {
	for _, table := range slices.Sorted(maps.Keys(c.bounds)) {
		unread := func(f *storedFile) bool { return f.TableID == table && !f.isDelete && !f.measured }
		if !c.neverDeletedFrom[table] || slices.ContainsFunc(c.stored, unread) {
			continue
		}
		for _, b := range c.bounds[table] {
			if b.narrow || !datafile.FalselyExact(b.column.Type, b.stated, b.present) {
				continue
			}
			c.report(Finding{
				Code:    "inexact_statistics",
				Table:   c.name(table),
				Problem: "the table's bounds for " + catalog.DisplayName(b.column.Name) + " count as exact, and are not values of it",
				Affects: "DuckDB 2.0 answers min and max with them",
				fix:     inCatalog(repair.ForgetBounds{TableID: table, ColumnID: b.column.ID}),
			})
		}
	}
	return nil
}
