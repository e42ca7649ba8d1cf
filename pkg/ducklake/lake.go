// Package ducklake opens, creates, queries and inspects DuckLake lakes through an embedded DuckDB.
//
// A location names a lake's catalog: a DuckDB file (lake.ducklake), a SQLite
// file (sqlite:lake.sqlite), a PostgreSQL database (postgres://user@host/db), or a
// DuckDB file in a bucket (s3://bucket/lake.ducklake) or on a web server.
//
// Start with [Open] or [Create]. [Lake.Query] reads rows and [Lake.Exec] writes them. Work that can be looked at
// before it is done is a [Plan]. Every error has a [Kind], and most have a [Hint].
package ducklake

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/session"
)

// Options say how to open a lake. The zero value opens it read-only, with DuckDB's default limits.
type Options struct {
	// Writable allows changes. A DuckDB catalog file then admits no other process.
	Writable bool
	// WillQuery says that SQL will be run on the lake, which then starts a tenth of a second sooner. It works without, too.
	WillQuery bool
	// MetadataSchema is the schema that holds the catalog's tables, if not the database's default.
	MetadataSchema string
	// MemoryLimit is in bytes. Larger operations spill to TempDir. Maintenance may hold half of it in Go's heap instead, beside garbage.
	MemoryLimit int64
	Threads     int
	TempDir     string
	// Wait, if set, is how long to wait for a catalog file that another process has locked, before failing with [ErrBusy].
	// The default is 5 seconds to open or read it, and 30 to write.
	Wait *time.Duration
	// Trace, if set, receives each SQL statement, with secrets masked. It may be called from several goroutines.
	Trace func(sql string)
	// Notify, if set, receives remarks for the user, such as that an extension is being fetched.
	Notify func(remark string)
}

// Lake is an open lake. It is not safe for concurrent use.
type Lake struct{ handle }

type handle = session.Handle

// Open opens an existing lake. It creates nothing, whatever the location names.
func Open(ctx context.Context, location string, options Options) (*Lake, error) {
	config, err := session.Options(options).Config(location)
	if err != nil {
		return nil, err
	}
	s, err := session.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Lake{s.Handle()}, nil
}

// Sync uploads a catalog that lives in a bucket, whose commits are local until then. It fails
// with [ErrConflict] if another writer was first. On every other catalog it does nothing.
func (l *Lake) Sync(ctx context.Context) error { return session.Of(l).Catalog.Sync(ctx) }

// Close does a [Lake.Sync], and releases the catalog.
func (l *Lake) Close() error { return session.Of(l).Close() }

// CloseAtExit is a quicker [Lake.Close] for a process that ends next. It may leave the catalog's memory and lock to the system.
func (l *Lake) CloseAtExit() error { return session.Of(l).CloseAtExit() }

// Location is where the catalog is, without any password.
func (l *Lake) Location() string { return session.Of(l).Catalog.Location.String() }

// DataPath is the folder of the lake's files, with a trailing slash.
func (l *Lake) DataPath() string { return session.Of(l).DataPath() }

func (l *Lake) read(ctx context.Context, work func(*catalog.Tx) error) error {
	return session.Of(l).Catalog.Read(ctx, work)
}
