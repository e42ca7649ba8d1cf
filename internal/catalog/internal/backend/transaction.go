package backend

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// writeTimeout is how long a transaction keeps trying against other writers.
const writeTimeout = 30 * time.Second

// Read runs work on one consistent state of the database. It may write temporary tables.
func (db *DB) Read(ctx context.Context, work func(*Tx) error) error {
	if db.extensionOnly {
		return db.errExtensionOnly()
	}
	timeout := writeTimeout
	if db.Location.IsFile() {
		timeout = fileLockTimeout
	}
	err := db.retry(ctx, failure.For(timeout, failure.Locked), func() error { return db.transact(ctx, false, work) })
	if failure.Why(err) == failure.Locked {
		return db.errLocked(err)
	}
	return err
}

// Write commits what work does, or none of it. After losing to another writer it runs work again.
// After [problem.ErrInDoubt] it may have committed.
func (db *DB) Write(ctx context.Context, work func(*Tx) error) error {
	if err := db.ensureWritable(ctx); err != nil {
		return err
	}
	timeout := failure.For(writeTimeout, failure.LostRace, failure.Locked)
	err := db.retry(ctx, timeout, func() error { return db.writeOnce(ctx, work) })
	switch failure.Why(err) {
	case failure.Locked:
		return db.errLocked(err)
	case failure.LostRace:
		return problem.New("other writers kept the catalog %s busy for %s", db.Location, writeTimeout).
			Hint("try again later").Kind(problem.ErrBusy).Because(err)
	case failure.NoPermission:
		return problem.New("there is no permission to write to the catalog %s", db.Location).
			Hint("use a user or role that may create and change its tables").Because(err)
	}
	return err
}

// Fill is the one transaction of a database from [Create], which has no table to lock and no rival yet.
func (db *DB) Fill(ctx context.Context, work func(*Tx) error) error {
	tx := &Tx{Conn: db.txConn(), db: db}
	return tx.Transaction(ctx, func() error { return work(tx) })
}

// RetryExtension runs a whole transaction of the extension's again while it loses to other writers.
// The extension's own retry gives up after ten times, and knows PostgreSQL's conflicts only in English.
func (db *DB) RetryExtension(ctx context.Context, attempt func() error) error {
	reasons := []failure.Reason{failure.LostRace}
	if db.Location.IsFile() { // a server has waited for its lock already
		reasons = append(reasons, failure.Locked)
	}
	err := db.retry(ctx, failure.For(writeTimeout, reasons...), func() error {
		err := attempt()
		db.reapAfter(ctx, err)
		return err
	})
	switch failure.Why(err) {
	case failure.Locked:
		return db.errLocked(err)
	case failure.LostRace:
		return problem.New("other writers kept changing the lake for %s", writeTimeout).
			Hint("try again later").Kind(problem.ErrBusy).Because(err)
	}
	return err
}

func (db *DB) writeOnce(ctx context.Context, work func(*Tx) error) error {
	var ask receipt
	err := db.transact(ctx, true, func(tx *Tx) (err error) {
		if err := work(tx); err != nil {
			return err
		}
		ask, err = db.dialect.receipt(ctx, tx.Conn)
		return err
	})
	if db.Unanswered(err) {
		return db.lookUp(ctx, ask, err)
	}
	return err
}

func (db *DB) transact(ctx context.Context, writing bool, work func(*Tx) error) error {
	if doubt := db.doubt.Load(); doubt != nil {
		return doubt
	}
	if err := db.reattach(ctx); err != nil {
		return err
	}
	tx := &Tx{Conn: db.txConn(), db: db}
	err := tx.Transaction(ctx, func() error {
		if db.remote != nil {
			db.remote.writing = writing
			defer func() { db.remote.writing = false }()
		}
		if first := db.dialect.begin(writing, db.Locks); first != "" {
			if err := tx.Exec(ctx, first); err != nil {
				return err
			}
		}
		return work(tx)
	})
	db.reapAfter(ctx, err)
	if failure.Why(err) == failure.SessionEnded && !db.Unanswered(err) {
		return problem.New("the server %s has ended this connection, and rolled its open transaction back", db.Location).
			Hint("it was restarted, or this process stalled for too long; run the command again").Because(err)
	}
	if err != nil {
		return err
	}
	for _, tidy := range tx.afterCommit {
		tidy()
	}
	return nil
}
