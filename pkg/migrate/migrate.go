// Package migrate brings tables of other formats into a lake, with their
// history and without copying their data. Run again, it brings only what is new.
//
//	plan, err := migrate.PlanImport(ctx, lake, migrate.Iceberg{Tables: []string{"warehouse/"}}, migrate.Options{})
//	if err != nil {
//		return err
//	}
//	report, err := plan.Apply(ctx)
//
// The sources are [Iceberg], [Delta], [Parquet] and [DuckDB]. None is ever written to.
package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// An import goes through these stages, after which the files are named:
//
//	read    the footers and deletes of the files that a source lists, and what the lake has
//	plan    which snapshots, files, deletes and definitions the lake is to get
//	stage   the files that the lake is to own: copies, rewrites and delete files
//	verify  the files and rows, before the commit and after it
//	commit  all tables in one transaction, with the ledger that the next run goes on from

// PlanImport reads the source and the lake, and changes neither.
//
// A table that cannot be imported is no error here, and does not stop the others. The plan's reports show it as [Failed],
// and come with an error: a [ducklake.ErrUnsound] if a verification failed, and else a [ducklake.ErrPartial] if other
// tables are fine. Apply commits all of those in one transaction.
func PlanImport(ctx context.Context, lake *ducklake.Lake, source Source, options Options) (ducklake.Plan[Report], error) {
	if source == nil || source.isEmpty() {
		return nil, problem.Usage("an import needs a source that names a table or a file")
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	m := &migration{session: session.Of(lake), options: options}
	if err := m.plan(ctx, source.reader()); err != nil {
		return nil, err
	}
	return m, nil
}

// migration is the plan for all tables of a source.
type migration struct {
	session *session.Session
	options Options
	planned *lakeView // with the folders that the plan resolved, and the schemas that it is to make

	jobs    []*tableJob // of the tables that have not failed
	objects []sourceObject
	// keptObjects are those whose names the lake has already.
	keptObjects []sourceObject
	outcomes    []*outcome
	notes       []string
	once        problem.Once
}

func (m *migration) Preview(context.Context) (*Report, error) { return m.result() }

func (m *migration) Apply(ctx context.Context) (*Report, error) {
	err := m.apply(ctx)
	report, failures := m.result()
	return report, cmp.Or(err, failures)
}

// apply returns an error only if it could not go on. That of a single table is in its outcome.
func (m *migration) apply(ctx context.Context) error {
	if !m.session.Config.Writable {
		return problem.Usage("the lake is open read-only").Hint("open it with Options.Writable")
	}
	if err := m.once.Use(); err != nil {
		return err
	}
	if err := m.importTables(ctx); err != nil {
		m.failAll(err)
		return err
	}
	for _, j := range m.jobs {
		j.reportCommit()
	}
	if m.objects != nil {
		if err := m.createObjects(ctx); err != nil {
			return err
		}
	}
	if m.options.Verify == VerifyRows {
		return m.verifyAfter(ctx)
	}
	return nil
}

func (m *migration) importTables(ctx context.Context) error {
	if err := m.eachJob(ctx, func(j *tableJob) error { return j.stageData(ctx) }); err != nil {
		return err
	}
	if err := m.eachJob(ctx, func(j *tableJob) error { return j.stageDeletes(ctx, false) }); err != nil {
		return err
	}
	if m.options.Verify == VerifyRows {
		if err := m.verifyBefore(ctx); err != nil {
			return err
		}
	}
	return m.commit(ctx)
}

// eachJob drops the jobs for which work fails.
func (m *migration) eachJob(ctx context.Context, work func(*tableJob) error) error {
	for _, j := range m.jobs {
		err := work(j)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			continue
		}
		j.report.fail(err)
		if err := m.recover(ctx); err != nil {
			return err
		}
	}
	m.dropFailed()
	return nil
}

func (m *migration) dropFailed() {
	m.jobs = slices.DeleteFunc(m.jobs, func(j *tableJob) bool { return j.report.Status == Failed })
}

func (m *migration) failAll(err error) {
	for _, j := range m.jobs {
		j.report.fail(err)
	}
	m.failObjects(err)
	m.notes = nil
}

func (m *migration) failObjects(err error) {
	for _, d := range m.objects {
		d.report.fail(err)
	}
}

// recover lets the other tables go on after a damaged file has brought the engine down.
func (m *migration) recover(ctx context.Context) error {
	if m.session.Engine.Broken(ctx) {
		return m.session.Recover(ctx)
	}
	return nil
}

func (m *migration) progress(label string, done, total int) {
	if m.options.Progress != nil {
		m.options.Progress(label, int64(done), int64(total))
	}
}
