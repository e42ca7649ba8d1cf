package backend

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
)

// Tx is a transaction. Its SQL is DuckDB's, and the catalog's tables go by their bare names. Cast times (::TIMESTAMPTZ)
// and booleans (::BOOLEAN) where they are read, since SQLite keeps them as text and integers, and MySQL has no zones.
type Tx struct {
	*engine.Conn
	db     *DB
	tables map[string]bool
	// altered means that it has made or dropped a table.
	altered     bool
	afterCommit []func()
}

// Handle holds a transaction. A type that embeds it gains no exported member,
// and gives the transaction only to packages that may import this one.
type Handle struct{ tx *Tx }

// HandleOn returns a handle on a transaction.
func HandleOn(tx *Tx) Handle { return Handle{tx} }

func (h Handle) unwrap() *Tx { return h.tx }

// Of returns the SQL of a *catalog.Tx.
func Of(tx interface{ unwrap() *Tx }) *Tx { return tx.unwrap() }

// Location is where the transaction runs.
func (tx *Tx) Location() Location { return tx.db.Location }

// Now is the time by the clock that stamps this catalog's snapshots.
func (tx *Tx) Now(ctx context.Context) (time.Time, error) { return tx.db.dialect.now(ctx, tx.Conn) }

// NowText is [Tx.Now], spelled for one of the catalog's columns.
func (tx *Tx) NowText(ctx context.Context) (string, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return "", err
	}
	return tx.db.dialect.timeText(ctx, tx.Conn, now)
}

// Table is a table's full name within the transaction.
func (tx *Tx) Table(name string) string {
	if tx.db.remote != nil {
		return engine.Ident(tx.db.Location.Schema, name)
	}
	return tx.db.Table(name)
}

// Native turns a query that DuckDB, SQLite and PostgreSQL all understand into a
// FROM item that the database evaluates itself. Use it where an index or an
// aggregate spares fetching a whole table, with [Tx.NativeTable] for names.
// SQLite returns every column as text.
func (tx *Tx) Native(query string) string { return tx.db.dialect.nativeQuery(query) }

// NativeTable is a table's name in native SQL.
func (tx *Tx) NativeTable(name string) string { return tx.db.dialect.nativeTable(name) }

// NativeExec has the database itself run statements: INSERT, UPDATE or DELETE. MySQL takes only the plainest.
func (tx *Tx) NativeExec(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	return tx.db.dialect.nativeExec(ctx, tx, statements)
}

// NativeUnions returns FROM items that together have the rows of many native queries of one shape.
func (tx *Tx) NativeUnions(queries []string) (unions []string) {
	for some := range slices.Chunk(queries, tx.db.dialect.unionLimit()) {
		unions = append(unions, tx.Native(tx.db.dialect.union(some)))
	}
	return unions
}

// SelectUnion calls each for every row of many native queries of one shape, in few round trips.
func (tx *Tx) SelectUnion(ctx context.Context, queries []string, each func(engine.Row) error) error {
	return tx.selectUnions(ctx, "", queries, "", each)
}

// SumUnion is [Tx.SelectUnion] for queries that each give their own number as n. It calls each with that and
// the aggregates over the query's rows that meet a condition, if there are any. One grouping and
// one condition take DuckDB and PostgreSQL a third of the time that they would in each query.
func (tx *Tx) SumUnion(ctx context.Context, aggregates, condition string, queries []string, each func(engine.Row) error) error {
	return tx.selectUnions(ctx, "SELECT n, "+aggregates+" FROM (", queries, ") u WHERE "+condition+" GROUP BY n", each)
}

// SumTables is [Tx.SumUnion] for queries that each take all rows of a small table.
func (tx *Tx) SumTables(ctx context.Context, aggregates, condition string, queries []string, each func(engine.Row) error) error {
	if tx.db.Location.kind != DuckDB || len(queries) <= fewTables {
		return tx.SumUnion(ctx, aggregates, condition, queries, each)
	}
	// Optimizing would take a third of the time. Without it, only a materialized union is read on all threads.
	sum := ") SELECT n, " + aggregates + " FROM u WHERE " + condition + " GROUP BY n"
	return tx.Unoptimized(ctx, func() error { return tx.selectUnions(ctx, "WITH u AS MATERIALIZED (", queries, sum, each) })
}

// fewTables take a query no time or memory to speak of.
const fewTables = 16

func (tx *Tx) selectUnions(ctx context.Context, before string, queries []string, after string, each func(engine.Row) error) error {
	for some := range slices.Chunk(queries, tx.db.dialect.unionLimit()) {
		union := tx.Native(before + tx.db.dialect.union(some) + after)
		if err := tx.Select(ctx, "FROM "+union, each); err != nil {
			return err
		}
		if err := tx.trimCache(ctx, len(some)); err != nil {
			return err
		}
	}
	return nil
}

// trimCache follows a query on so many tables. In a DuckDB file each has a block of 256 KiB, however few its rows.
func (tx *Tx) trimCache(ctx context.Context, tables int) error {
	const mostCached = 288 << 20
	if tables <= fewTables || tx.db.Location.kind != DuckDB {
		return nil
	}
	return tx.Engine().TrimCache(ctx, mostCached)
}

// Local is the connection in this process. Unless the catalog is served, it is the transaction's own.
func (tx *Tx) Local() *engine.Conn { return tx.db.conn }

// Localize makes a query for [Tx.Local] of one for the transaction.
func (tx *Tx) Localize(query string) string {
	if tx.db.remote != nil {
		return tx.db.remote.wrap(query)
	}
	return query
}

// Export saves a query's result in the engine's memory, and returns that table's full name.
// Every connection can read it once the transaction, which must be a read, has ended.
func (tx *Tx) Export(ctx context.Context, name, query string) (table string, err error) {
	table = engine.Ident("memory", "main", name)
	return table, tx.Local().Exec(ctx, "CREATE OR REPLACE TABLE "+table+" AS "+tx.Localize(query))
}
