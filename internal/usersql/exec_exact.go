package usersql

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// runExactly runs a statement, whose effect may be another's. In a careful attempt, its rows pass through [guard.Scratch].
func (w *writes) runExactly(ctx context.Context, s, effect sqltext.Statement) (rows int64, err error) {
	if w.writer == nil || !w.writer.Careful() || !writesRows(effect) || copiesDatabase(effect) {
		return w.conn.Affected(ctx, s.Text, w.args...)
	}
	run := func(ctx context.Context, sql string) (int64, error) {
		call := s.Inner()
		if call.At(0).Is("EXECUTE") {
			if err := w.conn.Exec(ctx, "PREPARE lakectl_careful AS "+sql); err != nil {
				return 0, err
			}
			sql = "EXECUTE lakectl_careful" + call.Text[call.At(1).End:]
		}
		return w.conn.Affected(ctx, sql, w.args...)
	}
	before, table, after := aroundTarget(effect)
	inLake := w.binds(ctx, "SELECT filename, snapshot_id, file_row_number FROM "+table)
	creates := effect.Verb() == "CREATE"
	existsAlready := creates && effect.Matches(afterCreate(effect)+1, "IF") && w.binds(ctx, "FROM "+table)
	switch {
	case existsAlready, !creates && !inLake:
		return w.conn.Affected(ctx, s.Text, w.args...)
	case deletesRows(effect):
		return w.writer.ChangeExactly(ctx, planChange(effect), run)
	case creates:
		err = w.createEmpty(ctx, effect, table, run)
	default:
		if err := w.writer.CreateScratch(ctx, table); err != nil {
			return 0, err
		}
		_, err = run(ctx, before+guard.Scratch+after)
	}
	if err != nil {
		return 0, err
	}
	if rows, err = w.writer.InsertExactly(ctx, table, guard.Scratch); err != nil {
		return 0, err
	}
	return rows, w.conn.Exec(ctx, "DROP TABLE "+guard.Scratch)
}

func (w *writes) binds(ctx context.Context, query string) bool {
	_, err := resultset.Describe(ctx, w.conn.Conn, query)
	return !guard.FailedToBind(err)
}

// createEmpty runs a CREATE TABLE AS, but leaves its rows in [guard.Scratch], under the table's names and types.
func (w *writes) createEmpty(ctx context.Context, s sqltext.Statement, table string, run guard.Runner) error {
	const result = "temp.main.lakectl_result"
	start := s.At(queryOfCreate(s)).Start
	if _, err := run(ctx, "CREATE TEMP TABLE "+result+" AS "+s.Text[start:]); err != nil {
		return err
	}
	if err := w.conn.Exec(ctx, s.Text[:start]+" FROM "+result+" LIMIT 0"); err != nil {
		return err
	}
	if err := w.writer.CreateScratch(ctx, table); err != nil {
		return err
	}
	return w.conn.Exec(ctx, "INSERT INTO "+guard.Scratch+" FROM "+result+"; DROP TABLE "+result)
}

// planChange aims an UPDATE or a MERGE at [guard.Scratch]. A plain UPDATE needs only the rows that it matches there.
func planChange(s sqltext.Statement) guard.Change {
	before, table, after := aroundTarget(s)
	_, next := target(s)
	alias := ""
	if s.At(next).Is("SET", "USING") {
		alias = " AS " + engine.Ident(s.At(next-1).Text)
	}
	change := guard.Change{Table: table, SQL: s.Text, Trial: before + guard.Scratch + alias + after, Rows: "FROM " + table}
	clause := func(keyword string) int {
		return slices.IndexFunc(s.Tokens, func(t sqltext.Token) bool { return t.Depth == 0 && t.Is(keyword) })
	}
	set, where := clause("SET"), clause("WHERE")
	hasParameters := len(findParameters(s)) > 0
	if s.At(0).Is("UPDATE") && where > 0 && clause("FROM") < 0 && !hasParameters {
		named, condition := s.Text[len(before):s.At(set).Start], s.Text[s.At(where).Start:]
		change.Trial = strings.TrimSuffix(change.Trial, condition)
		change.Rows = "FROM " + named + condition
	}
	return change
}
