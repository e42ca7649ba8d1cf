package fleet

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

const (
	// mostPasses ends a compaction whose every list leads to another, and mostIdle one that keeps committing nothing.
	mostPasses = 256
	mostIdle   = 4
	// mostFailures is how many of a table's tasks may fail, each after all its attempts, before the rest are left.
	mostFailures = 32
	// windowsPerHistory is how many times the window is filled before it may be drained for a new history, while workers idle.
	windowsPerHistory = 8
)

// compaction is the progress of that step.
type compaction struct {
	Horizon maintenance.Horizon
	// Deadline, unless it is zero, is the time after which no task starts.
	Deadline time.Time
	// Batch has the tasks that have yet to be handed out.
	Batch batch
	// Failures counts each table's failed tasks.
	Failures map[int64]int
	// Passes counts the whole lists, and Idle the lists since the last commit.
	Passes, Idle  int
	Listed, Ended int64
}

// compact lists tasks and hands them out, until none is left. goOn asks for a new history.
func (c *checkpoint) compact(ctx workflow.Context) (goOn bool) {
	if c.Compaction == nil {
		c.Compaction = &compaction{Failures: map[int64]int{}}
		c.Report.Compact = &maintenance.TablesReport{Tables: []maintenance.TableReport{}}
		c.Report.Tasks = &maintenance.TaskCounts{}
		if limit := c.Request.Options.MaxDuration; limit > 0 {
			c.Compaction.Deadline = workflow.Now(ctx).Add(limit)
		}
	}
	c.step = maintenance.Compact
	for ctx.Err() == nil {
		if len(c.Compaction.Batch.Tasks) == 0 && !c.list(ctx) {
			return false
		}
		c.fanOut(ctx)
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return true
		}
	}
	return false
}

// list fetches the next batch, and reports whether there is one to do.
func (c *checkpoint) list(ctx workflow.Context) bool {
	trim(c.Report)
	state := c.Compaction
	order := listOrder{Request: c.Request}
	order.Request.Options.Horizon = state.Horizon
	for _, table := range c.Report.Compact.Tables {
		if isLeft(table.Status) {
			order.Without = append(order.Without, table.Table)
		}
	}
	var listed listing
	if err := workflow.ExecuteActivity(ctx, listActivity, order).Get(ctx, &listed); err != nil {
		c.record(maintenance.Compact, outcomeOf(err))
		return false
	}
	state.Horizon = listed.Horizon
	c.explain(listed.Report)
	if reason := state.reasonToStop(workflow.Now(ctx)); reason != "" {
		for _, task := range listed.Batch.Tasks {
			c.leave(listed.Batch.Tables[task.Table], reason)
		}
		return false
	}
	state.Batch = listed.Batch
	state.Listed += int64(len(state.Batch.Tasks))
	state.Idle++
	if state.Batch.Whole {
		state.Passes++
	}
	return len(state.Batch.Tasks) > 0
}

const outOfTime = "the time allowed ran out"

func (s *compaction) reasonToStop(now time.Time) string {
	switch {
	case isPast(s.Deadline, now):
		return outOfTime
	case s.Passes >= mostPasses:
		return fmt.Sprintf("the rest is left for the next run, after %d passes", s.Passes)
	case s.Idle >= mostIdle:
		return "writers kept changing its rows"
	}
	return ""
}

func isPast(deadline, now time.Time) bool { return !deadline.IsZero() && now.After(deadline) }

// explain takes from the latest list why files stay as they are.
func (c *checkpoint) explain(listed *maintenance.Report) {
	merge(c.Report, listed)
	section := c.Report.Compact
	for i, table := range section.Tables {
		if !isLeft(table.Status) {
			section.Tables[i].Reasons = []string{}
		}
	}
	for _, planned := range listed.Compact.Tables {
		if table := tableOf(section, planned.Table); !isLeft(table.Status) {
			table.Reasons = planned.Reasons
		}
	}
}

// leave counts a task that is not handed out.
func (c *checkpoint) leave(table, reason string) {
	mark(c.Report.Compact, table, maintenance.Deferred, reason)
	c.Report.Tasks.Left++
}

// fanOut keeps a window of the batch's tasks with the workers. It returns with none pending, when the batch is done or the history is long.
func (c *checkpoint) fanOut(ctx workflow.Context) {
	state, window := c.Compaction, c.Request.Parallel
	ends := workflow.NewSelector(ctx)
	pending, started := 0, 0
	for len(state.Batch.Tasks) > 0 && ctx.Err() == nil {
		if started >= windowsPerHistory*window && workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			break
		}
		if pending == window {
			ends.Select(ctx)
			pending--
			continue
		}
		task := state.Batch.Tasks[0]
		state.Batch.Tasks = state.Batch.Tasks[1:]
		table := state.Batch.Tables[task.Table]
		// The table's own status, if it is more urgent, says why.
		if isPast(state.Deadline, workflow.Now(ctx)) || state.Failures[task.Table] >= mostFailures {
			c.leave(table, outOfTime)
			state.Ended++
			continue
		}
		done := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, summarized(ctx, table)), taskActivity, c.orderFor(task))
		ends.AddFuture(done, func(workflow.Future) { c.recordTask(task.Table, table, await(ctx, done)) })
		pending++
		started++
	}
	for range pending {
		ends.Select(ctx)
	}
}

// summarized has Temporal's user interface show a task's table.
func summarized(ctx workflow.Context, table string) workflow.ActivityOptions {
	const longest = 100
	options := workflow.GetActivityOptions(ctx)
	if len(table) <= longest {
		options.Summary = table
	}
	return options
}

func (c *checkpoint) orderFor(task packedTask) taskOrder {
	options := c.Request.Options
	return taskOrder{
		Origin:         c.Compaction.Batch.Origin,
		Task:           task,
		Rewrite:        options.Rewrite,
		Cluster:        options.Cluster,
		DeleteExternal: options.DeleteExternal,
		Horizon:        c.Compaction.Horizon,
		Deadline:       c.Compaction.Deadline,
	}
}

func (c *checkpoint) recordTask(id int64, table string, o outcome) {
	state := c.Compaction
	state.Ended++
	switch {
	case o.Report != nil && o.Report.Tasks != nil:
		merge(c.Report, o.Report)
		if o.Report.Tasks.Done > 0 {
			state.Idle = 0
		}
	case o.Fault == nil:
		c.leave(table, outOfTime)
	case o.Fault.Kind == kindCancelled:
		c.leave(table, "the run was cancelled")
	default:
		c.Report.Tasks.Left++
		mark(c.Report.Compact, table, maintenance.Failed, o.Fault.Message)
		fail(c.Report, maintenance.Failure{Step: maintenance.Compact, Table: table, Error: o.Fault.Message, Hint: o.Fault.Hint})
	}
	if o.Fault != nil {
		state.Failures[id]++
	}
}
