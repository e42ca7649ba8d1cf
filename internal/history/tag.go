// Package history tells what changed in a lake and undoes it: tags, the feed of changed rows, restore and revert.
package history

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const longestTagName = 200

// Tag names a snapshot and keeps it, with its files, through
// maintenance. While a lake has tags, the extension's own expiry is suspended.
type Tag struct {
	Name     string    `json:"name"`
	Snapshot int64     `json:"snapshot_id"`
	Created  time.Time `json:"created"`
	// Until is when it stops keeping the snapshot, or nil for never.
	Until *time.Time `json:"until"`
	// Status is kept; lapsed, once Until has passed; or lost, if the snapshot has expired.
	Status string `json:"status"`
}

// Tags returns a lake's tags, by name.
func Tags(ctx context.Context, lake *ducklake.Lake) (tags []Tag, err error) {
	err = session.Of(lake).Catalog.Read(ctx, func(tx *catalog.Tx) error {
		tags, err = readTags(ctx, tx)
		return err
	})
	return tags, err
}

func readTags(ctx context.Context, tx *catalog.Tx) ([]Tag, error) {
	stored, err := state.Tags(ctx, tx)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	retained, err := tx.Snapshots().IDs(ctx)
	tags := make([]Tag, len(stored))
	for i, t := range stored {
		tags[i] = Tag{Name: t.Name, Snapshot: t.Snapshot, Created: t.Created, Status: "kept"}
		if !t.Until.IsZero() {
			tags[i].Until = &t.Until
		}
		_, exists := slices.BinarySearch(retained, t.Snapshot)
		if !exists {
			tags[i].Status = "lost"
		} else if t.Lapsed(now) {
			tags[i].Status = "lapsed"
		}
	}
	return tags, err
}

// TagOptions say how to add a tag.
type TagOptions struct {
	// Until is when the tag stops keeping its snapshot. Zero means never.
	Until time.Time
	// Move allows a name that is on another snapshot.
	Move bool
}

// tagPlan is a tag to add or to remove.
type tagPlan struct {
	Tag

	lake         *ducklake.Lake
	move, remove bool
}

// PlanTag checks a new tag on the snapshot that a reference names. Tagging the same snapshot again only changes Until.
func PlanTag(ctx context.Context, lake *ducklake.Lake, name, ref string, options TagOptions) (ducklake.Plan[Tag], error) {
	if err := checkTagName(name); err != nil {
		return nil, err
	}
	point, err := lake.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	now := time.Now().Truncate(time.Microsecond)
	plan := &tagPlan{Tag: Tag{Name: name, Snapshot: point.ID, Created: now, Status: "kept"}, lake: lake, move: options.Move}
	if !options.Until.IsZero() {
		plan.Until = &options.Until
		if !options.Until.After(now) {
			return nil, problem.Usage("%s has passed, so the tag would keep nothing", options.Until.Format(time.RFC3339)).
				Hint("give a time in the future")
		}
	}
	if err := session.Of(lake).Catalog.Read(ctx, func(tx *catalog.Tx) error { return plan.checkFree(ctx, tx) }); err != nil {
		return nil, err
	}
	return plan, nil
}

func checkTagName(name string) error {
	_, notATime := units.ParseTime(name, time.Now())
	switch {
	case name == "" || len(name) > longestTagName || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
		return problem.Usage("%.40q cannot name a tag", name).
			Hint("use 1 to %d bytes of text, without spaces at either end", longestTagName)
	case notATime == nil || strings.Trim(name, "0123456789") == "" || strings.EqualFold(name, "latest"):
		return problem.Usage("%q would be read as a snapshot id, a time or an age", name).
			Hint("put a word in front, as in release-%s", name)
	}
	return nil
}

func (p *tagPlan) checkFree(ctx context.Context, tx *catalog.Tx) error {
	tags, err := state.Tags(ctx, tx)
	for _, tag := range tags {
		if strings.EqualFold(tag.Name, p.Name) && tag.Snapshot != p.Snapshot && !p.move {
			return problem.New("the tag %s is already on snapshot %d", tag.Name, tag.Snapshot).
				Hint("move it with --force, or choose another name")
		}
	}
	return err
}

// PlanUntag finds a tag to remove. Its snapshot then expires as any other.
func PlanUntag(ctx context.Context, lake *ducklake.Lake, name string) (ducklake.Plan[Tag], error) {
	tags, err := Tags(ctx, lake)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(tags))
	for i, tag := range tags {
		names[i] = tag.Name
		if strings.EqualFold(tag.Name, name) {
			return &tagPlan{Tag: tag, lake: lake, remove: true}, nil
		}
	}
	return nil, problem.New("there is no tag %s", name).Kind(problem.ErrNotFound).
		Hint("`lakectl tag list` shows them").Suggest(name, names)
}

func (p *tagPlan) Preview(context.Context) (*Tag, error) { return new(p.Tag), nil }

// Apply adds or removes the tag. It makes no snapshot.
func (p *tagPlan) Apply(ctx context.Context) (*Tag, error) { return new(p.Tag), p.write(ctx) }

func (p *tagPlan) write(ctx context.Context) error {
	return session.Of(p.lake).Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if p.remove {
			_, err := state.RemoveTag(ctx, tx, p.Name)
			return err
		}
		if err := p.checkFree(ctx, tx); err != nil {
			return err
		}
		tag := state.Tag{Name: p.Name, Snapshot: p.Snapshot, Created: p.Created}
		if p.Until != nil {
			tag.Until = *p.Until
		}
		same := func(t state.Tag) bool {
			return t.Name == tag.Name && t.Snapshot == tag.Snapshot && t.Until.Equal(tag.Until)
		}
		tags, err := state.Tags(ctx, tx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(tags, same) {
			return catalog.ErrUnchanged
		}
		return state.AddTag(ctx, tx, tag)
	})
}
