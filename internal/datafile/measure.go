package datafile

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Measured is what a file really holds.
type Measured struct {
	Rows int64
	// Stats are by column id. Those of a nested field have only Values.
	Stats map[int64]catalog.ColumnStats
}

// Measure decodes every value of the files, and returns what each holds, by its id. An empty file is left out.
func (f *Files) Measure(ctx context.Context, source Source) (map[int64]Measured, error) {
	scan, err := f.Scan(ctx, source)
	if err != nil {
		return nil, err
	}
	return MeasureRows(ctx, f.conn, source.Columns, scan)
}

// MeasureRows is [Files.Measure] for a FROM item with [FileID] and the [Name] of each column.
func MeasureRows(ctx context.Context, conn *engine.Conn, columns []catalog.Column, scan string) (map[int64]Measured, error) {
	var leaves []catalog.Column
	var names, aggregates []string
	for _, top := range columns {
		names = append(names, Name(top))
		for _, leaf := range catalog.Flatten([]catalog.Column{top}) {
			if len(leaf.Children) == 0 {
				leaves = append(leaves, leaf)
				aggregates = append(aggregates, measures(top, leaf)...)
			}
		}
	}
	// The hash makes DuckDB decode the values that no aggregate needs.
	query := fmt.Sprintf("SELECT %s, count(*), bit_xor(hash(%s)), %s FROM %s GROUP BY 1",
		FileID, strings.Join(names, ", "), strings.Join(aggregates, ", "), scan)
	all := map[int64]Measured{}
	return all, conn.Select(ctx, query, func(row engine.Row) error {
		var file int64
		measured, stats := Measured{Stats: map[int64]catalog.ColumnStats{}}, make([]catalog.ColumnStats, len(leaves))
		targets := []any{&file, &measured.Rows, new(any)}
		for i := range stats {
			targets = append(targets, &stats[i].Values, &stats[i].Min, &stats[i].Max, &stats[i].HasNaN)
		}
		if err := row.Scan(targets...); err != nil {
			return err
		}
		for i, leaf := range leaves {
			stats[i].ColumnID = leaf.ID
			stats[i].MinExact = sql.NullBool{Bool: true, Valid: stats[i].Min.Valid}
			stats[i].MaxExact = stats[i].MinExact
			if !leaf.Parent.Valid {
				stats[i].Nulls = catalog.Some(measured.Rows - stats[i].Values.V)
			}
			measured.Stats[leaf.ID] = stats[i]
		}
		all[file] = measured
		return nil
	})
}

// measures is SQL for a leaf's count of values, its least and greatest as text, and whether it has a NaN.
func measures(top, leaf catalog.Column) []string {
	value := Name(top)
	count, hasNaN := "count("+value+")", "NULL"
	bound := func(aggregate string) string { return aggregate + "(" + value + ")::VARCHAR" }
	switch kind := strings.ToLower(leaf.Type); {
	case leaf.Parent.Valid:
		return []string{"coalesce(sum(" + countIn(top, value, leaf.ID, 0) + "), 0)::BIGINT", "NULL", "NULL", "NULL"}
	case slices.Contains([]string{"blob", "variant", "geometry", "interval", "timetz"}, kind):
		return []string{count, "NULL", "NULL", "NULL"}
	case strings.HasPrefix(kind, "float"):
		hasNaN = "bool_or(isnan(" + value + "))"
		value = "if(isnan(" + value + "), NULL, " + value + ")"
	case kind == "json":
		value += "::VARCHAR"
	case kind == "timestamptz": // whose own text depends on the zone, and fails for the last moments there are
		bound = func(aggregate string) string {
			return fmt.Sprintf("if(isfinite(%[1]s), make_timestamp(epoch_us(%[1]s))::VARCHAR || '+00', %[1]s::VARCHAR)",
				aggregate+"("+value+")")
		}
	}
	return []string{count, bound("min"), bound("max"), hasNaN}
}

