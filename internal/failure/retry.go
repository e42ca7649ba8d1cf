package failure

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// Timeout says for how long after the first failure an error is worth another attempt. Zero means not at all.
type Timeout func(error) time.Duration

// For gives the errors of some reasons a timeout, and all others none.
func For(limit time.Duration, reasons ...Reason) Timeout {
	return func(err error) time.Duration {
		if slices.Contains(reasons, Why(err)) {
			return limit
		}
		return 0
	}
}

// Backoff is the wait after some failures in a row. It doubles from first to longest, less a random share that sets rivals apart.
func Backoff(failures int, first, longest time.Duration) time.Duration {
	wait := first
	for ; failures > 1 && wait < longest; failures-- {
		wait *= 2
	}
	wait = min(wait, max(first, longest))
	return wait - rand.N(wait/4+1)
}

// Retry runs attempt until it succeeds, the timeout for its error passes or ctx ends. It returns the last error.
func Retry(ctx context.Context, timeout Timeout, attempt func() error) error {
	var firstFailure time.Time
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		err := attempt()
		if err == nil {
			return nil
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		limit := timeout(err)
		if time.Since(firstFailure) >= limit {
			return err
		}
		// The longer the wait may be, the less often it asks. But a lock may be free only for a moment.
		longest := 250 * time.Millisecond
		if Why(err) != Locked {
			longest = max(longest, limit/120)
		}
		pause = min(pause, longest)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(rand.N(pause)):
		}
	}
}
