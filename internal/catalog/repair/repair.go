// Package repair mends a catalog. Each [Fix] is plain data, and [Apply] saves every row of the format's before it changes it.
package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Fix is how one fault is mended.
type Fix interface {
	// changes is what the snapshot records, so that other clients' open transactions on the table fail.
	// A fix that has none needs no snapshot.
	changes() []catalog.Change
	apply(ctx context.Context, e *editor) error
}

// Request is one repair.
type Request struct {
	// ID names the repair in [SavedTable].
	ID    string
	Fixes []Fix
	// CheckedAt is the snapshot at which the faults were found.
	CheckedAt       int64
	Author, Message string
}

// Apply makes all the fixes in one transaction, and returns the snapshot that it added, if it needed one.
// If another writer has changed one of their tables since the check, it returns [problem.ErrConflict].
func Apply(ctx context.Context, c *catalog.Catalog, request Request) (snapshot *int64, err error) {
	info := request.snapshotInfo()
	if len(info.Changes) == 0 {
		return nil, c.WriteLocked(ctx, func(tx *catalog.Tx) error { return request.apply(ctx, newEditor(tx, nil, request.ID)) })
	}
	made, err := c.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		if err := checkUnchanged(ctx, commit, request.CheckedAt, info.Changes); err != nil {
			return err
		}
		for _, fix := range request.Fixes {
			if advance, ok := fix.(AdvanceFileID); ok {
				commit.Base.NextFileID = max(commit.Base.NextFileID, advance.Past.ID+1)
			}
		}
		commit.Begin(info)
		return request.apply(ctx, newEditor(commit.Tx, commit, request.ID))
	})
	if err != nil {
		return nil, err
	}
	return &made.ID, nil
}

func (r Request) snapshotInfo() catalog.SnapshotInfo {
	info := catalog.SnapshotInfo{Author: r.Author, Message: r.Message, ExtraInfo: catalog.StepInfo("repair")}
	for _, fix := range r.Fixes {
		for _, change := range fix.changes() {
			if !slices.Contains(info.Changes, change) {
				info.Changes = append(info.Changes, change)
			}
			if change.Kind == catalog.AlteredTable {
				info.NewSchemaVersion = true
			}
		}
	}
	return info
}

func (r Request) apply(ctx context.Context, e *editor) error {
	if err := savedTable.Create(ctx, e.sql); err != nil {
		return err
	}
	for _, fix := range r.Fixes {
		if err := fix.apply(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// checkUnchanged refuses if a commit since the check touched one of the tables, or may have.
func checkUnchanged(ctx context.Context, commit *catalog.Commit, checkedAt int64, own []catalog.Change) error {
	query := fmt.Sprint("SELECT coalesce(changes_made, '') FROM ducklake_snapshot_changes WHERE snapshot_id > ", checkedAt)
	since, err := engine.Column[string](ctx, backend.Of(commit.Tx).Conn, query)
	if err != nil {
		return problem.During("read the commits since the check", err)
	}
	isOwnTable := func(other catalog.Change) bool {
		return slices.ContainsFunc(own, func(change catalog.Change) bool { return change.Object == other.Object })
	}
	touched := slices.ContainsFunc(since, func(text string) bool { return slices.ContainsFunc(catalog.ParseChanges(text), isOwnTable) })
	someExpired := int64(len(since)) != commit.Base.ID-checkedAt
	if touched || someExpired {
		return problem.New("the lake changed while it was being checked, so nothing was repaired").
			Hint("run the repair again").Kind(problem.ErrConflict)
	}
	return nil
}
