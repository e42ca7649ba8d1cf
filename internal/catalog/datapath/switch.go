package datapath

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Switch takes a lake from one data path to another.
type Switch struct {
	From, To string
	// Moves has the new spelling of each path that the catalog or a hold spells in full.
	Moves map[string]string
	// Check runs first, under the lock. It must refuse while maintenance is running.
	Check func(*catalog.Tx) error
}

// Apply switches the catalog over. A client reads the data path only when it attaches, but the folders of
// schemas again whenever the schema version changes. So where one may be attached, those are spelled in full,
// in a snapshot that alters every table: its open transactions then fail, and its later ones use the new place.
func (s Switch) Apply(ctx context.Context, c *catalog.Catalog) error {
	samePlace := storage.Canonical(s.From) == storage.Canonical(s.To)
	if samePlace || !c.Location.MayHaveOtherWriters() {
		return c.WriteLocked(ctx, func(tx *catalog.Tx) error { return s.write(ctx, tx) })
	}
	_, err := c.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		tables, err := commit.Tables().At(ctx, catalog.Present)
		if err != nil {
			return err
		}
		commit.Begin(s.snapshotInfo(tables))
		if err := s.write(ctx, commit.Tx); err != nil {
			return err
		}
		return s.spellSchemasInFull(ctx, backend.Of(commit.Tx))
	})
	return err
}

func (s Switch) snapshotInfo(tables []catalog.Table) catalog.SnapshotInfo {
	info := catalog.SnapshotInfo{
		Author:           "lakectl",
		Message:          "Relocate the data to " + s.To,
		ExtraInfo:        catalog.StepInfo("relocate"),
		NewSchemaVersion: true,
	}
	for _, table := range tables {
		info.Changes = append(info.Changes, catalog.TableChange(catalog.AlteredTable, table.ID))
	}
	if len(tables) == 0 {
		info.Changes = catalog.FilesMoved(0) // A snapshot must record something.
	}
	return info
}

func (s Switch) write(ctx context.Context, tx *catalog.Tx) error {
	if err := s.Check(tx); err != nil {
		return err
	}
	if err := tx.Options().SetDataPath(ctx, s.To); err != nil {
		return err
	}
	if err := state.AddFormerDataPath(ctx, tx, s.From); err != nil {
		return err
	}
	if err := rewrite(ctx, tx, s.Moves, false); err != nil {
		return err
	}
	return state.ExtendHolds(ctx, tx, movesTable)
}

func (s Switch) spellSchemasInFull(ctx context.Context, sql *backend.Tx) error {
	statement := `
		UPDATE ` + sql.NativeTable("ducklake_schema") + `
		SET path = ` + engine.Literal(s.To) + ` || coalesce(path, ''), path_is_relative = false
		WHERE path IS NULL OR path_is_relative`
	return problem.During("update the schemas' folders", sql.NativeExec(ctx, statement))
}
