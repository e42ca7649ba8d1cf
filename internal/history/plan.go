package history

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Plan is a restore or a revert. It holds staged rows, and must be closed.
type Plan struct {
	// Target is the snapshot to go back to, or the one to undo.
	Target int64 `json:"target_snapshot_id"`
	// Steps has an entry for each table asked for, and for any other object that changes.
	Steps []Step `json:"changes"`
	// Conflicts, if any, are why a revert cannot be applied, or the rows that it skips. Skipped counts those.
	Conflicts []Conflict `json:"conflicts"`
	Skipped   int64      `json:"rows_skipped,omitempty"`
	// Snapshot is the one that [Plan.Apply] made, if it had anything to do.
	Snapshot *int64 `json:"snapshot_id"`

	w       *workspace
	message string
	info    catalog.CommitInfo
	// wholeLake means that any commit in between is a conflict.
	wholeLake     bool
	skipConflicts bool
	// alreadyReverted is set if the conflicts come from an earlier revert of the same snapshot.
	alreadyReverted error
	// first and last are statements around those of the tables.
	first, last []string
	// routines are the views and macros to make.
	routines []newRoutine
	// leftOut are those of them that use what is not there.
	leftOut []newRoutine
	tables  []tableWork
}

// Step is what happens to one object.
type Step struct {
	Object string `json:"object"`
	Type   string `json:"type"` // table, view, macro or schema
	// Action is none, update, create, replace or drop.
	Action      string   `json:"action"`
	RowsAdded   int64    `json:"rows_added"`
	RowsRemoved int64    `json:"rows_removed"`
	Details     []string `json:"details"`
}

// CommitOptions say how a plan is committed.
type CommitOptions struct {
	// Author and Message go in the audit log. Message defaults to what the plan does.
	Author, Message string
	// Progress, if set, is told of each table before it is written.
	Progress func(table string, done, total int)
}

// Close frees the staged rows.
func (p *Plan) Close() { p.w.close() }

// Apply commits the plan as one snapshot, after comparing each table's contents with what they
// should be. If another writer has changed one of its tables, it changes nothing and returns [ducklake.ErrConflict].
func (p *Plan) Apply(ctx context.Context, options CommitOptions) error {
	if err := p.refusal(); err != nil {
		return err
	}
	if len(p.first)+len(p.tables)+len(p.routines)+len(p.last) == 0 {
		return p.recordWithoutCommit(ctx)
	}
	if options.Message == "" {
		options.Message = catalog.WithoutPlaceholders(p.message)
	}
	if err := p.w.session.CheckDataPath(ctx, true); err != nil {
		return err
	}
	conn, err := p.w.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	defer conn.Close()
	commit := guard.Commit{Author: options.Author, Message: options.Message, Info: p.info, Deletes: true}
	made, err := guard.Write(ctx, p.w.session, conn, commit, func(w *guard.Writer) error { return p.write(ctx, conn, w, options) })
	if errors.Is(err, problem.ErrBusy) {
		return problem.New("other writers kept committing first, and nothing was changed").
			Hint("run it again when the lake is quieter").Kind(problem.ErrConflict).Because(err)
	}
	if err != nil {
		return err
	}
	p.reportLeftOut()
	if made.V <= p.w.latest {
		return nil
	}
	p.Snapshot = &made.V
	defer guard.FinishCommits(ctx, p.w.session, made.V)
	return p.copyOptions(context.WithoutCancel(ctx), made.V)
}

// recordWithoutCommit lets `load --once` take again the files that a restore went back past, though no row differed.
func (p *Plan) recordWithoutCommit(ctx context.Context) error {
	if len(p.info.Restored) == 0 {
		return nil
	}
	record := func(tx *catalog.Tx) error { return state.AddRestore(ctx, tx, p.w.latest, p.info.Restored) }
	return p.w.session.Catalog.WriteLocked(ctx, record)
}

func (p *Plan) write(ctx context.Context, conn *engine.Conn, w *guard.Writer, options CommitOptions) error {
	// This fixes the transaction's snapshot. A commit after it makes ours fail, and one before it is in the log.
	if err := catalog.PinSnapshot(ctx, conn); err != nil {
		return err
	}
	if err := p.checkUndisturbed(ctx); err != nil {
		return err
	}
	if err := define(ctx, conn, p.first); err != nil {
		return err
	}
	// Macros come before the tables where they can, since a column's default may call one.
	macros := slices.DeleteFunc(slices.Clone(p.routines), newRoutine.isView)
	waiting, err := createRoutines(ctx, conn, macros)
	if err != nil {
		return err
	}
	for i, work := range p.tables {
		if options.Progress != nil {
			options.Progress(work.table.String(), i, len(p.tables))
		}
		if err := writeTable(ctx, conn, w, work); err != nil {
			return err
		}
	}
	for _, routine := range p.routines {
		if routine.isView() {
			waiting = append(waiting, routine)
		}
	}
	p.leftOut, err = createRoutines(ctx, conn, waiting)
	if err != nil {
		return err
	}
	if err := p.checkLeftOut(); err != nil {
		return err
	}
	return define(ctx, conn, p.last)
}

func (p *Plan) checkUndisturbed(ctx context.Context) error {
	since, err := p.w.lake.Snapshots(ctx, ducklake.SnapshotFilter{After: &p.w.latest, HideMaintenance: true})
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(since) {
		for _, change := range s.Changes {
			if p.isDisturbedBy(change) {
				return problem.New("another writer changed %s in snapshot %d meanwhile, and nothing was changed", change.Object, s.ID).
					Hint("look at it with `lakectl snapshots %d`, then run the command again", s.ID).Kind(problem.ErrConflict)
			}
		}
	}
	return nil
}

func (p *Plan) isDisturbedBy(change ducklake.Change) bool {
	return p.wholeLake || slices.ContainsFunc(p.Steps, func(step Step) bool {
		return engine.SameName(step.Object, change.Object) || slices.Contains(change.Details, "renamed from "+step.Object)
	})
}

// define runs statements whose text goes into the catalog.
func define(ctx context.Context, conn *engine.Conn, statements []string) error {
	for _, statement := range statements {
		// What is dropped is named by its id.
		if !strings.HasPrefix(statement, "DROP ") {
			if err := guard.CheckText("a definition to restore", statement); err != nil {
				return err
			}
		}
		if err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// copyOptions follows the commit, since a table has no id before it.
func (p *Plan) copyOptions(ctx context.Context, made int64) error {
	c := p.w.session.Catalog
	type optionCopy struct {
		table  string
		option catalog.Option
	}
	var copies []optionCopy
	for _, work := range p.tables {
		for _, option := range c.Settings.Options {
			if option.Scope == catalog.TableScope && catalog.Some(option.ScopeID) == work.optionsFrom {
				copies = append(copies, optionCopy{work.table.String(), option})
			}
		}
	}
	if len(copies) == 0 {
		return nil
	}
	err := c.Write(ctx, func(tx *catalog.Tx) error {
		tables, err := tx.Tables().At(ctx, made)
		if err != nil {
			return err
		}
		for _, copied := range copies {
			table, err := tablename.FindAmong(tables, copied.table, made)
			if err != nil {
				return err
			}
			copied.option.ScopeID = table.ID
			if err := tx.Options().Set(ctx, copied.option); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return problem.New("the tables are restored in snapshot %d, but not their options: %v", made, err).
			Hint("set them with `lakectl options set`").Kind(problem.ErrPartial).Because(err)
	}
	return c.Reload(ctx)
}
