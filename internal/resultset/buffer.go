package resultset

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Buffer is a whole result as Go values. It needs no connection, so the lake is free for other work, and can be closed.
type Buffer struct {
	Columns []Column
	rows    [][]any
}

// ReadQuery is [Read] for a query that could stand in parentheses after FROM. It gives as text what the driver cannot read.
func ReadQuery(ctx context.Context, conn *engine.Conn, query string, args ...any) (*Buffer, error) {
	columns, err := Describe(ctx, conn, query, args...)
	if err != nil {
		return nil, err
	}
	names, cells := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		names[i] = fmt.Sprint("c", i)
		cells[i] = names[i]
		t := sqltext.ParseType(column.Type)
		if t.Contains(isUnreadable) {
			cells[i] = readableText(names[i], t)
		}
	}
	if !slices.Equal(cells, names) {
		query = fmt.Sprintf("SELECT %s FROM (\n%s\n) AS result(%s)", strings.Join(cells, ", "), query, strings.Join(names, ", "))
	}
	b, err := Read(ctx, conn, query, args...)
	if err != nil {
		return nil, err
	}
	if len(b.Columns) != len(columns) {
		return nil, problem.New("the query's columns changed while it was read").Hint("run it again").Kind(problem.ErrConflict)
	}
	b.Columns = columns
	return b, nil
}

// isUnreadable is true of the types that the driver refuses, and of JSON, whose numbers it would round.
func isUnreadable(t sqltext.Type) bool {
	isRow := t.Name == "STRUCT" && len(t.Children) > 0 && t.Children[0].Field == ""
	return isRow || t.Name == "VARIANT" || t.Name == "TIME_NS" || t.Name == "JSON"
}

func readableText(value string, t sqltext.Type) string {
	if t.Name == "JSON" || t.Name == "TIME_NS" {
		return value + "::VARCHAR"
	}
	return jsonOf(value, t, 0)
}

// Read runs a statement, and keeps its result.
func Read(ctx context.Context, conn *engine.Conn, statement string, args ...any) (*Buffer, error) {
	conn.Engine().Trace(statement)
	rows, err := conn.Raw().QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, conn.Engine().Explain(ctx, err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, conn.Engine().Explain(ctx, err)
	}
	b := &Buffer{}
	for _, t := range types {
		b.Columns = append(b.Columns, Column{Name: t.Name(), Type: t.DatabaseTypeName()})
	}
	targets := make([]any, len(types))
	for rows.Next() {
		row := make([]any, len(types))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, conn.Engine().Explain(ctx, err)
		}
		b.rows = append(b.rows, row)
	}
	if err := rows.Err(); err != nil {
		return nil, conn.Engine().Explain(ctx, err)
	}
	return b, nil
}

// Rows hands the result over to database/sql, for the conversions of its Scan, which it offers in no other way.
func (b *Buffer) Rows() (*sql.Rows, error) {
	return buffers().QueryContext(context.Background(), "", b)
}

// buffers is a database whose every query returns the [Buffer] that is its argument.
var buffers = sync.OnceValue(func() *sql.DB { return sql.OpenDB(bufferDriver{}) })

type bufferDriver struct{}

func (d bufferDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d bufferDriver) Open(string) (driver.Conn, error)             { return d, nil }
func (d bufferDriver) Driver() driver.Driver                        { return d }
func (bufferDriver) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (bufferDriver) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (bufferDriver) Close() error                                   { return nil }
func (bufferDriver) CheckNamedValue(*driver.NamedValue) error       { return nil }

func (bufferDriver) QueryContext(_ context.Context, _ string, args []driver.NamedValue) (driver.Rows, error) {
	return bufferRows{args[0].Value.(*Buffer)}, nil
}

type bufferRows struct{ buffer *Buffer }

func (r bufferRows) Columns() []string {
	names := make([]string, len(r.buffer.Columns))
	for i, column := range r.buffer.Columns {
		names[i] = column.Name
	}
	return names
}

func (r bufferRows) Close() error {
	r.buffer.rows = nil
	return nil
}

func (r bufferRows) Next(values []driver.Value) error {
	b := r.buffer
	if len(b.rows) == 0 {
		return io.EOF
	}
	for i, value := range b.rows[0] {
		values[i] = scannable(value, b.Columns[i].Type)
	}
	b.rows[0] = nil
	b.rows = b.rows[1:]
	return nil
}

// scannable gives as exact text the values for which Go has no type. Text can be scanned into a number too.
func scannable(value any, sqlType string) any {
	switch value := value.(type) {
	case duckdb.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(value.Scale)), nil)
		return new(big.Rat).SetFrac(value.Value, unit).FloatString(int(value.Scale))
	case *big.Int:
		return value.String()
	case []byte:
		if sqlType == "UUID" {
			return uuid.UUID(value).String()
		}
	}
	return value
}
