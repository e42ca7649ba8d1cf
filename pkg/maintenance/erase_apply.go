package maintenance

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/erase"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// erasureRun is an erasure in progress.
type erasureRun struct {
	*erasurePlan
	run *run.Run
	findings
	// record has no id until the rows are erased.
	record erasureRecord
}

func (p *erasurePlan) Apply(ctx context.Context) (*Erasure, error) {
	if err := p.once.Use(); err != nil {
		return nil, err
	}
	if err := p.session.Catalog.DetachLake(ctx); err != nil {
		return nil, err
	}
	r, err := run.Begin(ctx, p.session, run.Settings{
		Command: "erase", Policy: p.session.Catalog.Settings.Policy(), Private: true, Note: func(string, ...any) {},
	})
	if err != nil {
		return nil, err
	}
	e := &erasureRun{erasurePlan: p, run: r}
	if err = e.eraseRows(ctx); err != nil {
		return nil, r.Finish(ctx, "", err)
	}
	failpoint.Reach(ctx, failpoint.RowsErased)
	err = e.purge(ctx)
	return &e.record.Receipt, r.Finish(ctx, "erased "+units.Plural(e.record.Receipt.Rows, "row"), err)
}

// eraseRows finds the rows anew after a conflict, and keeps the files that are still right.
func (e *erasureRun) eraseRows(ctx context.Context) (err error) {
	const mostAttempts = 10
	var rewriter erase.Rewriter
	for attempt := 1; ; attempt++ {
		var inDoubt bool
		inDoubt, err = e.attempt(ctx, &rewriter)
		if inDoubt {
			return err
		}
		if !errors.Is(err, problem.ErrConflict) || attempt == mostAttempts {
			break
		}
	}
	e.run.Discard(ctx, rewriter.Begun) // It spares those that the commit has named.
	if errors.Is(err, problem.ErrConflict) {
		return problem.New("writers kept changing the files that have the rows, so nothing was erased").
			Hint("try again when they have paused").Kind(problem.ErrBusy).Because(err)
	}
	return err
}

// attempt reports whether the server may be committing still, so that the new files must stay.
func (e *erasureRun) attempt(ctx context.Context, rewriter *erase.Rewriter) (inDoubt bool, err error) {
	if e.findings, err = e.find(ctx, openerOf(e.run)); err != nil {
		return false, err
	}
	if err := e.checkShare(e.findings); err != nil {
		return false, err
	}
	if err := erase.Lease(ctx, e.run, e.TableIDs()); err != nil || e.run.Refusal != nil {
		return false, cmp.Or(err, e.run.Refusal)
	}
	if e.resumes() {
		e.record = e.unfinished[len(e.unfinished)-1]
		e.record.Receipt.Resumed = true
		return false, nil
	}
	progress := func(done, total int64) { e.options.Progress("Writing files again", done, total) }
	if err := rewriter.Rewrite(ctx, e.Found, e.changes, progress); err != nil {
		return false, err
	}
	failpoint.Reach(ctx, failpoint.FilesWritten)
	err = e.commit(ctx)
	return err != nil && !isRefusal(err), err
}

// commit erases the rows and records what is left to do, both or neither. Only a change to the lake takes a snapshot.
func (e *erasureRun) commit(ctx context.Context) error {
	c, tables := e.run.Catalog, e.TableIDs()
	loose, err := catalog.Get(ctx, c, func(tx *catalog.Tx) (bool, error) { return tx.Stats().HasLooseBounds(ctx, tables) })
	if err != nil {
		return err
	}
	if len(e.changes) == 0 && !loose {
		return c.WriteLocked(ctx, func(tx *catalog.Tx) error { return e.putRecord(ctx, tx, catalog.Optional{}, nil) })
	}
	_, err = c.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		if err := state.RequireLeases(ctx, commit.Tx, e.run.ID(), erase.Resources(tables)); err != nil {
			return err
		}
		snapshot := commit.Begin(catalog.SnapshotInfo{
			Author:    e.options.Author,
			Message:   cmp.Or(e.options.Message, "Erase "+units.Plural(e.Totals().Rows, "row")+" from every snapshot"),
			ExtraInfo: catalog.StepInfo(catalog.EraseStep),
			Changes:   catalog.FilesMoved(tables[0]),
		})
		var released []catalog.File
		for _, erasure := range e.changes {
			files, err := commit.Erase(ctx, erasure)
			if err != nil {
				return err
			}
			released = append(released, files...)
		}
		if err := commit.ForgetLooseBounds(ctx, tables); err != nil {
			return err
		}
		return e.putRecord(ctx, commit.Tx, catalog.Some(snapshot.ID), released)
	})
	return err
}

