package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// starter waits for one checkpoint.
type starter struct {
	Server
	client  client.Client
	request Request
}

// Checkpoint has the lake's workers take a checkpoint, and waits for its report. Errors are as for [maintenance.Checkpoint].
//
// If one with the same options is running, it waits for that one, and with other options the error is [problem.ErrBusy].
// When ctx ends it cancels the checkpoint, but only one that it has started itself.
func Checkpoint(ctx context.Context, server Server, request Request, notify func(string)) (*maintenance.Report, error) {
	c, err := server.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	s := starter{server, c, request}
	runID, own, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	if !own {
		notify("A checkpoint with these options is running already. Waiting for that one.")
	}
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(watching) })
	o, err := s.wait(ctx, runID)
	stopWatching()
	watcher.Wait()
	switch {
	case ctx.Err() != nil && err != nil && own:
		return s.cancel(ctx, runID), context.Cause(ctx)
	case ctx.Err() != nil && err != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	}
	return o.Report, o.Fault.err()
}

// start returns the run to wait for, and whether it has started that itself.
func (s starter) start(ctx context.Context) (runID string, own bool, _ error) {
	options := client.StartWorkflowOptions{
		ID:        s.request.id(),
		TaskQueue: queueOf(s.request.Origin),
		Memo:      map[string]any{optionsMemo: s.request.digest()},

		WorkflowTaskTimeout:                      s.request.workflowTaskTimeout(),
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	// Once the server has the request, its answer is needed to cancel the run.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	run, err := s.client.ExecuteWorkflow(starting, options, checkpointWorkflow, &checkpoint{Request: s.request})
	if err == nil {
		return run.GetRunID(), true, nil
	}
	running, isRunning := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
	if !isRunning {
		return "", false, s.explain(err)
	}
	described, err := s.client.DescribeWorkflow(ctx, options.ID, running.RunId)
	if err != nil {
		return "", false, s.explain(err)
	}
	var digest string
	memo := described.RawResponse.GetWorkflowExecutionInfo().GetMemo().GetFields()[optionsMemo]
	if converter.GetDefaultDataConverter().FromPayload(memo, &digest) != nil || digest != s.request.digest() {
		return "", false, errRunning(s.request)
	}
	return running.RunId, false, nil
}

func errRunning(request Request) error {
	return problem.New("another checkpoint of this lake is running on the fleet").
		Hint("let it finish, or end it with `temporal workflow cancel --workflow-id %s`", request.id()).Kind(problem.ErrBusy)
}

// wait outlasts an outage of the server, through which the workflow goes on.
func (s starter) wait(ctx context.Context, runID string) (o outcome, _ error) {
	for warned := false; ; warned = true {
		err := s.client.GetWorkflow(ctx, s.request.id(), runID).Get(ctx, &o)
		if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); ended {
			return outcomeOf(err), nil
		}
		if ctx.Err() != nil || !isOutage(err) {
			return o, s.explain(err)
		}
		if !warned {
			s.warn("Temporal does not answer. The checkpoint goes on when it does, so this waits.")
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// cancel returns the report so far, if the workers stop in time to give it.
func (s starter) cancel(ctx context.Context, runID string) *maintenance.Report {
	const windDown = 4 * time.Second
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer stop()
	// The first run's id stands for all that continue it, and for no later checkpoint.
	_, err := s.client.WorkflowService().RequestCancelWorkflowExecution(ctx, &workflowservice.RequestCancelWorkflowExecutionRequest{
		Namespace:           s.options.Namespace,
		WorkflowExecution:   &common.WorkflowExecution{WorkflowId: s.request.id()},
		FirstExecutionRunId: runID,
	})
	if _, ended := errors.AsType[*serviceerror.NotFound](err); err != nil && !ended {
		s.warn("The checkpoint could not be cancelled, and goes on: " + err.Error())
		return nil
	}
	o, _ := s.wait(ctx, runID) // It ends by itself, whether or not this waits.
	return o.Report
}

// watch shows the progress, and says so once if no worker is there to make any.
func (s starter) watch(ctx context.Context) {
	const every = 2 * time.Second
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		asking, stop := context.WithTimeout(ctx, every)
		answer, err := s.client.QueryWorkflow(asking, s.request.id(), "", progressQuery)
		stop()
		var progress maintenance.Progress
		if err == nil && answer.Get(&progress) == nil && s.request.Options.Progress != nil {
			s.request.Options.Progress(progress)
		}
		if err != nil && !warned && lacksWorkers(ctx, s.client, s.request) {
			s.warn(noWorkers + " The checkpoint waits for one.")
			warned = true
		}
	}
}

const noWorkers = "No worker is running for this lake. Start one with `lakectl-fleet worker`, on the same catalog and namespace."

// lacksWorkers is true only if the server says so.
func lacksWorkers(ctx context.Context, c client.Client, request Request) bool {
	queue, err := c.DescribeTaskQueue(ctx, queueOf(request.Origin), enums.TASK_QUEUE_TYPE_WORKFLOW)
	return err == nil && len(queue.GetPollers()) == 0
}
