package ducklake

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/reference"
)

// Point is a retained snapshot. Once it has expired, to read at it gives [ErrNotFound].
type Point struct {
	ID   int64     `json:"snapshot_id"`
	Time time.Time `json:"time"`
}

func (p Point) String() string { return catalog.Point(p).String() }

// Resolve returns the snapshot that a reference names. A reference is a
// snapshot id, a tag, a time, an age such as 7d, or "latest", which "" also means.
// A time gives the snapshot then in force. If that one has expired, or may
// have, the error is [ErrNotFound]: an older snapshot never stands in for it.
func (l *Lake) Resolve(ctx context.Context, ref string) (Point, error) {
	var point catalog.Point
	err := l.read(ctx, func(tx *catalog.Tx) (err error) {
		point, err = reference.Resolve(ctx, tx, ref)
		return err
	})
	return Point(point), err
}

// readAt is [Lake.read] for a point that is still retained. The catalog's rows would give some answer for any id.
func (l *Lake) readAt(ctx context.Context, at *Point, work func(*catalog.Tx) error) error {
	return l.read(ctx, func(tx *catalog.Tx) error {
		if at != nil {
			if _, err := reference.ByID(ctx, tx, at.ID); err != nil {
				return err
			}
		}
		return work(tx)
	})
}

// snapshotOf is the id at which to read: that of a point, or for nil the present.
func snapshotOf(at *Point) int64 {
	if at == nil {
		return catalog.Present
	}
	return at.ID
}
