package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// What the packages above may know of the backends.
type (
	// Location says where a catalog is, and what it can do there. It prints without secrets.
	Location = backend.Location
	// Instance tells a catalog on a server from a dump of it that was restored under the same name.
	Instance = backend.Instance
	// Attachment is how another DuckDB attaches the lake.
	Attachment = backend.Attachment
	// Reaper rolls back the transactions that killed clients have left on a Quack server.
	Reaper = backend.Reaper
)

const (
	// LakeName is the name under which a lake is attached.
	LakeName = backend.LakeName
	// QuackPort is the port of a location that names none.
	QuackPort = backend.QuackPort
	// QuackTokenVariable has the token of a Quack server.
	QuackTokenVariable = backend.QuackTokenVariable
)

var (
	// ErrExtensionOnly means that only the extension can use the catalog.
	ErrExtensionOnly = backend.ErrExtensionOnly
	// LogSuffixes end the names of a catalog file's write-ahead logs.
	LogSuffixes = backend.LogSuffixes
	// AbandonedAfter is how long a write transaction on a Quack server may be silent. Only tests change it.
	AbandonedAfter = &backend.AbandonedAfter
)

// ParseLocation reads a location as the command line takes it. An empty schema means the backend's default.
func ParseLocation(text, schema string) (Location, error) { return backend.ParseLocation(text, schema) }

// LocalDuckDB is the location of a DuckDB file.
func LocalDuckDB(path string) Location { return backend.LocalDuckDB(path) }

// ErrNoLake says that a location holds no lake.
func ErrNoLake(location Location) error { return backend.ErrNoLake(location) }

// IsDatabaseFile reports whether a path leads to a DuckDB or SQLite database.
func IsDatabaseFile(path string) bool { return backend.IsDatabaseFile(path) }

// HasLog reports whether a catalog file has a write-ahead log that holds something.
func HasLog(path string) bool { return backend.HasLog(path) }

// FollowsUpload reports whether the catalog file at path is an upload, or was built on it.
func FollowsUpload(ctx context.Context, path, id string) (bool, error) {
	return backend.FollowsUpload(ctx, path, id)
}

// Visit attaches, read-only and in an engine of its own, a database that need
// not hold a lake. On the connection that read gets, its tables go by their bare names.
func Visit(ctx context.Context, config engine.Config, location Location, read func(*engine.Conn) error) error {
	return backend.Visit(ctx, config, location, read)
}
