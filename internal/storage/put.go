package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// ErrConditionFailed means that a conditional [Client.Put] found another state than it required.
var ErrConditionFailed = failure.WithReason(failure.LostRace, errors.New("the file was changed by someone else"))

// Condition limits a write to one state of its target. The zero value always writes.
type Condition struct {
	IfAbsent bool
	IfMatch  string // an [Object.ETag], but not one from a listing
	// Atomic insists that the store itself checks. Otherwise, where it cannot, the file is looked at just before the write.
	Atomic bool
}

// holds takes the zero Object for an absent file.
func (c Condition) holds(current Object) bool {
	if c.IfAbsent {
		return current.Path == ""
	}
	return c.IfMatch == "" || c.IfMatch == current.ETag
}

// Put writes all of body as one file, which appears whole or not at all. On disk it makes the parent folders and syncs.
//
// If the answer to a conditional write is lost, Put looks whether the file is there. If it is not, the
// error is also [problem.ErrInDoubt]: another writer may have replaced it already, or it may yet arrive.
func (c *Client) Put(ctx context.Context, path string, body io.ReadSeeker, cond Condition) (Object, error) {
	b, err := c.backendOf(path)
	if err != nil {
		return Object{}, err
	}
	u := &upload{client: c, store: b, path: path, body: body, cond: cond}
	err = c.limits.retry(ctx, func() error { return u.attempt(ctx) })
	if err != nil && u.unanswered {
		return Object{}, problem.New("%v", err).Kind(problem.ErrInDoubt).Because(err)
	}
	return u.written, err
}

type upload struct {
	client *Client
	store  backend
	path   string
	body   io.ReadSeeker
	cond   Condition

	written Object
	// unanswered means that a conditional write has been sent, and may have been done.
	unanswered bool
}

func (u *upload) attempt(ctx context.Context) error {
	err := u.send(ctx, u.cond)
	if err == nil || u.cond == (Condition{}) {
		return err
	}
	if failure.Why(err) == failure.Unsupported {
		return u.sendUnconditionally(ctx)
	}
	u.unanswered = u.unanswered || mayHaveArrived(err)
	if !u.unanswered || failure.Why(err) == failure.Throttled {
		return err
	}
	current, ours, lookErr := u.lookUp(ctx)
	switch {
	case lookErr != nil && errors.Is(err, ErrConditionFailed):
		return lookErr
	case lookErr != nil:
		return err
	case ours:
		u.written = current
		return nil
	case !u.cond.holds(current): // a store may refuse a condition by hanging up
		return fmt.Errorf("write %s: %w", u.path, ErrConditionFailed)
	}
	return err
}

func mayHaveArrived(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	unsent := ok && network.Op == "dial"
	return failure.Of(err) == failure.Transient && !unsent
}

func (u *upload) send(ctx context.Context, cond Condition) error {
	_, err := u.body.Seek(0, io.SeekStart)
	if err != nil {
		return err
	}
	u.written, err = u.store.put(ctx, u.path, u.body, cond)
	return err
}

// sendUnconditionally is for a store that has no conditional writes.
func (u *upload) sendUnconditionally(ctx context.Context) error {
	if u.cond.Atomic {
		return failure.WithReason(failure.Unsupported, problem.New("the store of %s has no conditional writes", u.path))
	}
	if err := checkCondition(ctx, u.store, u.path, u.cond); err != nil {
		return err
	}
	u.cond = Condition{}
	return u.send(ctx, u.cond)
}

// lookUp describes the file as it is, and reports whether it has the upload's content.
func (u *upload) lookUp(ctx context.Context) (current Object, ours bool, err error) {
	there, current, err := u.client.Open(ctx, u.path)
	if errors.Is(err, fs.ErrNotExist) {
		return Object{}, false, nil
	}
	if err != nil {
		return current, false, err
	}
	defer there.Close()
	size, err := u.body.Seek(0, io.SeekEnd)
	if err != nil || size != current.Size {
		return current, false, err
	}
	if _, err := u.body.Seek(0, io.SeekStart); err != nil {
		return current, false, err
	}
	sent, stored := sha256.New(), sha256.New()
	if _, err := io.Copy(sent, u.body); err != nil {
		return current, false, err
	}
	_, err = io.Copy(stored, there)
	return current, bytes.Equal(sent.Sum(nil), stored.Sum(nil)), err
}

func checkCondition(ctx context.Context, store backend, path string, cond Condition) error {
	current, err := store.stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		current = Object{}
	} else if err != nil {
		return err
	}
	if !cond.holds(current) {
		return fmt.Errorf("write %s: %w", path, ErrConditionFailed)
	}
	return nil
}
