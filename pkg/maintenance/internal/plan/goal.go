package plan

import (
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/layout"
)

// Goal is what a compaction of one table is to reach beyond merging, with what has been found out for that.
// The zero value merges all that is small.
type Goal struct {
	// Rewrite takes in outdated files of any size, and Cluster those that overlap.
	Rewrite, Cluster bool
	// Layout is needed for either. In a sorted table it also keeps a merge from joining files that are no neighbours.
	Layout *layout.Table
	// Excluded says, by file, why it is not to be touched.
	Excluded map[int64]string
	// Outdated has the files that have proved to be unsorted, or to have other Parquet options.
	Outdated map[int64]bool
	// Unsortable says, by the snapshot of their columns, why rows cannot be put in the sort order.
	Unsortable map[int64]error
}

// ChangesLayout reports whether files of any size may be chosen.
func (g Goal) ChangesLayout() bool { return g.Rewrite || g.Cluster }

// VersionOf returns a function for the snapshot whose columns a file would be written with.
func (t *Table) VersionOf() func(catalog.DataFile) int64 {
	expired := t.expiredColumns()
	return func(file catalog.DataFile) int64 { return t.Columns.ChangedAt(max(file.Begin, expired)) }
}

// OutdatedByCatalog reports whether a rewrite takes a file without having to look into it.
func (g Goal) OutdatedByCatalog(file catalog.DataFile, version int64) bool {
	return g.Layout.TooLarge(file) || (g.Unsortable[version] == nil && g.Layout.PredatesSortOrder(file))
}

// sortKey is the key on which files are compared, if the table has one that their bounds show.
func (g Goal) sortKey() (_ layout.Key, known bool) {
	if g.Layout == nil {
		return layout.Key{}, false
	}
	key, err := g.Layout.Key()
	return key, err == nil
}

// obstacles says why a table's layout cannot be changed as asked.
func (g Goal) obstacles(t *Table) (reasons []string) {
	if g.Cluster && len(t.SortOrder) == 0 {
		const advice = "it has no sort order to cluster on; set one with ALTER TABLE %s SET SORTED BY (column)"
		return []string{fmt.Sprintf(advice, t.Table)}
	}
	if g.Cluster {
		if _, err := g.Layout.Key(); err != nil {
			reasons = append(reasons, "it cannot be clustered, since "+err.Error())
		}
	}
	for _, err := range g.Unsortable {
		reasons = append(reasons, "its sort order does not apply to some rows: "+err.Error())
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
