package history

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// tenure is the snapshots at which a name means one table, and that table as it last was in them.
// It lasts through a rename, until another table takes the name.
type tenure struct {
	definition.Table
	// from is the first snapshot, and until the one after the last.
	from, until int64
}

// tenures returns what a name has meant during a span, newest first.
func (w *workspace) tenures(name string, during span) ([]tenure, error) {
	named, err := tablename.Named(w.versions(), name)
	if err != nil {
		return nil, err
	}
	holders := slices.DeleteFunc(slices.Clone(named), func(t catalog.Table) bool {
		return t.Begin > during.upTo || t.End.Valid && t.End.V <= during.after
	})
	holders = slices.CompactFunc(holders, func(a, b catalog.Table) bool { return a.ID == b.ID })
	// Without any, it is the newest table of the span that had the name before or since.
	for _, version := range slices.Backward(named) {
		if len(holders) == 0 && w.lastSeen(version.ID, during.upTo) >= during.after {
			holders = append(holders, version)
		}
	}
	if len(holders) == 0 {
		return nil, problem.New("there is no table %s between snapshots %d and %d", named[0], during.after, during.upTo).
			Hint("`lakectl snapshots --table %s` shows its history", named[0]).Kind(problem.ErrNotFound)
	}
	var all []tenure
	until := int64(alive)
	for i, holder := range slices.Backward(holders) {
		held := tenure{until: until}
		if i > 0 {
			held.from = holder.Begin
		}
		held.Table, _ = w.history.At(holder.ID, w.lastSeen(holder.ID, min(during.upTo, until-1)))
		all = append(all, held)
		until = holder.Begin
	}
	return all, nil
}

// atEnds narrows tenures to what the two ends of a span see of them, so that nothing in between is read.
func (w *workspace) atEnds(tenures []tenure, during span) []tenure {
	var seen []tenure
	for _, held := range tenures {
		atStart, atEnd := w.holdsAt(held, during.after), w.holdsAt(held, during.upTo)
		switch {
		case !atStart && !atEnd:
			continue
		case !atStart:
			held.from = during.upTo
		case !atEnd:
			held.until = during.after + 1
		}
		seen = append(seen, held)
	}
	if len(seen) == 0 { // The table was made and dropped in between. It gives the columns, and no row.
		return []tenure{{Table: tenures[0].Table, from: alive}}
	}
	return seen
}

func (w *workspace) holdsAt(held tenure, snapshot int64) bool {
	return held.from <= snapshot && snapshot < held.until && w.lastSeen(held.ID, snapshot) == snapshot
}

// lastSeen returns the last snapshot, up to the given one, at which a table existed, or -1.
func (w *workspace) lastSeen(table, upTo int64) int64 {
	last := int64(-1)
	for _, version := range w.history.Versions()[table] {
		if version.Covers(upTo) {
			return upTo
		}
		if version.Begin <= upTo {
			last = max(last, version.End.V-1)
		}
	}
	return last
}
