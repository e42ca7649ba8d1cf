package reclaim

import (
	"context"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/storage"
)

// UnknownPurpose is that of a hold on files which another catalog may have written.
const UnknownPurpose = "unknown files"

// Unknown is the files in a data path that a catalog does not name. To one that was restored or
// copied they look like orphans, though they may be the only copy of rows that were committed since.
type Unknown struct {
	Paths    []string
	notices  []string
	dataPath string
}

// FindUnknown lists the data path. It leaves out the files that are queued, and those that cleanup never deletes.
func FindUnknown(ctx context.Context, c *catalog.Catalog, store *storage.Client) (Unknown, error) {
	var listed Unknown
	unknown := Unknown{dataPath: c.Settings.DataPath}
	for object, err := range store.List(ctx, c.Settings.DataPath) {
		switch {
		case err != nil:
			return unknown, err
		case ownership.IsNotice(object.Path):
			unknown.notices = append(unknown.notices, object.Path)
		case datafile.IsLakeName(object.Path) && !IsServed(c.Settings.DataPath, object.Path):
			listed.Paths = append(listed.Paths, object.Path)
		}
	}
	// The catalog is read last, so that a file which is committed meanwhile counts as known.
	root := storage.Canonical(c.Settings.DataPath)
	known := newReferences(root)
	if err := known.refresh(ctx, c); err != nil {
		return unknown, err
	}
	err := c.Read(ctx, func(tx *catalog.Tx) error {
		queue, err := tx.Queue().List(ctx)
		for _, file := range queue {
			known.add(known.rows, file.Path)
		}
		return err
	})
	for _, file := range listed.Paths {
		if !known.has(known.rows, known.dirs.entry(file)) {
			unknown.Paths = append(unknown.Paths, file)
		}
	}
	return unknown, err
}

// Hold keeps the files from cleanup until someone releases the hold, whose id it returns. With no files there is none.
func (u Unknown) Hold(ctx context.Context, tx *catalog.Tx) (string, error) {
	if len(u.Paths) == 0 {
		return "", nil
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return "", err
	}
	hold := state.Hold{ID: uuid.NewString()[:8], Purpose: UnknownPurpose, Target: u.dataPath, Created: now}
	return hold.ID, state.AddHold(ctx, tx, hold, u.Paths)
}

// RemoveNotices is for a catalog that has taken the data path over, and so has been told that no other uses it.
func (u Unknown) RemoveNotices(ctx context.Context, store *storage.Client) error {
	for _, err := range store.Delete(ctx, u.notices) {
		return err
	}
	return nil
}
