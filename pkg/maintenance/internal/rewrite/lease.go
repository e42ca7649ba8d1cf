package rewrite

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// resource is what must be leased for a task: its table, or only its inputs if others may have the table's other tasks.
func (p *Plan) resource(t *plan.Table, task plan.Task) string {
	if p.assignment == nil {
		return state.TableResource(t.ID)
	}
	return state.InputsResource(t.ID, slices.Min(catalog.FileIDs(task.Compaction.Files)))
}

// lease returns the tables that have work on which no other run is working, with just that work.
func (w *rewriter) lease(ctx context.Context, tables []*table) (leased []*table, _ error) {
	var resources []string
	for _, t := range tables {
		for _, task := range t.plan.Tasks {
			resources = append(resources, w.resource(t.plan.Table, task))
		}
	}
	if len(resources) == 0 {
		return nil, nil
	}
	acquire := w.run.Lease
	if w.step.besideTasks {
		acquire = w.run.LeaseBesideTasks
	}
	taken, err := acquire(ctx, slices.Compact(resources)...)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		var holder string
		t.plan.Tasks = slices.DeleteFunc(slices.Clone(t.plan.Tasks), func(task plan.Task) bool {
			lease, busy := taken[w.resource(t.plan.Table, task)]
			if busy {
				holder = lease.Holder()
				w.assignment.settle(task, Busy, "that "+holder+" is working on")
			}
			return busy
		})
		if len(t.plan.Tasks) > 0 {
			leased = append(leased, t)
		} else if holder != "" {
			t.stop(Busy, "%s is working on it", holder)
		}
	}
	return leased, nil
}
