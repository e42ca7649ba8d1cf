package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// errStale sends a commit back to staging.
var errStale = errors.New("the lake has moved on")

// Apply writes what files are needed, and then commits every table that has not
// failed in one transaction. It returns [Migration.Err], unless it could not commit at all.
func (m *Migration) Apply(ctx context.Context) error {
	if m.applied {
		return problem.Usage("the migration has been applied already").Hint("plan a new one")
	}
	if !m.session.Config.Writable {
		return problem.Usage("the lake is open read-only").Hint("open it with Writable set")
	}
	m.applied = true
	err := m.eachJob(ctx, func(j *job) error { return j.stageData(ctx) })
	if err == nil {
		err = m.eachJob(ctx, func(j *job) error { return j.stageDeletes(ctx, false) })
	}
	if err == nil && m.options.Verify == VerifyRows {
		err = m.verifyBefore(ctx)
	}
	if err == nil {
		err = m.commit(ctx)
	}
	if err != nil {
		for _, j := range m.jobs {
			j.report.fail(err)
		}
		for _, d := range m.definitions {
			d.report.fail(err)
		}
		m.Notes = []string{}
		return err
	}
	for _, j := range m.jobs {
		j.reportCommit()
	}
	if m.definitions != nil {
		if err := m.define(ctx); err != nil {
			return err
		}
	}
	if m.options.Verify == VerifyRows {
		if err := m.verifyAfter(ctx); err != nil {
			return err
		}
	}
	return m.Err()
}

// eachJob drops the jobs for which work fails.
func (m *Migration) eachJob(ctx context.Context, work func(*job) error) error {
	for _, j := range m.jobs {
		if err := work(j); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			j.report.fail(err)
			if err := m.recover(ctx); err != nil {
				return err
			}
		}
	}
	m.dropFailed()
	return nil
}

func (m *Migration) dropFailed() {
	m.jobs = slices.DeleteFunc(m.jobs, func(j *job) bool { return j.report.Status == Failed })
}

