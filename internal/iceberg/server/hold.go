package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
)

var (
	errHoldEnded = problem.New("the server's hold on the table's files was ended").Kind(problem.ErrConflict)
	errReplaced  = problem.New("maintenance keeps replacing the table's files").Kind(problem.ErrConflict)
)

// hold keeps from cleanup the lake's files that a folder's manifests name.
type hold struct {
	row      state.Hold
	dataPath string
	scanTime time.Duration
	// heldUntil is the row's end by this machine's clock, or a little earlier.
	heldUntil time.Time
	// ended means that it is not to be taken up again.
	ended bool
	held  map[string]struct{}
	// wanted has the id of each file that is yet to be held.
	wanted map[string]int64
}

// term is a quarter longer than a scan, so that most loads need not write to the catalog.
func (h *hold) term() time.Duration { return h.scanTime + h.scanTime/4 }

func (h *hold) dir() string { return h.row.Target }

func takeHold(ctx context.Context, s *session.Session, table int64, scanTime time.Duration) (*hold, error) {
	h := &hold{dataPath: s.DataPath(), scanTime: scanTime, held: map[string]struct{}{}, wanted: map[string]int64{}}
	id := uuid.NewString()[:8]
	h.row = state.Hold{ID: id, Purpose: state.ServePurpose, Target: reclaim.ServedDir(h.dataPath, table, id)}
	err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		h.heldUntil = time.Now().Add(h.term())
		if h.row.Created, err = tx.Now(ctx); err != nil {
			return err
		}
		h.row.Until = h.row.Created.Add(h.term())
		return state.AddHold(ctx, tx, h.row, nil)
	})
	if err != nil {
		return nil, err
	}
	return h, s.Catalog.Sync(ctx)
}

// standsIn is false also of a catalog that was put back to an earlier state, in which the hold had fewer files.
func (h *hold) standsIn(ctx context.Context, tx *catalog.Tx) (bool, error) {
	holds, err := state.ServeHolds(ctx, tx)
	return slices.ContainsFunc(holds, func(stored state.Hold) bool {
		return stored.ID == h.row.ID && stored.Until.UnixMicro() >= h.row.Until.UnixMicro()
	}), err
}

func (h *hold) isHeld(ctx context.Context, s *session.Session) (bool, error) {
	if h.ended || h.dataPath != s.DataPath() {
		return false, nil
	}
	return catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (bool, error) { return h.standsIn(ctx, tx) })
}

// change adds and removes files, and lets the hold last for at least so long.
func (h *hold) change(ctx context.Context, s *session.Session, term time.Duration, added, removed []string) error {
	row, began := h.row, time.Now()
	err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if stands, err := h.standsIn(ctx, tx); err != nil || !stands {
			return cmp.Or(err, error(errHoldEnded))
		}
		began = time.Now()
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		row.Until = slices.MaxFunc([]time.Time{now.Add(term), h.row.Until.Add(time.Microsecond)}, time.Time.Compare)
		return state.ChangeHold(ctx, tx, row, added, removed)
	})
	if err != nil {
		return err
	}
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	h.row = row
	h.heldUntil = slices.MaxFunc([]time.Time{began.Add(term), h.heldUntil}, time.Time.Compare)
	return nil
}

// renew makes the hold outlast a scan that begins soon.
func (h *hold) renew(ctx context.Context, s *session.Session) error {
	return h.extendIfShorter(ctx, s, h.scanTime+h.scanTime/8)
}

// keepAlive keeps the hold from lapsing during long work.
func (h *hold) keepAlive(ctx context.Context, s *session.Session) error {
	return h.extendIfShorter(ctx, s, h.scanTime/2)
}

func (h *hold) extendIfShorter(ctx context.Context, s *session.Session, than time.Duration) error {
	if time.Until(h.heldUntil) >= than {
		return nil
	}
	return h.change(ctx, s, h.term(), nil, nil)
}

func (h *hold) need(file *catalog.DataFile) {
	if _, held := h.held[file.Path]; !held {
		h.wanted[file.Path] = file.ID
	}
}

// holdFiles holds those that are wanted. A file that the catalog still names after that commit cannot have been deleted.
func (h *hold) holdFiles(ctx context.Context, s *session.Session) error {
	if len(h.wanted) == 0 {
		return nil
	}
	if err := h.change(ctx, s, h.term(), slices.Collect(maps.Keys(h.wanted)), nil); err != nil {
		return err
	}
	ids := slices.Compact(slices.Sorted(maps.Values(h.wanted)))
	named, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]int64, error) { return tx.Files().Existing(ctx, ids) })
	if err != nil {
		return err
	}
	for path := range h.wanted {
		h.held[path] = struct{}{}
	}
	h.wanted = map[string]int64{}
	if len(named) < len(ids) {
		return errReplaced
	}
	return nil
}

// keepOnly lets go of the other files.
func (h *hold) keepOnly(ctx context.Context, s *session.Session, needed map[string]bool) error {
	maps.DeleteFunc(h.wanted, func(path string, _ int64) bool { return !needed[path] })
	var removed []string
	for path := range h.held {
		if !needed[path] {
			removed = append(removed, path)
			// Whether or not the commit succeeds, it can no longer be relied on.
			delete(h.held, path)
		}
	}
	if removed == nil {
		return nil
	}
	return h.change(ctx, s, 0, nil, removed)
}

// remove deletes the folder, and then ends the hold.
func (h *hold) remove(ctx context.Context, s *session.Session) error {
	if err := reclaim.DiscardServed(ctx, s.Storage, h.dataPath, h.dir()); err != nil {
		return err
	}
	err := s.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		_, err := state.ReleaseHold(ctx, tx, h.row.ID)
		return err
	})
	if err != nil {
		return err
	}
	return s.Catalog.Sync(ctx)
}
