package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

type disk struct{}

// MakeDir makes a folder and its parents. Buckets have no folders, so there it does nothing.
func (c *Client) MakeDir(_ context.Context, dir string) error {
	if !IsLocal(dir) {
		return nil
	}
	return os.MkdirAll(localPath(dir), 0o777)
}

func diskObject(path string, info fs.FileInfo) Object {
	var inode uint64
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		inode = sys.Ino
	}
	etag := fmt.Sprintf("%x-%x-%x", inode, info.ModTime().UnixNano(), info.Size())
	return Object{Path: path, Size: info.Size(), Modified: info.ModTime(), ETag: etag}
}

// stat takes a folder for no file, as a bucket does.
func (disk) stat(_ context.Context, path string) (Object, error) {
	info, err := os.Stat(localPath(path))
	if errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir() {
		err = &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return Object{}, err
	}
	return diskObject(path, info), nil
}

func (disk) open(ctx context.Context, path string, part span) (io.ReadCloser, Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, Object{}, err
	}
	file, err := os.Open(localPath(path))
	if err != nil {
		return nil, Object{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, Object{}, errors.Join(err, file.Close())
	}
	if part == (span{}) {
		return file, diskObject(path, info), nil
	}
	return partReader{io.NewSectionReader(file, part.offset, part.length), file}, diskObject(path, info), nil
}

type partReader struct {
	io.Reader
	io.Closer
}

func (disk) put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error) {
	return writeFile(ctx, path, body, cond)
}

func writeFile(ctx context.Context, path string, body io.Reader, cond Condition) (Object, error) {
	target, err := Absolute(path)
	if err != nil {
		return Object{}, err
	}
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Object{}, err
	}
	draft, err := os.OpenFile(filepath.Join(dir, draftPrefix+rand.Text()+draftSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Object{}, err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if _, err := io.Copy(draft, body); err != nil {
		return Object{}, fmt.Errorf("write %s: %w", path, err)
	}
	info, err := draft.Stat()
	if err := errors.Join(err, draft.Sync(), ctx.Err()); err != nil {
		return Object{}, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return Object{}, err
	}
	defer folder.Close()
	if cond != (Condition{}) {
		if err := lockFolder(ctx, folder); err != nil {
			return Object{}, fmt.Errorf("lock %s: %w", dir, err)
		}
		if err := checkCondition(ctx, disk{}, target, cond); err != nil {
			return Object{}, err
		}
	}
	if err := os.Rename(draft.Name(), target); err != nil {
		return Object{}, err
	}
	return diskObject(path, info), folder.Sync()
}

// A file on disk is written under such a name, and then renamed.
const draftPrefix, draftSuffix = ".lakectl-", ".tmp"

// IsDraft reports whether a file is one that [Client.Put] is writing, or was when its process was killed.
func IsDraft(path string) bool {
	return strings.HasPrefix(filepath.Base(path), draftPrefix) && strings.HasSuffix(path, draftSuffix)
}

// RemoveDrafts deletes, as far as it can, the drafts in a folder on disk that nothing has written to for a time.
func RemoveDrafts(dir string, idle time.Duration) {
	if !IsLocal(dir) {
		return
	}
	entries, _ := os.ReadDir(localPath(dir))
	for _, entry := range entries {
		if !IsDraft(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > idle {
			_ = os.Remove(filepath.Join(localPath(dir), entry.Name()))
		}
	}
}

// lockFolder makes conditional writers of one folder take turns. Closing it unlocks.
func lockFolder(ctx context.Context, folder *os.File) error {
	const timeout = 30 * time.Second
	return failure.Retry(ctx, failure.For(timeout, failure.Locked), func() error {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return failure.WithReason(failure.Locked, problem.New("another process keeps it locked").Kind(problem.ErrBusy))
		}
		return err
	})
}

func (disk) list(ctx context.Context, dir string, yield func(Object) bool) error {
	if err := walk(ctx, dir, yield); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

func walk(ctx context.Context, dir string, yield func(Object) bool) error {
	folder, err := os.Open(localPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := visit(ctx, Join(dir, entry.Name()), entry, yield); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func visit(ctx context.Context, path string, entry fs.DirEntry, yield func(Object) bool) error {
	if entry.IsDir() {
		return walk(ctx, path, yield)
	}
	object, err := disk{}.stat(ctx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist): // gone meanwhile, or a link to a folder or to nothing
		return nil
	case err == nil && !yield(object):
		return fs.SkipAll
	}
	return err
}

func (disk) remove(ctx context.Context, paths []string) map[string]error {
	errs := make([]error, len(paths))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(unlinksAtOnce, len(paths)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(paths)); i = next.Add(1) - 1 {
				errs[i] = unlink(ctx, paths[i])
			}
		})
	}
	workers.Wait()
	failures := map[string]error{}
	for i, err := range errs {
		if err != nil {
			failures[paths[i]] = err
		}
	}
	return failures
}

// unlinksAtOnce overlaps their waits for the disk.
const unlinksAtOnce = 8

// unlink never takes a folder, as os.Remove would.
func unlink(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := syscall.Unlink(localPath(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "delete", Path: path, Err: err}
	}
	return nil
}