// countIn is SQL for how many values of a leaf one value of the column holds, or "" if the leaf is not the column's.
func countIn(column catalog.Column, value string, leaf int64, depth int) string {
	if column.ID == leaf {
		return "(" + value + " IS NOT NULL)::INTEGER"
	}
	item := fmt.Sprint("_lakectl_item", depth)
	for i, child := range column.Children {
		list := value
		switch strings.ToLower(column.Type) {
		case "struct":
			if count := countIn(child, "struct_extract("+value+", "+engine.Literal(child.Name)+")", leaf, depth); count != "" {
				return count
			}
			continue
		case "map":
			list = [...]string{"map_keys", "map_values"}[i%2] + "(" + value + ")"
		}
		if count := countIn(child, item, leaf, depth+1); count != "" {
			return fmt.Sprintf("list_sum(list_transform(%s, lambda %s: %s))", list, item, count)
		}
	}
	return ""
}

// Discrepancy is how a file's statistics in the catalog differ from what it holds.
type Discrepancy int

// The discrepancies, from least to worst.
const (
	NoDiscrepancy Discrepancy = iota
	// WrongBounds leave out a value, which may be a NaN.
	WrongBounds
	// WrongNulls means that values have become NULL, or the reverse.
	WrongNulls
)

// Compare holds what the catalog states of a leaf, as [catalog.Flatten] gives it, against what a file holds.
func Compare(leaf catalog.Column, stated, held catalog.ColumnStats) Discrepancy {
	if leaf.Parent.Valid {
		// Writers count nested NULLs each in their own way. But where there is a bound, there is a value.
		if stated.Min.Valid && held.Values.V == 0 {
			return WrongNulls
		}
		return NoDiscrepancy
	}
	// Of an INTERVAL or a TIMETZ, the extension states no values and no NULLs.
	uncounted := stated.Values.Valid && stated.Values.V == 0 && stated.Nulls.V == 0
	switch {
	case stated.Nulls.Valid && !uncounted && stated.Nulls.V != held.Nulls.V:
		return WrongNulls
	case stated.HasNaN.Valid && !stated.HasNaN.Bool && held.HasNaN.Bool:
		return WrongBounds
	case Exceeds(leaf.Type, stated, held):
		return WrongBounds
	}
	return NoDiscrepancy
}

// Exceeds reports whether held values are known to lie outside the stated bounds.
func Exceeds(columnType string, stated, held catalog.ColumnStats) bool {
	return outside(columnType, held.Min, stated.Min, -1) || outside(columnType, held.Max, stated.Max, 1)
}

// outside allows for the bound of a FLOAT that has since become a DOUBLE: it was spelled with a FLOAT's digits.
func outside(columnType string, value, bound sql.NullString, side int) bool {
	order, known := catalog.CompareBounds(columnType, value, bound)
	if !known || order*side <= 0 {
		return false
	}
	asFloats, known := catalog.CompareBounds("float32", value, bound)
	return !strings.EqualFold(columnType, "float64") || !known || asFloats != 0
}

// Widen returns stated bounds that take in the held values too.
func Widen(columnType string, stated, held catalog.ColumnStats) catalog.ColumnStats {
	if outside(columnType, held.Min, stated.Min, -1) {
		stated.Min = held.Min
		stated.MinExact = held.MinExact
	}
	if outside(columnType, held.Max, stated.Max, 1) {
		stated.Max = held.Max
		stated.MaxExact = held.MaxExact
	}
	stated.HasNaN.Bool = stated.HasNaN.Bool || held.HasNaN.Bool
	return stated
}

// Worst returns the greatest discrepancy among the leaves of some of a file's columns, and the leaf that has it.
func (m Measured) Worst(columns []catalog.Column, stated []catalog.ColumnStats) (worst Discrepancy, at catalog.Column) {
	leaves := map[int64]catalog.Column{}
	for _, field := range catalog.Flatten(columns) {
		leaves[field.ID] = field
	}
	for _, stats := range stated {
		leaf, asked := leaves[stats.ColumnID]
		held, measured := m.Stats[stats.ColumnID]
		if !asked || !measured {
			continue
		}
		if found := Compare(leaf, stats, held); found > worst {
			worst, at = found, leaf
		}
	}
	return worst, at
}
