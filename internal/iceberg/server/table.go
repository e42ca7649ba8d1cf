package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/iceberg/translate"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// table is one of the lake's, from when it is first loaded.
type table struct {
	server *Server
	id     int64

	// work is held while the fields below it are used.
	work sync.Mutex
	// translation and folder are nil while no reader needs the table.
	translation *translate.Table
	folder      *folder
	// refused is the history with which it was last refused.
	refused history
	// name is the one that it was last loaded by.
	name string

	mutex sync.Mutex
	// current or refusal is the answer as of the view with the number checked.
	current *version
	refusal error
	checked int64
	// heldUntil is when the hold ends, and asked when a reader last wanted the table.
	heldUntil, asked time.Time
}

// load returns the table's metadata, no older than a view.
func (t *table) load(ctx context.Context, v *view, name string) (*answer, error) {
	for {
		if answer, ready, err := t.answerFor(v); ready {
			return answer, err
		}
		updated := t.server.flights.DoChan(fmt.Sprint(t.id), func() (any, error) {
			t.work.Lock()
			defer t.work.Unlock()
			defer t.noteAsked()
			t.name = name
			return nil, t.update(t.server.life, false)
		})
		select {
		case result := <-updated:
			if result.Err != nil {
				return nil, result.Err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *table) noteAsked() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.asked = time.Now()
}

// answerFor gives the current version only if the hold outlasts a scan that begins now.
func (t *table) answerFor(v *view) (_ *answer, ready bool, refusal error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.asked = time.Now()
	scanEnds := t.asked.Add(t.server.options.ScanTime)
	switch {
	case t.checked < v.number:
		return nil, false, nil
	case t.refusal != nil:
		return nil, true, t.refusal
	case t.current == nil || t.heldUntil.Before(scanEnds):
		return nil, false, nil
	}
	t.current.neededUntil = scanEnds
	return t.current.answer, true, nil
}

// attempts is how often a table is translated while maintenance keeps taking its files away. Each goes on from the last.
const attempts = 5

// update brings the answer up to date. With revisit, it also translates old snapshots again for a while.
func (t *table) update(ctx context.Context, revisit bool) (err error) {
	seen := t.server.lookout.latest.Load().number
	var refusal error
	for attempt := 1; attempt <= attempts && ctx.Err() == nil; attempt++ {
		err = t.server.lakes.use(ctx, func(s *session.Session) error {
			u := &update{table: t, lake: s, view: seen, revisit: revisit, lastAttempt: attempt == attempts}
			refusal = u.run(ctx)
			if isRefusal(refusal) { // which leaves the connection as good as it was
				return nil
			}
			return refusal
		})
		if err == nil || errors.Is(err, problem.ErrBusy) {
			break
		}
	}
	if err != nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	t.mutex.Lock()
	isNews := refusal != nil && (t.refusal == nil || t.refusal.Error() != refusal.Error())
	t.refusal, t.checked = refusal, seen
	t.mutex.Unlock()
	if isNews && !errors.Is(refusal, errDropped) {
		t.server.warn(t.name+" is not served", refusal)
	}
	return nil
}

func isRefusal(err error) bool {
	return errors.Is(err, translate.ErrInexpressible) || errors.Is(err, errDropped)
}

// publish makes a version the answer. The one before stays for its readers.
func (t *table) publish(v *version) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.current != nil && t.current != v {
		t.current.answer = nil
	}
	t.current = v
	if t.folder != nil {
		t.heldUntil = t.folder.heldUntil
	}
}

// discard ends the hold, and deletes all that was written under it.
func (t *table) discard(ctx context.Context, s *session.Session) error {
	t.publish(nil)
	t.folder.ended = true
	if err := t.folder.remove(ctx, s); err != nil {
		return err
	}
	t.folder = nil
	return nil
}
