package datafile

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/storage"
)

const syncsAtOnce = 32

// Sync keeps a power cut from leaving the catalog with a file that never reached the disk.
func Sync(paths ...string) error {
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	dirs := map[string]bool{}
	for _, path := range paths {
		if !storage.IsLocal(path) {
			continue
		}
		if dir := storage.Parent(path); !dirs[dir] {
			dirs[dir] = true
			group.Go(func() error {
				_ = syncPath(dir) // not every file system can
				return nil
			})
		}
		group.Go(func() error { return syncPath(path) })
	}
	return group.Wait()
}

func syncPath(path string) error {
	path, err := storage.Absolute(path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
