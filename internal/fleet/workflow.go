package fleet

import (
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

// The names under which Temporal knows the workflows, their query and the activities. Schedules store the first two.
const (
	checkpointWorkflow = "lakectl.Checkpoint"
	scheduledWorkflow  = "lakectl.ScheduledCheckpoint"
	progressQuery      = "progress"

	backupActivity = "lakectl.Backup"
	stepActivity   = "lakectl.Step"
	listActivity   = "lakectl.ListTasks"
	taskActivity   = "lakectl.DoTask"
	finishActivity = "lakectl.Finish"
)

// mostAttempts spans two and a half minutes, and so outlasts the lease of a worker that was killed.
const mostAttempts = 10

// checkpoint is all that the workflow knows. It is handed on whenever the history has grown long.
type checkpoint struct {
	Request Request
	Report  *maintenance.Report
	// Compaction is nil until that step begins.
	Compaction *compaction

	step maintenance.Step
}

func runCheckpoint(ctx workflow.Context, c *checkpoint) (outcome, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 7 * 24 * time.Hour, // Heartbeats find a dead worker long before.
		HeartbeatTimeout:    c.Request.WorkerTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumInterval: 30 * time.Second, MaximumAttempts: mostAttempts},
		// The worker that runs the workflow would otherwise be served first.
		DisableEagerExecution: true,
	})
	if err := workflow.SetQueryHandler(ctx, progressQuery, c.progress); err != nil {
		return outcome{}, err
	}
	if c.Report == nil {
		c.Report = &maintenance.Report{Failures: []maintenance.Failure{}, Notes: []string{}}
	}
	ended, goOn := c.run(ctx)
	trim(c.Report)
	switch {
	case ctx.Err() != nil:
		return outcome{}, temporal.NewCanceledError(outcome{Report: c.Report})
	case goOn:
		return outcome{}, workflow.NewContinueAsNewError(ctx, checkpointWorkflow, c)
	case ended != nil:
		return outcome{}, outcome{c.Report, ended}.failure()
	}
	return outcome{Report: c.Report}, nil
}

// run takes the steps in a checkpoint's order. goOn asks for a new history.
func (c *checkpoint) run(ctx workflow.Context) (_ *fault, goOn bool) {
	steps := c.Request.Options.Steps()
	first := []maintenance.Step{maintenance.Flush, maintenance.Expire}
	if c.Request.Options.QuietFor > 0 {
		// Each pass finds the hot partitions anew, in snapshots that an expiry might remove. So that comes last.
		first = first[:1]
	}
	if c.Compaction == nil {
		wanted := slices.DeleteFunc(slices.Clone(steps), func(step maintenance.Step) bool { return !slices.Contains(first, step) })
		if ended := c.begin(ctx, wanted); ended != nil {
			return ended, false
		}
	}
	if slices.Contains(steps, maintenance.Compact) && c.compact(ctx) {
		return nil, true
	}
	c.step = maintenance.Cleanup
	trim(c.Report)
	rest := c.Request
	rest.Options.Skip = slices.Concat(rest.Options.Skip, first, []maintenance.Step{maintenance.Compact})
	finished := await(ctx, workflow.ExecuteActivity(ctx, finishActivity, rest, c.Report))
	if finished.Report != nil {
		c.Report = finished.Report
	}
	return finished.Fault, false
}

// begin takes the backup, and the steps that come before the compaction. Only a backup that fails ends the checkpoint.
func (c *checkpoint) begin(ctx workflow.Context, steps []maintenance.Step) *fault {
	if c.Request.Backup != nil {
		saved := await(ctx, workflow.ExecuteActivity(ctx, backupActivity, c.Request))
		if saved.Fault != nil {
			return saved.Fault
		}
	}
	for _, step := range steps {
		c.step = step
		c.record(step, await(ctx, workflow.ExecuteActivity(ctx, stepActivity, c.Request, step)))
	}
	return nil
}

// record adds a step's outcome to the report. A step that fails does not stop the others.
func (c *checkpoint) record(step maintenance.Step, o outcome) {
	if o.Report != nil {
		merge(c.Report, o.Report)
	}
	switch {
	case o.Fault == nil || o.Fault.Kind == kindPartial || o.Fault.Kind == kindCancelled:
	case o.Fault.Kind == kindBusy && o.Report != nil:
	default:
		fail(c.Report, maintenance.Failure{Step: step, Error: o.Fault.Message, Hint: o.Fault.Hint})
	}
}

func await(ctx workflow.Context, activity workflow.Future) (o outcome) {
	if err := activity.Get(ctx, &o); err != nil {
		return outcomeOf(err)
	}
	return o
}

func (c *checkpoint) progress() (maintenance.Progress, error) {
	if c.step != maintenance.Compact {
		return maintenance.Progress{Step: c.step}, nil
	}
	return maintenance.Progress{Step: c.step, Done: c.Compaction.Ended, Total: c.Compaction.Listed}, nil
}

// runScheduled starts the checkpoint as a child. A schedule adds the time to its workflows' ids, so they would not exclude a starter's.
func runScheduled(ctx workflow.Context, request Request) (outcome, error) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:            request.id(),
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		WorkflowTaskTimeout:   request.workflowTaskTimeout(),
		Memo:                  map[string]any{optionsMemo: request.digest()},
		WaitForCancellation:   true,
	})
	var o outcome
	err := workflow.ExecuteChildWorkflow(ctx, checkpointWorkflow, &checkpoint{Request: request}).Get(ctx, &o)
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return outcome{Fault: faultOf(errRunning(request))}, nil
	}
	return o, err
}
