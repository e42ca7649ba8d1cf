package datafile

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
)

// FalselyExact reports whether stated bounds count as exact, and are not the least and the greatest of the held values.
func FalselyExact(columnType string, stated, held catalog.ColumnStats) bool {
	differs := func(bound sql.NullString, flag sql.NullBool, value sql.NullString) bool {
		counts := flag.Bool || !mayBeCutShort(columnType)
		return counts && (outside(columnType, value, bound, -1) || outside(columnType, value, bound, 1))
	}
	// DuckDB uses no bounds of a column that may have a NaN.
	return !held.HasNaN.Bool && (differs(stated.Min, stated.MinExact, held.Min) || differs(stated.Max, stated.MaxExact, held.Max))
}

// mayBeCutShort is false of the types whose bounds count as exact whatever their flags say.
func mayBeCutShort(columnType string) bool {
	return slices.Contains([]string{"varchar", "json", "blob"}, strings.ToLower(columnType))
}

// Extend returns the least and the greatest value of two sets of rows.
func Extend(columnType string, a, b catalog.ColumnStats) catalog.ColumnStats {
	if !a.Min.Valid {
		a.Min, a.Max = b.Min, b.Max
	}
	return Widen(columnType, a, b)
}
