package datafile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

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

// whileSyncing lets the disk work while a file is written, and not only afterwards. It takes the place of no [Sync].
func whileSyncing(path string, write func() error) error {
	if !storage.IsLocal(path) {
		return write()
	}
	const pause = 200 * time.Millisecond
	written := make(chan struct{})
	var syncing errgroup.Group
	syncing.Go(func() error {
		for {
			select {
			case <-written:
				return nil
			case <-time.After(pause):
			}
			// The system reports a failed write only once.
			if err := syncPath(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	})
	err := write()
	close(written)
	return cmp.Or(err, syncing.Wait())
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
