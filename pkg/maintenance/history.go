package maintenance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// gap is a run of expired snapshot ids.
type gap struct {
	first, last int64
	// feedKept means that the commit right after the gap keeps its change feed, and so the rows that it deleted.
	feedKept bool
}

// history tells which rows and files no retained snapshot needs.
type history struct {
	gaps   []gap
	oldest int64
}

// readHistory finds the gaps in the lake as it is.
func readHistory(ctx context.Context, tx *catalog.Tx) (history, error) {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return history{}, err
	}
	gaps, err := engine.Collect(ctx, tx.Conn, `
		SELECT before + 1, snapshot_id - 1
		FROM (SELECT snapshot_id, lag(snapshot_id, 1, -1) OVER (ORDER BY snapshot_id) AS before FROM ducklake_snapshot)
		WHERE before + 1 < snapshot_id ORDER BY snapshot_id`,
		func(g *gap) []any { return []any{&g.first, &g.last} })
	if err != nil {
		return history{}, err
	}
	return newHistory(ctx, tx, gaps, latest.ID)
}

// historyOf is the history in which just the given snapshots, in order, are retained.
func historyOf(ctx context.Context, tx *catalog.Tx, retained []int64) (history, error) {
	var gaps []gap
	next := int64(0)
	for _, id := range retained {
		if id > next {
			gaps = append(gaps, gap{first: next, last: id - 1})
		}
		next = id + 1
	}
	return newHistory(ctx, tx, gaps, next-1)
}

func newHistory(ctx context.Context, tx *catalog.Tx, gaps []gap, newest int64) (history, error) {
	h := history{gaps: gaps}
	if len(gaps) == 0 {
		return h, nil
	}
	if gaps[0].first == 0 {
		h.oldest = gaps[0].last + 1
	}
	after := h.afterGaps()
	byUsers, err := engine.Column[int64](ctx, tx.Conn, "SELECT snapshot_id::BIGINT AS id FROM "+tx.Native(
		"SELECT snapshot_id, changes_made FROM "+tx.NativeTable("ducklake_snapshot_changes")+" WHERE "+tx.AmongIDs("snapshot_id", after))+
		" c WHERE NOT "+catalog.IsMaintenance("c")+" ORDER BY id")
	for i := range gaps {
		_, byUser := slices.BinarySearch(byUsers, after[i])
		// The newest snapshot never expires, so an idle lake would keep its deleted rows for ever.
		gaps[i].feedKept = byUser && after[i] != newest
	}
	return h, err
}

// afterGaps lists the retained snapshots whose predecessor has expired.
func (h history) afterGaps() []int64 {
	after := make([]int64, len(h.gaps))
	for i, g := range h.gaps {
		after[i] = g.last + 1
	}
	return after
}

// horizon is the last snapshot at which something can have ended and be unneeded.
func (h history) horizon() int64 {
	if len(h.gaps) == 0 {
		return -1
	}
	return h.gaps[len(h.gaps)-1].last + 1
}

// invisible is SQL for whether no retained snapshot lies in [begin, end).
func (h history) invisible(begin, end string) string {
	return h.withinGap(begin, end, func(g gap) int64 { return g.last + 1 })
}

// unneeded is SQL for whether rows that lived in [begin, end) are invisible, and in no retained commit's change feed either.
func (h history) unneeded(begin, end string) string {
	return h.withinGap(begin, end, func(g gap) int64 {
		if g.feedKept {
			return g.last
		}
		return g.last + 1
	})
}

func (h history) withinGap(begin, end string, limit func(gap) int64) string {
	const mostSpelledOut = 8
	terms := make([]string, len(h.gaps))
	if len(h.gaps) <= mostSpelledOut {
		for i, g := range h.gaps {
			terms[i] = fmt.Sprintf("%s >= %d AND %s <= %d", begin, g.first, end, limit(g))
		}
		return "coalesce(" + strings.Join(append(terms, "false"), " OR ") + ", false)"
	}
	for i, g := range h.gaps {
		terms[i] = fmt.Sprintf("(%d, %d)", g.first, limit(g))
	}
	return fmt.Sprintf("EXISTS (FROM (VALUES %s) gap(gap_first, gap_limit) WHERE %s >= gap_first AND %s <= gap_limit)",
		strings.Join(terms, ", "), begin, end)
}
