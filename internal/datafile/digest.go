package datafile

import (
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Digest is a SQL aggregate over a relation's rows that ignores their order and
// changes with any value, row id or inserting snapshot. It gives text.
func Digest(columns []catalog.Column) string {
	values := []string{RowID, Born}
	for _, column := range columns {
		value := Name(column)
		// DuckDB hashes equal values alike, and these have equals that are not the same: 1 month and 30 days.
		if column.Contains("interval", "variant") {
			value += "::VARCHAR"
		}
		values = append(values, value)
	}
	// The outer hash spreads the bits, which DuckDB combines too simply for a sum.
	return "count(*) || ':' || coalesce(sum(hash(hash(" + strings.Join(values, ", ") + "))), 0)"
}
