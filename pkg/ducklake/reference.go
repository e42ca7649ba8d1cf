package ducklake

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
)

// Point is a retained snapshot.
type Point struct {
	ID   int64     `json:"snapshot_id"`
	Time time.Time `json:"time"`
}

func (p Point) String() string {
	return fmt.Sprintf("snapshot %d (%s)", p.ID, p.Time.UTC().Format(time.RFC3339Nano))
}

// Resolve returns the snapshot that a reference names. A reference is a
// snapshot id, a tag, a time, an age such as 7d, or "latest", which "" also means.
// A time gives the snapshot then in force. If that one has expired, or may
// have, the error is [ErrNotFound]: an older snapshot never stands in for it.
func (l *Lake) Resolve(ctx context.Context, ref string) (point Point, err error) {
	err = l.read(ctx, func(tx *catalog.Tx) error {
		parsed, err := parseReference(ctx, tx, ref)
		switch {
		case err != nil:
		case parsed.id.Valid:
			point, err = pointByID(ctx, tx, parsed.id.V)
		default:
			point, err = pointAt(ctx, tx, parsed.time)
		}
		return err
	})
	return point, err
}

func (l *Lake) read(ctx context.Context, work func(*catalog.Tx) error) error {
	return session.Of(l).Catalog.Read(ctx, work)
}

// reference is an id or else a time.
type reference struct {
	id   catalog.Optional
	time time.Time
}

func parseReference(ctx context.Context, tx *catalog.Tx, ref string) (reference, error) {
	ref = strings.TrimSpace(ref)
	if ref == "" || strings.EqualFold(ref, "latest") {
		latest, err := tx.Snapshots().Latest(ctx)
		return reference{id: catalog.Some(latest.ID)}, err
	}
	if id, err := strconv.ParseUint(ref, 10, 62); err == nil {
		return reference{id: catalog.Some(int64(id))}, nil
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return reference{}, err
	}
	if t, err := units.ParseTime(ref, now.Local()); err == nil {
		return reference{time: t}, nil
	}
	tags, err := state.Tags(ctx, tx)
	if err != nil {
		return reference{}, err
	}
	var names []string
	for _, tag := range tags {
		if strings.EqualFold(tag.Name, ref) {
			return reference{id: catalog.Some(tag.Snapshot)}, nil
		}
		names = append(names, tag.Name)
	}
	p := problem.Usage("%q is not a snapshot id, a tag, a time or an age", ref)
	if nearest := problem.Nearest(ref, names); nearest != "" {
		return reference{}, p.Hint("did you mean the tag %s?", nearest)
	}
	return reference{}, p.Hint("write it as 42, 2026-03-01, '2026-03-01 14:30' or 7d; `lakectl tag list` shows the tags")
}

// around returns the last snapshot that meets a condition and the one after it. Either may be nil.
func around(ctx context.Context, tx *catalog.Tx, condition string) (before, after *Point, err error) {
	// Inlined twice, a scan of SQLite fails with an internal error.
	err = tx.Select(ctx, `
		WITH s AS MATERIALIZED (SELECT snapshot_id AS id, snapshot_time::TIMESTAMPTZ AS time FROM ducklake_snapshot),
		     last AS (SELECT coalesce(max(id), -1) AS id FROM s WHERE `+condition+`)
		SELECT s.id, s.time, s.id > last.id FROM s, last WHERE s.id >= last.id ORDER BY s.id LIMIT 2`,
		func(row engine.Row) error {
			var p Point
			var isAfter bool
			err := row.Scan(&p.ID, &p.Time, &isAfter)
			if !isAfter {
				before = &p
			} else if after == nil {
				after = &p
			}
			return err
		})
	return before, after, err
}

func pointByID(ctx context.Context, tx *catalog.Tx, id int64) (Point, error) {
	before, after, err := around(ctx, tx, fmt.Sprintf("id <= %d", id))
	switch {
	case err != nil:
		return Point{}, err
	case before != nil && before.ID == id:
		return *before, nil
	case after == nil:
		return Point{}, problem.New("there is no snapshot %d", id).Hint("the newest is %v", before).Kind(ErrNotFound)
	}
	return Point{}, nearestRemaining(problem.New("snapshot %d has expired", id), before, after)
}

func pointAt(ctx context.Context, tx *catalog.Tx, t time.Time) (Point, error) {
	before, after, err := around(ctx, tx, "time <= "+engine.Time(t))
	if err != nil {
		return Point{}, err
	}
	when := t.UTC().Format(time.RFC3339)
	expired := problem.New("the snapshot in force at %s has expired", when)
	switch {
	case before == nil && after != nil && after.ID == 0:
		return Point{}, problem.New("the lake did not exist at %s", when).Hint("it begins with %v", after).Kind(ErrNotFound)
	case before == nil:
		return Point{}, nearestRemaining(problem.New("the lake's retained history does not reach back to %s", when), nil, after)
	case after == nil || after.ID == before.ID+1 || before.Time.Equal(t):
		return *before, nil
	}
	gaps, err := state.Gaps(ctx, tx)
	began, known := gaps[before.ID]
	switch {
	case err != nil:
		return Point{}, err
	case !known:
		expired = problem.New("the snapshot in force at %s may have expired: nothing records when those after %d began", when, before.ID)
	case t.Before(began):
		return *before, nil
	}
	return Point{}, nearestRemaining(expired, before, after)
}

func nearestRemaining(p *problem.Error, before, after *Point) error {
	if before == nil {
		return p.Hint("the oldest that remains is %v", after).Kind(ErrNotFound)
	}
	return p.Hint("the nearest that remain are %v and %v", before, after).Kind(ErrNotFound)
}

// snapshotOf is the id at which to read: that of a point, or for nil the present.
func snapshotOf(at *Point) int64 {
	if at == nil {
		return catalog.Present
	}
	return at.ID
}
