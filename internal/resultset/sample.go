package resultset

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Sample is the first rows of a result.
type Sample struct {
	Columns []Column
	Rows    [][]Cell
	// More means that the result has further rows.
	More bool
}

// Cell is a value as DuckDB's text and as a JSON document, so that one run of a query serves any format.
type Cell struct {
	Value
	JSON string
}

// SampleQuery returns the query that [ReadSample] runs. The given one has these columns, and could stand in parentheses after FROM.
func SampleQuery(query string, columns []Column, limit int) string {
	var names, cells []string
	for i, column := range columns {
		name := fmt.Sprint("c", i)
		names = append(names, name)
		cells = append(cells, textOf(name, column.Type), jsonOf(name, sqltext.ParseType(column.Type), 0))
	}
	return fmt.Sprintf("SELECT (%s)::VARCHAR FROM (\n%s\n) AS result(%s) LIMIT %d",
		strings.Join(cells, ")::VARCHAR, ("), query, strings.Join(names, ", "), limit+1)
}

// SampleOf returns up to so many rows of a query that could stand in parentheses after FROM.
func SampleOf(ctx context.Context, conn *engine.Conn, query string, limit int) (Sample, error) {
	columns, err := Describe(ctx, conn, query)
	if err != nil {
		return Sample{}, err
	}
	return ReadSample(ctx, conn, query, columns, limit)
}

// ReadSample returns up to so many rows of a query that has these columns.
func ReadSample(ctx context.Context, conn *engine.Conn, query string, columns []Column, limit int) (Sample, error) {
	sample := Sample{Columns: columns}
	texts := make([]sql.NullString, 2*len(columns))
	targets := make([]any, len(texts))
	for i := range texts {
		targets[i] = &texts[i]
	}
	err := conn.Select(ctx, SampleQuery(query, columns, limit), func(row engine.Row) error {
		if len(sample.Rows) == limit {
			sample.More = true
			return nil
		}
		if err := row.Scan(targets...); err != nil {
			return err
		}
		cells := make([]Cell, len(columns))
		for i := range cells {
			text, document := texts[2*i], texts[2*i+1]
			cells[i] = Cell{Value{Text: text.String, Null: !text.Valid}, document.String}
		}
		sample.Rows = append(sample.Rows, cells)
		return nil
	})
	return sample, err
}
