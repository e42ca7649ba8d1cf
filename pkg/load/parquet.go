package load

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// literalPath keeps DuckDB from taking a file's name for a pattern.
var literalPath = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace

func (p *Plan) stageParquet(ctx context.Context, conn *engine.Conn, inputs []input) error {
	paths := make([]string, len(inputs))
	for i, in := range inputs {
		if err := p.session.Reach(ctx, in.Path); err != nil {
			return err
		}
		paths[i] = literalPath(in.Path)
		file := File{Path: in.Name}
		if err := conn.Get(ctx, "SELECT num_rows FROM parquet_file_metadata("+engine.Literal(paths[i])+")", &file.Rows); ctx.Err() != nil {
			return err
		} else if err != nil {
			return problem.New("cannot read %s as Parquet: %v", in.Name, err).Hint("check that the file is complete")
		}
		p.Files = append(p.Files, file)
	}
	scan := "read_parquet([" + engine.Literals(paths) + "], union_by_name = true)"
	found, err := engine.Collect(ctx, conn, "SELECT column_name, replace(column_type, ' WITH TIME ZONE', 'TZ') FROM (DESCRIBE FROM "+scan+")",
		func(c *Column) []any { return []any{&c.Name, &c.Type} })
	if err != nil {
		return err
	}
	names := make([]string, len(found))
	for i, column := range found {
		names[i] = column.Name
	}
	columns, err := p.match(names)
	if err != nil {
		return err
	}
	// A column of the files hides the virtual one of the same name.
	selected := []string{"file_index AS file", "file_row_number + 1 AS line"}
	if indexOf(names, "file_index") >= 0 || indexOf(names, "file_row_number") >= 0 {
		selected = []string{"NULL::INTEGER AS file", "NULL::BIGINT AS line"}
	}
	for i, column := range columns {
		if column == nil {
			continue
		}
		column.value, column.valueType = engine.Ident("c "+names[i]), found[i].Type
		if column.Type == "" {
			column.Type = strings.ReplaceAll(found[i].Type, `"NULL"`, "VARCHAR")
		}
		selected = append(selected, engine.Ident(names[i])+" AS "+column.value)
		p.Columns = append(p.Columns, *column)
	}
	p.unit, p.rows = "row", "(SELECT "+strings.Join(selected, ", ")+" FROM "+scan+")"
	return nil
}
