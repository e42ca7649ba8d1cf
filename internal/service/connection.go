package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// connection keeps a lake open where that harms nobody. A DuckDB file would stay locked, and a copy from a bucket grow stale.
type connection struct {
	open func(context.Context) (*ducklake.Lake, error)
	lake *ducklake.Lake
	// isShared is true once the lake has proved to be of the kind that stays open.
	isShared bool
	// files are those of any other catalog. version is how they were before the last use that succeeded.
	files   []string
	store   *storage.Client
	version string
}

// use opens the lake if need be. It closes it again after a failure, or if it is not shared.
func (c *connection) use(ctx context.Context, work func(*ducklake.Lake) error) (err error) {
	version := c.readVersion(ctx)
	if c.lake == nil {
		if c.lake, err = c.open(ctx); err != nil {
			return err
		}
		location := session.Of(c.lake).Catalog.Location
		c.isShared = !location.IsExclusive() && location.URL == ""
		if location.URL != "" {
			c.files = []string{location.URL}
		} else if location.IsExclusive() {
			c.files = []string{location.Path, location.Path + ".wal"}
		}
	}
	err = work(c.lake)
	if err != nil || !c.isShared {
		err = cmp.Or(err, c.close())
	}
	if err == nil {
		c.version = version
	}
	return err
}

// mayHaveChanged spares a catalog file from being opened, which would turn away a writer that comes just then.
func (c *connection) mayHaveChanged(ctx context.Context) bool {
	version := c.readVersion(ctx)
	return version == "" || version != c.version
}

// readVersion returns "" if it cannot tell.
func (c *connection) readVersion(ctx context.Context) (version string) {
	for _, path := range c.files {
		if c.store == nil {
			c.store = storage.New()
		}
		file, err := c.store.Stat(ctx, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.store = nil // Its credentials may have expired.
			return ""
		}
		version += fmt.Sprintln(file.Size, file.Modified.UnixNano(), file.ETag)
	}
	return version
}

func (c *connection) close() error {
	if c.lake == nil {
		return nil
	}
	err := c.lake.Close()
	c.lake = nil
	debug.FreeOSMemory()
	return err
}
