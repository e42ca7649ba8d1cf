package reclaim

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// Withdraw deletes files of a published copy that its catalog has ceased to name. The folder must still have the given marker.
func Withdraw(ctx context.Context, store *storage.Client, dir string, marker ownership.Marker, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	found, err := ownership.ReadMarker(ctx, store, dir)
	if err != nil {
		return err
	}
	if found == nil || found.LakeID != marker.LakeID || found.Catalog != marker.Catalog {
		return problem.New("%s is no longer marked as a published copy of this lake, so nothing was deleted there", dir).
			Hint("publish to an empty folder")
	}
	failures := store.Delete(ctx, paths)
	if len(failures) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(failures)))
		const message = "%s of earlier runs could not be deleted, and may show rows that the lake no longer has: %v"
		return problem.New(message, units.Plural(len(failures), "file"), failures[first]).
			Hint("check the permissions, and run the command again").Kind(problem.ErrPartial)
	}
	for _, path := range paths {
		removeEmptyFolders(dir, path)
	}
	return nil
}

// removeEmptyFolders goes up from a deleted file, since a partition's folder shows a value in its name.
func removeEmptyFolders(root, file string) {
	for dir := storage.Parent(file); storage.IsLocal(dir) && len(dir) > len(root); dir = storage.Parent(dir) {
		if os.Remove(dir) != nil { // as it must for one that is not empty
			return
		}
	}
}
