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
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// reviewEvery is how often the destination is looked at afresh, and an idle lake's backups are thinned.
const reviewEvery = 5 * time.Minute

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
	copy    *workingCopy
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
		return nil, problem.Usage("%s is a file, and these backups need a folder", options.Destination).
			Hint("name a folder or a bucket prefix")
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
		backup, revision, err = series.save(ctx, found.hold == nil)
		if errors.Is(err, errManyChanges) {
			backup, revision, err = series.save(ctx, true)
		}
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
