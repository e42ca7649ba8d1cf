package history

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// scope says which of a span's rows are wanted. That decides which files are read, and so how much of a table's history must remain.
type scope int

const (
	// changedRows were inserted or deleted in the span.
	changedRows scope = iota
	// netRows are those of them that either end has. Others may come with them.
	netRows
	// retainedRows are all that a retained snapshot of the span has. Others may come with them.
	retainedRows
)

// checkHorizon refuses to read what a table has given up for its retention.
func (w *workspace) checkHorizon(window catalog.Window, which scope) error {
	horizon, first, last := w.horizons[window.Table], max(window.After, window.Begins), window.Last()
	switch {
	case first > last || which == retainedRows:
		return nil
	case which == changedRows:
		return horizon.FeedRefusal(first+1, last)
	}
	if err := horizon.Refusal(first); err != nil {
		return err
	}
	return horizon.Refusal(last)
}

// needsFile returns a test of a data or delete file by its lifetime. One that fails it may be gone.
func (w *workspace) needsFile(window catalog.Window, which scope) func(catalog.Span) bool {
	switch which {
	case netRows:
		return func(file catalog.Span) bool { return file.Covers(window.After) || file.Covers(window.UpTo) }
	case retainedRows:
		gaps := w.retained.Without(w.horizons[window.Table].Gaps).Gaps
		return func(file catalog.Span) bool {
			holdsFile := func(g catalog.Gap) bool { return g.First <= file.Begin && file.End.V <= g.Last+1 }
			return !file.End.Valid || !slices.ContainsFunc(gaps, holdsFile)
		}
	default:
		return func(catalog.Span) bool { return true }
	}
}

// givenUp returns the snapshots at which a name meant a table that cannot be read there.
func (w *workspace) givenUp(tenures []tenure) (gaps []catalog.Gap) {
	for _, held := range tenures {
		for _, gap := range w.horizons[held.ID].Gaps {
			gap.First, gap.Last = max(gap.First, held.from), min(gap.Last, held.until-1)
			if gap.First <= gap.Last {
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps
}
