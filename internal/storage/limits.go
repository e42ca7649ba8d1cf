package storage

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/failure"
)

// limits bound every wait for a store.
type limits struct {
	// throttled and unavailable are how long a request is tried again. A store
	// takes its time to scale, while a dead endpoint is best reported soon.
	throttled, unavailable time.Duration
	// silence ends an answer that has stopped, however long a slow but steady one takes. An answer's start may take twice as long.
	silence time.Duration
}

var defaultLimits = limits{throttled: 2 * time.Minute, unavailable: 5 * time.Second, silence: 30 * time.Second}

func (l limits) timeout(err error) time.Duration {
	return max(failure.For(l.throttled, failure.Throttled)(err), failure.For(l.unavailable, failure.Unavailable)(err))
}

// retry is the only repetition of requests. The SDKs' own is off, since it hides that a write has been sent before.
func (l limits) retry(ctx context.Context, attempt func() error) error {
	return failure.Retry(ctx, l.timeout, attempt)
}
