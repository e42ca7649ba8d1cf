package lifecycle

import (
	"context"
	"errors"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const (
	// followEvery is the pause between two looks at the lake, which doubles after each failure up to longestPause.
	followEvery  = time.Second
	longestPause = 30 * time.Second
	// lastSaveWithin leaves a process that was told to stop the time to close its catalog too.
	lastSaveWithin = 3 * time.Second
)

// Attempt is a call of [Backups.Save]. It may have made a backup, or failed, or both, or neither.
type Attempt struct {
	Backup *Backup
	Err    error
	Took   time.Duration
	// Retry is the pause before the next, or zero after the last.
	Retry time.Duration
}

// Follow saves the lake whenever it has changed until ctx ends, and then once more.
// It opens a lake of its own, and opens it again after a failure.
func (b *Backups) Follow(ctx context.Context, open func(context.Context) (*ducklake.Lake, error), tell func(Attempt)) {
	saving, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastSaveWithin, giveUp) })()
	f := follower{backups: b, open: open}
	defer f.close()
	pause := followEvery
	for {
		last := ctx.Err() != nil
		attempt := f.save(saving)
		pause = min(2*pause, longestPause)
		if attempt.Err == nil || attempt.Backup != nil { // A failure of thinning must not slow the backups.
			pause = followEvery
		}
		if attempt.Err != nil && saving.Err() != nil {
			attempt.Err = problem.New("there was no time to finish it before stopping").Hint("`lakectl backup` saves the last commits")
			last = true
		}
		if !last {
			attempt.Retry = pause
		}
		tell(attempt)
		if last {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

type follower struct {
	backups *Backups
	open    func(context.Context) (*ducklake.Lake, error)
	lake    *ducklake.Lake
}

func (f *follower) save(ctx context.Context) (attempt Attempt) {
	start := time.Now()
	if f.lake == nil {
		f.lake, attempt.Err = f.open(ctx)
		if attempt.Err != nil {
			return attempt
		}
	}
	attempt.Backup, attempt.Err = f.backups.Save(ctx, f.lake)
	attempt.Took = time.Since(start)
	if attempt.Err != nil && !errors.Is(attempt.Err, problem.ErrConflict) {
		f.close()
	}
	return attempt
}

func (f *follower) close() {
	if f.lake != nil {
		_ = f.lake.Close() // Save has synced all that it wrote.
		f.lake = nil
	}
}
