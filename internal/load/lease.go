package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
)

// leases make loads of one file into one table take turns. Appends never conflict, so both would otherwise commit.
type leases struct {
	run       state.Run
	resources []string
	stop      func()
}

// takeLeases waits for other loads of the same files, and then looks at the table again.
func (p *Plan) takeLeases(ctx context.Context, inputs []*input) error {
	c := p.session.Catalog
	// A catalog in a bucket takes only one of two racing uploads.
	if !p.session.Config.Writable || c.Location.IsExclusive() || c.Location.URL != "" {
		return nil
	}
	held := &leases{run: state.NewRun("load")}
	for _, size := range sizesOf(inputs) {
		// The remainder keeps the leases few, and lets most loads of other files run side by side.
		held.resources = append(held.resources, fmt.Sprint("load:", engine.FoldName(p.Table), ":", size%251))
	}
	slices.Sort(held.resources)
	held.resources = slices.Compact(held.resources)
	for tries := 0; ; tries++ {
		blocker, err := held.acquire(ctx, c)
		if err != nil {
			return err
		}
		if blocker == nil {
			break
		}
		if tries == 0 {
			p.session.Engine.Notify(fmt.Sprintf("Waiting for %s, which may be loading the same file.", blocker.Holder()))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(time.Duration(tries+1)*100*time.Millisecond, 2*time.Second)):
		}
	}
	var err error
	p.leases = held
	if held.stop, err = state.KeepLeases(ctx, c, held.run.ID); err != nil {
		return err
	}
	return p.findTarget(ctx)
}

// acquire takes all or none, so that two loads cannot wait for each other.
func (l *leases) acquire(ctx context.Context, c *catalog.Catalog) (blocker *state.Lease, err error) {
	err = c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		blocker = nil
		taken, err := state.Acquire(ctx, tx, l.run, l.resources...)
		for _, lease := range taken {
			blocker = &lease
		}
		if err == nil && blocker != nil {
			return catalog.ErrUnchanged
		}
		return err
	})
	return blocker, err
}

// require fails if the load has stalled for so long that another may have taken its turn.
func (l *leases) require(ctx context.Context, c *catalog.Catalog) error {
	if l == nil {
		return nil
	}
	return c.Read(ctx, func(tx *catalog.Tx) error { return state.RequireLeases(ctx, tx, l.run.ID, l.resources) })
}

func (l *leases) release(c *catalog.Catalog) {
	if l == nil {
		return
	}
	if l.stop != nil {
		l.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), state.LeaseRenewal)
	defer cancel()
	// If this fails, they end with the process or their term.
	_ = c.Write(ctx, func(tx *catalog.Tx) error { return state.Release(ctx, tx, l.run.ID) })
}
