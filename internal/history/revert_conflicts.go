package history

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// How many conflicts are listed for one table: as the reason for a refusal, and as the rows that are left to mend.
const (
	conflictsListed = 20
	skippedListed   = 10_000
)

// Conflict is a row of the commit to undo that later work has touched.
type Conflict struct {
	Table string `json:"table"`
	RowID int64  `json:"rowid"`
	// Snapshot is the later one, and Reason what it did: changed or deleted, put back, or table dropped.
	Snapshot int64  `json:"snapshot_id"`
	Reason   string `json:"reason"`
	// Row is the row's values, as text.
	Row string `json:"row"`
	// Total counts all such rows of the table, also those that are not listed.
	Total int64 `json:"total"`
}

// ErrConflicts is what a revert's conflicts make of it: nil without any, [ducklake.ErrPartial] if
// it undoes the other rows, and else [ducklake.ErrConflict].
func (p *Plan) ErrConflicts() error {
	if len(p.Conflicts) == 0 {
		return nil
	}
	first := p.Conflicts[0]
	giveUp := fmt.Sprintf("give up the later work with `lakectl restore %s --to %d`", first.Table, p.Target-1)
	switch {
	case p.alreadyReverted != nil:
		return p.alreadyReverted
	case !p.skipConflicts:
		return problem.New("later work touched rows of snapshot %d, first in %s by snapshot %d, so nothing was changed",
			p.Target, first.Table, first.Snapshot).
			Hint("undo the others with --skip-conflicts, mend those rows with `lakectl exec`, or %s", giveUp).Kind(problem.ErrConflict)
	case len(p.tables) == 0:
		return problem.New("later work touched every row of snapshot %d, so nothing was changed", p.Target).
			Hint("mend those rows with `lakectl exec`, or %s", giveUp).Kind(problem.ErrConflict)
	}
	undone := "would be"
	if p.Snapshot != nil {
		undone = "was"
	}
	return problem.New("snapshot %d %s undone only in part, as later work touched %d of its rows", p.Target, undone, p.Skipped).
		Hint("look at those rows, and mend them with `lakectl exec` where needed").Kind(problem.ErrPartial)
}

// stageConflicts holds own, the staged rows of the commit to undo, against the rows touched since. It returns "" for none.
// The result has rowID and added of each row that must stay as it is. One of each change has later_snapshot and reason.
//
// A row that the commit added is untouched if it lives, or if maintenance moved it and the copy lives.
// Of the equal rows that it deleted, as many have been put back as the table has gained since.
func (p *Plan) stageConflicts(ctx context.Context, table definition.Table, touched, own string) (string, error) {
	fates, gains, err := p.stageLater(ctx, table, touched, own)
	if err != nil {
		return "", err
	}
	sameRow := rowID + ", " + content
	isChanged := fmt.Sprintf("%s AND (by_user IS NOT NULL OR last <= %d)", added, p.w.latest)
	var found bool
	changed := "FROM " + own + " JOIN " + fates + " USING (" + sameRow + ") WHERE " + isChanged
	query := "SELECT EXISTS (FROM " + gains + ") OR EXISTS (" + changed + ")"
	if err := p.w.conn.Get(ctx, query, &found); err != nil || !found {
		return "", err
	}
	return p.w.stage(ctx, p.w.conn, `
		WITH halves AS MATERIALIZED (
			SELECT *, count(*) OVER same_change > 1 AS paired, bool_or(`+isChanged+`) OVER same_change IS TRUE AS changed
			FROM `+numberChanges(own)+` LEFT JOIN `+fates+` USING (`+sameRow+`)
			WINDOW same_change AS (PARTITION BY change)),
		conflicts AS MATERIALIZED (
			FROM (
				SELECT change, `+added+`, coalesce(by_user, last) AS later_snapshot, 'changed or deleted' AS reason
				FROM halves WHERE `+isChanged+`
				UNION ALL (
					SELECT change, `+added+`, gained_in, 'put back'
					FROM halves JOIN `+gains+` USING (`+content+`) WHERE NOT `+added+`
					QUALIFY row_number() OVER (PARTITION BY `+content+` ORDER BY last IS NULL, paired, NOT changed, change) <= gained))
			QUALIFY row_number() OVER (PARTITION BY change ORDER BY NOT `+added+`) = 1)
		SELECT `+rowID+`, `+added+`, paired, later_snapshot, reason
		FROM halves LEFT JOIN conflicts USING (change, `+added+`)
		WHERE change IN (SELECT change FROM conflicts)`)
}

// numberChanges is a FROM item that gives a commit's rows the column change. The two rows that can be undone only
// together share it: those of an update, which have one id, or one that was deleted and an equal one that was inserted.
func numberChanges(own string) string {
	return fmt.Sprintf(`(
		SELECT %[1]s, %[2]s, %[3]s, if(updated, %[1]s, min(%[1]s) OVER (PARTITION BY %[2]s, updated, nth)) AS change
		FROM (SELECT *, row_number() OVER (PARTITION BY %[2]s, updated, %[3]s ORDER BY %[1]s) AS nth
		      FROM (SELECT %[1]s, %[2]s, %[3]s, count(*) OVER (PARTITION BY %[1]s) > 1 AS updated FROM %[4]s)))`,
		rowID, content, added, own)
}

