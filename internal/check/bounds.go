package check

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
)

// tableBounds is what the catalog states of one column of a table, by which DuckDB skips whole filters.
type tableBounds struct {
	column catalog.Column
	stated catalog.ColumnStats
	// hasNulls is what the catalog says, and needed what it would have to say.
	hasNulls sql.NullBool
	needed   catalog.ColumnStats
	// present has the least and the greatest value that a deep check has found in live files and inlined rows.
	present catalog.ColumnStats
	// narrow means that a retained file has values outside: live that the present table does, and past that an earlier one did.
	narrow, live, past bool
}

// readBounds reads the tables' bounds, and holds them against those that the catalog states of their files.
func (c *checker) readBounds(ctx context.Context, tx *catalog.Tx) error {
	all, err := audit.Of(tx).Bounds(ctx)
	if err != nil {
		return err
	}
	c.bounds = map[int64][]*tableBounds{}
	present := map[int64][]catalog.Column{}
	for _, b := range all {
		if present[b.TableID] == nil {
			present[b.TableID] = catalog.Flatten(c.columns[b.TableID].At(catalog.Present))
		}
		columns := present[b.TableID]
		at := slices.IndexFunc(columns, func(column catalog.Column) bool { return column.ID == b.Stats.ColumnID })
		// The extension neither keeps these two types' bounds true nor reads them.
		if at < 0 || columns[at].Contains("interval", "timetz") {
			continue
		}
		bounds := &tableBounds{column: columns[at], stated: b.Stats, hasNulls: b.HasNulls, needed: b.Stats}
		c.bounds[b.TableID] = append(c.bounds[b.TableID], bounds)
	}
	if !c.options.Deep { // which goes by the values themselves
		return c.coverStated(ctx, tx)
	}
	if err := c.findUnbounded(ctx, tx); err != nil {
		return err
	}
	if tx.Settings().Format().HasExactBounds() && len(c.misnamed) == 0 {
		c.neverDeletedFrom, err = audit.Of(tx).NeverDeletedFrom(ctx)
	}
	return err
}

func (c *checker) coverStated(ctx context.Context, tx *catalog.Tx) error {
	type key struct {
		table int64
		live  bool
	}
	var groups []catalog.FileGroup
	places := map[key]int{}
	for _, file := range c.stored {
		if file.isDelete {
			continue
		}
		k := key{file.TableID, !file.End.Valid}
		if _, known := places[k]; !known {
			places[k] = len(groups)
			groups = append(groups, catalog.FileGroup{Columns: c.columns[k.table].At(catalog.Present)})
		}
		group := &groups[places[k]]
		group.Files = append(group.Files, catalog.DataFile{File: file.File})
	}
	sums, err := tx.Stats().Sum(ctx, groups)
	if err != nil {
		return err
	}
	for k, place := range places {
		for _, b := range c.bounds[k.table] {
			sum := sums[place][b.column.ID]
			for i := range sum.Lows {
				b.cover(catalog.ColumnStats{Min: sum.Lows[i], Max: sum.Highs[i]}, k.live)
			}
		}
	}
	return nil
}

// cover widens what the catalog would have to say, so that it takes in a file's values.
func (b *tableBounds) cover(held catalog.ColumnStats, live bool) {
	if live {
		b.present = datafile.Extend(b.column.Type, b.present, held)
	}
	hidesNulls := b.hasNulls.Valid && !b.hasNulls.Bool && held.Nulls.V > 0
	hidesNaN := b.stated.HasNaN.Valid && !b.stated.HasNaN.Bool && held.HasNaN.Bool
	if !hidesNulls && !hidesNaN && !datafile.Exceeds(b.column.Type, b.stated, held) {
		return
	}
	b.narrow = true
	b.live = b.live || live
	b.past = b.past || !live
	b.needed = datafile.Widen(b.column.Type, b.needed, held)
	b.needed.ColumnID = b.column.ID
	b.needed.Nulls.V += held.Nulls.V
}

// reportBounds reports the table statistics that exclude values which a retained file holds.
func (c *checker) reportBounds(context.Context) error {
	for _, table := range slices.Sorted(maps.Keys(c.bounds)) {
		for _, b := range c.bounds[table] {
			if !b.narrow {
				continue
			}
			f := Finding{
				Code:     "narrow_statistics",
				Severity: Warning,
				Table:    c.name(table),
				Problem:  "the table's bounds for " + catalog.DisplayName(b.column.Name) + " leave out values that it holds",
				Affects: "a plain DuckDB that filters or groups by it gets wrong answers about the past; " +
					"lakectl's own reads of the past are right",
				fix: inCatalog(repair.WidenBounds{TableID: table, Bounds: b.needed}),
			}
			// DuckDB would answer min and max with the values of the past.
			if b.past && c.session.Catalog.Settings.Format().HasExactBounds() {
				f.fix = inCatalog(repair.ForgetBounds{TableID: table, ColumnID: b.column.ID})
			}
			if b.live {
				f.Affects = "a query that filters or groups by it may miss rows"
			}
			c.report(f)
		}
	}
	return nil
}
