// Package foreign is the one model of another format's table and its history.
// The readers in internal/source fill it, and the importer knows nothing else.
package foreign

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// Found is a table that a source has found and not yet read.
type Found struct {
	// Namespace, outermost first, and Name are what the lake calls it unless told otherwise. No Namespace means the default schema.
	Namespace []string
	Name      string
	Source    string // what the source calls it
	Open      func(ctx context.Context) (Reader, error)
}

// Env is what a source may use. It has no way to the lake's catalog.
type Env struct {
	Storage      *storage.Client
	DuckDB       DuckDB
	EngineConfig engine.Config
	DataPath     string // the lake's
}

// DuckDB is the embedded engine. It may be reopened between tables, so ask for the connection at each use.
type DuckDB interface {
	Conn() *engine.Conn
	// Reach lets the engine read the paths.
	Reach(ctx context.Context, paths ...string) error
}

// Source finds tables.
type Source interface {
	Find(ctx context.Context, env Env) ([]Found, error)
}

// Definer is a source that has more than tables.
type Definer interface {
	Definitions(ctx context.Context, env Env) ([]Definition, error)
}

// Definition is a schema, view, macro or sequence, with the SQL that makes it.
type Definition struct {
	Kind, Schema, Name   string
	Source, SQL, Comment string
}

// Reader reads one table as it was when opened.
type Reader interface {
	Origin() Origin
	Read(ctx context.Context, request Request) (*Table, error)
}

// Origin says which table a reader reads.
type Origin struct {
	Format   string
	Identity string // stays the same when the table moves
	Location string // the folder that it is in now
	// Unmanaged says that no format manages the folder, and so none cleans it up.
	Unmanaged bool
	// Copied says that nothing of the source can stay in place.
	Copied bool
	// Replaceable says that a table may take a new Identity and go on in its Location. [Reader.Read] then tells whether it has.
	Replaceable bool
	// Selects is set for a list of a folder's files, and says whether it has the one of a [File.Key].
	// Lists of one folder share their Location, and only their files tell them apart.
	Selects func(key string) bool
}

// Request says how much of a history to read.
type Request struct {
	// Newest limits the history to so many versions. Zero means all.
	Newest int
	// After is how far an earlier import got, if there was one.
	After *Position
	// Resync accepts a history that no longer leads through After.
	Resync bool
	// Epochs says that a partition by time is to count units since 1970, and not be told by the parts of a date.
	Epochs bool
}

// Position is the last version imported.
type Position struct {
	Version string // empty if the table had none
	Time    time.Time
	Memo    string // the last [Table.Memo]
	// Identity and Location are those of the [Origin] then.
	Identity, Location string
	// Files has the [File.Key] of each file that was live, and whether the lake has its own copy.
	Files map[string]bool
}

// ReferenceReader reads a table's present rows with a reader that shares no code with lakectl.
type ReferenceReader struct {
	Name       string   // for the report
	Extensions []string // that From needs
	Misreads   string   // what in this table the reader is known to get wrong, if anything
	// From returns a FROM item. It may write to the folder scratch.
	From func(ctx context.Context, conn *engine.Conn, scratch string) (string, error)
}

// Overwritten is the error for a file whose rows are no longer those that an earlier run brought.
func Overwritten(path string) error {
	return problem.New("%s has changed since it was imported", path).Kind(problem.ErrUnsound).
		Hint("pass %s to make the table match the folder, or restore the file", remedy.Resync)
}

// RolledBack is the error for a source whose history no longer leads through the version last imported.
func RolledBack(version string) error {
	return problem.New("the source was rolled back or replaced: its history no longer leads through %s, the last one imported", version).
		Hint("pass %s to bring the table to the source's present state in one new snapshot, or import it afresh with %s",
			remedy.Resync, remedy.As).
		Kind(problem.ErrConflict)
}
