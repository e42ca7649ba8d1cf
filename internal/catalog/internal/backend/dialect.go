package backend

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
)

// catalogSecret holds a server's password or token.
const catalogSecret = "lakectl_catalog"

// dialect is all that differs between kinds of database. Each embeds [duckDB], and overrides what is otherwise for it.
type dialect interface {
	connector
	reader
	writer
}

type connector interface {
	// prepare loads extensions and makes secrets.
	prepare(ctx context.Context, e *engine.Engine) error
	// connect sets a new connection up. It returns a session if transactions are to run on a server.
	connect(ctx context.Context, conn *engine.Conn) (*quackSession, error)
	// target is the string to ATTACH.
	target() string
	options() attachOptions
	// begin returns the statement that comes first in a transaction, or "".
	begin(writing bool, locks []Column) string
	identity(ctx context.Context, conn *engine.Conn) (string, error)
	// receipt comes last in a write transaction. It is nil for a database that cannot be asked, or need not be.
	receipt(ctx context.Context, conn *engine.Conn) (receipt, error)
}

type attachOptions struct {
	always []string
	// plain is for an attach without the extension, and newDatabase for one that also creates the database.
	plain, newDatabase []string
	// newLake is for the extension, when it creates a lake.
	newLake []string
}

type reader interface {
	// nativeQuery wraps a query so that the database itself runs it, in the open transaction.
	nativeQuery(query string) string
	// nativeTable is a table's name in native SQL.
	nativeTable(name string) string
	// idList is a native query for the numbers in a comma-separated list.
	idList(ids string) string
	// unionLimit is how many queries one native UNION ALL may join.
	unionLimit() int
	// union joins native queries with UNION ALL.
	union(queries []string) string
	// listTables is a query for the names of the tables in the catalog's schema.
	listTables() string
	// refresh makes tables that others have created known to DuckDB.
	refresh(ctx context.Context, conn *engine.Conn) error
	now(ctx context.Context, conn *engine.Conn) (time.Time, error)
	// readInlined reads a value of an inlined row as the given type.
	readInlined(value, sqlType string) string
}

type writer interface {
	nativeExec(ctx context.Context, tx *Tx, statements []string) error
	deleteByID(ctx context.Context, tx *Tx, table string, ids IDs) error
	insert(ctx context.Context, tx *Tx, rows *Rows) error
	insertFrom(ctx context.Context, tx *Tx, table string, columns []string, query string) error
	update(ctx context.Context, tx *Tx, update Update) error
	delete(ctx context.Context, tx *Tx, table, condition string) (int64, error)
	createTable(ctx context.Context, tx *Tx, table, columns string) error
	dropTables(ctx context.Context, tx *Tx, tables []string) error
	timeText(ctx context.Context, conn *engine.Conn, t time.Time) (string, error)
	// storeInlined is the reverse of readInlined. It returns no type if the database cannot hold such values.
	storeInlined(value, sqlType string) (storedType, stored string)
}

func dialectOf(location Location) dialect {
	base := duckDB{location}
	switch location.kind {
	case SQLite:
		return sqlite{base}
	case Postgres:
		return postgres{duckDB: base}
	case MySQL:
		return mySQL{base}
	case Quack:
		return quack{base}
	case MotherDuck:
		return motherDuck{base}
	default:
		return base
	}
}
