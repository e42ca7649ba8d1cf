package ducklake

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/reference"
	"github.com/lakectl/lakectl/internal/tablename"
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

// horizonsAt returns those that may keep a table from being read at a snapshot.
func horizonsAt(ctx context.Context, tx *catalog.Tx, snapshot int64) (map[int64]catalog.Horizon, error) {
	if snapshot == catalog.Present {
		return nil, nil
	}
	return tx.Snapshots().Horizons(ctx)
}

// findKept is [tablename.Find] for a table that has not given the snapshot up.
func findKept(ctx context.Context, tx *catalog.Tx, name string, snapshot int64) (catalog.Table, error) {
	table, err := tablename.Find(ctx, tx, name, snapshot)
	if err != nil {
		return table, err
	}
	horizons, err := horizonsAt(ctx, tx, snapshot)
	if err != nil {
		return table, err
	}
	return table, horizons[table.ID].Refusal(snapshot)
}

// snapshotOf is the id at which to read: that of a point, or for nil the present.
func snapshotOf(at *Point) int64 {
	if at == nil {
		return catalog.Present
	}
	return at.ID
}
