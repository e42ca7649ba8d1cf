package lifecycle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// reviewEvery is how often the destination is looked at afresh, and an idle lake's backups are thinned.
const reviewEvery = 5 * time.Minute

// errOvertaken means that another process has recorded a backup of the same series since the catalog was copied.
var errOvertaken = errors.New("another process has saved the catalog")

// Backups keeps a folder supplied with backups of one lake. All that it must remember is in the
// catalog, so a restarted process and a second one go on with the same series. It is not safe for concurrent use.
type Backups struct {
	dir  string
	keep time.Duration

	// revision is that of the newest backup, and stands for the destination until the next review.
	revision   string
	nextReview time.Time
	// present has the names of the backups that have been seen whole since the last review.
	present map[string]bool
	// skew is added to the catalog's clock. Only tests set it.
	skew time.Duration
}

// NewBackups takes the destination for a folder. Keep is how far back the backups reach.
func NewBackups(options BackupOptions) (*Backups, error) {
	b := &Backups{keep: DefaultKeep}
	if options.Keep != nil {
		b.keep = *options.Keep
	}
	if b.keep <= 0 {
		return nil, problem.Usage("backups that are kept for no time would protect nothing").Hint("give --keep a duration such as 7d")
	}
	var err error
	if b.dir, err = backupFolder(options.Destination); err != nil {
		return nil, err
	}
	if info, err := os.Stat(storage.Canonical(b.dir)); err == nil && !info.IsDir() {
		return nil, problem.Usage("%s is a file, and these backups need a folder", options.Destination).Hint("name a folder or a bucket prefix")
	}
	return b, nil
}

func backupFolder(destination string) (string, error) {
	dir, err := folder(destination)
	if err == nil && !storage.Listable(dir) {
		return "", problem.Usage("backups are kept on a disk or in a bucket").Hint("name a folder or a prefix such as s3://bucket/backups/")
	}
	return dir, err
}

// Destination is the folder, in full.
func (b *Backups) Destination() string { return b.dir }

// Save backs the lake up if it has changed since the newest backup, and otherwise returns nil after one query.
// It thins the older backups too. If only that fails, it returns both the backup and the error. The lake must be writable.
func (b *Backups) Save(ctx context.Context, lake *ducklake.Lake) (*Backup, error) {
	s := session.Of(lake)
	revision, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (string, error) { return state.Revision(ctx, tx) })
	if err != nil {
		return nil, err
	}
	if !time.Now().Before(b.nextReview) {
		b.revision = ""
		b.present = map[string]bool{}
		b.nextReview = time.Now().Add(reviewEvery)
	}
	if revision == b.revision {
		return nil, nil
	}
	series, err := b.openSeries(ctx, s)
	if err != nil {
		return nil, err
	}
	found, err := series.survey(ctx)
	if err != nil {
		return nil, err
	}
	var backup *Backup
	if !found.covers(revision) {
		backup, revision, err = series.save(ctx)
		if errors.Is(err, errOvertaken) { // The next call sees whether that backup has all.
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	if err := series.thin(ctx); err != nil {
		return backup, err
	}
	b.revision = revision
	return backup, nil
}

// series is the backups of one catalog at the destination, for the length of one [Backups.Save].
type series struct {
	*Backups
	session *session.Session
	id      state.Series
	lakeID  string
}

// openSeries derives the id from what tells a catalog from its copies, so that each thins only its own backups.
func (b *Backups) openSeries(ctx context.Context, s *session.Session) (*series, error) {
	if err := s.Catalog.Reload(ctx); err != nil {
		return nil, err
	}
	if err := s.Catalog.CheckLive(); err != nil {
		return nil, err
	}
	identity, err := s.Catalog.Identity(ctx)
	if err != nil {
		return nil, err
	}
	r := &series{Backups: b, session: s}
	return r, s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if r.lakeID, err = tx.Lake().ID(ctx); err != nil {
			return err
		}
		instance, err := tx.Lake().Instance(ctx)
		if err != nil {
			return err
		}
		move, err := state.LastMove(ctx, tx)
		sum := sha256.Sum256(fmt.Appendln(nil, r.lakeID, identity, instance.Tables, move, storage.Canonical(b.dir)))
		r.id = state.Series(fmt.Sprintf("%.4x", sum))
		return err
	})
}

func (r *series) now(ctx context.Context, tx *catalog.Tx) (time.Time, error) {
	now, err := tx.Now(ctx)
	return now.Add(r.skew), err
}

// holdTerm is how long the hold outlasts the process. It is long enough for the reviews to renew it.
func (r *series) holdTerm() time.Duration { return max(r.keep, 12*reviewEvery) }

// draft is a backup on its way.
type draft struct {
	state.Saved
	changes state.FileChanges
	// follows is the newest backup that was on record in the copied catalog, and held whether the hold was in force there.
	follows state.Saved
	held    bool
}

// save records the backup and holds its files before it writes it. A kill in between leaves only a record, which thinning removes.
func (r *series) save(ctx context.Context) (_ *Backup, revision string, _ error) {
	s := r.session
	backup := &Backup{HasKeys: s.Catalog.Settings.Encrypted, session: s, condition: storage.Condition{IfAbsent: true}}
	var next draft
	d, err := takeDump(ctx, s, func(tx *catalog.Tx) (err error) {
		if next.Time, err = r.now(ctx, tx); err != nil {
			return err
		}
		next.Revision, err = state.Revision(ctx, tx)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	defer d.remove()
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

// finishCopy works out on the copy, which keeps no writer waiting, what the backup changes of the hold.
// It enters that there too, since a lake recovered from the backup must go on holding the files.
func (r *series) finishCopy(ctx context.Context, tx *catalog.Tx, next *draft, backup *Backup) (err error) {
	if err := backup.read(ctx, tx); err != nil {
		return err
	}
	if next.follows, next.held, err = r.head(ctx, tx, next.Time); err != nil {
		return err
	}
	if !next.Time.After(next.follows.Time) { // The clock was set back.
		next.Time = next.follows.Time.Add(time.Millisecond)
	}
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
