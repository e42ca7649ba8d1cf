package lifecycle

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

const (
	// newestKept is how many backups stay however close together they are.
	newestKept = 5
	// longestUpload is how long a backup that is on record and not at the destination may be another process's upload.
	longestUpload = time.Hour
)

// spacing is the period of which the last backup stays, for backups of an age.
// Each period is a multiple of the one before, so that a backup which is wanted later is never removed earlier.
func spacing(age time.Duration) time.Duration {
	switch {
	case age < 10*time.Minute:
		return time.Minute
	case age < time.Hour:
		return 10 * time.Minute
	case age < units.Day:
		return time.Hour
	case age < 30*units.Day:
		return units.Day
	}
	return 30 * units.Day
}

// surplus returns those of the backups, given oldest first, that thinning removes. The newest is never among them.
// A backup ages from the time of the next, so the first change after a quiet month leaves the state before it.
func surplus(backups []state.Saved, now time.Time, keep time.Duration) (removed []state.Saved) {
	for i := range len(backups) - 1 {
		backup, next := backups[i], backups[i+1]
		age := now.Sub(next.Time)
		amongNewest := i >= len(backups)-newestKept
		period := spacing(age)
		lastOfPeriod := !backup.Time.Truncate(period).Equal(next.Time.Truncate(period))
		wanted := amongNewest || lastOfPeriod
		if age > keep || !wanted {
			removed = append(removed, backup)
		}
	}
	return removed
}

// seriesState is a series' record, held against the destination.
type seriesState struct {
	now  time.Time
	hold *state.Hold
	// good are at the destination with the size on record, and lost are not. Both are oldest first.
	good, lost []state.Saved
}

// covers reports whether the newest good backup has a revision, and its files are held.
func (s seriesState) covers(revision string) bool {
	if s.hold == nil || len(s.good) == 0 {
		return false
	}
	newest := s.good[len(s.good)-1]
	return newest.Revision == revision && !newest.Time.Before(s.hold.Created)
}

func (r *series) survey(ctx context.Context) (found seriesState, err error) {
	var recorded []state.Saved
	err = r.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if found.now, err = r.now(ctx, tx); err != nil {
			return err
		}
		if found.hold, err = r.id.Hold(ctx, tx, found.now); err != nil {
			return err
		}
		recorded, err = r.id.Backups(ctx, tx)
		return err
	})
	if err != nil {
		return found, err
	}
	// Thinning rests on the newest, so that one is always looked at.
	if len(recorded) > 0 {
		delete(r.present, recorded[len(recorded)-1].Name)
	}
	unseen := slices.DeleteFunc(slices.Clone(recorded), func(b state.Saved) bool { return r.present[b.Name] })
	var mu sync.Mutex
	err = eachFile(ctx, unseen, nil, func(ctx context.Context, backup state.Saved) error {
		object, err := r.session.Storage.Stat(ctx, storage.Join(r.dir, backup.Name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		r.present[backup.Name] = err == nil && object.Size == backup.Size
		return err
	})
	for _, backup := range recorded {
		if r.present[backup.Name] {
			found.good = append(found.good, backup)
		} else {
			found.lost = append(found.lost, backup)
		}
	}
	return found, err
}

// thin deletes a backup before it lets go of its files, so that no kill leaves one whose files are not held.
func (r *series) thin(ctx context.Context) error {
	found, err := r.survey(ctx)
	if err != nil || len(found.good) == 0 {
		return err
	}
	removed := surplus(found.good, found.now, r.keep)
	for _, backup := range found.lost {
		if found.now.Sub(backup.Time) > longestUpload {
			removed = append(removed, backup)
		}
	}
	renew := found.hold != nil && found.hold.Until.Sub(found.now) < r.holdTerm()/2
	if len(removed) == 0 && !renew {
		return nil
	}
	var names, paths []string
	for _, backup := range removed {
		delete(r.present, backup.Name)
		if parts, ok := parseBackupName(backup.Name); ok && parts.series == string(r.id) { // A catalog's row must not name any other file.
			paths = append(paths, storage.Join(r.dir, backup.Name))
		}
		names = append(names, backup.Name)
	}
	if err := reclaim.RemoveBackups(ctx, r.session.Storage, paths); err != nil {
		return err
	}
	failpoint.Reach(ctx, failpoint.BackupsDeleted)
	err = r.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if renew {
			if err := r.id.Renew(ctx, tx, found.now.Add(r.holdTerm())); err != nil {
				return err
			}
		}
		if len(names) == 0 {
			return nil
		}
		return r.id.Remove(ctx, tx, names)
	})
	if err != nil {
		return err
	}
	storage.RemoveDrafts(r.dir, longestUpload)
	return r.session.Catalog.Sync(ctx)
}
