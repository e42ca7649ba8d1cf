package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// listOrder asks for the next batch, but for the tables that are left for the next checkpoint.
type listOrder struct {
	Request Request
	Without []string
}

type listing struct {
	Batch   batch
	Horizon maintenance.Horizon
	Report  *maintenance.Report
}

// taskOrder is one task, with what it needs of the request.
type taskOrder struct {
	Origin                           maintenance.Origin
	Task                             packedTask
	Rewrite, Cluster, DeleteExternal bool `json:",omitempty"`
	Horizon                          maintenance.Horizon
	Deadline                         time.Time `json:",omitzero"`
}

type work func(*ducklake.Lake) (*maintenance.Report, error)

// onOrigin first sees that the worker's catalog is still the one that was meant.
func onOrigin(ctx context.Context, origin maintenance.Origin, do work) work {
	return func(lake *ducklake.Lake) (*maintenance.Report, error) {
		if err := origin.Check(ctx, lake); err != nil {
			return nil, err
		}
		return do(lake)
	}
}

func (w *worker) backup(ctx context.Context, request Request) (outcome, error) {
	return w.attempt(ctx, onOrigin(ctx, request.Origin, func(lake *ducklake.Lake) (*maintenance.Report, error) {
		backup, err := lifecycle.PlanBackup(ctx, lake, *request.Backup)
		if err != nil {
			return nil, err
		}
		return nil, backup.Apply(ctx)
	}))
}

func (w *worker) step(ctx context.Context, request Request, step maintenance.Step) (outcome, error) {
	return w.attempt(ctx, onOrigin(ctx, request.Origin, func(lake *ducklake.Lake) (*maintenance.Report, error) {
		plan, err := maintenance.PlanStep(ctx, lake, step, request.Options)
		if err != nil {
			return nil, err
		}
		return plan.Apply(ctx)
	}))
}

func (w *worker) finish(ctx context.Context, request Request, earlier maintenance.Report) (outcome, error) {
	return w.attempt(ctx, onOrigin(ctx, request.Origin, func(lake *ducklake.Lake) (*maintenance.Report, error) {
		return maintenance.FinishCheckpoint(ctx, lake, request.Options, earlier)
	}))
}

func (w *worker) listTasks(ctx context.Context, order listOrder) (listed listing, _ error) {
	o, err := w.attempt(ctx, onOrigin(ctx, order.Request.Origin, func(lake *ducklake.Lake) (*maintenance.Report, error) {
		list, err := maintenance.ListTasks(ctx, lake, order.Request.Options)
		if err != nil {
			return nil, err
		}
		if len(list.MissingIndexes) > 0 {
			note(list.Report, addIndexes(ctx, lake))
		}
		tasks := slices.DeleteFunc(list.Tasks, func(task maintenance.Task) bool { return slices.Contains(order.Without, task.Table) })
		listed = listing{Batch: pack(tasks), Horizon: list.Horizon}
		return list.Report, nil
	}))
	if err == nil && o.Fault != nil {
		err = temporal.NewNonRetryableApplicationError(o.Fault.Message, o.Fault.Kind, nil, o)
	}
	listed.Report = o.Report
	return listed, err
}

// addIndexes returns a note on how that went. Tasks work without them, only more slowly.
func addIndexes(ctx context.Context, lake *ducklake.Lake) string {
	if err := session.Of(lake).Catalog.AddFileIndexes(ctx); err != nil {
		return fmt.Sprintf("Each task scans the catalog's rows of all files, since they could not be indexed: %v. "+
			"`lakectl compact --emit-tasks` prints the SQL for the catalog's owner to run.", err)
	}
	return "The catalog now has indexes on the ids of files, so that each task reads only its own rows."
}

// doTask gives an empty outcome for a task that has waited past the deadline.
func (w *worker) doTask(ctx context.Context, order taskOrder) (outcome, error) {
	if isPast(order.Deadline, time.Now()) {
		return outcome{}, nil
	}
	return w.attempt(ctx, func(lake *ducklake.Lake) (*maintenance.Report, error) {
		task, err := order.Task.unpack(order.Origin, order.Rewrite, order.Cluster)
		if err != nil {
			return nil, err
		}
		options := maintenance.Options{DeleteExternal: order.DeleteExternal, Horizon: order.Horizon}
		plan, err := maintenance.PlanTasks(ctx, lake, []maintenance.Task{task}, options)
		if err != nil {
			return nil, err
		}
		report, err := plan.Apply(ctx)
		if err == nil && report.Tasks.Stale > 0 && activity.GetInfo(ctx).Attempt > 1 {
			note(report, "A task was found stale on a later attempt. If an earlier one had done it, its files are not counted here.")
		}
		return report, err
	})
}

// attempt is the frame of every activity, and the only way from a worker into the history.
// An error asks Temporal for another attempt. A failure that is final is part of the outcome.
func (w *worker) attempt(ctx context.Context, do work) (outcome, error) {
	defer keepBeating(ctx)()
	report, err := w.lakes.use(ctx, do)
	if ctx.Err() != nil && err != nil {
		return outcome{}, ctx.Err()
	}
	info := activity.GetInfo(ctx)
	again := err != nil && int(info.Attempt) < attemptsFor(info, report, err)
	if report != nil {
		mask(report)
	}
	if !again {
		w.tell(info.ActivityType.Name, report, err)
		return outcome{report, faultOf(err)}, nil
	}
	return outcome{}, outcome{Fault: faultOf(causeOf(report, err))}.failure()
}

func (w *worker) tell(name string, report *maintenance.Report, err error) {
	switch {
	case report == nil && err != nil:
		w.Tell("", []maintenance.Failure{{Error: err.Error()}})
	case report == nil || name == listActivity:
	case name == finishActivity:
		w.Tell("a checkpoint, which "+cmp.Or(report.Summary(), "had nothing to do"), report.Failures)
	case name == taskActivity && report.Tasks != nil && report.Tasks.Done > 0:
		// Its report takes back the files of earlier passes, and so makes sense only in the sum.
		w.Tell("a task of "+report.Compact.Tables[0].Table, nil)
	default:
		w.Tell(report.Summary(), report.Failures)
	}
}

// attemptsFor says how often an activity that fails so is worth trying.
func attemptsFor(info activity.Info, report *maintenance.Report, err error) int {
	const aFew = 3
	isTask := info.ActivityType.Name == taskActivity
	switch {
	case errors.Is(err, problem.ErrPartial) && !isTask:
		// The rest of the step is done, and another attempt would not report it.
		return 1
	case errors.Is(err, problem.ErrBusy) && !isTask && info.Attempt == 1:
		// The lease is another run's. On a later attempt it may be that of a dead worker, and a task may meet a short flush.
		return 1
	case errors.Is(err, problem.ErrBusy):
		return mostAttempts
	}
	switch failure.Of(causeOf(report, err)) {
	case failure.Damaged, failure.NotFound:
		return 1
	case failure.Transient, failure.Conflict, failure.Denied:
		return mostAttempts
	}
	return aFew
}

// causeOf looks behind an error that only points to the report.
func causeOf(report *maintenance.Report, err error) error {
	if errors.Is(err, problem.ErrPartial) && report != nil && len(report.Failures) > 0 {
		return cmp.Or(report.Failures[0].Cause(), err)
	}
	return err
}

// keepBeating tells Temporal that the activity is alive. A cancellation arrives as the answer.
func keepBeating(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-beating.Done():
				return
			case <-ticker.C:
				activity.RecordHeartbeat(ctx)
			}
		}
	}()
	return stop
}
