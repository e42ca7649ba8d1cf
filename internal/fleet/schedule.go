package fleet

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/lakectl/lakectl/internal/problem"
)

// Timing is when checkpoints start: at an interval, or by a cron expression.
type Timing struct {
	Every time.Duration
	Cron  string
}

// Change is what became of a schedule.
type Change string

// The changes.
const (
	Created   Change = "created"
	Replaced  Change = "replaced"
	Removed   Change = "removed"
	Unchanged Change = "none"
)

// ScheduleReport is a change to a lake's schedule, of which each shard has one.
type ScheduleReport struct {
	ID     string `json:"schedule_id"`
	Change Change `json:"change"`
	// Next is when the next checkpoint starts. It is nil in a dry run.
	Next *time.Time `json:"next_run"`
}

// catchUp is how late a checkpoint still starts after an outage of Temporal. By default it would make up for a year of them.
const catchUp = 10 * time.Minute

// Schedule has Temporal take the checkpoint at those times, in place of the lake's earlier schedule. A nil timing removes that.
func Schedule(ctx context.Context, server Server, request Request, timing *Timing, dryRun bool) (*ScheduleReport, error) {
	c, err := server.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	handle := c.ScheduleClient().GetHandle(ctx, request.id())
	_, err = handle.Describe(ctx)
	_, absent := errors.AsType[*serviceerror.NotFound](err)
	if err != nil && !absent {
		return nil, server.explain(err)
	}
	report := &ScheduleReport{ID: request.id()}
	var apply func() error
	switch {
	case timing == nil && absent:
		report.Change = Unchanged
		return report, nil
	case timing == nil:
		report.Change, apply = Removed, func() error { return handle.Delete(ctx) }
	case absent:
		report.Change, apply = Created, func() error { return create(ctx, c, request, *timing) }
	default:
		report.Change, apply = Replaced, func() error { return replace(ctx, handle, request, *timing) }
	}
	if dryRun {
		return report, nil
	}
	err = apply()
	if invalid, ok := errors.AsType[*serviceerror.InvalidArgument](err); ok {
		return nil, problem.Usage("Temporal refuses the schedule: %v", invalid).Hint("a cron expression has five fields, such as 0 3 * * *")
	}
	if err != nil || timing == nil {
		return report, server.explain(err)
	}
	if described, err := handle.Describe(ctx); err == nil && len(described.Info.NextActionTimes) > 0 {
		report.Next = &described.Info.NextActionTimes[0]
	}
	if lacksWorkers(ctx, c, request) {
		server.warn(noWorkers)
	}
	return report, nil
}

func create(ctx context.Context, c client.Client, request Request, timing Timing) error {
	_, err := c.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID:            request.id(),
		Spec:          timing.spec(),
		Action:        request.action(),
		Overlap:       enums.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: catchUp,
	})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return replace(ctx, c.ScheduleClient().GetHandle(ctx, request.id()), request, timing)
	}
	return err
}

// replace keeps the rest of the schedule, such as that someone has paused it.
func replace(ctx context.Context, handle client.ScheduleHandle, request Request, timing Timing) error {
	return handle.Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		schedule := in.Description.Schedule
		schedule.Spec, schedule.Action = new(timing.spec()), request.action()
		return &client.ScheduleUpdate{Schedule: &schedule}, nil
	}})
}

func (t Timing) spec() client.ScheduleSpec {
	if t.Cron != "" {
		return client.ScheduleSpec{CronExpressions: []string{t.Cron}}
	}
	return client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: t.Every}}}
}

func (r Request) action() client.ScheduleAction {
	return &client.ScheduleWorkflowAction{ID: r.id() + "-at", Workflow: scheduledWorkflow, Args: []any{r}, TaskQueue: queueOf(r.Origin)}
}
