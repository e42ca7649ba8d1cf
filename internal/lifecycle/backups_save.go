package lifecycle

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// mostChangesSent bounds the paths that are sent to the catalog. For more it is faster to have the database find them itself.
const mostChangesSent = 20_000

var (
	// errOvertaken means that another process has recorded a backup of the same series since the catalog was copied.
	errOvertaken = errors.New("another process has saved the catalog")
	// errManyChanges means that the hold should catch up before the catalog is copied.
	errManyChanges = errors.New("many files have come or gone")
)

// draft is a backup on its way.
type draft struct {
	state.Saved
	changes state.FileChanges
	// follows is the newest backup that was on record in the copied catalog, and held whether the hold was in force there.
	follows  state.Saved
	held     bool
	caughtUp bool
}

// followInTime keeps the backups in order if the clock was set back.
func (d *draft) followInTime() {
	if !d.Time.After(d.follows.Time) {
		d.Time = d.follows.Time.Add(time.Millisecond)
	}
}

// save records the backup and holds its files before it writes it. A kill in between leaves only a record, which thinning removes.
func (r *series) save(ctx context.Context, catchUp bool) (_ *Backup, revision string, _ error) {
	s := r.session
	if catchUp {
		if err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return r.catchUp(ctx, tx) }); err != nil {
			return nil, "", err
		}
	}
	backup := &Backup{HasKeys: s.Catalog.Settings.Encrypted, session: s, condition: storage.Condition{IfAbsent: true}}
	next := draft{caughtUp: catchUp}
	d, err := r.copyCatalog(ctx, s, func(tx *catalog.Tx) (err error) {
		if next.Time, err = r.now(ctx, tx); err != nil {
			return err
		}
		next.Revision, err = state.Revision(ctx, tx)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	err = withSession(ctx, d.config, func(copied *session.Session) error {
		return copied.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return r.finishCopy(ctx, tx, &next, backup) })
	})
	if err != nil {
		return nil, "", err
	}
	info, err := os.Stat(d.path())
	if err != nil {
		return nil, "", err
	}
	next.Size = info.Size()
	if err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return r.record(ctx, tx, next) }); err != nil {
		return nil, "", err
	}
	failpoint.Reach(ctx, failpoint.BackupRecorded)
	if err := r.deliver(ctx, d, next, backup); err != nil {
		return nil, "", r.withdraw(ctx, next.Name, err)
	}
	r.present[next.Name] = true
	return backup, next.Revision, nil
}

func (r *series) catchUp(ctx context.Context, tx *catalog.Tx) (err error) {
	var next draft
	if next.Time, err = r.now(ctx, tx); err != nil {
		return err
	}
	if next.follows, next.held, err = r.head(ctx, tx, next.Time); err != nil {
		return err
	}
	next.followInTime()
	if err := r.extendHold(ctx, tx, next); err != nil {
		return err
	}
	return r.id.CatchUp(ctx, tx, next.Time)
}

// finishCopy works out on the copy, which keeps no writer waiting, what the backup changes of the hold.
// It enters that there too, since a lake recovered from the backup must go on holding the files.
func (r *series) finishCopy(ctx context.Context, tx *catalog.Tx, next *draft, backup *Backup) (err error) {
	if err := backup.read(ctx, tx); err != nil {
		return err
	}
	if next.follows, next.held, err = r.head(ctx, tx, next.Time); err != nil {
		return err
	}
	next.followInTime()
	next.Name = seriesName(next.Time, backup.SnapshotID, r.lakeID, r.id)
	backup.Destination = storage.Join(r.dir, next.Name)
	backup.HoldID = new(string(r.id))
	backup.KeepUntil = new(next.Time.Add(r.holdTerm()))
	if err := r.extendHold(ctx, tx, *next); err != nil {
		return err
	}
	if next.changes, err = r.id.Changes(ctx, tx); err != nil {
		return err
	}
	if !next.caughtUp && len(next.changes.Added)+len(next.changes.Gone) > mostChangesSent {
		return errManyChanges
	}
	if err := r.id.Add(ctx, tx, next.Saved, next.changes); err != nil {
		return err
	}
	return tx.Lake().Retire(ctx, catalog.Backup, "")
}

// head returns the newest backup on record, and whether the hold is in force.
func (r *series) head(ctx context.Context, tx *catalog.Tx, now time.Time) (newest state.Saved, held bool, _ error) {
	all, err := r.id.Backups(ctx, tx)
	if err != nil {
		return newest, false, err
	}
	if len(all) > 0 {
		newest = all[len(all)-1]
	}
	hold, err := r.id.Hold(ctx, tx, now)
	return newest, hold != nil, err
}

// extendHold starts afresh if the hold has lapsed or been released, as its files may be gone.
func (r *series) extendHold(ctx context.Context, tx *catalog.Tx, next draft) error {
	until := next.Time.Add(r.holdTerm())
	if next.held {
		return r.id.Renew(ctx, tx, until)
	}
	if _, err := state.ReleaseHold(ctx, tx, string(r.id)); err != nil {
		return err
	}
	hold := state.Hold{ID: string(r.id), Purpose: state.SeriesPurpose, Target: r.dir, Created: next.Time, Until: until}
	return state.AddHold(ctx, tx, hold, nil)
}

func (r *series) record(ctx context.Context, tx *catalog.Tx, next draft) error {
	newest, held, err := r.head(ctx, tx, next.Time)
	if err != nil {
		return err
	}
	if newest.Name != next.follows.Name || held != next.held {
		return errOvertaken
	}
	if err := r.extendHold(ctx, tx, next); err != nil {
		return err
	}
	return r.id.Add(ctx, tx, next.Saved, next.changes)
}

// deliver writes the backup, unless a cleanup took one of its files before they were held.
func (r *series) deliver(ctx context.Context, d *dump, next draft, backup *Backup) error {
	s := r.session
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	if len(next.changes.Added) > 0 {
		released, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]string, error) { return r.id.Unnamed(ctx, tx, next.Saved) })
		if err != nil {
			return err
		}
		if err := checkNotCleaned(ctx, s.Storage, released); err != nil {
			return err
		}
	}
	return backup.upload(ctx, d)
}

// withdraw takes a failed backup off the record, so that an outage of the destination piles up no rows.
// One whose file may have arrived stays, for thinning to find.
func (r *series) withdraw(ctx context.Context, name string, cause error) error {
	if errors.Is(cause, problem.ErrInDoubt) || ctx.Err() != nil {
		return cause
	}
	// If this fails too, thinning removes the record.
	_ = r.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return r.id.Remove(ctx, tx, []string{name}) })
	return cause
}