// commit predicts the snapshots' ids, since a delete file with several
// generations must name them and no file may be written while the catalog is
// locked. If others commit meanwhile it leaves them room, in a gap of unused ids, and tries again.
func (m *Migration) commit(ctx context.Context) error {
	const attempts = 8
	var room, previous int64
	for attempt := 0; attempt < attempts; attempt++ {
		var latest catalog.Snapshot
		err := m.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
			latest, err = tx.Latest(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if attempt > 0 && latest.ID > previous+room {
			room = 4 * (latest.ID - previous + 4)
		}
		previous = latest.ID
		first, jobs := latest.ID+1+room, len(m.jobs)
		for i, turn := range m.turns() {
			turn.step().snapshot = first + int64(i)
		}
		if err := m.eachJob(ctx, func(j *job) error { return j.stageDeletes(ctx, true) }); err != nil {
			return err
		}
		if len(m.jobs) == jobs {
			err = m.tryCommit(ctx, first)
			if !errors.Is(err, errStale) {
				return err
			}
			m.dropFailed()
		}
		if len(m.jobs) < jobs {
			attempt-- // no race was lost: the ids have shifted because a table dropped out
		}
	}
	return problem.New("other writers kept committing faster than the delete files could be written").
		Hint("run again when the lake is quieter, or with --history current").Kind(problem.ErrBusy)
}

func (m *Migration) tryCommit(ctx context.Context, first int64) error {
	m.progress("Committing", 0, 0)
	turns := m.turns()
	if len(turns) == 0 && !slices.ContainsFunc(m.jobs, func(j *job) bool { return len(j.adopted) > 0 }) {
		if !slices.ContainsFunc(m.jobs, (*job).changesLedger) {
			return nil
		}
		return state.Write(ctx, m.session.Catalog, func(tx *catalog.Tx) error {
			if _, err := m.recheck(ctx, tx); err != nil {
				return err
			}
			return m.record(ctx, tx)
		})
	}
	var base int64
	last, err := m.session.Catalog.Commit(ctx, func(c *catalog.Commit) error {
		base = c.Base.ID
		predicted := slices.ContainsFunc(m.jobs, func(j *job) bool { return slices.ContainsFunc(j.stays, (*stay).namesSnapshots) })
		if predicted && c.Base.ID >= first {
			return errStale
		}
		if err := state.Lock(ctx, c.Tx); err != nil {
			return err
		}
		view, err := m.recheck(ctx, c.Tx)
		if err != nil {
			return err
		}
		if predicted && c.Base.ID+1 < first {
			c.Begin(catalog.SnapshotInfo{Author: m.options.Author, Message: "Reserve snapshot ids for an import", ExtraInfo: catalog.StepInfo("reserve")})
			c.SkipTo(first)
		}
		if err := m.write(ctx, c, view, turns); err != nil {
			return err
		}
		if err := m.record(ctx, c.Tx); err != nil {
			return err
		}
		return state.Protect(ctx, c.Tx)
	})
	if err != nil {
		return err
	}
	var made []int64
	for id := base + 1; id <= last.ID; id++ {
		made = append(made, id)
	}
	m.session.FinishCommits(ctx, made...)
	return nil
}

// recheck fails the tables that others have taken or changed since the plan.
func (m *Migration) recheck(ctx context.Context, tx *catalog.Tx) (*lakeView, error) {
	view := &lakeView{folders: m.folders}
	if err := view.readNames(ctx, tx); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(m.jobs, func(j *job) bool { return slices.ContainsFunc(j.stays, (*stay).arrivesInPlace) }) {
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

func (j *job) conflict(ctx context.Context, tx *catalog.Tx, view *lakeView) (conflict, err error) {
	if taken := j.taken(view); taken != "" {
		return problem.New("another client has just %s", taken).Hint("run again").Kind(problem.ErrConflict), nil
	}
	if j.prior == nil {
		if view.names[nameKey(j.table.Schema, j.table.Name)] {
			return problem.New("another client has just created a table or view of this name").
				Hint("run again").Kind(problem.ErrConflict), nil
		}
		return nil, nil
	}
	if !j.changesLedger() {
		return nil, nil
	}
	if !slices.ContainsFunc(view.tables, func(t catalog.Table) bool { return t.ID == j.table.ID }) || !slices.Contains(view.imports, j.prior.Import) {
		return problem.New("another client has just migrated or dropped the table").Hint("run again").Kind(problem.ErrConflict), nil
	}
	if len(j.steps) == 0 {
		return nil, nil
	}
	touched, err := touchedSince(ctx, tx, j.prior.Import)
	if touched != "" {
		return errBothSides(touched), nil
	}
	return nil, err
}

// taken says what others have claimed, of the files and tag names that the plan found free.
func (j *job) taken(view *lakeView) string {
	for _, s := range j.stays {
		if s.arrivesInPlace() && view.paths[view.folders.Canonical(s.data.Path)] {
			return "imported " + s.data.Path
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

func (j *job) reportCommit() {
	if len(j.steps) > 0 {
		j.report.LastSnapshot = j.steps[len(j.steps)-1].snapshot
	}
	for _, s := range j.stays {
		if s.transfer == rewritten { // only now is its size known
			j.report.Bytes += s.data.Size - s.file.size
			j.report.CopiedBytes += s.data.Size - s.file.size
		}
	}
	gone := 0
	for _, a := range j.adopted {
		if a.gone {
			gone, j.report.CopiedFiles, j.report.CopiedBytes = gone+1, j.report.CopiedFiles-1, j.report.CopiedBytes-a.file.Size
		}
	}
	if gone > 0 {
		j.report.Notes = append(j.report.Notes, "the source has deleted "+units.Plural(gone, "file")+" of old snapshots, which can no longer be read")
	}
}
