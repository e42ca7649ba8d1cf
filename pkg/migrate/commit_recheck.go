package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
)

// recheck fails the tables that others have taken or changed since the plan.
func (m *migration) recheck(ctx context.Context, tx *catalog.Tx) (*lakeView, error) {
	view := &lakeView{folders: m.planned.folders}
	if err := view.readNames(ctx, tx); err != nil {
		return nil, err
	}
	if m.anyEntry((*fileEntry).arrivesInPlace) {
		if err := view.readPaths(ctx, tx); err != nil {
			return nil, err
		}
	}
	var stale error
	for _, j := range m.jobs {
		conflict, err := j.conflict(ctx, tx, view)
		if err != nil {
			return nil, err
		}
		if conflict != nil {
			j.report.fail(conflict)
			stale = errStale
		}
	}
	return view, stale
}

func (j *tableJob) conflict(ctx context.Context, tx *catalog.Tx, view *lakeView) (conflict, err error) {
	if taken := j.taken(view); taken != "" {
		return problem.New("another client has just %s", taken).Hint("run again").Kind(problem.ErrConflict), nil
	}
	if j.existing == nil {
		if view.names[nameKey(j.table.Schema, j.table.Name)] {
			return problem.New("another client has just created a table or view of this name").
				Hint("run again").Kind(problem.ErrConflict), nil
		}
		return nil, nil
	}
	if !j.changesLedger() {
		return nil, nil
	}
	stillThere := slices.ContainsFunc(view.tables, func(t catalog.Table) bool { return t.ID == j.table.ID })
	if !stillThere || !slices.Contains(view.imports, j.existing.Import) {
		return problem.New("another client has just migrated or dropped the table").Hint("run again").Kind(problem.ErrConflict), nil
	}
	if len(j.steps) == 0 {
		return nil, nil
	}
	change, err := localChangeSince(ctx, tx, j.existing.Import)
	if change != "" {
		return errBothSides(change), nil
	}
	return nil, err
}

// taken says what others have claimed, of the files and tag names that the plan found free.
func (j *tableJob) taken(view *lakeView) string {
	for _, e := range j.entries {
		if e.arrivesInPlace() && view.paths[view.folders.Canonical(e.data.Path)] {
			return "imported " + e.data.Path
		}
	}
	known := j.knownTags()
	for _, t := range j.tags {
		if known[t.source].Name == "" && view.tags[strings.ToLower(t.Name)] {
			return "made a tag called " + t.Name
		}
	}
	return ""
}
