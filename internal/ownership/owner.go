package ownership

import (
	"context"
	"errors"
	"os"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// ErrNotOwner means that the data path's marker names another catalog.
var ErrNotOwner = errors.New("this catalog does not own the data path")

// Status is what a catalog may do in its data path.
type Status struct {
	// Refusal is why the catalog may delete nothing there, or nil if it is the owner or the first to ask.
	Refusal error
	// HasMarker means that the data path has a marker, and LastRun is the run that it names.
	HasMarker bool
	LastRun   string
	// Settled means that the marker already says all that a claim would, but for the run.
	Settled bool

	own Marker
	// marker is nil unless HasMarker.
	marker *Marker
}

// Check holds a catalog against the marker in its data path.
func Check(ctx context.Context, c *catalog.Catalog, store *storage.Client) (Status, error) {
	dataPath := c.Settings.DataPath
	// The marker is read before the log, as the log is written before the marker.
	marker, err := ReadMarker(ctx, store, dataPath)
	o := Status{}
	if errors.Is(err, errBadMarker) {
		o.Refusal = err
	} else if err != nil {
		return o, err
	}
	if marker == nil || marker.LakeID == "" {
		o.own, err = markerOf(ctx, c, dataPath)
		return o, err
	}
	if o.own, err = placeOf(ctx, c, dataPath); err != nil {
		return o, err
	}
	var logged, restored bool
	err = c.Read(ctx, func(tx *catalog.Tx) (err error) {
		if err := o.own.identify(ctx, tx); err != nil {
			return err
		}
		logged, restored, err = checkHistory(ctx, tx, marker, o.own)
		return err
	})
	if err != nil {
		return o, err
	}
	o.HasMarker, o.LastRun = true, marker.Run
	o.marker = marker
	var refusal *problem.Error
	switch {
	case marker.LakeID != o.own.LakeID:
		refusal = problem.New("the data path %s is marked as another lake's, that of %s", dataPath, marker.Catalog)
	case marker.DataPath == o.own.DataPath && isAnother(marker.Catalog, o.own.Catalog):
		refusal = problem.New("this catalog is a copy, or was moved: the data path %s belongs to %s", dataPath, marker.Catalog)
	case !logged:
		refusal = problem.New("this catalog is a copy or a restored backup: it does not know the last maintenance run in %s", dataPath)
	case marker.DataPath == o.own.DataPath && restored:
		const message = "this catalog is a copy or a restored backup: the data path %s belongs to another database called %s"
		refusal = problem.New(message, dataPath, marker.Catalog)
	default:
		o.Settled = marker.Catalog == o.own.Catalog && marker.DataPath == o.own.DataPath
		return o, nil
	}
	o.Refusal = refusal.Because(ErrNotOwner).
		Hint("nothing was deleted; if no other catalog uses these files any more, run %s", remedy.TakeOver)
	return o, nil
}

// checkHistory reports whether the catalog has logged the marker's run,
// and whether it was restored from a dump since the marker was written.
func checkHistory(ctx context.Context, tx *catalog.Tx, marker *Marker, own Marker) (logged, restored bool, err error) {
	if marker.Run != "" {
		if logged, err = tx.State().HasRun(ctx, marker.Run); err != nil || !logged {
			return false, false, err
		}
	}
	if marker.Instance != (catalog.Instance{}) {
		return true, !own.Instance.Continues(marker.Instance), nil
	}
	restored, err = tx.Lake().RestoredSince(ctx, marker.Run)
	return true, restored, err
}

// markerOf is what makes a folder the catalog's.
func markerOf(ctx context.Context, c *catalog.Catalog, dir string) (Marker, error) {
	marker, err := placeOf(ctx, c, dir)
	if err != nil {
		return marker, err
	}
	err = c.Read(ctx, func(tx *catalog.Tx) error { return marker.identify(ctx, tx) })
	return marker, err
}

// placeOf is the part of a marker that takes no transaction.
func placeOf(ctx context.Context, c *catalog.Catalog, dir string) (marker Marker, err error) {
	marker.DataPath = storage.Canonical(dir)
	marker.Catalog, err = c.Identity(ctx)
	return marker, err
}

// identify fills in the rest.
func (m *Marker) identify(ctx context.Context, tx *catalog.Tx) (err error) {
	if m.LakeID, err = tx.Lake().ID(ctx); err != nil {
		return err
	}
	m.Instance, err = tx.Lake().Instance(ctx)
	return err
}

// isAnother finds a copy, which has all of the original's log until either runs. A moved
// catalog file counts as one too: it looks the same as a copy taken to another machine.
func isAnother(owner, own string) bool {
	if owner == own {
		return false
	}
	there, errThere := os.Stat(owner)
	here, errHere := os.Stat(own)
	return errThere != nil || errHere != nil || !os.SameFile(there, here)
}

// Claim marks the data path with a run that the catalog has already logged.
// Logging first means that a crash in between cannot lock the owner out.
func (o Status) Claim(ctx context.Context, c *catalog.Catalog, store *storage.Client, run string) error {
	if err := c.Sync(ctx); err != nil {
		return err
	}
	o.own.Run = run
	return WriteMarker(ctx, store, c.Settings.DataPath, o.own, storage.Condition{})
}

// ClaimEmpty makes a folder that has no marker the catalog's, ahead of its becoming the data path.
func ClaimEmpty(ctx context.Context, c *catalog.Catalog, store *storage.Client, dir string) error {
	marker, err := markerOf(ctx, c, dir)
	if err != nil {
		return err
	}
	return WriteMarker(ctx, store, dir, marker, storage.Condition{IfAbsent: true})
}

// ClaimReserved makes a new lake's catalog the owner of the data path that [Reserve] has kept for it.
func ClaimReserved(ctx context.Context, c *catalog.Catalog, store *storage.Client) error {
	marker, err := markerOf(ctx, c, c.Settings.DataPath)
	if err != nil {
		return err
	}
	return WriteMarker(ctx, store, c.Settings.DataPath, marker, storage.Condition{})
}
