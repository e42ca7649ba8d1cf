package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const (
	// cacheLife is how long an outdated copy stays after its last use, for readers that still have it attached.
	cacheLife = 24 * time.Hour
	probeName = ".lakectl-probe"
)

// object is the local copy of a catalog that lives in a bucket or on a web server.
type object struct {
	location catalog.Location
	store    *storage.Client
	// scratch holds a copy that is this session's alone.
	scratch string
	// etag and digest are those of the object when it was last pulled or pushed.
	etag   string
	digest []byte
	// lost is set once another writer has won. Nothing is pushed after that.
	lost error
}

// pull fetches the catalog. One request gives one version, so the copy is consistent.
func pull(ctx context.Context, store *storage.Client, config Config) (*object, error) {
	location := config.Location
	if config.Writable && location.OnWeb() {
		return nil, problem.New("the catalog %s is on a web server, where it can only be read", location).
			Hint("change the lake that it was published from").Because(catalog.ErrReadOnly)
	}
	body, info, err := store.Open(ctx, location.URL)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, catalog.ErrNoLake(location)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	o := &object{store: store, etag: info.ETag}
	path := ""
	if !config.Writable {
		path = cachePath(location.URL, info)
	}
	if path == "" {
		if o.scratch, err = os.MkdirTemp(config.Engine.TempDir, "lakectl-catalog-"); err != nil {
			return nil, err
		}
		path = filepath.Join(o.scratch, "catalog")
	}
	if now := time.Now(); os.Chtimes(path, now, now) != nil {
		err = o.download(body, path)
	}
	if o.location = location.Pulled(path); err == nil && config.Writable {
		err = o.checkWritable(ctx)
	}
	if err != nil {
		o.discard()
		return nil, err
	}
	return o, nil
}

// cachePath names a version's place in the user's cache, or is "" if there is none.
func cachePath(url string, info storage.Object) string {
	root, err := os.UserCacheDir()
	if err != nil || info.ETag == "" {
		return ""
	}
	dir := filepath.Join(root, "lakectl", "catalogs", fmt.Sprintf("%x", sha256.Sum256([]byte(url))))
	if os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if old, err := entry.Info(); err == nil && time.Since(old.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, info.ETag, info.Size))))
}

func (o *object) download(body io.Reader, path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "part-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(draft, sum), body)
	if err = errors.Join(err, draft.Close()); err != nil {
		return fmt.Errorf("download the catalog: %w", err)
	}
	o.digest = sum.Sum(nil)
	return os.Rename(draft.Name(), path)
}

func (o *object) checkWritable(ctx context.Context) error {
	if o.location.Kind != catalog.DuckDB {
		return problem.New("%s is a SQLite file, which in a bucket can only be read", o.location).
			Hint("copy it to a DuckDB one with `lakectl migrate catalog --to`").Because(catalog.ErrReadOnly)
	}
	return CheckConditions(ctx, o.store, o.location.URL)
}

// CheckConditions refuses a store that ignores conditional writes, where one
// writer would overwrite another's commit. It keeps a small object beside url to try them on.
func CheckConditions(ctx context.Context, store *storage.Client, url string) error {
	lax := problem.New("the store of %s ignores conditional writes, so two writers could erase each other's commits", url).
		Hint("keep the catalog in PostgreSQL or a local file, and share it with `lakectl publish`").Because(catalog.ErrReadOnly)
	put := func(condition storage.Condition) error {
		_, err := store.Put(ctx, storage.Join(storage.Parent(url), probeName), strings.NewReader("lakectl tests conditional writes on this object.\n"), condition)
		return err
	}
	err := put(storage.Condition{IfAbsent: true})
	if err == nil {
		err = put(storage.Condition{IfAbsent: true})
	}
	if errors.Is(err, storage.ErrConditionFailed) {
		if err = put(storage.Condition{IfMatch: `"1"`}); errors.Is(err, storage.ErrConditionFailed) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return lax
}

// push uploads the copy if it has changed, unless another writer has been first.
func (o *object) push(ctx context.Context) error {
	if o.lost != nil {
		return o.lost
	}
	file, err := os.Open(o.location.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	digest, err := digestOf(file)
	if err != nil || bytes.Equal(digest, o.digest) {
		return err
	}
	if o.etag == "" {
		return problem.New("the store gave no ETag for %s, so it cannot be replaced safely", o.location).Hint("keep the catalog in PostgreSQL or a local file")
	}
	info, err := o.store.Put(ctx, o.location.URL, file, storage.Condition{IfMatch: o.etag})
	if err != nil {
		info, err = o.explain(ctx, digest, err)
	}
	if err == nil {
		o.etag, o.digest = info.ETag, digest
	}
	return err
}

// explain looks at the object after a failed push, which may have gone through and lost only its answer.
func (o *object) explain(ctx context.Context, sent []byte, failure error) (storage.Object, error) {
	overtaken := errors.Is(failure, storage.ErrConditionFailed)
	if body, info, err := o.store.Open(ctx, o.location.URL); err == nil {
		defer body.Close()
		there, err := digestOf(body)
		if err == nil && bytes.Equal(there, sent) {
			return info, nil
		}
		// A store may refuse the condition by closing the connection in mid-upload.
		overtaken = overtaken || err == nil && info.ETag != o.etag
	}
	if overtaken {
		o.lost = problem.New("another writer changed %s meanwhile, so these changes were not saved", o.location).
			Hint("run the command again").Kind(problem.ErrBusy).Because(problem.ErrConflict)
		return storage.Object{}, o.lost
	}
	return storage.Object{}, failure
}

func digestOf(r io.Reader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return sum.Sum(nil), err
}

func (o *object) discard() {
	if o != nil && o.scratch != "" {
		_ = os.RemoveAll(o.scratch)
	}
}
