package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// DuckDB drops filters and narrows types by a table's bounds, at every snapshot, and answers min and max
// with them while no row has been deleted. So a column has them only if they are certain, and else no row at all.

// TableBounds gathers the bounds of a table's columns from those of all its rows. A column drops out at the first doubt.
type TableBounds struct {
	columns []boundedColumn
}

type boundedColumn struct {
	Column
	// stats has Nulls above zero if there may be any.
	stats ColumnStats
}

// NewTableBounds starts without a row, for those of the present columns that have had one type in all their versions.
// The extension would hold the bounds of today's type against the values of an earlier one.
func NewTableBounds(present, versions []Column) *TableBounds {
	b := &TableBounds{}
	for _, column := range present {
		retyped := slices.ContainsFunc(versions, func(v Column) bool { return v.ID == column.ID && v.Type != column.Type })
		if !retyped && len(column.Children) == 0 && !column.Contains("int128", "uint128", "json") && !column.NeedsNewerDuckDB() {
			b.columns = append(b.columns, boundedColumn{column, ColumnStats{ColumnID: column.ID}})
		}
	}
	return b
}

// Add takes in the statistics of some rows, which must have been held against those rows.
func (b *TableBounds) Add(rows int64, stats []ColumnStats) {
	if rows == 0 {
		return
	}
	kept := b.columns[:0]
	for _, column := range b.columns {
		at := slices.IndexFunc(stats, func(s ColumnStats) bool { return s.ColumnID == column.ID })
		if at >= 0 && column.add(rows, stats[at]) {
			kept = append(kept, column)
		}
	}
	b.columns = kept
}

func (c *boundedColumn) add(rows int64, s ColumnStats) (certain bool) {
	if s.Nulls != Some(0) {
		c.stats.Nulls = Some(1)
	}
	if s.Nulls == Some(rows) {
		return true
	}
	if !c.relyOn(s) {
		return false
	}
	if order, known := CompareBounds(c.Type, s.Min, c.stats.Min); !known || order < 0 {
		c.stats.Min, c.stats.MinExact = s.Min, s.MinExact
	}
	if order, known := CompareBounds(c.Type, s.Max, c.stats.Max); !known || order > 0 {
		c.stats.Max, c.stats.MaxExact = s.Max, s.MaxExact
	}
	c.stats.HasNaN = s.HasNaN
	return true
}

func (c *boundedColumn) relyOn(s ColumnStats) bool {
	order, comparable := CompareBounds(c.Type, StorableBound(s.Min), StorableBound(s.Max))
	switch {
	case !comparable || order > 0:
		return false
	case c.Contains("varchar"): // DuckDB knows that text may have been cut short.
		return true
	case c.Contains("float32", "float64") && (s.HasNaN.Bool || !s.HasNaN.Valid):
		return false
	}
	return s.MinExact.Bool && s.MaxExact.Bool
}

// Certain returns the bounds of the columns that have a value, and have not dropped out.
func (b *TableBounds) Certain() (bounds []ColumnStats) {
	for _, column := range b.columns {
		s := column.stats
		// Parquet's writers give a zero the sign that makes the bounds wider, whichever it has.
		zeroInDoubt := column.Contains("float32", "float64") &&
			(isZero(s.Min) && strings.HasPrefix(s.Min.String, "-") || isZero(s.Max) && !strings.HasPrefix(s.Max.String, "-"))
		if column.Contains("boolean") && s.Min.Valid { // The extension compares them as text.
			s.Min.String, s.Max.String = asDigit(s.Min.String), asDigit(s.Max.String)
		}
		if s.Min.Valid && !zeroInDoubt {
			bounds = append(bounds, s)
		}
	}
	return bounds
}

func isZero(bound sql.NullString) bool {
	value, err := strconv.ParseFloat(bound.String, 64)
	return err == nil && value == 0
}

func asDigit(boolean string) string {
	digit, _ := parseBoolean(boolean) // It has been compared.
	return strconv.Itoa(digit)
}

// addBounds has a table's bounds take in new files. It must precede [Stats.addRows].
func (s Stats) addBounds(ctx context.Context, table int64, bounds *TableBounds, files []DataFile) error {
	if bounds == nil {
		return s.SetBounds(ctx, table, nil)
	}
	hadRows := fmt.Sprintf("SELECT count(*) AS n FROM %s WHERE table_id = %d AND coalesce(next_row_id, 1) > 0",
		s.sql.NativeTable("ducklake_table_stats"), table)
	var had int64
	if err := s.sql.Get(ctx, "FROM "+s.sql.Native(hadRows), &had); err != nil {
		return err
	}
	sum := &TableBounds{slices.Clone(bounds.columns)}
	if had > 0 {
		earlier, err := s.boundsOf(ctx, table)
		if err != nil {
			return err
		}
		sum.Add(1, earlier)
	}
	for _, file := range files {
		sum.Add(file.Rows, file.Stats)
	}
	return s.SetBounds(ctx, table, sum.Certain())
}

// boundsOf returns a table's bounds as statistics, which count no NULLs unless there is none.
// In a format without flags they count as exact, as they do for the extension.
func (s Stats) boundsOf(ctx context.Context, table int64) ([]ColumnStats, error) {
	const name = "ducklake_table_column_stats"
	exact := func(flag string) string {
		if s.tx.Settings().Format().HasExactBounds() {
			return flag + "::BOOLEAN"
		}
		return "true"
	}
	query := fmt.Sprintf(`
		SELECT column_id::BIGINT, if(NOT contains_null::BOOLEAN, 0, NULL), contains_nan::BOOLEAN, min_value, max_value, %s, %s
		FROM %s`, exact("min_is_exact"), exact("max_is_exact"),
		s.sql.Native(fmt.Sprintf("SELECT * FROM %s WHERE table_id = %d", s.sql.NativeTable(name), table)))
	bounds, err := engine.Collect(ctx, s.sql.Conn, query, func(c *ColumnStats) []any {
		return []any{&c.ColumnID, &c.Nulls, &c.HasNaN, &c.Min, &c.Max, &c.MinExact, &c.MaxExact}
	})
	return bounds, problem.During("read the table's bounds", err)
}

// SetBounds gives a table those of [TableBounds.Certain] in place of all that it has, but for the columns for which it wants none.
func (s Stats) SetBounds(ctx context.Context, table int64, bounds []ColumnStats) error {
	const name = "ducklake_table_column_stats"
	if err := s.sql.NativeExec(ctx, fmt.Sprintf("DELETE FROM %s WHERE table_id = %d", s.sql.NativeTable(name), table)); err != nil {
		return err
	}
	skipped, err := s.skippedFields(ctx, table)
	if err != nil {
		return err
	}
	rows := backend.NewRows(name,
		"table_id", "column_id", "contains_null", "contains_nan", "min_value", "max_value", "min_is_exact", "max_is_exact")
	for _, b := range bounds {
		if !skipped[b.ColumnID] {
			rows.Add(table, b.ColumnID, b.Nulls.V > 0, b.HasNaN, b.Min, b.Max, b.MinExact, b.MaxExact)
		}
	}
	return problem.During("write the table's bounds", s.sql.InsertRows(ctx, fit(s.tx.format, rows)))
}
