package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// target is the table to fill. It has no columns if it does not exist.
type target struct {
	catalog.Table
	columns []catalog.Column
}

func (t target) names() []string {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = column.Name
	}
	return names
}

func indexOf(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return engine.SameName(other, name) })
}

func (p *Plan) findTarget(ctx context.Context) (err error) {
	if p.target.Schema, p.target.Name, err = p.request.tableName(); err != nil {
		return err
	}
	var others []string
	err = p.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		tables, err := tx.Tables().At(ctx, catalog.Present)
		for _, table := range tables {
			if table.Schema.Same(p.target.Schema) && engine.SameName(table.Name, p.target.Name) {
				histories, err := tx.Tables().Columns(ctx, table.ID)
				p.target = target{table, histories[table.ID].At(catalog.Present)}
				return err
			}
			others = append(others, table.String())
		}
		return err
	})
	if err != nil {
		return err
	}
	p.Table, p.Mode = p.target.String(), p.request.Mode
	p.CreatesTable = len(p.target.columns) == 0
	switch {
	case p.Mode == Create && !p.CreatesTable:
		return problem.New("the table %s exists", p.Table).Hint("use --mode append, replace or upsert")
	case p.Mode == Append && p.CreatesTable:
		return missing("table", p.Table, others, "leave out --mode to create it")
	case p.Mode == "" && p.CreatesTable:
		p.Mode = Create
	case p.Mode == "":
		p.Mode = Append
	}
	if !p.CreatesTable && len(p.request.PartitionBy)+len(p.request.SortBy) > 0 {
		p.note("%s exists and keeps its partitioning and order; ALTER TABLE changes them", p.Table)
	}
	return nil
}

func missing(what, name string, others []string, otherwise string) error {
	return problem.New("there is no %s %s", what, name).Kind(problem.ErrNotFound).Hint("%s", otherwise).Suggest(name, others)
}

func (p *Plan) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// normaliseTypes has DuckDB spell each stated type in its one way, under the column's folded name.
func (p *Plan) normaliseTypes(ctx context.Context, conn *engine.Conn) error {
	types := map[string]string{}
	for name, stated := range p.request.Types {
		if err := checkFragment(stated); err != nil {
			return err
		}
		var spelled string
		err := conn.Get(ctx, "SELECT typeof(CAST(NULL AS "+stated+"))", &spelled)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return problem.Usage("%q is not a type", stated).Hint("use one such as VARCHAR, BIGINT, DECIMAL(12,2) or DATE").Because(err)
		}
		types[engine.FoldName(name)] = strings.NewReplacer(" WITH TIME ZONE", "TZ").Replace(spelled)
	}
	p.request.Types = types
	return nil
}

// match returns the column that each of the input's fills, or nil for one to leave out.
// The Type of a new column is empty unless the user has stated it.
func (p *Plan) match(names []string) ([]*Column, error) {
	for name := range p.request.Types {
		if indexOf(names, name) < 0 {
			return nil, missing("column", name, names, "give --type a column of the input")
		}
	}
	existing, matched := p.target.names(), make([]*Column, len(names))
	for i, name := range names {
		stated := p.request.Types[engine.FoldName(name)]
		at := indexOf(existing, name)
		switch {
		case at >= 0:
			column := p.target.columns[at]
			matched[i] = &Column{Name: column.Name, Type: column.SQLType(), required: !column.Nullable}
			if stated != "" && stated != column.SQLType() {
				return nil, problem.New("column %s of %s is %s, not %s", column.Name, p.Table, column.SQLType(), stated).
					Hint("--type is for new columns; ALTER TABLE changes one that exists")
			}
		case p.CreatesTable || p.request.AddColumns:
			matched[i] = &Column{Name: name, Type: stated, New: true}
		case p.request.looksAt(name):
			matched[i] = &Column{Name: name, Type: stated, unstored: true}
		case p.request.IgnoreExtraColumns:
			p.note("column %s is not in %s, and was left out", name, p.Table)
		default:
			hint := "add it with --add-columns, or leave it out with --ignore-extra-columns"
			nearest := problem.Nearest(name, existing)
			if nearest != "" && indexOf(names, nearest) < 0 {
				hint = "rename it if it means " + nearest + "; else " + hint
			}
			return nil, problem.New("the input has a column %s, which %s lacks", catalog.DisplayName(name), p.Table).Hint("%s", hint)
		}
	}
	if !slices.ContainsFunc(matched, func(c *Column) bool { return c != nil && !c.unstored }) && (p.CreatesTable || len(names) > 0) {
		return nil, p.errNoColumn()
	}
	return matched, p.noteUnfilled(names)
}

func (p *Plan) errNoColumn() error {
	return problem.New("the input has no column for %s", p.Table).Hint("check the file and its header")
}

func (p *Plan) noteUnfilled(names []string) error {
	for _, column := range p.target.columns {
		if len(names) == 0 || indexOf(names, column.Name) >= 0 {
			continue
		}
		hasDefault := column.Default.Valid && column.Default.String != "NULL"
		if !column.Nullable && !hasDefault && p.Mode != Upsert {
			return problem.New("the input lacks the column %s, which %s requires", column.Name, p.Table).
				Hint("check the file and its header")
		}
		filling := "NULL"
		if hasDefault {
			filling = "its default"
		}
		p.note("the input lacks the column %s, so new rows get %s there", column.Name, filling)
	}
	return nil
}
