package run

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
)

// Lease trades the run's leases for the given ones. It returns those that other runs hold.
func (r *Run) Lease(ctx context.Context, resources ...string) (map[string]state.Lease, error) {
	return r.lease(ctx, state.Acquire, resources)
}

// LeaseBesideTasks is [Run.Lease] for tables on which others may go on with single tasks.
func (r *Run) LeaseBesideTasks(ctx context.Context, resources ...string) (map[string]state.Lease, error) {
	return r.lease(ctx, state.AcquireBesideTasks, resources)
}

type acquirer func(context.Context, *catalog.Tx, state.Run, ...string) (map[string]state.Lease, error)

func (r *Run) lease(ctx context.Context, acquire acquirer, resources []string) (taken map[string]state.Lease, err error) {
	if err := r.log(ctx); err != nil {
		return nil, err
	}
	r.hasLeased = true
	err = r.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		taken, err = acquire(ctx, tx, r.entry, resources...)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, lease := range taken {
		r.Blocker = &lease
	}
	if r.stopHeartbeat != nil {
		return taken, nil
	}
	return taken, r.startHeartbeat(ctx)
}

// LeaseStep takes the lease of a lake-wide step, or notes who has it.
func (r *Run) LeaseStep(ctx context.Context, step string, also ...string) (taken map[string]state.Lease, ok bool, err error) {
	if taken, err = r.Lease(ctx, append(also, step)...); err != nil {
		return nil, false, err
	}
	lease, busy := taken[step]
	if busy {
		r.Note("The step %s was left to %s, which is running it.", step, lease.Holder())
	}
	return taken, !busy, nil
}

func (r *Run) startHeartbeat(ctx context.Context) (err error) {
	r.stopHeartbeat, err = state.KeepLeases(ctx, r.Catalog, r.entry.ID)
	return err
}
