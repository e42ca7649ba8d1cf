package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Remote returns the connection with every statement passed through wrap,
// which makes of it a query that has a server run it. It takes no arguments.
func (c *Conn) Remote(wrap func(statement string) string) *Conn {
	return &Conn{engine: c.engine, raw: c.raw, wrap: wrap}
}

// outgoing traces a statement, and returns what the driver is to get.
func (c *Conn) outgoing(statement string) string {
	c.engine.Trace(statement)
	if c.wrap == nil {
		return statement
	}
	return c.wrap(statement)
}

// remoteCount runs a wrapped statement. The number of changed rows comes back as its only value.
func (c *Conn) remoteCount(ctx context.Context, wrapped string) (int64, error) {
	rows, err := c.raw.QueryContext(ctx, wrapped)
	if err != nil {
		return 0, c.engine.Explain(ctx, err)
	}
	defer rows.Close()
	var count sql.Null[int64]
	columns, err := rows.Columns()
	if slices.Equal(columns, []string{"Count"}) && rows.Next() {
		err = rows.Scan(&count)
	}
	return count.V, c.engine.Explain(ctx, errors.Join(err, rows.Err()))
}

// remoteInsert spells the rows out, since the driver's appender reaches only this process.
func (c *Conn) remoteInsert(ctx context.Context, table string, rows [][]any) error {
	const rowsPerStatement = 2000
	c.engine.Trace(fmt.Sprintf("INSERT INTO %s -- %d rows", table, len(rows)))
	tuples, err := Tuples(rows, Literal)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(tuples, rowsPerStatement) {
		if _, err := c.remoteCount(ctx, c.wrap("INSERT INTO "+table+" VALUES "+strings.Join(some, ", "))); err != nil {
			return err
		}
	}
	return nil
}

// Tuples spells rows for a VALUES list, with each value as quoted [Text].
func Tuples(rows [][]any, quote func(string) string) ([]string, error) {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(row))
		for j, value := range row {
			text, err := Text(value)
			if err != nil {
				return nil, err
			}
			values[j] = "NULL"
			if text != nil {
				values[j] = quote(fmt.Sprint(text))
			}
		}
		tuples[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return tuples, nil
}
