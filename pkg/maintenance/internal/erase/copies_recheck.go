package erase

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// Recheck drops the copies that are gone, or that have been made anew since the erasure.
func (w *Work) Recheck(ctx context.Context, s *session.Session) error {
	var renewed map[string]bool
	var schemas []string
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if renewed, err = w.renewed(ctx, tx); err != nil {
			return err
		}
		schemas, err = tx.Lake().UpgradeBackups(ctx)
		return err
	})
	if err != nil {
		return err
	}
	w.Copies = slices.DeleteFunc(w.Copies, func(remain Remain) bool {
		switch {
		case !remain.Unfinished:
			return false
		case renewed[remain.Place]:
			return true
		case remain.Kind == upgradeBackupKind && s.Catalog.Location.Home() == "":
			return !slices.Contains(schemas, remain.Place)
		}
		return w.isGone(ctx, s.Storage, remain)
	})
	return ctx.Err()
}

// renewed has the places that lakectl has written anew since the erasure.
func (w *Work) renewed(ctx context.Context, tx *catalog.Tx) (map[string]bool, error) {
	renewed := map[string]bool{}
	copies, err := state.Copies(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, made := range copies {
		renewed[made.Place] = made.Snapshot >= w.Snapshot && made.Kind == state.PublishedCopy
	}
	holds, err := state.Holds(ctx, tx)
	for _, hold := range holds {
		if hold.Purpose == state.BackupPurpose {
			renewed[hold.Target] = hold.Created.After(w.Time)
		}
	}
	return renewed, err
}

// isGone is false for a place that cannot be reached.
func (w *Work) isGone(ctx context.Context, store *storage.Client, remain Remain) bool {
	if remain.Kind == backupKind || remain.Kind == upgradeBackupKind {
		_, err := store.Stat(ctx, remain.Place)
		return errors.Is(err, fs.ErrNotExist)
	}
	for object, err := range store.List(ctx, remain.Place) {
		if err != nil {
			return false
		}
		isOld := !object.Modified.After(w.Time)
		switch remain.Kind {
		case formerPathKind:
			isOld = datafile.IsLakeName(object.Path) || reclaim.IsServed(remain.Place, object.Path)
		case seriesKind:
			isOld = isOld && strings.HasSuffix(object.Path, ".ducklake")
		}
		if isOld {
			return false
		}
	}
	return true
}
