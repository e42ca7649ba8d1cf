package state

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

var tags = backend.LazyTable{
	Name:       "lakectl_tag",
	Definition: "name VARCHAR NOT NULL, snapshot_id BIGINT NOT NULL, created_at BIGINT NOT NULL, keep_until BIGINT",
}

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

// AddTag stores a tag, replacing one of the same name in any case.
// It fails if the snapshot does not exist.
func AddTag(ctx context.Context, tx *catalog.Tx, tag Tag) error {
	if err := requireSnapshot(ctx, tx, tag.Snapshot); err != nil {
		return err
	}
	return PutTag(ctx, tx, tag)
}

// PutTag is [AddTag] for a snapshot that the same commit adds.
func PutTag(ctx context.Context, tx *catalog.Tx, tag Tag) error {
	if _, err := remove(ctx, tx, tags, tagNamed(tag.Name)); err != nil {
		return err
	}
	if err := insert(ctx, tx, tags, []any{tag.Name, tag.Snapshot, tag.Created.UnixMicro(), micros(tag.Until)}); err != nil {
		return err
	}
	return tx.Options().Suspend(ctx)
}

// RemoveTag reports whether there was such a tag, in any case.
func RemoveTag(ctx context.Context, tx *catalog.Tx, name string) (bool, error) {
	removed, err := remove(ctx, tx, tags, tagNamed(name))
	if err != nil || removed == 0 {
		return false, err
	}
	return true, Protect(ctx, tx)
}

func tagNamed(name string) string { return "lower(name) = lower(" + engine.Literal(name) + ")" }

func requireSnapshot(ctx context.Context, tx *catalog.Tx, id int64) error {
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	if exists, err := tx.Snapshots().Exists(ctx, id); err != nil || exists {
		return err
	}
	return problem.New("snapshot %d does not exist, or has expired", id).
		Hint("`lakectl snapshots` lists those that remain").Kind(problem.ErrNotFound)
}
