package backend

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
)

type postgres struct {
	duckDB
	// pooled means that the server takes no options on connecting, as most connection poolers do not.
	pooled bool
}

func (p postgres) prepare(ctx context.Context, e *engine.Engine) error {
	if err := e.Load(ctx, "postgres_scanner"); err != nil {
		return err
	}
	for _, keyword := range secretKeywords {
		e.MaskSecret(p.server.get(keyword))
	}
	// A parallel scan uses other connections, which cannot see the transaction's own native writes.
	if err := e.Exec(ctx, "SET GLOBAL pg_use_ctid_scan = false"); err != nil || !p.HasPassword() {
		return err
	}
	password := [][2]string{{"PASSWORD", p.server.get("password")}}
	return e.SetSecret(ctx, engine.Secret{Name: catalogSecret, Type: "postgres", Hidden: password})
}

func (p postgres) target() string {
	return "postgres:" + p.server.withTimeouts(!p.pooled).connectionString()
}

func (p postgres) options() attachOptions {
	// Naming the schema spares reading the definition of every other table in the database.
	options := attachOptions{plain: []string{"SCHEMA " + engine.Literal(p.Schema)}}
	if p.HasPassword() {
		options.always = []string{"SECRET " + catalogSecret}
	}
	return options
}

// Host names differ from client to client, so they are no part of it.
func (p postgres) identity(ctx context.Context, conn *engine.Conn) (string, error) {
	var database string
	err := conn.Get(ctx, "FROM "+p.nativeQuery("SELECT current_database()::text"), &database)
	return "postgres:" + database + "." + p.Schema, err
}

func (postgres) nativeQuery(query string) string {
	return "postgres_query('" + Database + "', " + engine.Literal(query) + ")"
}

func (postgres) nativeStatement(statement string) string {
	return "CALL postgres_execute('" + Database + "', " + engine.Literal(statement) + ")"
}

func (p postgres) nativeExec(ctx context.Context, tx *Tx, statements []string) error {
	return tx.Exec(ctx, p.nativeStatement(strings.Join(statements, "; "))) // one round trip
}

func (p postgres) nativeTable(name string) string { return engine.Ident(p.Schema, name) }

// Each table takes a lock, and the default lock table has room for 6,400 in all.
func (postgres) unionLimit() int { return 1000 }

// The time to plan a union grows with the square of its length. OFFSET has each part planned on its own.
func (p postgres) union(queries []string) string {
	const queriesPerPart = 20
	if len(queries) <= queriesPerPart {
		return p.duckDB.union(queries)
	}
	var parts []string
	for some := range slices.Chunk(queries, queriesPerPart) {
		parts = append(parts, "SELECT * FROM ("+p.duckDB.union(some)+" OFFSET 0) part")
	}
	return p.duckDB.union(parts)
}

func (postgres) idList(ids string) string { return "SELECT unnest('{" + ids + "}'::bigint[])" }

func (p postgres) listTables() string {
	return "FROM " + p.nativeQuery("SELECT tablename::text FROM pg_catalog.pg_tables WHERE schemaname = "+engine.Literal(p.Schema))
}

func (postgres) refresh(ctx context.Context, conn *engine.Conn) error {
	return conn.Exec(ctx, "CALL pg_clear_cache()")
}

// The server stamps snapshots and queued files, so ages are measured by its clock.
func (p postgres) now(ctx context.Context, conn *engine.Conn) (time.Time, error) {
	var now time.Time
	err := conn.Get(ctx, "FROM "+p.nativeQuery("SELECT clock_timestamp()"), &now)
	return now.UTC(), err
}

// insert sends INSERT and not COPY, in the middle of which no timeout ends a client that has frozen.
// All other writers would wait for good.
func (p postgres) insert(ctx context.Context, tx *Tx, rows *Rows) error {
	tuples, err := engine.Tuples(rows.values, postgresText)
	if err != nil {
		return err
	}
	const rowsPerStatement = 2000
	columns := columnList(rows.columns)
	for some := range slices.Chunk(tuples, rowsPerStatement) {
		tx.Engine().Trace(fmt.Sprintf("INSERT INTO %s %s -- %d rows", rows.table, columns, len(some)))
		statement := "INSERT INTO " + p.nativeTable(rows.table) + " " + columns + " VALUES " + strings.Join(some, ", ")
		// As an argument, the statement stays out of the trace with the keys that it holds.
		if err := tx.Exec(ctx, "CALL postgres_execute('"+Database+"', ?)", statement); err != nil {
			return err
		}
	}
	return nil
}

// The server refuses an escaped NUL, where a raw one would cut the statement short.
var postgresEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\000`)

// postgresText is a literal that means the same under any setting of the server's.
func postgresText(text string) string { return "E'" + postgresEscapes.Replace(text) + "'" }

// MissingIndex returns the statement for an index on some columns of a table that has grown to so many rows.
// It returns "" if there is one, or if the database gains nothing by it.
func (tx *Tx) MissingIndex(ctx context.Context, table string, columns []string, rows int64) (string, error) {
	if tx.db.Location.kind != Postgres {
		return "", nil
	}
	query := fmt.Sprintf(`
		SELECT c.reltuples >= %d AND NOT EXISTS (
			SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
			WHERE i.indrelid = c.oid AND i.indisvalid AND a.attname IN (%s)) AS wanted
		FROM pg_class c WHERE c.oid = %s`, rows, engine.Literals(columns), tx.objectID(table))
	var wanted bool
	if err := tx.Get(ctx, "FROM "+tx.Native(query), &wanted); err != nil || !wanted {
		return "", err
	}
	return "CREATE INDEX CONCURRENTLY ON " + tx.NativeTable(table) + " (" + strings.Join(columns, ", ") + ")", nil
}

// AddIndex builds an index that [Tx.MissingIndex] has asked for, while writers go on. A build that
// was cut short leaves a useless index behind, which the next one replaces.
func (db *DB) AddIndex(ctx context.Context, table, column string) error {
	name := "lakectl_index_" + table
	for _, statement := range []string{
		"DROP INDEX CONCURRENTLY IF EXISTS " + db.dialect.nativeTable(name),
		"CREATE INDEX CONCURRENTLY " + engine.Ident(name) + " ON " + db.dialect.nativeTable(table) + " (" + column + ")",
	} {
		if err := db.outside(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
