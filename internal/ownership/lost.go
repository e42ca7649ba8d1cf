package ownership

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/storage"
)

// FindDataPath returns the folder that shows that a catalog file had a lake, or "". It looks at
// the default data path, and at the markers in the folders beside the file. What cannot be read shows nothing.
func FindDataPath(ctx context.Context, store *storage.Client, location catalog.Location) string {
	home := location.Home()
	if home == "" || location.OnWeb() {
		return ""
	}
	if usual := home + ".files/"; hasLake(ctx, store, usual) {
		return usual
	}
	if !storage.IsLocal(home) {
		return ""
	}
	const mostLookedAt = 1000
	entries, _ := os.ReadDir(filepath.Dir(home))
	for _, entry := range entries[:min(len(entries), mostLookedAt)] {
		if entry.Type().IsRegular() {
			continue
		}
		dir := filepath.Join(filepath.Dir(home), entry.Name()) + "/"
		if marker, _ := ReadMarker(ctx, store, dir); marker != nil && marker.Catalog == storage.Canonical(home) {
			return dir
		}
	}
	return ""
}

// hasLake finds a plain DuckDB's lake too, which has no marker.
func hasLake(ctx context.Context, store *storage.Client, dir string) bool {
	if marker, _ := ReadMarker(ctx, store, dir); marker != nil {
		return marker.LakeID != ""
	}
	for object, err := range store.List(ctx, dir) {
		if err != nil || datafile.IsLakeName(object.Path) {
			return err == nil
		}
	}
	return false
}

// OwnerIsGone reports whether a catalog that was just recovered can tell that the marker's catalog is no more.
// sameHost means that the lake was last maintained from this machine, so that a path means here what it meant then.
func (o Status) OwnerIsGone(sameHost bool) bool {
	former := o.marker
	if former == nil || former.LakeID != o.own.LakeID || former.DataPath != o.own.DataPath {
		return false
	}
	tookItsPlace := former.Catalog == o.own.Catalog
	if !filepath.IsAbs(former.Catalog) {
		inBucket := !storage.IsLocal(former.Catalog) && storage.Listable(former.Catalog)
		sameServer := former.Instance.Cluster != "" && former.Instance.Cluster == o.own.Instance.Cluster
		return tookItsPlace && (inBucket || sameServer)
	}
	// Machines that share a bucket may each have a file of that name.
	if !sameHost && !storage.IsLocal(former.DataPath) {
		return false
	}
	_, err := os.Lstat(former.Catalog)
	return tookItsPlace || (errors.Is(err, fs.ErrNotExist) && storage.IsLocal(former.DataPath))
}

// IsAnotherLakes reports whether the marker names another lake, and not merely another catalog of this one.
func (o Status) IsAnotherLakes() bool { return o.marker != nil && o.marker.LakeID != o.own.LakeID }
