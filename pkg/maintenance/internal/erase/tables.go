package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/tablename"
)

// lineage is the tables that an erasure has to do with.
type lineage struct {
	// covered are the named table, and then the dropped ones that it stands for.
	covered []catalog.Table
	// namesakes have had its name, and now have another.
	namesakes []catalog.Table
}

// lineageOf starts from the table of a name, or else the last that was dropped with it.
func lineageOf(ctx context.Context, tx *catalog.Tx, name string) (l lineage, _ error) {
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return l, err
	}
	lastOf := catalog.LastVersions(versions)
	table, missing := tablename.Find(ctx, tx, name, catalog.Present)
	if missing != nil {
		former, _ := tablename.Named(versions, name)
		former = slices.DeleteFunc(former, func(t catalog.Table) bool { return !lastOf[t.ID].End.Valid })
		if len(former) == 0 {
			return l, missing
		}
		table = former[len(former)-1]
	}
	l.covered = withReplaced(retention.WithPredecessors(table, versions), versions)
	for _, version := range versions {
		last := lastOf[version.ID]
		if version.HasNameOf(table) && !slices.Contains(l.covered, last) && !slices.Contains(l.namesakes, last) {
			l.namesakes = append(l.namesakes, last)
		}
	}
	return l, nil
}

// withReplaced adds the tables that one commit dropped while it gave their name to one of these, whatever that is called now.
func withReplaced(tables, versions []catalog.Table) []catalog.Table {
	lastOf := catalog.LastVersions(versions)
	for i := 0; i < len(tables); i++ {
		for _, successor := range versions {
			if successor.ID != tables[i].ID {
				continue
			}
			for _, other := range versions {
				wasReplaced := other.End == catalog.Some(successor.Begin) && other.HasNameOf(successor)
				if wasReplaced && other == lastOf[other.ID] && !slices.Contains(tables, other) {
					tables = append(tables, other)
				}
			}
		}
	}
	return tables
}

// Namesakes names those with a matching row, which travel by the table's name still shows. They are not erased unasked.
func (f *Found) Namesakes(ctx context.Context) (remains []Remain, _ error) {
	for _, table := range f.namesakes {
		s, err := catalog.Get(ctx, f.catalog, func(tx *catalog.Tx) (*Subject, error) { return readSubject(ctx, tx, table) })
		if err != nil {
			return nil, err
		}
		if err := s.gatherInlined(ctx, f.conn); err != nil {
			return nil, err
		}
		m, err := newMatcher(ctx, f.conn, s, f.predicate)
		if err != nil {
			return nil, err
		}
		if m.misfit != "" {
			continue
		}
		matches, err := f.anyMatch(ctx, m, "")
		if err != nil {
			return nil, err
		}
		if matches {
			remains = append(remains, Remain{"renamed_table", table.String(), true,
				fmt.Sprintf("This table was once called %s, and has had matching rows.", f.Subjects[0]),
				"erase them from it too, and " + eraseAgain})
		}
	}
	return remains, nil
}
