package state

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// The kinds of event after which a table may have other loads than before.
const (
	// replaced leaves the table with the load of the same step alone.
	replaced = "replaced"
	// reverted undoes, for every table, what fromStep did.
	reverted = "reverted"
	// restored gives the table the loads that fromTable had at fromStep.
	restored = "restored"
)

const noTable, lastStep = -1, math.MaxInt64

type loadEvent struct {
	step                       int64
	kind                       string
	table, fromTable, fromStep int64
}

// loadHistory works out which loads a table has.
type loadHistory struct {
	events []loadEvent
	// known has the answers so far, as each revert asks about three earlier steps.
	known map[[4]int64]bool
}

func newLoadHistory(events []loadEvent) loadHistory {
	// A revert that makes a table again also says whose rows that has, which then counts.
	isRestore := func(e loadEvent) int { return map[string]int{restored: 1}[e.kind] }
	slices.SortStableFunc(events, func(a, b loadEvent) int { return cmp.Or(cmp.Compare(a.step, b.step), isRestore(a)-isRestore(b)) })
	return loadHistory{events, map[[4]int64]bool{}}
}

// origins returns a table, and those from which it may have got rows.
func (h loadHistory) origins(table int64) []int64 {
	tables := []int64{table}
	for _, e := range slices.Backward(h.events) {
		if e.kind == restored && slices.Contains(tables, e.table) && !slices.Contains(tables, e.fromTable) {
			tables = append(tables, e.fromTable)
		}
	}
	return tables
}

// has reports whether a table had a file at a step.
func (h loadHistory) has(file LoadedFile, table, step int64) bool {
	if step < file.step {
		return false
	}
	key := [4]int64{file.table, file.step, table, step}
	answer, isKnown := h.known[key]
	if !isKnown {
		answer = h.workOut(file, table, step)
		h.known[key] = answer
	}
	return answer
}

func (h loadHistory) workOut(file LoadedFile, table, step int64) bool {
	after := sort.Search(len(h.events), func(i int) bool { return h.events[i].step > step })
	for _, e := range slices.Backward(h.events[:after]) {
		switch {
		case e.step <= file.step:
			return table == file.table
		case e.kind == reverted:
			before := h.has(file, table, e.fromStep-1)
			if before != h.has(file, table, e.fromStep) {
				return before
			}
		case e.table != table:
		case e.kind == restored:
			return h.has(file, e.fromTable, e.fromStep)
		default:
			return false
		}
	}
	return table == file.table
}
