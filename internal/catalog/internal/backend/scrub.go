package backend

import (
	"context"
	"errors"
	"time"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/problem"
)

// ErrCannotScrub means that lakectl cannot reach a server's files.
var ErrCannotScrub = errors.New("deleted rows may remain in the server's files")

// ScrubTimeout is how long a scrub waits for older transactions to end. Only tests change it.
var ScrubTimeout = 30 * time.Second

// Scrub has the database write some tables anew, or all, so that its files have none of their deleted rows. No fork may be open.
func (db *DB) Scrub(ctx context.Context, tables []string) error {
	if err := db.ensureWritable(ctx); err != nil {
		return err
	}
	switch db.Location.kind {
	case DuckDB:
		return db.rewriteFile(ctx)
	case SQLite:
		err := extension.VacuumSQLite(db.Location.Path, ScrubTimeout)
		if errors.Is(err, extension.ErrSQLiteBusy) {
			return errOldTransaction()
		}
		return err
	case Postgres:
		return db.vacuumPostgres(ctx, tables)
	case Quack:
		return problem.New("%v", ErrCannotScrub).
			Hint("stop the server, and run the command again on the catalog's file").Because(ErrCannotScrub)
	}
	return problem.New("%v", ErrCannotScrub).Hint("ask whoever runs the server to purge them").Because(ErrCannotScrub)
}

func errOldTransaction() error {
	return problem.New("the database keeps deleted rows for a transaction that is still open").
		Hint("run the command again when that has ended").Kind(problem.ErrBusy)
}
