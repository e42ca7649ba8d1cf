package session

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// cacheLife is how long an outdated copy stays after its last use, for readers that still have it attached.
const cacheLife = 24 * time.Hour

// object is the local copy of a catalog that lives in a bucket or on a web server.
type object struct {
	location catalog.Location
	store    *storage.Client
	// scratch holds a copy that is this session's alone.
	scratch string
	// etag and digest are those of the object when it was last pulled or pushed.
	etag   string
	digest []byte
	// lost is set once an upload has failed. Nothing is pushed after that.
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
	o.location = location.Pulled(path)
	if err == nil && config.Writable {
		err = o.checkWritable(ctx)
	}
	if err != nil {
		o.discard()
		return nil, err
	}
	return o, nil
}

// cacheDir is where the user's cache has the versions of a catalog, or "" if there is no cache.
func cacheDir(url string) string {
	root, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(root, "lakectl", "catalogs", fmt.Sprintf("%x", sha256.Sum256([]byte(url))))
}

// ForgetCached removes this user's copies of a catalog that lives in a bucket.
func (s *Session) ForgetCached() error { return os.RemoveAll(cacheDir(s.Catalog.Location.URL)) }

// cachePath names a version's place in the user's cache, or is "" if there is none.
func cachePath(url string, info storage.Object) string {
	dir := cacheDir(url)
	if dir == "" || info.ETag == "" || os.MkdirAll(dir, 0o700) != nil {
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
	if !o.location.CanBeUploaded() {
		return problem.New("%s is a SQLite file, which in a bucket can only be read", o.location).
			Hint("copy it to a DuckDB one with `lakectl migrate catalog`").Because(catalog.ErrReadOnly)
	}
	return CheckConditions(ctx, o.store, o.location.URL)
}

func (o *object) discard() {
	if o != nil && o.scratch != "" {
		_ = os.RemoveAll(o.scratch)
	}
}
