// Package resultset reads a query's rows: as text in constant memory, or all at once as Go values.
package resultset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Column is a column of a result. Names may repeat.
type Column struct {
	Name string
	Type string // as DuckDB spells it
}

// IsNumber reports whether the column holds numbers.
func (c Column) IsNumber() bool {
	return integerType.MatchString(c.Type) || isDecimal(c.Type) || isFloat(c.Type)
}

// Value is one cell of a result.
type Value struct {
	Text string
	Null bool
}

// Sink receives a result. An error from it stops the query.
type Sink interface {
	// JSON asks for each value as a JSON document, instead of DuckDB's text for it.
	JSON() bool
	// Columns is called once, before any row.
	Columns([]Column) error
	// Row must not keep the slice.
	Row([]Value) error
}

// Describe returns a query's columns without running it.
func Describe(ctx context.Context, conn *engine.Conn, query string, args ...any) (columns []Column, err error) {
	// A subquery would rename duplicate columns, so it is used only where DESCRIBE needs it.
	if sqltext.Parse(query).At(0).Is("DESCRIBE", "DESC", "SHOW", "SUMMARIZE", "TABLE", "VALUES") {
		query = "FROM (" + query + "\n)"
	}
	err = conn.Select(ctx, "DESCRIBE "+query, func(row engine.Row) error {
		var c Column
		err := row.Scan(&c.Name, &c.Type, new(any), new(any), new(any), new(any))
		columns = append(columns, c)
		return err
	}, args...)
	return columns, err
}

// Stream runs a query that could stand in parentheses after FROM.
// The driver would hold the whole result, so DuckDB writes it to a pipe instead.
func Stream(ctx context.Context, conn *engine.Conn, query string, sink Sink) error {
	columns, err := Describe(ctx, conn, query)
	if err != nil {
		return err
	}
	names, cells := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		names[i] = fmt.Sprintf("c%d", i)
		cells[i] = textOf(names[i], column.Type)
		if sink.JSON() {
			cells[i] = jsonOf(names[i], sqltext.ParseType(column.Type), 0)
		}
		cells[i] += " AS " + names[i]
	}
	// The cache would keep every byte that is read, up to the memory limit.
	if err := conn.Exec(ctx, "SET enable_external_file_cache = false"); err != nil {
		return err
	}
	if err := sink.Columns(columns); err != nil {
		return err
	}
	// COPY's own way of keeping order piles rows up in memory. The window keeps it instead, by holding the last stage to one thread.
	return pipe(ctx, conn, fmt.Sprintf("SELECT %s FROM (\n%s\n) AS result(%s) QUALIFY row_number() OVER () <> 0",
		strings.Join(cells, ", "), query, strings.Join(names, ", ")), sink)
}

func pipe(ctx context.Context, conn *engine.Conn, query string, sink Sink) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copied := make(chan error, 1)
	go func() {
		defer writer.Close()
		const options = `FORMAT csv, HEADER false, FORCE_QUOTE *, NEW_LINE '\n', COMPRESSION none, USE_TMP_FILE false, PRESERVE_ORDER false`
		err := conn.Exec(ctx, fmt.Sprintf("COPY (%s) TO '/dev/fd/%d' (%s)", query, writer.Fd(), options))
		if err != nil {
			// A failed COPY keeps its own end of the pipe open, so no end of file would come.
			_ = reader.SetReadDeadline(time.Now())
		}
		copied <- err
	}()
	readErr := readRows(bufio.NewReaderSize(reader, 256<<10), sink)
	if readErr != nil && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		// DuckDB notices the cancellation only once its write returns.
		cancel()
		_, _ = io.Copy(io.Discard, reader)
		<-copied
		return readErr
	}
	if err := <-copied; err != nil {
		return err
	}
	return readErr
}

// readRows parses CSV in which every value is quoted and NULL is nothing at all.
// encoding/csv cannot tell those apart, and changes line ends inside values.
func readRows(in *bufio.Reader, sink Sink) error {
	var row []Value
	var text []byte
	for {
		next, err := in.ReadByte()
		if errors.Is(err, io.EOF) && len(row) == 0 {
			return nil
		}
		value := Value{Null: next != '"'}
		text = text[:0]
		for err == nil && next == '"' {
			var chunk []byte
			chunk, err = in.ReadSlice('"')
			text = append(text, chunk...)
			if errors.Is(err, bufio.ErrBufferFull) {
				err = nil
			} else if err == nil {
				next, err = in.ReadByte()
			}
		}
		if err != nil {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		if !value.Null {
			value.Text = string(text[:len(text)-1])
		}
		row = append(row, value)
		if next == '\n' {
			if err := sink.Row(row); err != nil {
				return err
			}
			row = row[:0]
		}
	}
}
