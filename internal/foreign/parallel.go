package foreign

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/storage"
)

// remoteRequests is enough to hide an object store's latency.
const remoteRequests = 32

// Each calls work for 0 to n-1, as many at once as suits the store that holds near, and stops at the first error.
func Each(ctx context.Context, near string, n int, work func(ctx context.Context, i int) error) error {
	workers := remoteRequests
	if storage.IsLocal(near) {
		workers = min(2*runtime.GOMAXPROCS(0), remoteRequests)
	}
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(workers, n) {
		group.Go(func() error {
			for {
				i := int(next.Add(1)) - 1
				if i >= n {
					return nil
				}
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := work(ctx, i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}