// putRecord also queues the released files, and clears lakectl's own tables of what they have of the rows.
func (e *erasureRun) putRecord(ctx context.Context, tx *catalog.Tx, snapshot catalog.Optional, released []catalog.File) error {
	if err := state.ForgetImportedFiles(ctx, tx, catalog.FileIDs(released)); err != nil {
		return err
	}
	released = slices.DeleteFunc(released, func(file catalog.File) bool { return !erase.IsOwn(tx.Settings().DataPath, file) })
	if err := tx.Queue().Add(ctx, released); err != nil {
		return err
	}
	for _, table := range e.TableIDs() {
		if err := repair.Forget(ctx, tx, table); err != nil {
			return err
		}
	}
	if err := state.ForgetSummaries(ctx, tx, e.literals.Texts); err != nil {
		return err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	e.record = e.newRecord(e.findings)
	identify(&e.record, now, snapshot, e.Latest.ID)
	e.record.Work.Fingerprint = erase.Fingerprint(e.record.ID, e.options.Where)
	for _, file := range released {
		e.record.Work.Doomed = append(e.record.Work.Doomed, path.Base(file.Path))
	}
	for _, earlier := range e.unfinished {
		e.record.Work.Absorb(earlier.Work)
	}
	return e.record.Put(ctx, tx)
}

// purge takes the values out of storage, and records how far that has come.
func (e *erasureRun) purge(ctx context.Context) error {
	receipt := &e.record.Receipt
	purge := erase.Purge{Run: e.run, Found: e.Found, Work: &e.record.Work, Literals: e.literals}
	purge.InUseFor = Options{AllowRecent: e.options.AllowRecent}.inUseFor()
	e.options.Progress("Deleting old files", 0, 0)
	purge.Files(ctx)
	newcomers, err := e.newcomers(ctx)
	if err != nil {
		return err
	}
	if err := e.record.Work.Recheck(ctx, e.run.Session); err != nil {
		return err
	}
	e.options.Progress("Cleaning the catalog", 0, 0)
	purge.Catalog(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	receipt.FilesDeleted += purge.FilesDeleted
	receipt.ObjectVersionsDeleted += purge.VersionsDeleted
	receipt.setRemains(newcomers, e.namesakes, e.record.Work.Copies, purge.Remains, e.misfits())
	if err := e.run.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return e.conclude(ctx, tx) }); err != nil {
		return err
	}
	if receipt.Finished != nil {
		return nil
	}
	return problem.New("the erasure is unfinished, since the values may still be stored").
		Hint("the report names each place, and the step that cleans it").Kind(problem.ErrPartial)
}

// newcomers is a second witness: it finds what the new files should not have, and what writers have added meanwhile.
func (e *erasureRun) newcomers(ctx context.Context) ([]erase.Remain, error) {
	found, err := erase.MatchesSince(ctx, openerOf(e.run), e.options.Table, e.predicate, e.Latest.NextFileID)
	if err != nil || !found {
		return nil, err
	}
	return []erase.Remain{{
		Kind: "new_rows", Place: e.record.Receipt.Table, Unfinished: true,
		Why:  "Rows that meet the condition were committed while the erasure ran.",
		Step: "stop what writes them, and run this erasure again",
	}}, nil
}

// conclude finishes the earlier erasures of the same condition with this one, which has taken over their work.
func (e *erasureRun) conclude(ctx context.Context, tx *catalog.Tx) error {
	if slices.ContainsFunc(e.record.Receipt.Remains, func(r Remain) bool { return r.Unfinished }) {
		return e.record.Put(ctx, tx)
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	for _, earlier := range e.unfinished {
		earlier.Receipt.Remains = slices.DeleteFunc(earlier.Receipt.Remains, func(r Remain) bool { return r.Unfinished })
		if err := finishRecord(ctx, tx, &earlier, now); err != nil {
			return err
		}
	}
	return finishRecord(ctx, tx, &e.record, now)
}

func finishRecord(ctx context.Context, tx *catalog.Tx, record *erasureRecord, now time.Time) error {
	record.Finished, record.Receipt.Finished = now, &now
	record.Work = erase.Work{}
	return record.Put(ctx, tx)
}
