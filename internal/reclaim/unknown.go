package reclaim

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/storage"
)

// UnknownPurpose is that of a hold on files which another catalog may have written.
const UnknownPurpose = "unknown files"

// noticePrefix starts the name of a file by which a restored or copied catalog tells the owner that it uses the data path too.
const noticePrefix = ".lakectl-restored-"

// Unknown is the files in a data path that a catalog does not name. To one that was restored or
// copied they look like orphans, though they may be the only copy of rows that were committed since.
type Unknown struct {
	Paths   []string
	notices []string
}

// FindUnknown lists the data path. It leaves out the files that are queued, and those that cleanup never deletes.
func FindUnknown(ctx context.Context, c *catalog.Catalog, store *storage.Client) (Unknown, error) {
	var listed, unknown Unknown
	for object, err := range store.List(ctx, c.Settings.DataPath) {
		switch {
		case err != nil:
			return unknown, err
		case IsNotice(object.Path):
			unknown.notices = append(unknown.notices, object.Path)
		case datafile.IsLakeName(object.Path):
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
	hold := state.Hold{ID: uuid.NewString()[:8], Purpose: UnknownPurpose, Target: tx.Settings().DataPath, Created: now}
	return hold.ID, state.AddHold(ctx, tx, hold, u.Paths)
}

// RemoveNotices is for a catalog that has taken the data path over, and so has been told that no other uses it.
func (u Unknown) RemoveNotices(ctx context.Context, store *storage.Client) error {
	for _, err := range store.Delete(ctx, u.notices) {
		return err
	}
	return nil
}

// IsNotice reports whether a file is one that [PostNotice] writes.
func IsNotice(file string) bool { return strings.HasPrefix(path.Base(file), noticePrefix) }

// NoticePath is where a catalog's own notice would be.
func NoticePath(ctx context.Context, c *catalog.Catalog) (string, error) {
	identity, err := c.Identity(ctx)
	sum := sha256.Sum256([]byte(identity))
	return storage.Join(c.Settings.DataPath, fmt.Sprintf("%s%x.txt", noticePrefix, sum[:8])), err
}

// PostNotice tells other catalogs of the same data path that files which they do not know may be this one's.
func PostNotice(ctx context.Context, c *catalog.Catalog, store *storage.Client) error {
	file, err := NoticePath(ctx, c)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("The catalog %s uses this data path. While this file is here, lakectl deletes no orphans.\n", c.Location)
	_, err = store.Put(ctx, file, bytes.NewReader([]byte(text)), storage.Condition{})
	return err
}
