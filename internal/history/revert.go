package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Revert says what to undo.
type Revert struct {
	Snapshot int64
	// SkipConflicts leaves alone the rows that later work has touched, and undoes the others.
	SkipConflicts bool
}

// PlanRevert works out how to undo the row changes of one snapshot while keeping later work. If that
// touched the same rows, it returns [ducklake.ErrConflict] together with the plan, whose Conflicts say which.
// A plan that skips them, and has other rows to undo, comes without an error; see [Plan.ErrConflicts].
func PlanRevert(ctx context.Context, lake *ducklake.Lake, r Revert) (*Plan, error) {
	if err := session.Of(lake).Catalog.CheckExtension("a revert", ""); err != nil {
		return nil, err
	}
	commit, err := lake.Snapshot(ctx, fmt.Sprint(r.Snapshot))
	if err != nil {
		return nil, err
	}
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	p := &Plan{Target: r.Snapshot, w: w, skipConflicts: r.SkipConflicts}
	err = p.planRevert(ctx, commit)
	if err == nil {
		err = p.findEarlierRevert(ctx)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	p.info = catalog.CommitInfo{Reverts: []int64{p.Target}, Partial: p.Skipped > 0}
	p.message = fmt.Sprint("Revert snapshot ", p.Target)
	if p.info.Partial {
		p.message = fmt.Sprint("Revert part of snapshot ", p.Target)
	}
	if commit.Message != "" {
		p.message += ": " + commit.Message
	}
	return p, p.refusal()
}

// findEarlierRevert finds out whether the later work in the way is a revert of the same snapshot.
func (p *Plan) findEarlierRevert(ctx context.Context) error {
	if len(p.Conflicts) == 0 {
		return nil
	}
	since, err := p.w.lake.Snapshots(ctx, ducklake.SnapshotFilter{After: &p.Target, HideMaintenance: true})
	for _, later := range since {
		isInTheWay := func(c Conflict) bool { return c.Snapshot == later.ID }
		switch {
		case !slices.Contains(later.Reverts, p.Target):
		case !later.PartialRevert && isInTheWay(p.Conflicts[0]):
			p.alreadyReverted = problem.New("snapshot %d was already reverted by snapshot %d, so nothing was changed", p.Target, later.ID).
				Hint("`lakectl revert %d` brings its changes back", later.ID).Kind(problem.ErrConflict)
		case p.skipConflicts && len(p.tables) == 0 && slices.ContainsFunc(p.Conflicts, isInTheWay):
			const what = "snapshot %d was already reverted in part by snapshot %d, and later work touched the rest, so nothing was changed"
			p.alreadyReverted = problem.New(what, p.Target, later.ID).Hint("mend the rest with `lakectl exec`").Kind(problem.ErrConflict)
		}
	}
	return err
}

// refusal is the error of conflicts that keep the plan from being applied.
func (p *Plan) refusal() error {
	if err := p.ErrConflicts(); errors.Is(err, problem.ErrConflict) {
		return err
	}
	return nil
}

func (p *Plan) planRevert(ctx context.Context, commit ducklake.Snapshot) error {
	var tables []int64
	instead := fmt.Sprintf("`lakectl restore` with --to %d takes tables and their columns back", commit.ID-1)
	for _, change := range commit.Changes {
		switch change.Kind {
		case "dropped_table":
			return problem.New("snapshot %d dropped %s, and a revert undoes only row changes", commit.ID, change.Object).Hint("%s", instead)
		case "deleted", "inserted":
			if change.Kind == "deleted" && commit.ExpiredBefore > 0 {
				return problem.New("snapshot %d has expired, and with it the rows that snapshot %d deleted", commit.ID-1, commit.ID).
					Hint("`lakectl restore` can go back to a snapshot that remains").Kind(problem.ErrNotFound)
			}
			table, err := tablename.FindAmong(p.w.versions(), change.Object, commit.ID)
			if err != nil {
				return err
			}
			if !slices.Contains(tables, table.ID) {
				tables = append(tables, table.ID)
			}
		default:
			if !commit.Maintenance && len(commit.Changes) > 1 {
				p.w.session.Engine.Notify(fmt.Sprintf("Not undone, as it is no change of rows: %s %s.", change.Kind, change.Object))
			}
		}
	}
	if len(tables) == 0 {
		return problem.New("snapshot %d changed no rows", commit.ID).Hint("%s", instead)
	}
	for _, id := range tables {
		table, exists := p.w.history.At(id, p.w.latest)
		then, _ := p.w.history.At(id, commit.ID)
		var err error
		switch {
		case exists:
			err = p.revertTable(ctx, table)
		case p.skipConflicts:
			err = p.skipTable(ctx, then)
		default:
			err = problem.New("%s has been dropped or replaced since snapshot %d, so nothing was changed", then, commit.ID).
				Hint("%s", instead).Kind(problem.ErrConflict)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkStaged holds the rows to take back against the extension's reading of the table
// before and after the commit. It cannot if the columns have changed, or the earlier snapshot has expired.
func (p *Plan) checkStaged(ctx context.Context, work tableWork) error {
	before, existed := p.w.history.At(work.table.ID, p.Target-1)
	after, _ := p.w.history.At(work.table.ID, p.Target)
	if !existed || !sameColumns(before, work.table) || !sameColumns(after, work.table) {
		return nil
	}
	_, err := p.w.lake.Resolve(ctx, fmt.Sprint(p.Target-1))
	if errors.Is(err, problem.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	conn, err := p.w.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	defer conn.Close()
	rest, err := digestOf(ctx, conn, work.table.Columns,
		signedRows{after.SQL() + atVersion(p.Target), byName, 1}, signedRows{work.remove, datafile.Name, -1},
		signedRows{work.insert, datafile.Name, 1}, signedRows{before.SQL() + atVersion(p.Target-1), byName, -1})
	if err != nil || rest == "0:0" {
		return err
	}
	return problem.New("the changes that the files of %s show for snapshot %d are not those that a query shows, so nothing was changed",
		work.table, p.Target).
		Hint("`lakectl check --deep` looks for the cause").Kind(problem.ErrUnsound)
}

func (p *Plan) revertTable(ctx context.Context, table definition.Table) error {
	w := p.w
	touched, err := w.touchedRows(ctx, table, span{p.Target - 1, w.latest})
	if err != nil {
		return err
	}
	own, err := p.stageOwn(ctx, table, touched)
	if err != nil {
		return err
	}
	step, work := Step{Object: table.String(), Type: "table"}, tableWork{table: table}
	if err := w.takeBack(ctx, own, &step, &work); err != nil {
		return err
	}
	if step.RowsAdded > 0 {
		if err := guard.VerifyTable(ctx, w.session, table.ID, p.Target-1); err != nil {
			return err
		}
	}
	if err := p.checkStaged(ctx, work); err != nil {
		return err
	}
	conflicts, err := p.stageConflicts(ctx, table, touched, own)
	if err != nil {
		return err
	}
	if conflicts != "" {
		err = p.listConflicts(ctx, table, own, conflicts)
	}
	if err == nil && conflicts != "" && p.skipConflicts {
		step, work, err = p.skipRows(ctx, table, own, conflicts)
	}
	p.Steps = append(p.Steps, step)
	if step.Action != "none" {
		p.tables = append(p.tables, work)
	}
	return err
}

// stageOwn stages those of a table's touched rows that the commit to undo added or deleted.
func (p *Plan) stageOwn(ctx context.Context, table definition.Table, touched string) (string, error) {
	return p.w.stageScan(ctx, fmt.Sprintf(`
		SELECT *, %[1]s = %[2]d AS %[3]s, %[4]s AS %[5]s
		FROM %[6]s
		WHERE %[2]d IN (%[1]s, %[7]s)`,
		insertedAt, p.Target, added, fingerprint(exact(table.Columns, datafile.Name)), content, touched, deletedAt))
}
