package backend

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

type sqlite struct{ duckDB }

func (sqlite) prepare(ctx context.Context, e *engine.Engine) error {
	if err := e.Load(ctx, "sqlite_scanner"); err != nil {
		return err
	}
	// Otherwise scans open connections of their own, outside the transaction.
	return e.Exec(ctx, "SET GLOBAL sqlite_disable_multithreaded_scans = true")
}

// Without WAL a reader blocks the writer, and of two writers one starves.
func (sqlite) options() attachOptions {
	return attachOptions{
		newDatabase: []string{"JOURNAL_MODE 'WAL'"},
		newLake:     []string{"META_JOURNAL_MODE 'WAL'"},
	}
}

// SQLite waits for the write lock only if the transaction has read nothing yet.
func (s sqlite) begin(writing bool, locks []Column) string {
	if !writing {
		return ""
	}
	return s.nativeStatement(fmt.Sprintf("UPDATE %s SET %s = %[2]s WHERE 0", locks[0].Table, locks[0].Name))
}

func (sqlite) nativeQuery(query string) string {
	return "sqlite_query('" + Database + "', " + engine.Literal(query) + ")"
}

// The scanner runs only statements that return rows. SQLite makes all its changes before it returns the first.
func (s sqlite) nativeStatement(statement string) string {
	return "FROM " + s.nativeQuery(statement+" RETURNING NULL") + " LIMIT 1"
}

func (s sqlite) nativeExec(ctx context.Context, tx *Tx, statements []string) error {
	wrapped := make([]string, len(statements))
	for i, statement := range statements {
		wrapped[i] = s.nativeStatement(statement)
	}
	return tx.ExecAll(ctx, wrapped...)
}

// deleteByID takes a third of the time for many rows, by returning only their count. The
// scanner would refuse the bare pragma too, but SQLite heeds it on compiling it, even for EXPLAIN.
func (s sqlite) deleteByID(ctx context.Context, tx *Tx, table string, ids IDs) error {
	if ids.count <= mostListed {
		return s.duckDB.deleteByID(ctx, tx, table, ids)
	}
	statements := []string{
		"FROM " + s.nativeQuery("EXPLAIN PRAGMA count_changes = on"),
		"FROM " + s.nativeQuery("DELETE FROM "+s.nativeTable(table)+" WHERE "+ids.condition),
		"FROM " + s.nativeQuery("EXPLAIN PRAGMA count_changes = off"),
	}
	return tx.Exec(ctx, strings.Join(statements, "; "))
}

func (sqlite) idList(ids string) string { return ids }

func (s sqlite) listTables() string {
	return "FROM " + s.nativeQuery("SELECT name FROM sqlite_master WHERE type = 'table'")
}
