package backend

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// duckDB is a DuckDB file. Its SQL is the engine's own.
type duckDB struct{ Location }

func (duckDB) prepare(context.Context, *engine.Engine) error                { return nil }
func (duckDB) connect(context.Context, *engine.Conn) (*quackSession, error) { return nil, nil }
func (duckDB) begin(bool, []Column) string                                  { return "" }
func (duckDB) receipt(context.Context, *engine.Conn) (receipt, error)       { return nil, nil }
func (duckDB) refresh(context.Context, *engine.Conn) error                  { return nil }

func (d duckDB) target() string { return string(d.kind) + ":" + d.Path }

func (duckDB) options() attachOptions {
	return attachOptions{newDatabase: []string{"STORAGE_VERSION 'latest'"}}
}

func (d duckDB) identity(context.Context, *engine.Conn) (string, error) {
	return storage.Canonical(d.Home()), nil
}

func (duckDB) nativeQuery(query string) string { return "(" + query + ")" }

func (duckDB) nativeTable(name string) string { return engine.Ident(name) }

func (duckDB) idList(ids string) string { return "SELECT unnest('[" + ids + "]'::BIGINT[])" }

// SQLite allows 500 terms, and DuckDB an expression depth of 1,000.
func (duckDB) unionLimit() int { return 400 }

func (duckDB) union(queries []string) string { return strings.Join(queries, " UNION ALL ") }

func (d duckDB) listTables() string {
	return "SELECT table_name FROM duckdb_tables() WHERE " + inSchema(d.Location)
}

// inSchema is a condition on duckdb_tables().
func inSchema(l Location) string {
	return "database_name = '" + Database + "' AND schema_name = " + engine.Literal(l.Schema)
}

func (duckDB) now(context.Context, *engine.Conn) (time.Time, error) {
	return time.Now().UTC().Truncate(time.Microsecond), nil
}

func (duckDB) timeText(_ context.Context, _ *engine.Conn, t time.Time) (string, error) {
	return engine.TimeText(t), nil
}

func (duckDB) nativeExec(ctx context.Context, tx *Tx, statements []string) error {
	return tx.ExecAll(ctx, statements...)
}

func (duckDB) deleteByID(ctx context.Context, tx *Tx, table string, ids IDs) error {
	return tx.NativeExec(ctx, "DELETE FROM "+tx.NativeTable(table)+" WHERE "+ids.condition)
}

func (duckDB) insert(ctx context.Context, tx *Tx, rows *Rows) error {
	return tx.Insert(ctx, rows.table+" "+columnList(rows.columns), rows.values)
}

func (duckDB) insertFrom(ctx context.Context, tx *Tx, table string, columns []string, query string) error {
	return tx.Exec(ctx, "INSERT INTO "+table+" "+columnList(columns)+" "+query)
}

func (duckDB) update(ctx context.Context, tx *Tx, update Update) error {
	var assignments []string
	for _, column := range slices.Sorted(maps.Keys(update.Set)) {
		assignments = append(assignments, engine.Ident(column)+" = "+update.Set[column])
	}
	statement := "UPDATE " + engine.Ident(update.Table) + " t SET " + strings.Join(assignments, ", ")
	if update.From != "" {
		statement += " FROM " + update.From
	}
	return tx.Exec(ctx, statement+" WHERE "+update.Where)
}

func (duckDB) delete(ctx context.Context, tx *Tx, table, condition string) (int64, error) {
	return tx.Affected(ctx, "DELETE FROM "+engine.Ident(table)+" t WHERE "+condition)
}

func (duckDB) createTable(ctx context.Context, tx *Tx, table, columns string) error {
	return tx.Exec(ctx, "CREATE TABLE "+tx.Table(table)+" ("+columns+")")
}

func (duckDB) dropTables(ctx context.Context, tx *Tx, tables []string) error {
	statements := make([]string, len(tables))
	for i, table := range tables {
		statements[i] = "DROP TABLE " + tx.Table(table)
	}
	return tx.ExecAll(ctx, statements...)
}
