package plan

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
)

// TableRules decide which snapshots some tables give up.
type TableRules struct {
	// Lives has the snapshots in which each of the tables exists, by its id.
	Lives map[int64]catalog.Span
	Rules ExpiryRules
	// Name is that of one of them.
	Name string
}

// Trim is snapshots that some tables give up, though the lake keeps some of them.
type Trim struct {
	Lives map[int64]catalog.Span
	Due   []int64 // in order
}

// ExpireWithTables plans an expiry that leaves every table what its own rules keep, and has each give up the rest.
func ExpireWithTables(snapshots Snapshots, lake ExpiryRules, groups []TableRules) (Expiry, []Trim, error) {
	expiry, err := Expire(snapshots, lake)
	if err != nil {
		return Expiry{}, nil, err
	}
	trims := make([]Trim, len(groups))
	for i, group := range groups {
		own, err := Expire(snapshots, group.Rules)
		if err != nil {
			return Expiry{}, nil, err
		}
		trims[i] = Trim{Lives: group.Lives, Due: own.Expired}
		expiry.RecentOfTables = expiry.RecentOfTables || own.Recent > 0
		life := group.envelope()
		keeps := func(id int64) bool { return life.Covers(id) && !contains(own.Expired, id) }
		for _, id := range lake.Requested {
			if keeps(id) && contains(expiry.Expired, id) {
				return Expiry{}, nil, problem.New("snapshot %d is within the retention of %s", id, group.Name).
					Hint("shorten that first; see `lakectl retention list`")
			}
		}
		before := len(expiry.Expired)
		expiry.Expired = slices.DeleteFunc(expiry.Expired, keeps)
		expiry.ForTables += int64(before - len(expiry.Expired))
	}
	return expiry, slices.DeleteFunc(trims, func(t Trim) bool {
		return !slices.ContainsFunc(t.Due, func(id int64) bool { return !contains(expiry.Expired, id) })
	}), nil
}

func contains(sorted []int64, id int64) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// envelope is the snapshots from the first in which one of the tables exists to the last.
func (g TableRules) envelope() catalog.Span {
	all := catalog.Span{Begin: catalog.Present, End: catalog.Some(0)}
	for _, life := range g.Lives {
		all.Begin = min(all.Begin, life.Begin)
		all.End = catalog.Optional{V: max(all.End.V, life.End.V), Valid: all.End.Valid && life.End.Valid}
	}
	return all
}

// Gaps returns the runs of ids that have none of the snapshots but some that are due. Those that are pinned by now are not due.
func (t Trim) Gaps(snapshots Snapshots, pinned map[int64]bool) (gaps []catalog.Gap) {
	var first int64
	var open bool
	for _, snapshot := range snapshots.All {
		if contains(t.Due, snapshot.ID) && !pinned[snapshot.ID] {
			open = true
			continue
		}
		if open {
			gaps = append(gaps, catalog.Gap{First: first, Last: snapshot.ID - 1})
		}
		first, open = snapshot.ID+1, false
	}
	return gaps
}
