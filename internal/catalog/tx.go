package catalog

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
)

// Tx is a catalog transaction. It runs no SQL of its caller's: what it can do is grouped by subject.
type Tx struct {
	handle
	sql     *backend.Tx
	catalog *Catalog
	format  *format.Format
	// locked is set once [State.Lock] has been taken.
	locked bool
	// inlinedTotals has the number of all rows in each inlined table that has passed [Files.CheckInputs].
	inlinedTotals map[string]int64
}

// handle lets the packages below this one reach the transaction's SQL, by backend.Of.
type handle = backend.Handle

func (c *Catalog) newTx(sql *backend.Tx) *Tx {
	return &Tx{handle: backend.HandleOn(sql), sql: sql, catalog: c, format: c.format()}
}

// format is the lake's. One that lakectl cannot work on is only read as far as its settings, or copied.
func (c *Catalog) format() *format.Format {
	return format.Of(c.Settings.Version)
}

// Read runs work on one consistent state of the catalog. It may run work again.
func (c *Catalog) Read(ctx context.Context, work func(*Tx) error) error {
	return c.db.Read(ctx, func(sql *backend.Tx) error { return work(c.newTx(sql)) })
}

// Get is [Catalog.Read] for work that has a result.
func Get[T any](ctx context.Context, c *Catalog, work func(*Tx) (T, error)) (result T, err error) {
	err = c.Read(ctx, func(tx *Tx) (err error) {
		result, err = work(tx)
		return err
	})
	return result, err
}

// Write commits what work does, or none of it. After losing to another writer
// it runs work again, which must therefore start afresh each time, and must do
// no file I/O: other writers wait meanwhile. After [problem.ErrInDoubt] it may have committed.
func (c *Catalog) Write(ctx context.Context, work func(*Tx) error) error {
	return c.db.Write(ctx, func(sql *backend.Tx) error { return work(c.newTx(sql)) })
}

// Now is the time by the clock that stamps this catalog's snapshots.
func (tx *Tx) Now(ctx context.Context) (time.Time, error) { return tx.sql.Now(ctx) }

// Settings is the catalog's [Catalog.Settings].
func (tx *Tx) Settings() Settings { return tx.catalog.Settings }

// subject is what each group of methods has of its transaction.
type subject struct {
	tx  *Tx
	sql *backend.Tx
}

func (tx *Tx) subject() subject { return subject{tx, tx.sql} }

// The subjects.
type (
	// Lake is the lake as a whole: what tells it from others, and whether it is live.
	Lake subject
	// Options are the lake's, its schemas' and its tables'.
	Options subject
	// Snapshots are the lake's history.
	Snapshots subject
	// Schemas hold the tables.
	Schemas subject
	// Tables are the tables' definitions.
	Tables subject
	// Files are the data and delete files.
	Files subject
	// Stats are the statistics of files and tables.
	Stats subject
	// Inlined is the rows and deletes that the catalog holds itself.
	Inlined subject
	// Queue is the files that wait for cleanup.
	Queue subject
	// Checksums are those of files. The format has none, so lakectl keeps them.
	Checksums subject
	// State is the version, the lock and the named values of lakectl's own tables.
	State subject
)

func (tx *Tx) Lake() Lake           { return Lake(tx.subject()) }
func (tx *Tx) Options() Options     { return Options(tx.subject()) }
func (tx *Tx) Snapshots() Snapshots { return Snapshots(tx.subject()) }
func (tx *Tx) Schemas() Schemas     { return Schemas(tx.subject()) }
func (tx *Tx) Tables() Tables       { return Tables(tx.subject()) }
func (tx *Tx) Files() Files         { return Files(tx.subject()) }
func (tx *Tx) Stats() Stats         { return Stats(tx.subject()) }
func (tx *Tx) Inlined() Inlined     { return Inlined(tx.subject()) }
func (tx *Tx) Queue() Queue         { return Queue(tx.subject()) }
func (tx *Tx) Checksums() Checksums { return Checksums(tx.subject()) }
func (tx *Tx) State() State         { return State(tx.subject()) }
