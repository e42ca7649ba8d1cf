package catalog

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Gap is a run of expired snapshot ids.
type Gap struct {
	First, Last int64
	// FeedKept means that the commit right after the gap keeps its change feed, and so the rows that it deleted.
	FeedKept bool
}

// History tells which rows and files no retained snapshot needs. The zero value retains all.
type History struct {
	Gaps []Gap
}

// History finds the gaps in the lake as it is.
func (s Snapshots) History(ctx context.Context) (History, error) {
	gaps, newest, err := s.gaps(ctx)
	if err != nil {
		return History{}, problem.During("find the expired snapshots", err)
	}
	return s.historyWith(ctx, gaps, newest)
}

func (s Snapshots) gaps(ctx context.Context) (_ []Gap, newest int64, _ error) {
	table := s.sql.NativeTable("ducklake_snapshot")
	var oldest, count int64
	extent := s.sql.Native("SELECT min(snapshot_id) AS a, max(snapshot_id) AS b, count(*) AS c FROM " + table)
	if err := s.sql.Get(ctx, "FROM "+extent, &oldest, &newest, &count); err != nil {
		return nil, 0, err
	}
	switch unbroken := count == newest-oldest+1; {
	case unbroken && oldest == 0:
		return nil, newest, nil
	case unbroken:
		return []Gap{{First: 0, Last: oldest - 1}}, newest, nil
	}
	query := "FROM " + s.sql.Native(`
		SELECT earlier + 1 AS a, snapshot_id - 1 AS b
		FROM (SELECT snapshot_id, coalesce(lag(snapshot_id) OVER (ORDER BY snapshot_id), -1) AS earlier FROM `+table+`) s
		WHERE earlier + 1 < snapshot_id`) + " ORDER BY a::BIGINT"
	gaps, err := engine.Collect(ctx, s.sql.Conn, query, func(g *Gap) []any { return []any{&g.First, &g.Last} })
	return gaps, newest, err
}

// HistoryOf is the history in which just the given snapshots, in order, are retained.
func (s Snapshots) HistoryOf(ctx context.Context, retained []int64) (History, error) {
	var gaps []Gap
	var next int64
	for _, id := range retained {
		if id > next {
			gaps = append(gaps, Gap{First: next, Last: id - 1})
		}
		next = id + 1
	}
	return s.historyWith(ctx, gaps, next-1)
}

func (s Snapshots) historyWith(ctx context.Context, gaps []Gap, newest int64) (History, error) {
	h := History{Gaps: gaps}
	if len(gaps) == 0 {
		return h, nil
	}
	after := h.AfterGaps()
	changes := s.sql.Native("SELECT * FROM " + s.sql.NativeTable("ducklake_snapshot_changes") +
		" WHERE " + s.sql.AmongIDs("snapshot_id", after))
	query := "SELECT snapshot_id::BIGINT AS id FROM " + changes + " c WHERE NOT " + IsMaintenance("c") + " ORDER BY id"
	byUsers, err := engine.Column[int64](ctx, s.sql.Conn, query)
	for i := range gaps {
		_, byUser := slices.BinarySearch(byUsers, after[i])
		// The newest snapshot never expires, so an idle lake would keep its deleted rows for ever.
		gaps[i].FeedKept = byUser && after[i] != newest
	}
	return h, problem.During("read the snapshots' changes", err)
}

// Oldest is the first retained snapshot.
func (h History) Oldest() int64 {
	if len(h.Gaps) == 0 || h.Gaps[0].First != 0 {
		return 0
	}
	return h.Gaps[0].Last + 1
}

// AfterGaps lists the retained snapshots whose predecessor has expired.
func (h History) AfterGaps() []int64 {
	after := make([]int64, len(h.Gaps))
	for i, g := range h.Gaps {
		after[i] = g.Last + 1
	}
	return after
}

// lastEnd is the last snapshot at which something can have ended and be unneeded.
func (h History) lastEnd() int64 {
	if len(h.Gaps) == 0 {
		return -1
	}
	return h.Gaps[len(h.Gaps)-1].Last + 1
}

// invisible is SQL for whether no retained snapshot lies in [begin, end).
func (h History) invisible(begin, end string) string {
	return h.withinGap(begin, end, func(g Gap) int64 { return g.Last + 1 })
}

// Unneeded is SQL for whether rows that lived in [begin, end) are invisible, and in no retained commit's change feed either.
func (h History) Unneeded(begin, end string) string {
	return h.withinGap(begin, end, Gap.lastUnneededEnd)
}

// IsUnneeded is [History.Unneeded] for one row.
func (h History) IsUnneeded(begin, end int64) bool {
	after := sort.Search(len(h.Gaps), func(i int) bool { return h.Gaps[i].First > begin })
	return after > 0 && end <= h.Gaps[after-1].lastUnneededEnd()
}

func (g Gap) lastUnneededEnd() int64 {
	if g.FeedKept {
		return g.Last
	}
	return g.Last + 1
}

func (h History) withinGap(begin, end string, limit func(Gap) int64) string {
	const mostSpelledOut = 8
	terms := make([]string, len(h.Gaps))
	if len(h.Gaps) <= mostSpelledOut {
		for i, g := range h.Gaps {
			terms[i] = fmt.Sprintf("%s >= %d AND %s <= %d", begin, g.First, end, limit(g))
		}
		return "coalesce(" + strings.Join(append(terms, "false"), " OR ") + ", false)"
	}
	for i, g := range h.Gaps {
		terms[i] = fmt.Sprintf("(%d, %d)", g.First, limit(g))
	}
	return fmt.Sprintf("EXISTS (FROM (VALUES %s) gap(gap_first, gap_limit) WHERE %s >= gap_first AND %s <= gap_limit)",
		strings.Join(terms, ", "), begin, end)
}
