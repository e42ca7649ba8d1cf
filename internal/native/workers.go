package native

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// shareOut has workers do so many parts of some work. Each starts by making the function that it calls.
func shareOut(ctx context.Context, workers, parts int, start func() func(nth int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(workers, parts) {
		group.Go(func() (err error) {
			work := start()
			for nth := int(next.Add(1) - 1); nth < parts && err == nil; nth = int(next.Add(1) - 1) {
				err = cmp.Or(recovering(func() error { return work(nth) }), ctx.Err())
			}
			return err
		})
	}
	return group.Wait()
}

// maxQueued is how many parts of a merge each worker may be ahead of the disk.
const maxQueued = 3

// group is a row group that is ready to be stored. It has a chunk for each field.
type group struct {
	output, rows int
	chunks       []chunk
}

// A groupMaker is one worker. It makes the row groups of the nth part of a merge.
type groupMaker func(ctx context.Context, nth int) ([]group, error)

// makeInOrder has workers begin so many parts in their order, and passes the row groups to store in that order too.
func makeInOrder(ctx context.Context, workers, parts int, start func() groupMaker, store func(group) error) error {
	made := make([]chan []group, parts)
	for i := range made {
		made[i] = make(chan []group, 1)
	}
	// begun has an element for each part that has been taken and not yet stored.
	begun := make(chan struct{}, maxQueued*workers)
	var next atomic.Int64
	stages, ctx := errgroup.WithContext(ctx)
	for range min(workers, parts) {
		stages.Go(func() error {
			for groupsOf := start(); ; {
				select {
				case begun <- struct{}{}:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				nth := int(next.Add(1) - 1)
				if nth >= parts {
					return nil
				}
				groups, err := groupsOf(ctx, nth)
				if err != nil {
					return err
				}
				made[nth] <- groups
			}
		})
	}
	stages.Go(func() error { return storeInOrder(ctx, made, begun, store) })
	return stages.Wait()
}

func storeInOrder(ctx context.Context, made []chan []group, begun <-chan struct{}, store func(group) error) error {
	for _, ready := range made {
		select {
		case groups := <-ready:
			for _, g := range groups {
				if err := store(g); err != nil {
					return err
				}
			}
			<-begun
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
