package retention

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
)

// Keep is how much history a table keeps.
type Keep struct {
	// Own means that it keeps Period. Otherwise it keeps what the lake does.
	Own    bool
	Period time.Duration
	// AtLeast means that it also keeps what the lake does.
	AtLeast bool
}

// Within returns the period that holds in a lake with a retention. Either is nil for ever.
func (k Keep) Within(lake *time.Duration) *time.Duration {
	if !k.Own || k.AtLeast && (lake == nil || *lake > k.Period) {
		return lake
	}
	return &k.Period
}

// Keep returns what a table's rule says.
func (r *Rules) Keep(table int64) Keep {
	rule, has := r.Of(table, state.HistoryRule)
	return Keep{Own: has, Period: rule.Period, AtLeast: rule.AtLeast}
}

// Group is the tables that keep the same history.
type Group struct {
	Keep
	// Lives has the snapshots in which each exists, by its id.
	Lives map[int64]catalog.Span
}

// Groups sorts all tables, dropped ones too, by what keep says of each. It leaves out those for which that gives false.
func (r *Rules) Groups(keep func(table int64) (Keep, bool)) []Group {
	groups := map[Keep]Group{}
	for _, version := range r.versions {
		kept, chosen := keep(version.ID)
		if !chosen {
			continue
		}
		if groups[kept].Lives == nil {
			groups[kept] = Group{kept, map[int64]catalog.Span{}}
		}
		life, seen := groups[kept].Lives[version.ID]
		if !seen {
			life.Begin = version.Begin
		}
		life.End = version.End
		groups[kept].Lives[version.ID] = life
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int { return cmp.Compare(a.Period, b.Period) })
}

// Table returns a table's last version.
func (r *Rules) Table(id int64) catalog.Table { return r.last[id] }

// WithPredecessors returns a table, and then the dropped ones that have had its name, which travel by that name reaches.
func WithPredecessors(table catalog.Table, versions []catalog.Table) []catalog.Table {
	last := catalog.LastVersions(versions)
	tables := []catalog.Table{last[table.ID]}
	for _, version := range versions {
		other := last[version.ID]
		if version.HasNameOf(table) && other.End.Valid && !slices.Contains(tables, other) {
			tables = append(tables, other)
		}
	}
	return tables
}

// Predecessors is [WithPredecessors] among the tables that the rules know.
func (r *Rules) Predecessors(table catalog.Table) []catalog.Table {
	return WithPredecessors(table, r.versions)[1:]
}
