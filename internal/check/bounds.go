package check

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// tableBounds is a row of ducklake_table_column_stats, by which DuckDB skips whole filters.
type tableBounds struct {
	table  int64
	column catalog.Column
	stated catalog.ColumnStats
	// hasNulls is what the row says, and needed what it would have to say.
	hasNulls sql.NullBool
	needed   catalog.ColumnStats
	// narrow means that a retained file has values outside, and live that the present table does.
	narrow, live bool
}

// readBounds reads the tables' bounds, and holds them against those that the catalog states of their files.
func (c *checker) readBounds(ctx context.Context, tx *catalog.Tx) error {
	rows, err := engine.Collect(ctx, tx.Conn,
		"SELECT table_id, column_id, contains_null::BOOLEAN, contains_nan::BOOLEAN, min_value, max_value FROM ducklake_table_column_stats ORDER BY 1, 2",
		func(b *tableBounds) []any {
			return []any{&b.table, &b.column.ID, &b.hasNulls, &b.stated.HasNaN, &b.stated.Min, &b.stated.Max}
		})
	if err != nil {
		return err
	}
	c.bounds = map[int64][]*tableBounds{}
	present := map[int64][]catalog.Column{}
	for _, b := range rows {
		if present[b.table] == nil {
			present[b.table] = catalog.Flatten(c.columns[b.table].At(catalog.Present))
		}
		at := slices.IndexFunc(present[b.table], func(column catalog.Column) bool { return column.ID == b.column.ID })
		// The extension neither keeps these two types' rows true nor reads them.
		if at >= 0 && !present[b.table][at].Contains("interval", "timetz") {
			b.column, b.needed = present[b.table][at], b.stated
			c.bounds[b.table] = append(c.bounds[b.table], &b)
		}
	}
	if c.options.Deep { // which goes by the values themselves
		return nil
	}
	return c.coverStated(ctx, tx)
}

func (c *checker) coverStated(ctx context.Context, tx *catalog.Tx) error {
	type key struct {
		table int64
		live  bool
	}
	var groups [][]catalog.DataFile
	places := map[key]int{}
	for _, file := range c.stored {
		if file.isDelete {
			continue
		}
		k := key{file.TableID, !file.End.Valid}
		if _, known := places[k]; !known {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], catalog.DataFile{File: file.File})
	}
	sums, err := tx.Stats().Sum(ctx, groups)
	for k, place := range places {
		for _, b := range c.bounds[k.table] {
			sum := sums[place][b.column.ID]
			for i := range sum.Lows {
				b.cover(catalog.ColumnStats{Min: sum.Lows[i], Max: sum.Highs[i]}, k.live)
			}
		}
	}
	return err
}

// cover widens what the row would have to say, so that it takes in a file's values.
func (b *tableBounds) cover(held catalog.ColumnStats, live bool) {
	hidesNulls := b.hasNulls.Valid && !b.hasNulls.Bool && held.Nulls.V > 0
	hidesNaN := b.stated.HasNaN.Valid && !b.stated.HasNaN.Bool && held.HasNaN.Bool
	if !hidesNulls && !hidesNaN && !datafile.Exceeds(b.column.Type, b.stated, held) {
		return
	}
	b.narrow, b.live = true, b.live || live
	b.needed = datafile.Widen(b.column.Type, b.needed, held)
	b.needed.Nulls.V += held.Nulls.V
}

// reportBounds reports the table statistics that exclude values which a retained file holds.
func (c *checker) reportBounds(context.Context) error {
	for _, table := range slices.Sorted(maps.Keys(c.bounds)) {
		for _, b := range c.bounds[table] {
			if !b.narrow {
				continue
			}
			set := setBounds(b.needed)
			if b.needed.Nulls.V > 0 {
				set += ", contains_null = true"
			}
			// The next insert would take a row with an unknown bound for that of an empty table, so that row goes.
			if catalog.StorableBound(b.needed.Min) != b.needed.Min || catalog.StorableBound(b.needed.Max) != b.needed.Max {
				set = ""
			}
			f := Finding{
				Code: "narrow_statistics", Severity: Warning, Table: c.name(table),
				Problem: "the table's bounds for " + catalog.DisplayName(b.column.Name) + " leave out values that it holds",
				Affects: "a plain DuckDB that filters or groups by it gets wrong answers about the past; lakectl's own reads of the past are right",
				fix: &fix{table: table, movesFiles: true, edits: []edit{{
					in: "ducklake_table_column_stats", where: fmt.Sprintf("table_id = %d AND column_id = %d", table, b.column.ID), set: set,
				}}},
			}
			if b.live {
				f.Affects = "a query that filters or groups by it may miss rows"
			}
			c.report(f)
		}
	}
	return nil
}

// setBounds is the assignments that give a row of statistics these bounds.
func setBounds(stats catalog.ColumnStats) string {
	literal := func(bound sql.NullString) string {
		if bound = catalog.StorableBound(bound); bound.Valid {
			return engine.Literal(bound.String)
		}
		return "NULL"
	}
	set := "min_value = " + literal(stats.Min) + ", max_value = " + literal(stats.Max)
	if stats.HasNaN.Bool {
		set += ", contains_nan = true"
	}
	return set
}
