package reclaim

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/storage"
)

// PurgeVersions deletes what a versioned bucket keeps of the lake's deleted files in a folder, and returns the number of versions.
// It leaves those of a file that the catalog or a hold names, which may be the only way to get it back.
func (c *Collector) PurgeVersions(ctx context.Context, dir string, chosen func(path string) bool) (int, error) {
	return purge(ctx, c.store, dir, func(versions []storage.Version) ([]storage.Version, error) {
		if err := c.prepareToDelete(ctx); err != nil {
			return nil, err
		}
		return slices.DeleteFunc(versions, func(v storage.Version) bool {
			own := datafile.IsLakeName(v.Path) || IsServed(c.catalog.Settings.DataPath, v.Path)
			return !own || !chosen(v.Path) || c.Classify(Candidate{Path: v.Path}) != Free
		}), nil
	})
}

// PurgeCatalogVersions deletes the earlier versions of a catalog that lives in a bucket.
func PurgeCatalogVersions(ctx context.Context, store *storage.Client, url string) (int, error) {
	return purge(ctx, store, url, func(versions []storage.Version) ([]storage.Version, error) {
		if _, err := store.Stat(ctx, url); err != nil { // If it has been deleted, they are all that is left of it.
			return nil, err
		}
		return slices.DeleteFunc(versions, func(v storage.Version) bool { return v.Path != url }), nil
	})
}

func purge(
	ctx context.Context, store *storage.Client, prefix string, choose func([]storage.Version) ([]storage.Version, error),
) (int, error) {
	versions, err := store.OldVersions(ctx, prefix)
	if failure.Why(err) == failure.Unsupported { // A store that cannot list versions keeps none.
		return 0, nil
	}
	if err != nil || len(versions) == 0 {
		return 0, err
	}
	if versions, err = choose(versions); err != nil {
		return 0, err
	}
	failures := store.DeleteVersions(ctx, versions)
	deleted := len(slices.DeleteFunc(versions, func(v storage.Version) bool { return v.IsMarker || failures[v.Path] != nil }))
	if len(failures) > 0 {
		return deleted, failures[slices.Min(slices.Collect(maps.Keys(failures)))]
	}
	return deleted, nil
}
