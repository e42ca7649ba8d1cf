package fleet

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// WorkerConfig says how a worker runs.
type WorkerConfig struct {
	// Open opens the lake for writing. It is called for each slot, and again after a failure.
	Open func(context.Context) (*ducklake.Lake, error)
	// Slots is how many activities run at once.
	Slots int
	// Ready is told the task queue, once the worker listens to it.
	Ready func(queue string)
	// Tell is told, from several goroutines, what each activity has changed and what has failed for good.
	Tell func(summary string, failures []maintenance.Failure)
}

type worker struct {
	WorkerConfig
	lakes *lakePool
}

// Work does a lake's workflows and activities until ctx ends. What it has not finished by then goes to another worker.
func Work(ctx context.Context, server Server, config WorkerConfig) error {
	w := &worker{config, newLakePool(config.Slots, config.Open)}
	defer w.lakes.close()
	var origin maintenance.Origin
	_, err := w.lakes.use(ctx, func(lake *ducklake.Lake) (_ *maintenance.Report, err error) {
		origin, err = identify(ctx, lake)
		return nil, err
	})
	if err != nil {
		return err
	}
	client, err := server.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()

	fatal := make(chan error, 1)
	polling := sdkworker.New(client, queueOf(origin), sdkworker.Options{
		MaxConcurrentActivityExecutionSize: config.Slots,
		MaxHeartbeatThrottleInterval:       2 * time.Second, // so that a cancellation arrives soon
		WorkerStopTimeout:                  time.Second,
		OnFatalError:                       func(err error) { fatal <- err },
	})
	w.register(polling)
	if err := polling.Start(); err != nil {
		return server.explain(err)
	}
	defer polling.Stop()
	config.Ready(queueOf(origin))
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return server.explain(err)
	}
}

func (w *worker) register(registry sdkworker.Registry) {
	registry.RegisterWorkflowWithOptions(runCheckpoint, workflow.RegisterOptions{Name: checkpointWorkflow})
	registry.RegisterWorkflowWithOptions(runScheduled, workflow.RegisterOptions{Name: scheduledWorkflow})
	for name, function := range map[string]any{
		backupActivity: w.backup, stepActivity: w.step, listActivity: w.listTasks, taskActivity: w.doTask, finishActivity: w.finish,
	} {
		registry.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
}

// lakePool keeps a lake open for each slot, since opening one costs more than a small task.
type lakePool struct {
	open  func(context.Context) (*ducklake.Lake, error)
	slots chan *slot
}

type slot struct {
	lake   *ducklake.Lake
	opened time.Time
}

// longestOpen is the time after which a lake is opened anew, with the credentials that the machine has by then.
const longestOpen = 10 * time.Minute

func newLakePool(size int, open func(context.Context) (*ducklake.Lake, error)) *lakePool {
	p := &lakePool{open: open, slots: make(chan *slot, size)}
	for range size {
		p.slots <- &slot{}
	}
	return p
}

func (p *lakePool) use(ctx context.Context, do work) (report *maintenance.Report, err error) {
	var s *slot
	select {
	case s = <-p.slots:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { p.slots <- s }()
	if time.Since(s.opened) > longestOpen {
		s.close()
	}
	if s.lake == nil {
		if s.lake, err = p.openShared(ctx); err != nil {
			return nil, err
		}
		s.opened = time.Now()
	}
	report, err = do(s.lake)
	if err != nil && !errors.Is(err, problem.ErrBusy) { // its connections may be the cause
		s.close()
	}
	return report, err
}

// openShared checks the lake each time, since a mount can go away.
func (p *lakePool) openShared(ctx context.Context) (*ducklake.Lake, error) {
	lake, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := identify(ctx, lake); err != nil {
		return nil, errors.Join(err, lake.Close())
	}
	return lake, nil
}

// close waits for the activities that are still winding down.
func (p *lakePool) close() {
	for range cap(p.slots) {
		(<-p.slots).close()
	}
}

func (s *slot) close() {
	if s.lake != nil {
		_ = s.lake.Close() // A served catalog has nothing left to save.
	}
	s.lake = nil
}
