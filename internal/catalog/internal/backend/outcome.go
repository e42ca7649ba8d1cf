package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// LookUpTimeout is how long a server may take to come back and tell what became of a commit. Only tests change it.
var LookUpTimeout = writeTimeout

// A receipt asks whether a transaction was committed.
type receipt func(context.Context) (committed bool, err error)

// Unanswered reports whether a COMMIT failed in a way that leaves open what the server did.
func (db *DB) Unanswered(err error) bool {
	cause, fromEngine := errors.AsType[*engine.Error](err)
	refused := failure.Of(err) == failure.Conflict || failure.Of(err) == failure.Denied
	return fromEngine && cause.AtCommit && !refused && !db.Location.IsFile()
}

var errUndecided = failure.WithReason(failure.Unavailable, errors.New("the transaction is still open on the server"))

func (p postgres) receipt(ctx context.Context, conn *engine.Conn) (receipt, error) {
	const startTime = "extract(epoch FROM pg_postmaster_start_time())::text AS started"
	var id int64
	var started string
	err := conn.Get(ctx, "FROM "+p.nativeQuery("SELECT txid_current(), "+startTime), &id, &started)
	return func(ctx context.Context) (bool, error) {
		var status, since string
		query := fmt.Sprintf("SELECT txid_status(%d), %s", id, startTime)
		if err := conn.Get(ctx, "FROM "+p.nativeQuery(query), &status, &since); err != nil {
			return false, err
		}
		if status == "in progress" {
			return false, errUndecided
		}
		if since != started && status == "committed" {
			return false, errors.New("the server has been restarted or replaced, and may have given the id to another transaction")
		}
		return status == "committed", nil
	}, err
}

// The server's connection outlives a lost answer, and a temporary table of its is committed with the rest.
func (quack) receipt(ctx context.Context, conn *engine.Conn) (receipt, error) {
	id := engine.Literal(uuid.NewString())
	err := conn.Exec(ctx, `
		CREATE TEMPORARY TABLE IF NOT EXISTS lakectl_receipt (id VARCHAR);
		DELETE FROM lakectl_receipt;
		INSERT INTO lakectl_receipt (id) VALUES (`+id+")")
	return func(ctx context.Context) (committed bool, err error) {
		// A COMMIT that is still on its way finds nothing to commit after this.
		if err := conn.Exec(ctx, "ROLLBACK"); failure.Of(err) == failure.Transient {
			return false, err
		}
		err = conn.Get(ctx, "SELECT count(*) > 0 FROM lakectl_receipt WHERE id = "+id, &committed)
		if failure.Why(err) == failure.NoTable {
			return false, nil
		}
		return committed, err
	}, err
}

// lookUp returns nil if an unanswered commit was done. If that cannot be learnt the catalog
// takes no further transaction, so that nobody discards files which the commit may yet name.
func (db *DB) lookUp(ctx context.Context, ask receipt, cause error) error {
	if ask != nil {
		var committed bool
		err := failure.Retry(ctx, failure.For(LookUpTimeout, failure.Unavailable), func() (err error) {
			committed, err = ask(context.WithoutCancel(ctx))
			return err
		})
		if err == nil && committed {
			return nil
		}
		if err == nil {
			return db.ErrNotCommitted(cause)
		}
	}
	doubt := problem.New("the catalog %s did not confirm a commit, and it is unknown whether that was done: %v", db.Location, cause).
		Hint("look at `lakectl snapshots` before you repeat the command").Kind(problem.ErrInDoubt)
	db.doubt.Store(doubt)
	return doubt
}

// ErrNotCommitted explains a commit that got no answer, and was found not to have been done.
func (db *DB) ErrNotCommitted(cause error) error {
	if failure.Of(cause) != failure.Transient {
		return cause
	}
	return problem.New("the connection to the catalog %s broke, and the transaction was not committed: %v", db.Location, cause).
		Hint("run the command again").Because(cause)
}
