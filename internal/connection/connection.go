// Package connection keeps a lake within reach of a process that runs for long.
package connection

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

// Connection keeps a lake open where that harms nobody. A DuckDB file would stay locked, and a copy from a bucket grow stale.
type Connection struct {
	open     func(context.Context) (*ducklake.Lake, error)
	lake     *ducklake.Lake
	isShared bool
	// files are those of a catalog that is not shared. version is how they were before the last use that succeeded.
	files   []string
	store   *storage.Client
	version string
}

// New opens nothing yet.
func New(open func(context.Context) (*ducklake.Lake, error)) *Connection {
	return &Connection{open: open}
}

// IsShared reports whether the lake has proved to be one that others can use while it is open.
func (c *Connection) IsShared() bool { return c.isShared }

// Use opens the lake if need be. It closes it again after a failure, or if it is not shared.
func (c *Connection) Use(ctx context.Context, work func(*ducklake.Lake) error) (err error) {
	version := c.Version(ctx)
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
		err = cmp.Or(err, c.Close())
	}
	if err == nil {
		c.version = version
	}
	return err
}

// MayHaveChanged spares a catalog file from being opened, which would turn away a writer that comes just then.
func (c *Connection) MayHaveChanged(ctx context.Context) bool {
	version := c.Version(ctx)
	return version == "" || version != c.version
}

// Version changes with the files of a catalog that is not shared. It is "" if it cannot tell.
func (c *Connection) Version(ctx context.Context) (version string) {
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

// Close closes the lake until its next use.
func (c *Connection) Close() error {
	if c.lake == nil {
		return nil
	}
	err := c.lake.Close()
	c.lake = nil
	debug.FreeOSMemory()
	return err
}
