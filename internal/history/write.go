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
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

// tableWork is the SQL that changes one table, and the rows that it must end with.
type tableWork struct {
	// table is named as it is while the rows are written.
	table  definition.Table
	before []string
	// remove and insert are FROM items, or "". They have rowID, and the columns by [datafile.Name].
	remove, insert string
	removeAll      bool
	// parts are those in which insert is written.
	parts []insertPart
	after []string
	// want is the digest of the result. Without one, it is the present rows less remove and plus insert.
	want string
	// optionsFrom is the table whose options a new table takes.
	optionsFrom catalog.Optional
}

func writeTable(ctx context.Context, conn *engine.Conn, w *guard.Writer, work tableWork) (err error) {
	table := work.table
	if work.want == "" {
		present := signedRows{table.SQL(), byName, 1}
		removed := signedRows{work.remove, datafile.Name, -1}
		inserted := signedRows{work.insert, datafile.Name, 1}
		if work.want, err = digestOf(ctx, conn, table.Columns, present, removed, inserted); err != nil {
			return err
		}
	}
	if err := w.Inline(ctx, 0); err != nil {
		return err
	}
	if err := define(ctx, conn, work.before); err != nil {
		return err
	}
	if err := removeRows(ctx, conn, work); err != nil {
		return err
	}
	if err := insertRows(ctx, conn, w, work); err != nil {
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
	if work.insert != "" {
		if err := w.CheckRows(ctx, table.Table); err != nil {
			return err
		}
	}
	return define(ctx, conn, work.after)
}

func removeRows(ctx context.Context, conn *engine.Conn, work tableWork) error {
	switch {
	case work.removeAll:
		return conn.Exec(ctx, "DELETE FROM "+work.table.SQL())
	case work.remove != "":
		return conn.Exec(ctx, "DELETE FROM "+work.table.SQL()+" WHERE "+matchRows(work.table, work.remove))
	}
	return nil
}

// matchRows is a condition for the table's rows that are among staged ones.
func matchRows(table definition.Table, rows string) string {
	if !slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return engine.SameName(c.Name, "rowid") }) {
		return "rowid IN (SELECT " + rowID + " FROM " + rows + ")"
	}
	// A column of that name hides the row id. If equal rows make this remove too many, the comparison refuses.
	inTable, staged := fingerprint(exact(table.Columns, byName)), fingerprint(exact(table.Columns, datafile.Name))
	return inTable + " IN (SELECT " + staged + " FROM " + rows + ")"
}

// signedRows is a FROM item, or "", whose rows are added to a digest or taken from it.
type signedRows struct {
	rows string
	name func(catalog.Column) string
	sign int
}

// digestOf sums up rows, whatever their order.
func digestOf(ctx context.Context, conn *engine.Conn, columns []catalog.Column, parts ...signedRows) (sum string, err error) {
	terms := []string{"SELECT 0 AS hash, 0 AS sign"}
	for _, part := range parts {
		if part.rows != "" {
			hash := engine.RowHash(exact(columns, part.name))
			terms = append(terms, fmt.Sprintf("SELECT %s::HUGEINT, %d FROM %s", hash, part.sign, part.rows))
		}
	}
	err = conn.Get(ctx, "SELECT sum(sign) || ':' || sum(sign * hash) FROM ("+strings.Join(terms, " UNION ALL ")+")", &sum)
	return sum, err
}

// digest sums up a table's contents. at is an AT clause, or "".
func digest(ctx context.Context, conn *engine.Conn, table definition.Table, at string) (string, error) {
	return digestOf(ctx, conn, table.Columns, signedRows{table.SQL() + at, byName, 1})
}

// takeBack plans to remove the staged rows that were added, and to insert the others.
func (w *workspace) takeBack(ctx context.Context, staged string, step *Step, work *tableWork) error {
	count := "SELECT count(*) FILTER (" + added + "), count(*) FILTER (NOT " + added + ") FROM " + staged
	if err := w.conn.Get(ctx, count, &step.RowsRemoved, &step.RowsAdded); err != nil {
		return err
	}
	step.Action = "none"
	if step.RowsRemoved > 0 {
		step.Action, work.remove = "update", "(FROM "+staged+" WHERE "+added+")"
	}
	if step.RowsAdded > 0 {
		step.Action, work.insert = "update", "(FROM "+staged+" WHERE NOT "+added+")"
	}
	return w.planInserts(ctx, work)
}
