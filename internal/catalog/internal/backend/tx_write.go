package backend

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Rows are rows on their way into a table.
type Rows struct {
	table   string
	columns []string
	values  [][]any
}

// NewRows names a table, and the columns that each row has.
func NewRows(table string, columns ...string) *Rows { return &Rows{table: table, columns: columns} }

// Add takes one row, with a value for each column.
func (r *Rows) Add(values ...any) *Rows {
	r.values = append(r.values, values)
	return r
}

// Drop takes some columns out of the rows. No row may be added afterwards.
func (r *Rows) Drop(columns []string) *Rows {
	for _, column := range columns {
		at := slices.Index(r.columns, column)
		if at < 0 {
			continue
		}
		r.columns = slices.Delete(slices.Clone(r.columns), at, at+1)
		for i, row := range r.values {
			r.values[i] = slices.Delete(row, at, at+1)
		}
	}
	return r
}

// Len is the number of rows.
func (r *Rows) Len() int { return len(r.values) }

// Table is the name of their table.
func (r *Rows) Table() string { return r.table }

// Clear forgets the rows, once they are inserted.
func (r *Rows) Clear() { r.values = nil }

// InsertInto adds the rows to the table of their name in a schema of the engine's own, given as SQL.
func (r *Rows) InsertInto(ctx context.Context, conn *engine.Conn, schema string) error {
	return conn.Insert(ctx, schema+"."+r.table+" "+columnList(r.columns), r.values)
}

func columnList(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = engine.Ident(column)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// InsertRows adds rows in bulk. Their values appear in no trace.
func (tx *Tx) InsertRows(ctx context.Context, batches ...*Rows) error {
	for _, rows := range batches {
		if rows.Len() == 0 {
			continue
		}
		if err := tx.db.dialect.insert(ctx, tx, rows); err != nil {
			return problem.During("add rows to "+rows.table, err)
		}
	}
	return nil
}

// InsertFrom adds the rows of a query, which gives the named columns in order.
func (tx *Tx) InsertFrom(ctx context.Context, table string, columns []string, query string) error {
	return problem.During("add rows to "+table, tx.db.dialect.insertFrom(ctx, tx, table, columns, query))
}

// Stage puts rows in a temporary table of the transaction's, for joins. definition is the SQL between the parentheses.
func (tx *Tx) Stage(ctx context.Context, definition string, rows *Rows) error {
	if err := tx.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+rows.table+" ("+definition+")"); err != nil {
		return err
	}
	return rows.InsertInto(ctx, tx.Conn, "temp.main")
}

// Update is a change to the rows of a table, which its SQL calls t.
type Update struct {
	Table string
	// Set has the new value of each column.
	Set map[string]string
	// From, if set, is joined to the table.
	From  string
	Where string
}

// Update changes rows. Its SQL may have joins and subqueries on every database.
func (tx *Tx) Update(ctx context.Context, update Update) error {
	return problem.During("update "+update.Table, tx.db.dialect.update(ctx, tx, update))
}

// Delete removes the rows that meet a condition on the alias t, and returns their number.
// The condition may have subqueries on every database.
func (tx *Tx) Delete(ctx context.Context, table, condition string) (int64, error) {
	deleted, err := tx.db.dialect.delete(ctx, tx, table, condition)
	return deleted, problem.During("delete from "+table, err)
}

// Deletion is a table, and a condition as for [Tx.Delete].
type Deletion struct{ Table, Where string }

// DeleteAll runs deletions in order.
func (tx *Tx) DeleteAll(ctx context.Context, deletions ...Deletion) error {
	for _, deletion := range deletions {
		if _, err := tx.Delete(ctx, deletion.Table, deletion.Where); err != nil {
			return err
		}
	}
	return nil
}
