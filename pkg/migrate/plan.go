package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/secret"
)

// tableJob is the work for one table.
type tableJob struct {
	*migration
	report   *outcome
	table    catalog.Table // its ids are known only for a table that exists, or once committed
	flatName catalog.Table // what an earlier run called it, if the lake's schemas did not nest then
	origin   foreign.Origin
	source   *foreign.Table
	existing *existingTable // nil for a new table

	steps   []step
	entries []*fileEntry
	adopted []fileCopy
	tags    []tag
	// position is the newest of the source's commits.
	position     foreign.Version
	copies       bool
	sourceDigest rowDigest // once the reference reader has read it
}

// step is one lake snapshot.
type step struct {
	foreign.Version
	definition *catalog.Definition
	snapshot   int64 // predicted when staging, and certain once committing
}

func (j *tableJob) note(format string, args ...any) { j.source.Note(format, args...) }

// plan leaves out the tables that cannot be imported. Their outcomes say why.
func (m *migration) plan(ctx context.Context, source foreign.Source) error {
	if err := m.checkNames(); err != nil {
		return err
	}
	if err := m.session.Catalog.Location.CheckCommits(); err != nil {
		return err
	}
	if err := m.session.CheckDataPath(ctx, true); err != nil {
		return err
	}
	m.progress("Finding tables", 0, 0)
	found, err := source.Find(ctx, m.env())
	if err != nil {
		return err
	}
	found = distinct(found)
	if m.options.As != "" && len(found) != 1 {
		return problem.Usage("%s names one table, and the source has %d",
			remedy.As, len(found)).Hint("use %s to put them all in one schema", remedy.Schema)
	}
	view, err := readLake(ctx, m.session)
	if err != nil {
		return err
	}
	m.planned = view
	for _, f := range found {
		if err := m.planTable(ctx, f, view); err != nil {
			return err
		}
	}
	if definer, ok := source.(foreign.Definer); ok {
		if err := m.planObjects(ctx, definer, view); err != nil {
			return err
		}
	}
	m.noteDependence()
	return m.noteTimes(ctx)
}

func (m *migration) planTable(ctx context.Context, found foreign.Found, view *lakeView) error {
	j := m.newJob(found)
	m.outcomes = append(m.outcomes, j.report)
	err := j.plan(ctx, found, view)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		j.report.fail(err)
		return m.recover(ctx)
	}
	view.claim(j)
	m.jobs = append(m.jobs, j)
	return nil
}

func distinct(found []foreign.Found) []foreign.Found {
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(f foreign.Found) bool {
		again := seen[f.Source]
		seen[f.Source] = true
		return again
	})
}

func (m *migration) newJob(f foreign.Found) *tableJob {
	table := m.options.nameFor(f, m.format().NestsSchemas())
	report := &outcome{Table: Table{Name: table.String(), Kind: "table", Source: secret.Mask(f.Source)}}
	return &tableJob{migration: m, table: table, flatName: m.options.nameFor(f, false), report: report}
}

func (j *tableJob) plan(ctx context.Context, found foreign.Found, view *lakeView) error {
	j.progress("Reading "+j.report.Name, 0, 0)
	reader, err := found.Open(ctx)
	if err != nil {
		return err
	}
	j.origin = reader.Origin()
	if err := j.findTarget(ctx, view); err != nil {
		return err
	}
	j.copies = j.options.Copy || j.origin.Copied || j.existing != nil && j.existing.Copied
	request := foreign.Request{Newest: j.options.History, Resync: j.options.Resync, Epochs: j.takesEpochs()}
	if j.existing != nil {
		request.After = j.existing.position(view)
	}
	if j.source, err = reader.Read(ctx, request); err != nil {
		return err
	}
	if err := j.checkWritesOnBothSides(); err != nil {
		return err
	}
	if err := j.planHistory(ctx, view); err != nil {
		return err
	}
	unsound := j.checkKeptFiles(ctx)
	onlyAddsFiles := j.source.Additive && j.origin.Unmanaged && !j.origin.Copied
	if unsound != nil && (!onlyAddsFiles || !errors.Is(unsound, problem.ErrUnsound)) {
		return unsound
	}
	j.planAdoption(view)
	if err := j.planTags(ctx, view); err != nil {
		return err
	}
	j.summarise()
	if unsound != nil { // the new files still arrive
		j.report.Verified = Mismatch
		j.report.setError(problem.New("%v", unsound).Kind(problem.ErrUnsound).Because(unsound).
			Hint("restore the file, or pass %s to make the table match the folder", remedy.Resync))
	}
	return nil
}

// checkWritesOnBothSides refuses new commits for a table that no longer mirrors its source.
func (j *tableJob) checkWritesOnBothSides() error {
	switch t, hasNew := j.existing, len(j.source.Versions) > 1; {
	case t == nil:
	case hasNew && !t.Following:
		return problem.New("its migration was finished, and the source has been written to since").Kind(problem.ErrConflict).
			Hint("stop the source's writers; to get their rows, import the source afresh under another name with %s", remedy.As)
	case hasNew && t.localChange != "":
		return errBothSides(t.localChange)
	case t.Following && t.localChange != "" && !j.options.Finish:
		j.note("%s in the lake since the last run, so later commits of the source cannot be brought in; "+
			"%s ends the migration", t.localChange, remedy.Finish)
	}
	return nil
}

func errBothSides(how string) error {
	return problem.New("it was written on both sides: the source has new commits, and %s in the lake since the last run", how).
		Hint("import the source afresh under another name with %s and merge the two in SQL, or drop the lake's table and run again",
			remedy.As).
		Kind(problem.ErrConflict)
}
