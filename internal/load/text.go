package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
)

// stageText rewrites CSV and JSON as one file that leaves DuckDB nothing to guess.
func (p *Plan) stageText(ctx context.Context, inputs []input) error {
	options, err := p.request.Text.options()
	if err != nil {
		return err
	}
	options.Names = p.target.names()
	files := make([]tabular.File, len(inputs))
	for i, in := range inputs {
		files[i] = in.File
	}
	table, err := tabular.Scan(ctx, files, options)
	if err != nil {
		return err
	}
	columns, err := p.resolve(table)
	if err != nil {
		return err
	}
	staged, err := os.Create(filepath.Join(p.scratch, "rows.csv"))
	if err != nil {
		return err
	}
	if err := errors.Join(table.Write(ctx, staged), staged.Close()); err != nil {
		return err
	}
	for i, in := range inputs {
		p.Files = append(p.Files, File{in.Name, table.Rows[i]})
	}
	spec := []string{"'file': 'INTEGER'", "'line': 'BIGINT'"}
	for i, column := range columns {
		spec = append(spec, fmt.Sprintf("'c%d': 'VARCHAR'", i))
		if column != nil {
			p.Columns = append(p.Columns, column.from(table.Columns[i], fmt.Sprint("c", i)))
		}
	}
	p.unit = "line"
	p.rows = fmt.Sprintf(`read_csv(%s, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n',
		allow_quoted_nulls = false, hive_partitioning = false, max_line_size = %d, buffer_size = %[2]d, columns = {%s})`,
		engine.Literal(literalPath(staged.Name())), max(2*table.LongestRow, 8<<20), strings.Join(spec, ", "))
	return nil
}

func (p *Plan) resolve(table *tabular.Table) ([]*Column, error) {
	names := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		names[i] = column.Name
	}
	columns, err := p.match(names)
	if err != nil {
		return nil, err
	}
	column, file := table.MissingColumn()
	if column != "" && p.Mode == Upsert {
		return nil, problem.New("%s lacks the column %s, which another file has", file, column).
			Hint("upsert files with different columns one at a time")
	}
	if column != "" {
		p.note("%s lacks the column %s, so its rows get NULL there", file, column)
	}
	err = table.Resolve(func(i int) tabular.Target {
		if columns[i] == nil {
			return wantOf("VARCHAR")
		}
		want := wantOf(columns[i].Type)
		want.Stated = p.request.Types[engine.FoldName(names[i])] != ""
		return want
	})
	p.Notes = append(p.Notes, table.Notes...)
	return columns, err
}

// from completes a column with where its values are.
func (c Column) from(source *tabular.Column, value string) Column {
	c.value = value
	if source.Structure != "" {
		c.value, c.valueType = "json_transform("+value+", "+engine.Literal(source.Structure)+")", source.Type
	} else if source.Type == "JSON" {
		c.value, c.valueType = value+"::JSON", "JSON"
	}
	if c.Type == "" {
		c.Type, c.valueType = source.Type, source.Type
	}
	return c
}

var wants = map[string]tabular.Target{
	"":             {Class: tabular.Infer},
	"VARCHAR":      {Class: tabular.Text},
	"JSON":         {Class: tabular.JSON},
	"FLOAT":        {Class: tabular.Float},
	"DOUBLE":       {Class: tabular.Float},
	"DATE":         {Class: tabular.Date},
	"TIME":         {Class: tabular.Time, Scale: 6},
	"TIMESTAMP_S":  {Class: tabular.Timestamp},
	"TIMESTAMP_MS": {Class: tabular.Timestamp, Scale: 3},
	"TIMESTAMP":    {Class: tabular.Timestamp, Scale: 6},
	"TIMESTAMP_NS": {Class: tabular.Timestamp, Scale: 9},
	"TIMESTAMPTZ":  {Class: tabular.Timestamp, Scale: 6, Zoned: true},
}

func wantOf(sqlType string) tabular.Target {
	want, known := wants[sqlType]
	var precision int
	_, err := fmt.Sscanf(sqlType+"\n", "DECIMAL(%d,%d)\n", &precision, &want.Scale)
	switch {
	case known:
	case strings.HasSuffix(sqlType, "HUGEINT"): // DuckLake stores it as a DOUBLE.
		want.Class = tabular.Float
	case err == nil || isInteger(sqlType):
		want.Class = tabular.Number
	default:
		want.Class = tabular.Other
	}
	want.Type = sqlType
	return want
}

func isInteger(sqlType string) bool {
	return strings.HasSuffix(sqlType, "INT") || strings.HasSuffix(sqlType, "INTEGER")
}
