package reclaim

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// RemoveBackups deletes backups that the caller's catalog has on record as its own.
func RemoveBackups(ctx context.Context, store *storage.Client, paths []string) error {
	failures := store.Delete(ctx, paths)
	if len(failures) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(failures)))
	return problem.New("the old backup %s could not be deleted: %v", first, failures[first]).
		Hint("check the permissions; its data files stay held until it is gone").Because(failures[first])
}
