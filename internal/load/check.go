package load

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
)

// position is where a row stands in the input.
type position struct{ file, line sql.Null[int64] }

func (p *Plan) describe(at position) string {
	if !at.file.Valid {
		return "the input"
	}
	return fmt.Sprintf("%s, %s %d", p.Files[at.file.V].Path, p.unit, at.line.V)
}

// checkNames looks at the text that a load puts in the catalog, apart from rows.
func (p *Plan) checkNames() error {
	if p.CreatesTable {
		texts := slices.Concat([]string{p.target.Schema.Flat(), p.target.Name}, p.request.SortBy)
		if err := guard.CheckText("the table's name or sort order", texts...); err != nil {
			return err
		}
	}
	for _, column := range p.Columns {
		if err := guard.CheckText("the name of a column or field", column.Name, column.Type); err != nil {
			return err
		}
	}
	for _, column := range p.target.columns {
		if err := guard.CheckText("the default of column "+column.Name, column.Default.String); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) check(ctx context.Context, conn *engine.Conn) error {
	if p.Rows == 0 {
		return nil
	}
	keys, err := p.keys()
	if err != nil {
		return err
	}
	err = p.findMisfit(ctx, conn, p.rows, p.Columns, func(c Column) string {
		if c.required || slices.Contains(keys, c) {
			return anyOf(c.misfit(), c.value+" IS NULL")
		}
		return c.misfit()
	})
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		return p.findRepeatedKey(ctx, conn, keys)
	}
	return nil
}

// findMisfit reports the first value for which a column's condition holds. A column without one has "".
func (p *Plan) findMisfit(ctx context.Context, conn *engine.Conn, rows string, columns []Column, condition func(Column) string) error {
	var cases []string
	for i, c := range columns {
		bad := condition(c)
		if bad != "" {
			cases = append(cases, fmt.Sprintf("WHEN %s THEN {i: %d, v: CAST(%s AS VARCHAR)}", bad, i, c.value))
		}
	}
	if len(cases) == 0 {
		return nil
	}
	var at position
	var column int
	var value sql.NullString
	err := conn.Get(ctx, `
		SELECT file, line, bad.i, bad.v
		FROM (SELECT file, line, CASE `+strings.Join(cases, " ")+` END AS bad FROM `+rows+`)
		WHERE bad IS NOT NULL
		ORDER BY file, line LIMIT 1`,
		&at.file, &at.line, &column, &value)
	c := columns[column]
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case engine.IsType(err, engine.BinderError):
		return problem.New("the input's columns do not fit those of %s: %v", p.Table, err).
			Hint("convert them with `lakectl exec` and INSERT ... SELECT").Because(err)
	case err != nil:
		return err
	case !value.Valid:
		return problem.New("%s: column %s has no value, and needs one", p.describe(at), c.Name).Hint("mend the row")
	default:
		return problem.New("%s: %s does not fit column %s, which is %s", p.describe(at), tabular.Excerpt(value.String), c.Name, c.Type).
			Hint("mend the value, or change the column's type")
	}
}

func (p *Plan) keys() ([]Column, error) {
	var keys []Column
	names := make([]string, len(p.Columns))
	for i, column := range p.Columns {
		names[i] = column.Name
	}
	for _, name := range p.request.Key {
		i := indexOf(names, name)
		if i < 0 {
			i = indexOf(names, strings.Join(engine.SplitIdent(name), "."))
		}
		if i < 0 {
			return nil, missing("key column", name, names, "give --key a column of the input")
		}
		if p.Columns[i].New && !p.CreatesTable {
			return nil, problem.New("the key column %s is not in %s yet", name, p.Table).Hint("give --key a column of the table")
		}
		keys = append(keys, p.Columns[i])
	}
	return keys, nil
}

func (p *Plan) findRepeatedKey(ctx context.Context, conn *engine.Conn, keys []Column) error {
	values := join(keys, ", ", Column.cast)
	var first, second position
	var key string
	err := conn.Get(ctx, `SELECT a.file, a.line, b.file, b.line, concat_ws(', ', *COLUMNS(* EXCLUDE (a, b))) FROM (
			SELECT min({file: file, line: line}) AS a, max({file: file, line: line}) AS b, `+values+`
			FROM `+p.rows+` GROUP BY ALL HAVING count(*) > 1) ORDER BY a LIMIT 1`,
		&first.file, &first.line, &second.file, &second.line, &key)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return problem.New("the key %s is both in %s and in %s", tabular.Excerpt(key), p.describe(first), p.describe(second)).
		Hint("keep one row for each key, or add columns to --key")
}

func join(columns []Column, separator string, spell func(Column) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column)
	}
	return strings.Join(parts, separator)
}