// stageLater stages what became of the rows that equal one of the commit's: when each went, and how many such the table gained.
func (p *Plan) stageLater(ctx context.Context, table definition.Table, touched, own string) (fates, gains string, err error) {
	w := p.w
	log, err := w.lake.Snapshots(ctx, ducklake.SnapshotFilter{After: &p.Target, HideMaintenance: true})
	if err != nil {
		return "", "", err
	}
	commits := make([]int64, len(log))
	for i, s := range log {
		commits[i] = s.ID
	}
	since := span{p.Target, w.latest}
	came, went := since.holds(insertedAt), since.holds(deletedAt)
	later, err := w.stageScan(ctx, `
		FROM (SELECT `+rowID+`, `+insertedAt+`, `+deletedAt+`, `+fingerprint(exact(table.Columns, datafile.Name))+` AS `+content+`
		      FROM `+touched+` WHERE `+came+` OR `+went+`)
		SEMI JOIN `+own+` USING (`+content+`)`)
	if err != nil {
		return "", "", err
	}
	fates, err = w.stage(ctx, w.conn, `
		SELECT `+rowID+`, `+content+`, max(`+deletedAt+`) AS last,
		       min(`+deletedAt+`) FILTER (`+engine.Among(deletedAt, commits)+`) AS by_user
		FROM `+later+` GROUP BY ALL`)
	if err != nil {
		return "", "", err
	}
	gains, err = w.stage(ctx, w.conn, `
		SELECT `+content+`, max(`+insertedAt+`) AS gained_in, count(*) FILTER (`+came+`) - count(*) FILTER (`+went+`) AS gained
		FROM `+later+` SEMI JOIN (FROM `+own+` WHERE NOT `+added+`) USING (`+content+`)
		GROUP BY ALL HAVING gained > 0`)
	return fates, gains, err
}

// listConflicts adds to the plan those of [Plan.stageConflicts].
func (p *Plan) listConflicts(ctx context.Context, table definition.Table, own, conflicts string) error {
	limit := conflictsListed
	if p.skipConflicts {
		limit = skippedListed
	}
	fields := each(table.Columns, func(c catalog.Column) string { return byName(c) + ": " + datafile.Name(c) })
	listed, err := engine.Collect(ctx, p.w.conn, `
		SELECT `+rowID+`, later_snapshot, reason, left({`+fields+`}::VARCHAR, 500), count(*) OVER ()
		FROM `+own+` JOIN `+conflicts+` USING (`+rowID+`, `+added+`)
		WHERE reason IS NOT NULL
		ORDER BY 2, 1 LIMIT `+fmt.Sprint(limit),
		func(c *Conflict) []any {
			c.Table = table.String()
			return []any{&c.RowID, &c.Snapshot, &c.Reason, &c.Row, &c.Total}
		})
	p.Conflicts = append(p.Conflicts, listed...)
	if p.skipConflicts && len(listed) > 0 {
		p.Skipped += listed[0].Total
	}
	return err
}

// skipTable lists all of the commit's rows in a table that has been dropped since.
func (p *Plan) skipTable(ctx context.Context, table definition.Table) error {
	touched, err := p.w.touchedRows(ctx, table, span{p.Target - 1, p.Target})
	if err != nil {
		return err
	}
	own, err := p.stageOwn(ctx, table, touched)
	if err != nil {
		return err
	}
	p.Steps = append(p.Steps, Step{Object: table.String(), Type: "table", Action: "none"})
	return p.listConflicts(ctx, table, own, fmt.Sprintf(
		"(SELECT %s, bool_or(%s) AS %[2]s, %d::BIGINT AS later_snapshot, 'table dropped' AS reason FROM %s GROUP BY %[1]s)",
		rowID, added, p.w.droppedAt(table.ID), own))
}

// skipRows plans to take back the commit's rows but for the conflicts.
func (p *Plan) skipRows(ctx context.Context, table definition.Table, own, conflicts string) (step Step, work tableWork, err error) {
	step, work = Step{Object: table.String(), Type: "table"}, tableWork{table: table}
	rest := "(FROM " + own + " ANTI JOIN " + conflicts + " USING (" + rowID + ", " + added + "))"
	if err := p.w.takeBack(ctx, rest, &step, &work); err != nil {
		return step, work, err
	}
	// A table has no key that would tell which deleted row an inserted one took the place of.
	var doubtful bool
	err = p.w.conn.Get(ctx, `
		SELECT EXISTS (FROM `+conflicts+` WHERE `+added+` AND NOT paired)
		   AND EXISTS (SELECT change FROM `+numberChanges(rest)+` GROUP BY change HAVING NOT bool_or(`+added+`))`, &doubtful)
	if doubtful {
		step.Details = []string{"a row that returns may be an older version of a skipped one"}
	}
	return step, work, err
}
