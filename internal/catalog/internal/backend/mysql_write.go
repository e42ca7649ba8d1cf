package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
)

// DuckDB can send MySQL no join or subquery in a change. So it works out which rows are affected,
// and MySQL is told to delete or insert just those, spelled out.

const mysqlRowsPerStatement = 500

func (m mySQL) deleteByID(ctx context.Context, tx *Tx, table string, ids IDs) error {
	return m.execute(ctx, tx.Conn, "DELETE FROM "+m.ownName(table)+" WHERE "+ids.condition)
}

func (m mySQL) insert(ctx context.Context, tx *Tx, rows *Rows) error {
	tuples, err := engine.Tuples(rows.values, mysqlText)
	if err != nil {
		return err
	}
	return m.insertTuples(ctx, tx, rows.table, rows.columns, tuples)
}

func (m mySQL) insertFrom(ctx context.Context, tx *Tx, table string, columns []string, query string) error {
	rows, err := spellRows(ctx, tx, query)
	if err != nil {
		return err
	}
	return m.insertTuples(ctx, tx, table, columns, rows.tuples())
}

func (m mySQL) delete(ctx context.Context, tx *Tx, table, condition string) (int64, error) {
	rows, err := spellRows(ctx, tx, "FROM "+engine.Ident(table)+" t WHERE "+condition)
	if err != nil {
		return 0, err
	}
	return int64(len(rows.values)), m.deleteRows(ctx, tx, table, rows)
}

func (m mySQL) update(ctx context.Context, tx *Tx, update Update) error {
	from := engine.Ident(update.Table) + " t"
	if update.From != "" {
		from += ", " + update.From
	}
	from += " WHERE " + update.Where
	var replacements []string
	for column, value := range update.Set {
		replacements = append(replacements, "("+value+") AS "+engine.Ident(column))
	}
	before, err := spellRows(ctx, tx, "SELECT t.* FROM "+from)
	if err != nil {
		return err
	}
	after, err := spellRows(ctx, tx, "SELECT t.* REPLACE ("+strings.Join(replacements, ", ")+") FROM "+from)
	if err != nil {
		return err
	}
	if err := m.deleteRows(ctx, tx, update.Table, before); err != nil {
		return err
	}
	return m.insertTuples(ctx, tx, update.Table, after.columns, after.tuples())
}

// deleteRows removes every row that equals one of these, and fails unless that makes as many.
func (m mySQL) deleteRows(ctx context.Context, tx *Tx, table string, rows spelledRows) error {
	if len(rows.values) == 0 {
		return nil
	}
	count := "SELECT count(*) FROM " + engine.Ident(table)
	var before, after int
	if err := tx.Get(ctx, count, &before); err != nil {
		return err
	}
	for some := range slices.Chunk(rows.matches(), mysqlRowsPerStatement) {
		if err := m.execute(ctx, tx.Conn, "DELETE FROM "+m.ownName(table)+" WHERE "+strings.Join(some, " OR ")); err != nil {
			return err
		}
	}
	if err := tx.Get(ctx, count, &after); err != nil || before-after == len(rows.values) {
		return err
	}
	return failure.WithReason(failure.LostRace, errors.New("another client has changed rows of "+table))
}

func (m mySQL) insertTuples(ctx context.Context, tx *Tx, table string, columns, tuples []string) error {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = backquoted(column)
	}
	start := "INSERT INTO " + m.ownName(table) + " (" + strings.Join(names, ", ") + ") VALUES "
	for some := range slices.Chunk(tuples, mysqlRowsPerStatement) {
		if err := m.execute(ctx, tx.Conn, start+strings.Join(some, ", ")); err != nil {
			return err
		}
	}
	return nil
}

// createTable uses another connection, as MySQL commits at every CREATE TABLE.
// A transaction cannot use a table that is newer than itself, so it must start again.
func (mySQL) createTable(ctx context.Context, tx *Tx, table, columns string) error {
	if err := tx.Engine().Exec(ctx, "CREATE TABLE IF NOT EXISTS "+tx.Table(table)+" ("+columns+")"); err != nil {
		return err
	}
	return failure.WithReason(failure.LostRace, errors.New(table+" is newer than the transaction"))
}

// dropTable waits until after the commit, as MySQL commits at every DROP TABLE too.
func (m mySQL) dropTables(ctx context.Context, tx *Tx, tables []string) error {
	tx.afterCommit = append(tx.afterCommit, func() {
		for _, table := range tables {
			_ = m.execute(ctx, tx.Conn, "DROP TABLE IF EXISTS "+m.ownName(table)) // nothing names it any more
		}
	})
	return nil
}

// spelledRows has each value as a literal of MySQL's.
type spelledRows struct {
	columns []string
	isText  []bool
	values  [][]string
}

func spellRows(ctx context.Context, tx *Tx, query string) (spelledRows, error) {
	var rows spelledRows
	var literals []string
	err := tx.Select(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+query+")", func(row engine.Row) error {
		var name, sqlType string
		err := row.Scan(&name, &sqlType)
		rows.columns = append(rows.columns, name)
		rows.isText = append(rows.isText, sqlType == "VARCHAR")
		literals = append(literals, mysqlLiteral(fmt.Sprint("#", len(rows.columns)), sqlType))
		return err
	})
	if err != nil {
		return rows, err
	}
	query = "SELECT " + strings.Join(literals, ", ") + " FROM (" + query + ")"
	rows.values, err = engine.Collect(ctx, tx.Conn, query, func(row *[]string) []any {
		*row = make([]string, len(literals))
		targets := make([]any, len(literals))
		for i := range targets {
			targets[i] = &(*row)[i]
		}
		return targets
	})
	return rows, err
}

func (r spelledRows) tuples() []string {
	tuples := make([]string, len(r.values))
	for i, row := range r.values {
		tuples[i] = "(" + strings.Join(row, ", ") + ")"
	}
	return tuples
}

// matches has a condition for each row.
func (r spelledRows) matches() []string {
	matches := make([]string, len(r.values))
	for i, row := range r.values {
		terms := make([]string, len(row))
		for j, value := range row {
			column := backquoted(r.columns[j])
			if r.isText[j] {
				column = "CAST(" + column + " AS BINARY)" // whatever the collation
			}
			terms[j] = column + " <=> " + value
		}
		matches[i] = "(" + strings.Join(terms, " AND ") + ")"
	}
	return matches
}

// mysqlLiteral is DuckDB SQL that spells a value as a literal of MySQL's.
func mysqlLiteral(value, sqlType string) string {
	switch {
	case sqlType == "VARCHAR":
		value = "'_utf8mb4 x''' || hex(" + value + ") || ''''"
	case sqlType == "BLOB":
		value = "'x''' || hex(" + value + ") || ''''"
	case sqlType == "BOOLEAN", strings.HasSuffix(sqlType, "INT"), strings.HasSuffix(sqlType, "INTEGER"):
		value += "::VARCHAR"
	case sqlType == "TIMESTAMP WITH TIME ZONE":
		value = "'''' || " + value + "::TIMESTAMP || ''''"
	default:
		value = "'''' || " + value + " || ''''"
	}
	return "coalesce(" + value + ", 'NULL')"
}

// mysqlText needs no escapes, whose rules depend on the server's mode.
func mysqlText(text string) string { return fmt.Sprintf("_utf8mb4 x'%x'", text) }

func backquoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
