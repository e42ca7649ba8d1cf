package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var (
	holds = backend.LazyTable{
		Name: "lakectl_hold",
		Definition: `hold_id VARCHAR NOT NULL, purpose VARCHAR NOT NULL, target VARCHAR NOT NULL,
		snapshot_id BIGINT, created_at BIGINT NOT NULL, keep_until BIGINT`,
	}
	heldFiles = backend.LazyTable{
		Name:       "lakectl_hold_file",
		Definition: "hold_id VARCHAR NOT NULL, path VARCHAR NOT NULL",
	}
)

// BackupPurpose is that of the hold of a single backup.
const BackupPurpose = "backup"

// Hold keeps files from cleanup, and optionally a snapshot from expiry, for something outside the lake that needs them.
type Hold struct {
	ID       string
	Purpose  string // such as backup or export
	Target   string // where that is
	Snapshot catalog.Optional
	Created  time.Time
	Until    time.Time // zero means until released
}

// Lapsed reports whether the hold no longer keeps anything.
func (h Hold) Lapsed(now time.Time) bool { return lapsed(h.Until, now) }

// Holds returns every hold, lapsed ones too, oldest first.
func Holds(ctx context.Context, tx *catalog.Tx) ([]Hold, error) {
	return collect(ctx, tx, holds,
		"SELECT hold_id, purpose, target, snapshot_id, created_at, keep_until FROM lakectl_hold ORDER BY created_at",
		func(h *Hold) []any {
			return []any{&h.ID, &h.Purpose, &h.Target, &h.Snapshot, moment{&h.Created}, moment{&h.Until}}
		})
}

// AddHold stores a hold on the given full paths. The caller
// commits before it reads the files. More files take a new hold, except in a [Series].
func AddHold(ctx context.Context, tx *catalog.Tx, hold Hold, paths []string) error {
	if hold.Snapshot.Valid {
		if err := requireSnapshot(ctx, tx, hold.Snapshot.V); err != nil {
			return err
		}
	}
	rows := make([][]any, len(paths))
	for i, path := range paths {
		rows[i] = []any{hold.ID, path}
	}
	if err := insert(ctx, tx, heldFiles, rows...); err != nil {
		return err
	}
	row := []any{hold.ID, hold.Purpose, hold.Target, hold.Snapshot, hold.Created.UnixMicro(), micros(hold.Until)}
	if err := insert(ctx, tx, holds, row); err != nil {
		return err
	}
	return tx.Options().Suspend(ctx)
}

// HeldPaths returns the paths that the holds with the given ids name.
func HeldPaths(ctx context.Context, tx *catalog.Tx, ids ...string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return collect(ctx, tx, heldFiles, "SELECT DISTINCT path FROM lakectl_hold_file WHERE hold_id IN ("+engine.Literals(ids)+")",
		func(path *string) []any { return []any{path} })
}

// ReleaseHold reports whether there was such a hold.
func ReleaseHold(ctx context.Context, tx *catalog.Tx, id string) (bool, error) {
	condition := "hold_id = " + engine.Literal(id)
	for _, table := range []backend.LazyTable{heldFiles, backupFiles} {
		if _, err := remove(ctx, tx, table, condition); err != nil {
			return false, err
		}
	}
	released, err := remove(ctx, tx, holds, condition)
	if err != nil || released == 0 {
		return false, err
	}
	return true, Protect(ctx, tx)
}

// Pinned returns the snapshots that a tag or a hold keeps at the given time.
func Pinned(ctx context.Context, tx *catalog.Tx, now time.Time) (map[int64]bool, error) {
	pinned := map[int64]bool{}
	allTags, err := Tags(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, tag := range allTags {
		if !tag.Lapsed(now) {
			pinned[tag.Snapshot] = true
		}
	}
	allHolds, err := Holds(ctx, tx)
	for _, hold := range allHolds {
		if hold.Snapshot.Valid && !hold.Lapsed(now) {
			pinned[hold.Snapshot.V] = true
		}
	}
	return pinned, err
}

// DropLapsed forgets the holds that have lapsed, and the tags that have lapsed and whose snapshot is gone.
func DropLapsed(ctx context.Context, tx *catalog.Tx, now time.Time) error {
	all, err := Holds(ctx, tx)
	if err != nil {
		return err
	}
	for _, hold := range all {
		if hold.Lapsed(now) {
			if _, err := ReleaseHold(ctx, tx, hold.ID); err != nil {
				return err
			}
		}
	}
	_, err = remove(ctx, tx, tags, "keep_until <= "+engine.Integers([]int64{now.UnixMicro()})+
		" AND snapshot_id NOT IN (SELECT snapshot_id FROM ducklake_snapshot)")
	return err
}
