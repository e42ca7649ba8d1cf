// Package reference finds the snapshot that a user means by an id, a tag, a time, an age or "latest".
package reference

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// Reference is an ID, or else a Time.
type Reference struct {
	ID   catalog.Optional
	Time time.Time
}

// Resolve returns the retained snapshot that a text names.
func Resolve(ctx context.Context, tx *catalog.Tx, text string) (catalog.Point, error) {
	parsed, err := Parse(ctx, tx, text)
	if err != nil {
		return catalog.Point{}, err
	}
	if parsed.ID.Valid {
		return ByID(ctx, tx, parsed.ID.V)
	}
	return At(ctx, tx, parsed.Time)
}

// Parse reads a reference, whose snapshot need not exist. "" means the latest.
func Parse(ctx context.Context, tx *catalog.Tx, text string) (Reference, error) {
	text = strings.TrimSpace(text)
	if text == "" || strings.EqualFold(text, "latest") {
		latest, err := tx.Snapshots().Latest(ctx)
		return Reference{ID: catalog.Some(latest.ID)}, err
	}
	id, notAnID := strconv.ParseUint(text, 10, 62)
	if notAnID == nil {
		return Reference{ID: catalog.Some(int64(id))}, nil
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return Reference{}, err
	}
	t, notATime := units.ParseTime(text, now.Local())
	if notATime == nil {
		return Reference{Time: t}, nil
	}
	return byTag(ctx, tx, text)
}

func byTag(ctx context.Context, tx *catalog.Tx, name string) (Reference, error) {
	tags, err := state.Tags(ctx, tx)
	if err != nil {
		return Reference{}, err
	}
	var names []string
	for _, tag := range tags {
		if strings.EqualFold(tag.Name, name) {
			return Reference{ID: catalog.Some(tag.Snapshot)}, nil
		}
		names = append(names, tag.Name)
	}
	p := problem.Usage("%q is not a snapshot id, a tag, a time or an age", name)
	nearest := problem.Nearest(name, names)
	if nearest != "" {
		return Reference{}, p.Hint("did you mean the tag %s?", nearest)
	}
	return Reference{}, p.Hint("write it as 42, 2026-03-01, '2026-03-01 14:30' or 7d; `lakectl tag list` shows the tags")
}

// ByID returns a snapshot, or says why there is none.
func ByID(ctx context.Context, tx *catalog.Tx, id int64) (catalog.Point, error) {
	before, after, err := tx.Snapshots().AroundID(ctx, id)
	switch {
	case err != nil:
		return catalog.Point{}, err
	case before != nil && before.ID == id:
		return *before, nil
	case after == nil:
		return catalog.Point{}, problem.New("there is no snapshot %d", id).Hint("the newest is %v", before).Kind(problem.ErrNotFound)
	}
	return catalog.Point{}, nearestRemaining(problem.New("snapshot %d has expired", id), before, after)
}

// At returns the snapshot in force at a time. If that one has expired, or may have, no older one stands in for it.
func At(ctx context.Context, tx *catalog.Tx, t time.Time) (catalog.Point, error) {
	before, after, err := tx.Snapshots().AroundTime(ctx, t)
	if err != nil {
		return catalog.Point{}, err
	}
	when := t.UTC().Format(time.RFC3339)
	switch {
	case before == nil && after != nil && after.ID == 0:
		return catalog.Point{}, problem.New("the lake did not exist at %s", when).Hint("it begins with %v", after).Kind(problem.ErrNotFound)
	case before == nil:
		return catalog.Point{}, nearestRemaining(problem.New("the lake's retained history does not reach back to %s", when), nil, after)
	case after == nil || after.ID == before.ID+1 || before.Time.Equal(t):
		return *before, nil
	}
	gaps, err := state.Gaps(ctx, tx)
	if err != nil {
		return catalog.Point{}, err
	}
	began, known := gaps[before.ID]
	if !known {
		p := problem.New("the snapshot in force at %s may have expired: nothing records when those after %d began", when, before.ID)
		return catalog.Point{}, nearestRemaining(p, before, after)
	}
	if t.Before(began) {
		return *before, nil
	}
	return catalog.Point{}, nearestRemaining(problem.New("the snapshot in force at %s has expired", when), before, after)
}

func nearestRemaining(p *problem.Error, before, after *catalog.Point) error {
	if before == nil {
		return p.Hint("the oldest that remains is %v", after).Kind(problem.ErrNotFound)
	}
	return p.Hint("the nearest that remain are %v and %v", before, after).Kind(problem.ErrNotFound)
}
