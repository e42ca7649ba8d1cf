package backend

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// TwinDatabase is a catalog in memory, which the extension attaches in place of one that it cannot.
const TwinDatabase = "lakectl_twin"

// besideTwin is the state in which the database is attached without the extension, and yet read-only and hidden as the extension has it.
var besideTwin = lakeAttach{readOnly: true, twin: true}

// NewTwin attaches an empty [TwinDatabase], in place of any earlier one. It lasts as an attached lake does.
func (db *DB) NewTwin(ctx context.Context) error {
	if err := db.engine.Load(ctx, "ducklake"); err != nil {
		return err
	}
	if err := db.stepAside(ctx); err != nil {
		_ = db.attachPlain(ctx) // keeps the catalog usable if it can; the first error is the one to tell
		return err
	}
	return db.conn.Exec(ctx, detachLake+"; ATTACH ':memory:' AS "+TwinDatabase+" (HIDDEN true)")
}

func (db *DB) stepAside(ctx context.Context) error {
	if db.lake != nil && *db.lake == besideTwin {
		return nil
	}
	own := db.attachOptions()
	options := append([]string{"READ_ONLY", "HIDDEN true"}, own.always...)
	if err := db.attach(ctx, "", Database, append(options, own.plain...)); err != nil {
		return err
	}
	db.lake = &besideTwin
	return db.use(ctx)
}

// AttachTwin attaches [TwinDatabase] read-only as [LakeName], with these options of ATTACH.
//
// The extension keeps a catalog that is attached already, if it asks for the same path and mode. A database in memory cannot be read-only.
func (db *DB) AttachTwin(ctx context.Context, options []string) error {
	always := []string{"METADATA_CATALOG " + engine.Literal(TwinDatabase), "READ_ONLY", "META_READ_ONLY false"}
	return db.conn.Exec(ctx, attachStatement("ducklake::memory:", LakeName, append(always, options...)))
}
