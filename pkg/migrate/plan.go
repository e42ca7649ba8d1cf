package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// job is the work for one table.
type job struct {
	*Migration
	report *Table
	table  catalog.Table // its ids are known only for a table that exists, or once committed
	origin foreign.Origin
	source *foreign.Table
	prior  *prior // nil for a new table

	steps   []step
	stays   []*stay
	adopted []adoption
	tags    []tag
	// position is the newest of the source's commits.
	position foreign.Version
	copies   bool
	judged   contents // of the source, once its judge has read it
}

// step is one lake snapshot.
type step struct {
	foreign.Version
	layout   *layout
	snapshot int64 // predicted when staging, and certain once committing
}

func (j *job) note(format string, args ...any) { j.source.Note(format, args...) }

// Plan reads the source and the lake, and changes neither. A table that cannot
// be migrated is marked [Failed] and is no error here: see [Migration.Err].
func Plan(ctx context.Context, lake *ducklake.Lake, source Source, options Options) (*Migration, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	m := &Migration{Tables: []*Table{}, Notes: []string{}, session: session.Of(lake), options: options}
	if err := m.session.Catalog.Location.CheckCommits(); err != nil {
		return nil, err
	}
	if err := m.session.CheckDataPath(ctx, true); err != nil {
		return nil, err
	}
	m.progress("Finding tables", 0, 0)
	found, err := source.Find(ctx, m.session)
	if err != nil {
		return nil, err
	}
	found = distinct(found)
	if options.As != "" && len(found) != 1 {
		return nil, problem.Usage("--as names one table, and the source has %d", len(found)).
			Hint("use --schema to put them all in one schema")
	}
	view, err := readLake(ctx, m.session)
	if err != nil {
		return nil, err
	}
	m.folders = view.folders
	for _, f := range found {
		j := m.newJob(f)
		m.Tables = append(m.Tables, j.report)
		if err := j.plan(ctx, f, view); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			j.report.fail(err)
			if err := m.recover(ctx); err != nil {
				return nil, err
			}
			continue
		}
		view.claim(j)
		m.jobs = append(m.jobs, j)
	}
	if definer, ok := source.(foreign.Definer); ok {
		if err := m.planDefinitions(ctx, definer, view); err != nil {
			return nil, err
		}
	}
	m.noteDependence()
	return m, m.noteTimes(ctx)
}

// recover lets the other tables go on after a damaged file has brought the engine down.
func (m *Migration) recover(ctx context.Context) error {
	if m.session.Engine.Broken(ctx) {
		return m.session.Recover(ctx)
	}
	return nil
}

func (o *Options) check() error {
	o.Verify = cmp.Or(o.Verify, VerifyFiles)
	switch {
	case !slices.Contains([]Verification{VerifyFiles, VerifyRows, VerifyFooters, VerifyNone}, o.Verify):
		return problem.Usage("there is no verification called %q", o.Verify).Hint("use files, rows, footers or none")
	case o.History < 0:
		return problem.Usage("the history cannot be %d snapshots long", o.History).Hint("use all, current or a positive number")
	case o.As != "":
		_, _, err := definition.SplitName(o.As)
		return err
	}
	return nil
}

func (o *Options) readsFiles() bool { return o.Verify == VerifyFiles || o.Verify == VerifyRows }

func distinct(found []foreign.Found) []foreign.Found {
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(f foreign.Found) bool {
		again := seen[f.Source]
		seen[f.Source] = true
		return again
	})
}

func (m *Migration) newJob(f foreign.Found) *job {
	table := catalog.Table{Schema: cmp.Or(m.options.Schema, f.Schema, "main"), Name: f.Name}
	if m.options.As != "" {
		schema, name, _ := definition.SplitName(m.options.As) // checked already
		table.Schema, table.Name = cmp.Or(schema, m.options.Schema, "main"), name
	}
	return &job{Migration: m, table: table, report: &Table{Name: table.String(), Kind: "table", Source: secret.Mask(f.Source), Tags: []string{}}}
}

func (j *job) plan(ctx context.Context, found foreign.Found, view *lakeView) error {
	j.progress("Reading "+j.report.Name, 0, 0)
	reader, err := found.Open(ctx)
	if err != nil {
		return err
	}
	j.origin = reader.Origin()
	if err := j.findTarget(ctx, view); err != nil {
		return err
	}
	j.copies = j.options.Copy || j.origin.Copied || j.prior != nil && j.prior.Copied
	request := foreign.Request{Newest: j.options.History, Resync: j.options.Resync}
	if j.prior != nil {
		request.After = j.prior.position(view)
	}
	if j.source, err = reader.Read(ctx, request); err != nil {
		return err
	}
	if err := j.checkSides(); err != nil {
		return err
	}
	if err := j.planHistory(ctx, view); err != nil {
		return err
	}
	unsound := j.checkKeptFiles(ctx)
	onlyAddsFiles := j.source.Additive && j.origin.Loose && !j.origin.Copied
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
		j.report.setError(problem.New("%v", unsound).Kind(problem.ErrUnsound).
			Hint("restore the file, or pass --resync to make the table match the folder"))
	}
	return nil
}

// checkSides refuses new commits for a table that no longer mirrors its source.
func (j *job) checkSides() error {
	switch p, hasNew := j.prior, len(j.source.Versions) > 1; {
	case p == nil:
	case hasNew && !p.Following:
		return problem.New("its migration was finished, and the source has been written to since").Kind(problem.ErrConflict).
			Hint("stop the source's writers; to get their rows, import the source afresh under another name with --as")
	case hasNew && p.touched != "":
		return errBothSides(p.touched)
	case p.Following && p.touched != "" && !j.options.Finish:
		j.note("%s in the lake since the last run, so later commits of the source cannot be brought in; --finish ends the migration", p.touched)
	}
	return nil
}

func errBothSides(how string) error {
	return problem.New("it was written on both sides: the source has new commits, and %s in the lake since the last run", how).
		Hint("import the source afresh under another name with --as and merge the two in SQL, or drop the lake's table and run again").
		Kind(problem.ErrConflict)
}
