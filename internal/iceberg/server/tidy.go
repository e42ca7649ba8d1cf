package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/session"
)

// keepTidy removes what no reader needs, until the server ends.
func (s *Server) keepTidy() {
	ticker := time.NewTicker(min(s.options.ScanTime/4, time.Minute))
	defer ticker.Stop()
	var swept time.Time
	for s.life.Err() == nil {
		if time.Since(swept) > s.options.ScanTime {
			s.warn("cannot remove what other servers have left", s.lakes.use(s.life, s.removeAbandoned))
			swept = time.Now()
		}
		for _, t := range s.allTables() {
			s.warn("cannot remove what readers no longer need", t.tidy(s.life))
		}
		select {
		case <-ticker.C:
		case <-s.life.Done():
		}
	}
}

// removeAbandoned does what a cleanup would for the servers that have stopped.
func (s *Server) removeAbandoned(lake *session.Session) error {
	ctx := s.life
	if err := reload(ctx, lake); err != nil {
		return err
	}
	files, err := reclaim.FindAbandoned(ctx, lake.Catalog, lake.Storage)
	if err != nil || len(files) == 0 {
		return err
	}
	// The servers of the catalog that owns the data path have their holds there.
	if owner, err := ownership.Check(ctx, lake.Catalog, lake.Storage); err != nil || owner.Refusal != nil {
		return err
	}
	failures, err := reclaim.DeleteAbandoned(ctx, lake.Catalog, lake.Storage, files)
	for _, err := range failures {
		return err
	}
	return err
}

// tidy lets readers in between its steps.
func (t *table) tidy(ctx context.Context) error {
	for more := true; more; {
		var err error
		if more, err = t.revisit(ctx); err != nil {
			return err
		}
	}
	t.work.Lock()
	defer t.work.Unlock()
	return t.expire(ctx)
}

// revisit translates some of the snapshots that are due again, and reports whether others are left.
func (t *table) revisit(ctx context.Context) (more bool, _ error) {
	t.work.Lock()
	defer t.work.Unlock()
	t.retireIfIdle()
	countDue := func() int {
		if t.current == nil || t.refusal != nil {
			return 0
		}
		return len(slices.DeleteFunc(slices.Collect(maps.Values(t.folder.snapshots)), func(s *snapshot) bool { return !t.isDue(s) }))
	}
	before := countDue()
	if before == 0 {
		return false, nil
	}
	err := t.update(ctx, true)
	return countDue() < before, err
}

// retireIfIdle takes the answer away once the last reader's time is up, so that no reader comes to need the folder.
func (t *table) retireIfIdle() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if time.Since(t.asked) > t.server.options.ScanTime {
		t.current, t.refusal, t.translation = nil, nil, nil
		if t.folder != nil {
			t.folder.ended = true
		}
	}
}

// expire forgets the versions that no reader needs, and deletes what only they had.
func (t *table) expire(ctx context.Context) error {
	f := t.folder
	if f == nil {
		return nil
	}
	if f.ended {
		return t.server.lakes.use(ctx, func(s *session.Session) error { return t.discard(ctx, s) })
	}
	t.mutex.Lock()
	count := len(f.versions)
	f.versions = slices.DeleteFunc(f.versions, func(v *version) bool { return v != t.current && time.Now().After(v.neededUntil) })
	t.mutex.Unlock()
	f.untidy = f.untidy || len(f.versions) < count
	if !f.untidy && time.Since(f.swept) < min(t.server.options.ScanTime, 5*time.Minute) {
		return nil
	}
	return t.server.lakes.use(ctx, func(s *session.Session) error {
		err := f.sweep(ctx, s)
		if errors.Is(err, errFileLost) {
			// An erasure ends the hold before it deletes the files, and needs no warning.
			if held, _ := f.isHeld(ctx, s); held {
				t.server.warn(t.name+" could not be scanned", err)
			}
		} else if !errors.Is(err, errHoldEnded) {
			return err
		}
		t.translation = nil
		return t.discard(ctx, s)
	})
}

// stop removes all if no reader can need it, and otherwise returns when the hold ends.
func (t *table) stop(ctx context.Context) (heldUntil time.Time) {
	t.work.Lock()
	defer t.work.Unlock()
	if t.folder == nil {
		return time.Time{}
	}
	t.mutex.Lock()
	needed := slices.ContainsFunc(t.folder.versions, func(v *version) bool { return time.Now().Before(v.neededUntil) })
	t.mutex.Unlock()
	// What cannot be removed now is abandoned once the hold lapses.
	_ = t.server.lakes.use(ctx, func(s *session.Session) error {
		if held, err := t.folder.isHeld(ctx, s); err != nil || (held && needed) {
			return err
		}
		return t.discard(ctx, s)
	})
	if t.folder == nil {
		return time.Time{}
	}
	return t.folder.row.Until
}
