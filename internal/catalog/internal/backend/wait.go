package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/units"
)

const (
	// fileLockTimeout is how long to wait, by default, for another process to let go of a database file.
	fileLockTimeout = 5 * time.Second
	// busyTimeout is how long SQLite itself waits for a lock, during which nothing can interrupt it.
	busyTimeout = 5 * time.Second
	// shortBusyTimeout takes its place under the user's own limit, which is then kept more closely.
	shortBusyTimeout = time.Second
	// briefWait is too short to tell the user of. Writers to SQLite often lose one attempt to each other.
	briefWait = 200 * time.Millisecond
)

// retry runs attempt again for as long as timeout says. For a locked catalog file, the user's own limit takes its place.
func (db *DB) retry(ctx context.Context, timeout failure.Timeout, attempt func() error) error {
	wait := db.engine.LockWait()
	if wait == nil || !db.Location.IsFile() {
		return failure.Retry(ctx, timeout, attempt)
	}
	start := time.Now()
	return failure.Retry(ctx, func(err error) time.Duration {
		if failure.Why(err) != failure.Locked {
			return timeout(err)
		}
		if wait.Limit > 0 && time.Since(start) >= briefWait {
			wait.Told.Do(func() {
				const message = "Waiting up to %s for the catalog %s, which is locked by %s."
				db.engine.Notify(fmt.Sprintf(message, units.FormatDuration(wait.Limit), db.Location, db.lockHolder(err)))
			})
		}
		return wait.Limit
	}, attempt)
}

// attachOptions are the dialect's, and for SQLite how long it waits for a lock.
func (db *DB) attachOptions() attachOptions {
	options := db.dialect.options()
	if db.Location.kind != SQLite {
		return options
	}
	timeout := busyTimeout
	if wait := db.engine.LockWait(); wait != nil {
		timeout = min(wait.Limit, shortBusyTimeout)
	}
	options.always = append(options.always, fmt.Sprint("BUSY_TIMEOUT ", timeout.Milliseconds()))
	return options
}
