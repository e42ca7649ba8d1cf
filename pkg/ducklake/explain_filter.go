package ducklake

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/usersql"
)

// optionalFilter precedes, in DuckDB's plans, a filter that only skips what it can.
const optionalFilter = "optional: "

// columnFilter is what all scans of a table ask of one column, by whose bounds the extension leaves files out.
type columnFilter struct {
	column catalog.Column
	// conditions has SQL for each scan that compares the column with values.
	conditions []string
	// top is the rows that the other scans want: the first in the column's order.
	top int64
	// values is how many separate values or ranges are asked for.
	values int64
}

// columnFilters leaves out a column that any scan reads whatever its value, since no order of it would spare a file.
func (t *scannedTable) columnFilters(columns []catalog.Column) (filters []columnFilter) {
	for _, column := range columns {
		hasBounds := func(l catalog.Listing) bool { return slices.Contains(l.Columns, column.ID) }
		if len(t.scans) == 0 || !slices.ContainsFunc(t.listings, hasBounds) {
			continue
		}
		filter := columnFilter{column: column}
		if !slices.ContainsFunc(t.scans, func(scan usersql.Scan) bool { return !filter.add(scan) }) {
			filters = append(filters, filter)
		}
	}
	return filters
}

// add reports whether a scan filters on the column. DuckDB spells a filter as SQL, except that it does not quote the name.
func (f *columnFilter) add(scan usersql.Scan) bool {
	comparison := regexp.MustCompile(`(^| AND | OR )` + regexp.QuoteMeta(f.column.Name) + `([=<>]|!=| IN \(| IS )`)
	quoted := "${1}" + strings.ReplaceAll(engine.Ident(f.column.Name), "$", "$$") + "${2}"
	var terms []string
	values := 1
	for _, filter := range scan.Filters {
		for term := range strings.SplitSeq(filter, optionalFilter) {
			term = strings.TrimSuffix(term, " AND ")
			if term == "Dynamic Filter ("+f.column.Name+")" && scan.Top > 0 {
				f.top += scan.Top
				f.values++
				return true
			}
			if at := comparison.FindStringIndex(term); at != nil && at[0] == 0 {
				terms = append(terms, "("+comparison.ReplaceAllString(term, quoted)+")")
				values = max(values, 1+strings.Count(term, ", ")+strings.Count(term, " OR "))
			}
		}
	}
	f.conditions = append(f.conditions, strings.Join(terms, " AND "))
	f.values += int64(values)
	return len(terms) > 0
}
