package state

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

var tags = table{"lakectl_tag", "name VARCHAR NOT NULL, snapshot_id BIGINT NOT NULL, created_at BIGINT NOT NULL, keep_until BIGINT"}

// Tag names a snapshot and keeps it from expiring.
type Tag struct {
	Name     string
	Snapshot int64
	Created  time.Time
	Until    time.Time // zero means for ever
}

// Lapsed reports whether the tag no longer keeps its snapshot.
func (t Tag) Lapsed(now time.Time) bool { return lapsed(t.Until, now) }

// Tags returns every tag, lapsed ones too, by name.
func Tags(ctx context.Context, tx *catalog.Tx) ([]Tag, error) {
	return collect(ctx, tx, tags, "SELECT name, snapshot_id, created_at, keep_until FROM lakectl_tag ORDER BY name",
		func(t *Tag) []any { return []any{&t.Name, &t.Snapshot, moment{&t.Created}, moment{&t.Until}} })
}

// AddTag stores a tag, replacing one of the same name in any case. The caller
// holds [Lock]. It fails if the snapshot does not exist.
func AddTag(ctx context.Context, tx *catalog.Tx, tag Tag) error {
	if err := requireSnapshot(ctx, tx, tag.Snapshot); err != nil {
		return err
	}
	return PutTag(ctx, tx, tag)
}

// PutTag is [AddTag] for a snapshot that the same commit adds.
func PutTag(ctx context.Context, tx *catalog.Tx, tag Tag) error {
	if _, err := tags.delete(ctx, tx, tagNamed(tag.Name)); err != nil {
		return err
	}
	if err := tags.insert(ctx, tx, []any{tag.Name, tag.Snapshot, tag.Created.UnixMicro(), micros(tag.Until)}); err != nil {
		return err
	}
	return tx.Suspend(ctx)
}

// RemoveTag reports whether there was such a tag, in any case. The caller holds [Lock].
func RemoveTag(ctx context.Context, tx *catalog.Tx, name string) (bool, error) {
	removed, err := tags.delete(ctx, tx, tagNamed(name))
	if err != nil || removed == 0 {
		return false, err
	}
	return true, Protect(ctx, tx)
}

func tagNamed(name string) string { return "lower(name) = lower(" + engine.Literal(name) + ")" }

func requireSnapshot(ctx context.Context, tx *catalog.Tx, id int64) error {
	var found int64
	query := fmt.Sprintf("SELECT count(*) AS n FROM %s WHERE snapshot_id = %d", tx.NativeTable("ducklake_snapshot"), id)
	if err := tx.Get(ctx, "FROM "+tx.Native(query), &found); err != nil || found > 0 {
		return err
	}
	return problem.New("snapshot %d does not exist, or has expired", id).
		Hint("`lakectl snapshots` lists those that remain").Kind(problem.ErrNotFound)
}
