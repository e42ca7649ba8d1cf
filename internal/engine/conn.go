package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// Conn is one connection to the engine. Its errors have been through [Engine.Explain].
type Conn struct {
	engine *Engine
	raw    *sql.Conn
	wrap   func(string) string // set by [Conn.Remote]
	// stuck means that an internal error left a transaction open for good.
	stuck bool
	// abandoned is why a statement was left running. The connection is of no use after that.
	abandoned error
	// resets undo settings that were changed for some work. An aborted transaction holds them up until its end.
	resets []string
}

// Row is the current row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Engine returns the instance that the connection belongs to.
func (c *Conn) Engine() *Engine { return c.engine }

// Raw is the driver's connection, for what the other methods cannot do. The
// caller owes [Engine.Trace] and [Engine.Explain].
func (c *Conn) Raw() *sql.Conn { return c.raw }

// Close ends the connection, rolling back an open transaction.
func (c *Conn) Close() {
	c.engine.mu.Lock()
	delete(c.engine.conns, c)
	c.engine.mu.Unlock()
	if c.abandoned != nil {
		return // Closing it would wait for the statement.
	}
	if c.stuck {
		return // Closing it would throw in a destructor of an extension's, and abort the process.
	}
	_ = c.raw.Close() // fails only when already closed
}

// Exec runs statements and discards their results.
func (c *Conn) Exec(ctx context.Context, statement string, args ...any) error {
	_, err := c.Affected(ctx, statement, args...)
	return err
}

// ExecAll runs statements in order, until one fails.
func (c *Conn) ExecAll(ctx context.Context, statements ...string) error {
	// The driver hands each statement to a goroutine that watches ctx, but those of one query to the same.
	perCall := 64
	if c.wrap != nil {
		perCall = 1
	}
	for some := range slices.Chunk(statements, perCall) {
		if err := c.Select(ctx, strings.Join(some, ";\n"), func(Row) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// ExecWithin is [Conn.Exec] for a statement that connects to a server, which no interrupt ends. It returns
// after the limit or the end of ctx all the same, and then leaves the statement running and the connection unusable.
func (c *Conn) ExecWithin(ctx context.Context, limit time.Duration, statement string) error {
	if c.abandoned != nil {
		return c.abandoned
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the server has not answered for %s", limit))
	defer cancel()
	done := make(chan error, 1)
	go func(conn Conn) { done <- conn.Exec(ctx, statement) }(*c)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(250 * time.Millisecond): // for the interrupt
		c.abandoned = context.Cause(ctx)
		return c.abandoned
	}
}

// Affected runs a statement and returns the number of rows that it changed.
func (c *Conn) Affected(ctx context.Context, statement string, args ...any) (int64, error) {
	if c.abandoned != nil {
		return 0, c.abandoned
	}
	statement = c.outgoing(statement)
	if c.wrap != nil {
		return c.remoteCount(ctx, statement)
	}
	result, err := c.raw.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, c.engine.Explain(ctx, err)
	}
	return result.RowsAffected()
}

// Select calls each for every row. The driver holds the whole result in
// memory, so this is for catalog rows and summaries, not for users' tables.
func (c *Conn) Select(ctx context.Context, query string, each func(Row) error, args ...any) error {
	rows, err := c.raw.QueryContext(ctx, c.outgoing(query), args...)
	if err != nil {
		return c.engine.Explain(ctx, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return c.engine.Explain(ctx, rows.Err())
}

// Get scans the first row of a query into dest. It returns [sql.ErrNoRows] when there is none.
func (c *Conn) Get(ctx context.Context, query string, dest ...any) error {
	err := c.raw.QueryRowContext(ctx, c.outgoing(query)).Scan(dest...)
	if errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return c.engine.Explain(ctx, err)
}

// Collect returns one value for each row of a query. fields says where a row's columns go.
func Collect[T any](ctx context.Context, c *Conn, query string, fields func(*T) []any) ([]T, error) {
	var all []T
	err := c.Select(ctx, query, func(row Row) error {
		var value T
		if err := row.Scan(fields(&value)...); err != nil {
			return err
		}
		all = append(all, value)
		return nil
	})
	return all, err
}

// Column returns the values of a query's only column.
func Column[T any](ctx context.Context, c *Conn, query string) ([]T, error) {
	return Collect(ctx, c, query, func(value *T) []any { return []any{value} })
}

// Transaction commits what work does, or rolls it back if work fails.
func (c *Conn) Transaction(ctx context.Context, work func() error) error {
	// BEGIN, COMMIT and ROLLBACK must not be interrupted: the caller has to learn whether it committed.
	uninterrupted := context.WithoutCancel(ctx)
	if err := c.Exec(uninterrupted, "BEGIN"); err != nil {
		return err
	}
	err := c.runAndCommit(ctx, work)
	if err != nil {
		// A failed COMMIT may have ended the transaction already.
		rollbackErr := c.Exec(uninterrupted, "ROLLBACK")
		c.stuck = rollbackErr != nil && c.engine.Broken(ctx)
		c.resetSettings(ctx)
	}
	return err
}

func (c *Conn) runAndCommit(ctx context.Context, work func() error) error {
	if err := work(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.Exec(context.WithoutCancel(ctx), "COMMIT")
	if engineErr, ok := errors.AsType[*Error](err); ok {
		engineErr.AtCommit = true
	}
	return err
}

// Insert adds rows to a table in bulk. table is SQL and may end in a column
// list. Values travel as [Text] and are cast by the target, which suits every
// backend's types, and they appear in no trace.
func (c *Conn) Insert(ctx context.Context, table string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.wrap != nil {
		return c.remoteInsert(ctx, table, rows)
	}
	varchar, err := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR)
	if err != nil {
		return err
	}
	types := make([]duckdb.TypeInfo, len(rows[0]))
	for i := range types {
		types[i] = varchar
	}
	statement := "INSERT INTO " + table + " SELECT * FROM appended_data"
	c.engine.Trace(fmt.Sprintf("%s -- %d rows", statement, len(rows)))
	return c.engine.Explain(ctx, c.raw.Raw(func(conn any) error {
		return appendRows(conn, statement, types, rows)
	}))
}
