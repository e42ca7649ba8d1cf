package load

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
)

// checkNames looks at the text that a load puts in the catalog, apart from rows.
func (p *Plan) checkNames() error {
	if p.CreatesTable {
		texts := slices.Concat([]string{p.target.Schema.Flat(), p.target.Name}, p.request.SortBy)
		if err := guard.CheckText("the table's name or sort order", texts...); err != nil {
			return err
		}
	}
	for _, column := range p.read {
		if err := guard.CheckText("the name of a column or field", column.Name, column.Type); err != nil {
			return err
		}
		if strings.HasPrefix(engine.FoldName(column.Name), ownPrefix) {
			return problem.New("the name of column %s starts as lakectl's own do", catalog.DisplayName(column.Name)).Hint("rename it")
		}
	}
	for _, column := range p.target.columns {
		if err := guard.CheckText("the default of column "+column.Name, column.Default.String); err != nil {
			return err
		}
	}
	return nil
}

// errNeedsLines means that a check has found a row which it cannot name.
var errNeedsLines = errors.New("the rows have no line numbers")

func (p *Plan) check(ctx context.Context, conn *engine.Conn) error {
	if p.Rows == 0 {
		return nil
	}
	if err := p.findKeys(); err != nil {
		return err
	}
	if err := p.checkCondition(ctx, conn, "--where", p.request.Where); err != nil {
		return err
	}
	if err := p.checkCondition(ctx, conn, "--delete-when", p.request.DeleteWhen); err != nil {
		return err
	}
	err := p.checkRows(ctx, conn)
	if !errors.Is(err, errNeedsLines) {
		return err
	}
	if err := p.queryText(ctx, conn, false); err != nil {
		return err
	}
	return p.checkRows(ctx, conn)
}

func (p *Plan) checkRows(ctx context.Context, conn *engine.Conn) error {
	err := p.findBadRows(ctx, conn)
	if engine.IsType(err, engine.BinderError) {
		return problem.New("the input's columns do not fit those of %s: %v", p.Table, err).
			Hint("convert them with `lakectl exec` and INSERT ... SELECT").Because(err)
	}
	if err != nil || len(p.keys) == 0 {
		return p.explainCondition(err)
	}
	return p.findRepeatedKeys(ctx, conn)
}

// explainCondition is for a value that a user's condition cannot cast. All other casts have been checked.
func (p *Plan) explainCondition(err error) error {
	failure, fromEngine := errors.AsType[*engine.Error](err)
	condition := cmp.Or(p.request.Where, p.request.DeleteWhen)
	if !fromEngine || condition == "" || !strings.HasPrefix(failure.Message, "Conversion Error") {
		return err
	}
	reason, _, _ := strings.Cut(failure.Message, "\n")
	return problem.Usage("the condition %q does not work on the input: %s", condition, reason).
		Hint("compare a column of text with text, as in op = '3'").Because(err)
}

// checkCondition has DuckDB bind a user's condition to the input's columns.
func (p *Plan) checkCondition(ctx context.Context, conn *engine.Conn, flag, condition string) error {
	if condition == "" {
		return nil
	}
	columns := join(p.read, ", ", Column.typedNull)
	err := conn.Exec(ctx, "FROM (SELECT "+columns+") WHERE "+isTrue(condition))
	failure, fromEngine := errors.AsType[*engine.Error](err)
	if !fromEngine || ctx.Err() != nil {
		return err
	}
	reason, _, _ := strings.Cut(failure.Message, "\n")
	names := join(p.read, ", ", func(c Column) string { return catalog.DisplayName(c.Name) })
	return problem.Usage("%s does not work on the input: %s", flag, reason).
		Hint("write a condition as in SQL, on the columns %s", names).Because(err)
}

