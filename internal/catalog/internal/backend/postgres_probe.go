package backend

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// ErrExtensionOnly means that only the extension can use the catalog.
var ErrExtensionOnly = errors.New("the catalog's tables cannot be read")

// ExtensionOnly reports whether the server only speaks PostgreSQL's protocol, as RockLake does. It answers
// SQL that it does not know with wrong rows, on which cleanup would delete live files.
func (db *DB) ExtensionOnly() bool { return db.extensionOnly }

func (db *DB) errExtensionOnly() error {
	const message = "%s does not evaluate SQL as PostgreSQL does, as is so with RockLake, and just `query` and `exec` work on it"
	return problem.New(message, db.Location).
		Hint("for a lake without a database server, keep the catalog in the bucket, such as at s3://bucket/lake.ducklake").
		Because(ErrExtensionOnly)
}

// probePostgres trusts a server only once it has worked out a sum, to which it can have no canned answer.
func (db *DB) probePostgres(ctx context.Context) error {
	a, b := rand.N[int64](1e9), rand.N[int64](1e9)
	var sum int64
	err := db.conn.Get(ctx, "FROM "+db.dialect.nativeQuery(fmt.Sprintf("SELECT %d + %d", a, b)), &sum)
	if ctx.Err() != nil || failure.Of(err) != failure.Unknown {
		return err
	}
	db.extensionOnly = err != nil || sum != a+b
	if !db.extensionOnly {
		// USE reads the definitions of at least these, so they need not be read again.
		db.known, _ = tableNames(ctx, db.conn, db.dialect.listTables()) // or else the first transaction has them read
	}
	return nil
}
