package load

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
)

// readText reads CSV, JSON and workbooks.
func (p *Plan) readText(ctx context.Context, conn *engine.Conn) error {
	options, err := p.request.Text.options()
	if err != nil {
		return err
	}
	options.Names, options.KeepText, options.TempDir = p.target.names(), p.request.Rejects != "", p.scratch
	files := make([]tabular.File, len(p.inputs))
	for i, in := range p.inputs {
		files[i] = in.File
	}
	if p.text, err = tabular.Scan(ctx, files, options); err != nil {
		return err
	}
	for i, rows := range p.text.Rows {
		p.Files[i].Rows = rows
	}
	if err := p.refuseRepeats(); err != nil {
		return err
	}
	if err := p.resolve(ctx, conn); err != nil {
		return err
	}
	return p.queryText(ctx, conn, true)
}

func (p *Plan) resolve(ctx context.Context, conn *engine.Conn) error {
	names := make([]string, len(p.text.Columns))
	for i, column := range p.text.Columns {
		names[i] = column.Name
	}
	columns, err := p.match(names)
	if err != nil {
		return err
	}
	for key := range foreign.FolderValues(p.inputs[0].Name) {
		if indexOf(names, key) < 0 {
			p.note("the folders %s=... give a column only to Parquet files, and were ignored", key)
		}
	}
	column, file := p.text.MissingColumn()
	if column != "" && p.Mode == Upsert {
		return problem.New("%s lacks the column %s, which another file has", file, column).
			Hint("upsert files with different columns one at a time")
	}
	if column != "" {
		p.note("%s lacks the column %s, so its rows get NULL there", file, column)
	}
	err = p.text.Resolve(ctx, conn, func(i int) tabular.Target {
		if columns[i] == nil {
			return tabular.TargetOf("VARCHAR")
		}
		target := tabular.TargetOf(columns[i].Type)
		target.Stated = p.request.Types[engine.FoldName(names[i])] != ""
		return target
	})
	p.Notes = append(p.Notes, p.text.Notes...)
	for i, column := range columns {
		if column != nil {
			column.text = p.text.Columns[i]
			column.inferred = column.Type == ""
			if column.inferred {
				column.Type = column.text.Type
			}
			p.addColumn(*column)
		}
	}
	return err
}

// queryText makes the text the plan's rows. Read in place they have no line numbers, by which to name a bad one.
func (p *Plan) queryText(ctx context.Context, conn *engine.Conn, inPlace bool) error {
	rows, err := p.text.Query(ctx, conn, inPlace)
	set := rowSet{from: rows.SQL, mayBeBad: !rows.InPlace}
	for _, c := range p.read {
		c.value, c.valueType = c.text.Value, c.text.ValueType
		if c.inferred {
			c.valueType = c.Type
		}
		set.columns = append(set.columns, c)
	}
	p.sets, p.inPlace, p.parallel = []rowSet{set}, rows.InPlace, rows.Parallel
	return err
}