func (p *Plan) findKeys() error {
	for _, name := range p.request.Key {
		key, err := p.findColumn("--key", name)
		if err != nil {
			return err
		}
		if !p.CreatesTable && (key.New || key.unstored) {
			return problem.New("the key column %s is not in %s yet", name, p.Table).Hint("give --key a column of the table")
		}
		if key.inferred && key.Type == "DOUBLE" {
			p.note("the key column %s was read as numbers with fractions (--type %[1]s=VARCHAR keeps codes such as 12E3)", key.Name)
		}
		p.keys = append(p.keys, key)
	}
	if p.request.LatestBy == "" {
		return nil
	}
	var err error
	p.latestBy, err = p.findColumn("--latest-by", p.request.LatestBy)
	if p.latestBy.Type == "VARCHAR" && p.request.Types[engine.FoldName(p.latestBy.Name)] == "" {
		return problem.New("the --latest-by column %s is text, in which 9 comes after 10", p.latestBy.Name).
			Hint("have it read as numbers or times with --type, --date-order or --null; if it sorts as text, say --type %s=VARCHAR",
				p.latestBy.Name)
	}
	return err
}

func (p *Plan) findColumn(flag, name string) (Column, error) {
	i := slices.IndexFunc(p.read, func(c Column) bool { return spells(name, c.Name) })
	if i < 0 {
		what := map[string]string{"--key": "key "}[flag] + "column"
		return Column{}, missing(what, name, namesOf(p.read), "give "+flag+" a column of the input")
	}
	return p.read[i], nil
}

// spells reports whether a flag's value names a column, with SQL's quotes or without.
func spells(given, column string) bool {
	return engine.SameName(given, column) || engine.SameName(strings.Join(engine.SplitIdent(given), "."), column)
}

// position is where a row stands in the input.
type position struct{ file, line sql.Null[int64] }

func (p *Plan) describe(at position) string {
	if !at.file.Valid {
		return "the input"
	}
	in := p.inputs[at.file.V]
	unit := in.Unit()
	if in.parquet {
		unit = "row"
	}
	return fmt.Sprintf("%s, %s %d", in.Name, unit, at.line.V)
}

// findRepeatedKeys finds those of which no one row is the latest.
func (p *Plan) findRepeatedKeys(ctx context.Context, conn *engine.Conn) error {
	keys := join(p.keys, ", ", Column.ident)
	place := "{file: " + fileColumn + ", line: " + lineColumn + "}"
	repeated := "SELECT min(" + place + "), max(" + place + "), " + keys + " FROM " + p.rows() + " GROUP BY ALL HAVING count(*) > 1"
	tie, hint := "", "keep one row for each key, add columns to --key, or choose among the rows with --latest-by"
	if p.request.LatestBy != "" {
		exact := engine.RowHash(join(p.read, ", ", func(c Column) string { return engine.Exact(c.ident(), c.Type) }))
		repeated = fmt.Sprintf(`
			SELECT arg_min(%[1]s, %[2]s), arg_max(%[1]s, %[2]s), %[3]s
			FROM (FROM %[4]s QUALIFY %[5]s = max(%[5]s) OVER (PARTITION BY %[3]s))
			GROUP BY ALL HAVING min(%[2]s) <> max(%[2]s)`, place, exact, keys, p.rows(), p.latestBy.ident())
		tie, hint = ", with other values and the same "+p.latestBy.Name, "give --latest-by a column that tells them apart, or remove one"
	}
	report := badRowsError{}
	err := conn.Select(ctx, fmt.Sprintf(`
		SELECT least(a, b).file, least(a, b).line, greatest(a, b).file, greatest(a, b).line, key, count(*) OVER ()
		FROM (SELECT #1 AS a, #2 AS b, concat_ws(', ', %s) AS key FROM (%s))
		ORDER BY 1, 2 LIMIT %d`, keys, repeated, BadRowsShown),
		func(row engine.Row) error {
			var first, second position
			var key string
			err := row.Scan(&first.file, &first.line, &second.file, &second.line, &key, &report.Count)
			reason := fmt.Sprintf("the key %s is both in %s and in %s%s", tabular.Excerpt(key), p.describe(first), p.describe(second), tie)
			report.add(p.badRow(second, reason), reason)
			return err
		})
	switch {
	case err != nil || report.Count == 0:
		return err
	case p.inPlace:
		return errNeedsLines
	}
	return report.problem("keys are repeated").Hint("%s", hint)
}
