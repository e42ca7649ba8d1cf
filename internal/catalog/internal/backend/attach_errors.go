package backend

import (
	"cmp"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

func (db *DB) explainAttach(err error) error {
	reason := failure.Why(err)
	switch reason {
	case failure.Locked:
		return db.errLocked(err)
	case failure.NewerStorage:
		return errNewerStorage(db.Location).Because(err)
	case failure.NewerType:
		return errNewerType(db.Location).Because(err)
	}
	hint := attachHint(db.Location, reason)
	if engine.OutOfMemory(err) {
		hint = "allow more memory with " + remedy.MemoryLimit.String()
	}
	return problem.New("cannot open the catalog %s: %s", db.Location, failure.Brief(err)).Hint("%s", hint).Because(err)
}

func attachHint(location Location, reason failure.Reason) string {
	switch kind := location.kind; {
	case location.IsFile() && (reason == failure.NoPermission || reason == failure.NoFile):
		return "check the path and its permissions"
	case reason == failure.BadDatabase:
		return "the file is damaged; move it away and keep it, then run " + remedy.Recover.String()
	case location.IsFile():
		return "check the permissions of the file and its folder, and the free space; if the file is damaged, run " +
			remedy.Recover.String()
	case reason == failure.BadCredentials && kind == MySQL:
		return "check the user and the password, which may come from MYSQL_PWD"
	case reason == failure.BadCredentials && kind == Quack:
		return "set " + QuackTokenVariable + " to the server's token"
	case reason == failure.BadCredentials:
		return "check the user and the password, which may come from PGPASSWORD or ~/.pgpass"
	case reason == failure.NoTLS && kind == Quack:
		return "put a TLS proxy in front of the server, or set " + quackPlainVariable + "=1 on a network that you trust"
	case reason == failure.NoDatabase:
		return "check the database's name, or create it with createdb; if a lake's catalog was lost with it, then run " +
			remedy.Recover.String()
	case reason == failure.Unavailable:
		return "check that the server is running and that the host and port are right"
	}
	return "check that the server is running, and the host, port, database, user and password"
}

func (db *DB) errLocked(cause error) error {
	if !db.Location.IsFile() {
		return problem.New("another client keeps the catalog %s locked", db.Location).
			Hint("wait for its transaction to end, or end it on the server").Kind(problem.ErrBusy).Because(cause)
	}
	return problem.New("the catalog %s is locked by %s", db.Location, db.lockHolder(cause)).
		Hint("close it, or wait longer for it with %s; a PostgreSQL catalog admits many writers at once", remedy.Wait).
		Kind(problem.ErrBusy).Because(cause)
}

func (db *DB) lockHolder(locked error) string {
	if holder := failure.LockHolder(locked); holder != "" {
		return holder
	}
	return cmp.Or(openFiles.lockHolder(db.Location.Path), "another process")
}
