package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// conflictsShown bounds the conflicts listed for one table.
const conflictsShown = 20

// Conflict is a row of the commit to undo that later work has touched.
type Conflict struct {
	Table string `json:"table"`
	RowID int64  `json:"rowid"`
	// Snapshot is the later one, and Reason what it did: changed or deleted, or put back.
	Snapshot int64  `json:"snapshot_id"`
	Reason   string `json:"reason"`
	// Row is the row's values, as text.
	Row string `json:"row"`
	// Total counts all such rows of the table. Only the first 20 are listed.
	Total int64 `json:"total"`
}

// PlanRevert works out how to undo the row changes of one snapshot while keeping later work. If that
// touched the same rows, it returns [ducklake.ErrConflict] together with the plan, whose Conflicts say which.
func PlanRevert(ctx context.Context, lake *ducklake.Lake, id int64) (*Plan, error) {
	if err := session.Of(lake).Catalog.CheckExtension("a revert", ""); err != nil {
		return nil, err
	}
	commit, err := lake.Snapshot(ctx, fmt.Sprint(id))
	if err != nil {
		return nil, err
	}
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	p := &Plan{Target: id, w: w, message: fmt.Sprintf("Revert snapshot %d", id)}
	p.info.Reverts = []int64{id}
	if commit.Message != "" {
		p.message += ": " + commit.Message
	}
	if err := p.planRevert(ctx, commit); err != nil {
		w.close()
		return nil, err
	}
	if len(p.Conflicts) > 0 {
		return p, p.errConflicts()
	}
	return p, nil
}

func (p *Plan) errConflicts() error {
	first := p.Conflicts[0]
	return problem.New("later work touched rows of snapshot %d, first in %s by snapshot %d, so nothing was changed",
		p.Target, first.Table, first.Snapshot).
		Hint("mend those rows with `lakectl exec`, or give up the later work with `lakectl restore %s --to %d`", first.Table, p.Target-1).
		Kind(problem.ErrConflict)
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
		if !exists {
			then, _ := p.w.history.At(id, commit.ID)
			return problem.New("%s has been dropped or replaced since snapshot %d, so nothing was changed", then, commit.ID).
				Hint("%s", instead).Kind(problem.ErrConflict)
		}
		if err := p.revertTable(ctx, table); err != nil {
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
	w, values := p.w, exact(table.Columns, datafile.Name)
	touched, err := w.touchedRows(ctx, table, span{p.Target - 1, w.latest})
	if err != nil {
		return err
	}
	own, err := w.stage(ctx, w.conn, fmt.Sprintf(`
		SELECT *, %[1]s = %[2]d AS %[3]s, %[4]s AS %[5]s
		FROM %[6]s
		WHERE %[2]d IN (%[1]s, %[7]s)`,
		insertedAt, p.Target, added, fingerprint(values), content, touched, deletedAt))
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
	p.Steps = append(p.Steps, step)
	if step.Action == "none" {
		return nil
	}
	p.tables = append(p.tables, work)
	conflicts, err := p.findConflicts(ctx, table, touched, own)
	p.Conflicts = append(p.Conflicts, conflicts...)
	return err
}

// findConflicts holds own, the staged rows of the commit to undo, against the rows touched since.
// A row that it added is untouched if it lives, or if maintenance moved it and the copy lives.
// A row that it deleted has been put back if the table has since gained an equal one.
func (p *Plan) findConflicts(ctx context.Context, table definition.Table, touched, own string) ([]Conflict, error) {
	log, err := p.w.lake.Snapshots(ctx, ducklake.SnapshotFilter{After: &p.Target, HideMaintenance: true})
	if err != nil {
		return nil, err
	}
	commits := make([]int64, len(log))
	for i, s := range log {
		commits[i] = s.ID
	}
	since := span{p.Target, p.w.latest}
	came, went := since.holds(insertedAt), since.holds(deletedAt)
	sameRow := rowID + ", " + content
	fields := each(table.Columns, func(c catalog.Column) string { return byName(c) + ": " + datafile.Name(c) })
	asText := "left({" + fields + "}::VARCHAR, 500)"
	return engine.Collect(ctx, p.w.conn, `
		WITH later AS MATERIALIZED (
			FROM (SELECT `+rowID+`, `+insertedAt+`, `+deletedAt+`, `+fingerprint(exact(table.Columns, datafile.Name))+` AS `+content+`
			      FROM `+touched+` WHERE `+came+` OR `+went+`)
			SEMI JOIN `+own+` USING (`+content+`)),
		fates AS (
			SELECT `+sameRow+`, max(`+deletedAt+`) AS last, min(`+deletedAt+`) FILTER (`+engine.Among(deletedAt, commits)+`) AS by_user
			FROM later GROUP BY ALL),
		gains AS (
			SELECT `+content+`, max(`+insertedAt+`) AS gained
			FROM later GROUP BY ALL
			HAVING count(*) FILTER (`+came+`) > count(*) FILTER (`+went+`))
		SELECT *, count(*) OVER () FROM (
			SELECT `+rowID+`, coalesce(by_user, last), 'changed or deleted', `+asText+`
			FROM `+own+` JOIN fates USING (`+sameRow+`)
			WHERE `+added+` AND (by_user IS NOT NULL OR last <= `+fmt.Sprint(p.w.latest)+`)
			UNION ALL
			SELECT `+rowID+`, gained, 'put back', `+asText+`
			FROM `+own+` JOIN gains USING (`+content+`)
			WHERE NOT `+added+`)
		ORDER BY 2, 1 LIMIT `+fmt.Sprint(conflictsShown),
		func(c *Conflict) []any {
			c.Table = table.String()
			return []any{&c.RowID, &c.Snapshot, &c.Reason, &c.Row, &c.Total}
		})
}
