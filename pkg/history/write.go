package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// tableWork is the SQL that changes one table, and the rows that it must end with.
type tableWork struct {
	// table is named as it is while the rows are written.
	table  definition.Table
	before []string
	// remove and insert are FROM items, or "". They have rowID, and the columns by [datafile.Name].
	remove, insert string
	after          []string
	// want is the digest of the result. Without one, it is the present rows less remove and plus insert.
	want string
	// optionsFrom is the table whose options a new table takes.
	optionsFrom catalog.Optional
}

func (p *Plan) writeTable(ctx context.Context, conn *engine.Conn, work tableWork) error {
	table, statements := work.table, slices.Clone(work.before)
	if work.want == "" {
		terms := []string{"SELECT " + rowHash(table.Columns, byName) + " AS hash, 1 AS sign FROM " + table.SQL()}
		for sign, rows := range map[int]string{-1: work.remove, 1: work.insert} {
			if rows != "" {
				terms = append(terms, fmt.Sprintf("SELECT %s, %d FROM %s", rowHash(table.Columns, datafile.Name), sign, rows))
			}
		}
		if err := conn.Get(ctx, "SELECT coalesce(sum(sign), 0) || ':' || coalesce(sum(sign * hash::HUGEINT), 0) FROM ("+strings.Join(terms, " UNION ALL ")+")", &work.want); err != nil {
			return err
		}
	}
	if work.remove != "" {
		statements = append(statements, "DELETE FROM "+table.SQL()+" WHERE "+matchRows(table, work.remove))
	}
	if work.insert != "" {
		statements = append(statements, "INSERT INTO "+table.SQL()+" SELECT "+each(table.Columns, datafile.Name)+" FROM "+work.insert)
	}
	if err := p.w.session.GuardInlining(ctx, conn, table.Name, []string{each(table.Columns, catalog.Column.SQLType)}); err != nil {
		return err
	}
	if err := execAll(ctx, conn, statements); err != nil {
		return err
	}
	got, err := digest(ctx, conn, table, "")
	if err != nil {
		return err
	}
	if got != work.want {
		return problem.New("the rows of %s did not come out as they should, so nothing was changed", table).
			Hint("`lakectl check --deep` looks for the cause").Kind(problem.ErrUnsound)
	}
	return execAll(ctx, conn, work.after)
}

// matchRows is a condition for the table's rows that are among staged ones.
func matchRows(table definition.Table, rows string) string {
	if !slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, "rowid") }) {
		return "rowid IN (SELECT " + rowID + " FROM " + rows + ")"
	}
	// A column of that name hides the row id. If equal rows make this remove too many, the comparison refuses.
	return fingerprint(each(table.Columns, byName)) + " IN (SELECT " + fingerprint(each(table.Columns, datafile.Name)) + " FROM " + rows + ")"
}

func rowHash(columns []catalog.Column, name func(catalog.Column) string) string {
	return "hash(hash(" + each(columns, func(c catalog.Column) string {
		// Equal values of these types can differ, as 1 month and 30 days do.
		if c.Contains("interval", "variant") {
			return name(c) + "::VARCHAR"
		}
		return name(c)
	}) + "))"
}

// digest sums up a table's contents, whatever their order. at is an AT clause, or "".
func digest(ctx context.Context, conn *engine.Conn, table definition.Table, at string) (sum string, err error) {
	err = conn.Get(ctx, "SELECT count(*) || ':' || coalesce(sum("+rowHash(table.Columns, byName)+"), 0) FROM "+table.SQL()+at, &sum)
	return sum, err
}

// takeBack plans to remove the staged rows that were added, and to insert the others.
func (w *workspace) takeBack(ctx context.Context, staged string, step *Step, work *tableWork) error {
	err := w.conn.Get(ctx, fmt.Sprintf("SELECT count(*) FILTER (%[1]s), count(*) FILTER (NOT %[1]s) FROM %s", added, staged), &step.RowsRemoved, &step.RowsAdded)
	step.Action = "none"
	if step.RowsRemoved > 0 {
		step.Action, work.remove = "update", "(FROM "+staged+" WHERE "+added+")"
	}
	if step.RowsAdded > 0 {
		step.Action, work.insert = "update", "(FROM "+staged+" WHERE NOT "+added+")"
	}
	return err
}
