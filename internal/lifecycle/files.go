package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const parallelFiles = 8

// sizes maps paths to sizes in bytes.
type sizes map[string]int64

func (s sizes) paths() []string { return slices.Sorted(maps.Keys(s)) }

func (s sizes) has(path string) bool {
	_, ok := s[path]
	return ok
}

// namedFiles returns the data and delete files of all snapshots.
func namedFiles(ctx context.Context, tx *catalog.Tx) (sizes, error) {
	files := sizes{}
	return files, tx.Files().Each(ctx, func(file catalog.File) { files[file.Path] = file.Size })
}

func listSizes(ctx context.Context, store *storage.Client, dir string) (sizes, error) {
	files := sizes{}
	for object, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		files[object.Path] = object.Size
	}
	return files, nil
}

// eachFile calls work for several items at a time, until one fails.
func eachFile[T any](ctx context.Context, items []T, progress Progress, work func(context.Context, T) error) error {
	group, live := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	var mu sync.Mutex
	done := 0
	for _, item := range items {
		if live.Err() != nil {
			break
		}
		group.Go(func() error {
			err := work(live, item)
			mu.Lock()
			defer mu.Unlock()
			done++
			if progress != nil {
				progress(done, len(items))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// absent returns those of the paths at which there is no file, sorted.
func absent(ctx context.Context, store *storage.Client, paths []string) ([]string, error) {
	var mu sync.Mutex
	var missing []string
	err := eachFile(ctx, paths, nil, func(ctx context.Context, path string) error {
		_, err := store.Stat(ctx, path)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		missing = append(missing, path)
		return nil
	})
	slices.Sort(missing)
	return missing, err
}

// transfer is a file, and where it is to be copied.
type transfer struct {
	catalog.File
	to string
}

// copyFiles can be resumed, as each file appears whole or not at all. It holds each copy against the checksum, if there is one.
func copyFiles(ctx context.Context, store *storage.Client, transfers []transfer, progress Progress) error {
	return eachFile(ctx, transfers, progress, func(ctx context.Context, t transfer) error {
		err := store.Copy(ctx, t.Path, t.to)
		if errors.Is(err, fs.ErrNotExist) {
			return problem.New("the file %s is missing", t.Path).
				Hint("run the command again; if it is still missing, run `lakectl check`")
		}
		if err != nil {
			return err
		}
		copied, err := store.Stat(ctx, t.to)
		if err != nil {
			return err
		}
		if copied.Size != t.Size {
			return problem.New("%s has %d bytes, and the catalog says %d", t.Path, copied.Size, t.Size).
				Hint("run `lakectl check`").Kind(problem.ErrUnsound)
		}
		return datafile.VerifyChecksums(ctx, store, []catalog.File{t.File}, []string{t.to})
	})
}

// differing returns the transfers whose copy is there, but with other bytes than the checksum or else the original has.
func differing(ctx context.Context, store *storage.Client, transfers []transfer) (again []transfer, err error) {
	var mu sync.Mutex
	err = eachFile(ctx, transfers, nil, func(ctx context.Context, t transfer) (err error) {
		want := t.Checksum
		if want == "" {
			want, err = datafile.Checksum(ctx, store, t.Path)
			if errors.Is(err, fs.ErrNotExist) { // It was moved, not copied.
				return nil
			}
			if err != nil {
				return err
			}
		}
		got, err := datafile.Checksum(ctx, store, t.to)
		if err != nil || got == want {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		again = append(again, t)
		return nil
	})
	return again, err
}

func total(transfers []transfer) (bytes int64) {
	for _, t := range transfers {
		bytes += t.Size
	}
	return bytes
}

// some names the first of several paths.
func some(paths []string) string {
	if len(paths) == 1 {
		return paths[0]
	}
	return fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
}

func folder(path string) (string, error) {
	if path == "" {
		return "", problem.Usage("the destination is empty").Hint("name a folder or a bucket prefix")
	}
	absolute, err := storage.Absolute(path)
	return storage.Join(absolute, ""), err
}
