package lifecycle

import (
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Hold keeps files from cleanup for a backup or an export.
type Hold struct {
	ID      string `json:"hold_id"`
	Purpose string `json:"purpose"`
	Target  string `json:"target"`
	// SnapshotID, if not nil, is a snapshot that the hold keeps from expiry too.
	SnapshotID *int64    `json:"snapshot_id"`
	Files      int64     `json:"files"`
	Created    time.Time `json:"created"`
	// KeepUntil is nil for a hold that lasts until it is released.
	KeepUntil *time.Time `json:"keep_until"`
}

// Holds lists the holds in force, oldest first.
func Holds(ctx context.Context, lake *ducklake.Lake) ([]Hold, error) {
	var holds []Hold
	err := session.Of(lake).Catalog.Read(ctx, func(tx *catalog.Tx) error {
		holds = []Hold{}
		all, err := state.Holds(ctx, tx)
		if err != nil {
			return err
		}
		counts, err := state.HeldCounts(ctx, tx)
		if err != nil {
			return err
		}
		now, err := tx.Now(ctx)
		for _, h := range slices.DeleteFunc(all, func(h state.Hold) bool { return h.Lapsed(now) }) {
			hold := Hold{ID: h.ID, Purpose: h.Purpose, Target: h.Target, Files: counts[h.ID], Created: h.Created}
			if h.Snapshot.Valid {
				hold.SnapshotID = &h.Snapshot.V
			}
			if !h.Until.IsZero() {
				hold.KeepUntil = &h.Until
			}
			holds = append(holds, hold)
		}
		return err
	})
	return holds, err
}

// Release is the end of a hold.
type Release struct {
	Hold

	session *session.Session
}

// PlanRelease finds a hold by its id.
func PlanRelease(ctx context.Context, lake *ducklake.Lake, id string) (*Release, error) {
	holds, err := Holds(ctx, lake)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(holds, func(h Hold) bool { return h.ID == id })
	if i < 0 {
		return nil, problem.New("there is no hold %q", id).Hint("`lakectl holds list` shows the ids").Kind(problem.ErrNotFound)
	}
	return &Release{holds[i], session.Of(lake)}, nil
}

// Apply ends the hold. The next cleanup may delete what only it kept.
func (r *Release) Apply(ctx context.Context) error {
	return releaseWhere(ctx, r.session, func(h state.Hold) bool { return h.ID == r.ID })
}

func releaseWhere(ctx context.Context, s *session.Session, chosen func(state.Hold) bool) error {
	return s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		holds, err := state.Holds(ctx, tx)
		if err != nil {
			return err
		}
		for _, hold := range holds {
			if !chosen(hold) {
				continue
			}
			if _, err := state.ReleaseHold(ctx, tx, hold.ID); err != nil {
				return err
			}
		}
		return nil
	})
}
