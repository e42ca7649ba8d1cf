package maintenance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Origin is the lake that work was planned on. Ids mean nothing elsewhere, nor in a copy once either has taken a commit.
type Origin struct {
	Lake string `json:"lake"`
	// Catalog is a digest that tells the lake's catalog from a copy in another place.
	Catalog string `json:"catalog"`
	// Snapshot and its time tell it from a backup that was restored in the same place.
	Snapshot     int64     `json:"snapshot_id"`
	SnapshotTime time.Time `json:"snapshot_time"`
}

// OriginOf returns a lake's, as it is now.
func OriginOf(ctx context.Context, lake *ducklake.Lake) (Origin, error) {
	witness, err := newWitness(ctx, session.Of(lake).Catalog)
	if err != nil {
		return Origin{}, err
	}
	err = session.Of(lake).Catalog.Read(ctx, func(tx *catalog.Tx) error { return witness.read(ctx, tx) })
	return Origin{Lake: witness.lake, Catalog: witness.digest, Snapshot: witness.latest.ID, SnapshotTime: witness.latest.Time.UTC()}, err
}

// Check refuses, as wrong usage, a lake that is not this one or a later state of it.
func (o Origin) Check(ctx context.Context, lake *ducklake.Lake) error {
	witness, err := newWitness(ctx, session.Of(lake).Catalog)
	if err != nil {
		return err
	}
	return session.Of(lake).Catalog.Read(ctx, func(tx *catalog.Tx) error {
		if err := witness.read(ctx, tx); err != nil {
			return err
		}
		return witness.check(ctx, tx, "the work", o)
	})
}

// witness is what a catalog shows of who it is.
type witness struct {
	identity, lake, digest string
	latest                 catalog.Snapshot
}

// newWitness reads the part that takes no transaction.
func newWitness(ctx context.Context, c *catalog.Catalog) (*witness, error) {
	identity, err := c.Identity(ctx)
	return &witness{identity: identity}, err
}

func (w *witness) read(ctx context.Context, tx *catalog.Tx) (err error) {
	if w.lake, err = tx.Lake().ID(ctx); err != nil {
		return err
	}
	instance, err := tx.Lake().Instance(ctx)
	if err != nil {
		return err
	}
	// The rest of the instance changes with an upgrade of the server, or depends on the role that asks.
	digest := sha256.Sum256([]byte(w.identity + "\n" + instance.Tables))
	w.digest = hex.EncodeToString(digest[:8])
	w.latest, err = tx.Snapshots().Latest(ctx)
	return err
}

// check passes a snapshot that has expired. Ids that have come to mean other files are then still held against the rules of planning.
func (w *witness) check(ctx context.Context, tx *catalog.Tx, subject string, o Origin) error {
	const hint = "nothing was done; name the catalog that it was planned on, or plan again on this one"
	if o.Lake != w.lake {
		return problem.Usage("%s was planned on another lake", subject).Hint(hint)
	}
	if o.Catalog != w.digest {
		return problem.Usage("%s was planned on another copy of this lake's catalog", subject).Hint(hint)
	}
	committed, err := tx.Snapshots().TimeOf(ctx, o.Snapshot)
	if err != nil {
		return err
	}
	differs := !committed.IsZero() && !committed.Equal(o.SnapshotTime)
	if differs || o.Snapshot > w.latest.ID {
		const message = "%s was planned on a snapshot %d that this catalog never had, so one of the two is a restored backup"
		return problem.Usage(message, subject, o.Snapshot).Hint(hint)
	}
	return nil
}
