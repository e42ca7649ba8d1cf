package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Horizon is the part of the lake's history that one table has given up for its own retention. The zero value gives up none.
type Horizon struct {
	// Table is its last name.
	Table string
	// Oldest is the first snapshot after the last gap. Only later commits have their change feed.
	Oldest int64
	// Gaps are in order. Between them lie the snapshots that a tag or a hold has kept.
	Gaps []Gap
}

// Horizons returns those of the tables that have one, by id.
func (s Snapshots) Horizons(ctx context.Context) (map[int64]Horizon, error) {
	query := fmt.Sprintf("SELECT table_id, begin_snapshot, end_snapshot FROM %s WHERE %s",
		s.sql.NativeTable("ducklake_data_file"), spansGap)
	horizons := map[int64]Horizon{}
	err := s.sql.Select(ctx, "SELECT COLUMNS(*)::BIGINT FROM "+s.sql.Native(query)+" ORDER BY ALL", func(row engine.Row) error {
		var table, begin, end int64
		err := row.Scan(&table, &begin, &end)
		horizons[table] = Horizon{Oldest: end, Gaps: append(horizons[table].Gaps, Gap{First: begin, Last: end - 1})}
		return err
	})
	if err != nil || len(horizons) == 0 {
		return nil, problem.During("find the history that tables have given up", err)
	}
	versions, err := s.tx.Tables().Versions(ctx)
	slices.SortFunc(versions, func(a, b Table) int { return cmp.Compare(a.Begin, b.Begin) })
	for _, table := range versions {
		if horizon, has := horizons[table.ID]; has {
			horizon.Table = table.String()
			horizons[table.ID] = horizon
		}
	}
	return horizons, err
}

// Keeps reports whether the table can be read at a snapshot, if the lake has that.
func (h Horizon) Keeps(snapshot int64) bool {
	return !slices.ContainsFunc(h.Gaps, func(g Gap) bool { return g.First <= snapshot && snapshot <= g.Last })
}

// Refusal is the error for reading the table at a snapshot that it has given up, and nil for any other.
func (h Horizon) Refusal(snapshot int64) error {
	if h.Keeps(snapshot) {
		return nil
	}
	return h.refusal("snapshot %d is past the retention of %s", snapshot, h.Table)
}

// FeedRefusal is [Horizon.Refusal] for the changes that the commits from first to last have made.
func (h Horizon) FeedRefusal(first, last int64) error {
	for _, gap := range h.Gaps {
		if gap.First <= last && first <= gap.Last+1 {
			return h.refusal("the changes up to snapshot %d are past the retention of %s", gap.Last+1, h.Table)
		}
	}
	return nil
}

// StatementRefusal is the error for a user's statement that has met a stand-in.
func (h Horizon) StatementRefusal() error {
	return h.refusal("the statement reads history that is past the retention of %s", h.Table)
}

func (h Horizon) refusal(format string, args ...any) error {
	return problem.New(format, args...).
		Hint("it can be read from snapshot %d on; `lakectl retention list` shows why", h.Oldest).Kind(problem.ErrNotFound)
}

// Without returns the history of a table that has also given up some snapshots.
func (h History) Without(gaps []Gap) History {
	all := slices.Concat(h.Gaps, gaps)
	slices.SortFunc(all, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Last, b.Last)) })
	var merged []Gap
	for _, gap := range all {
		if len(merged) == 0 || gap.First > merged[len(merged)-1].Last+1 {
			merged = append(merged, gap)
			continue
		}
		last := &merged[len(merged)-1]
		switch {
		case gap.Last > last.Last:
			last.Last, last.FeedKept = gap.Last, gap.FeedKept
		case gap.Last == last.Last:
			last.FeedKept = last.FeedKept && gap.FeedKept
		}
	}
	return History{Gaps: merged}
}
