package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// mostConflicts is how often a table is planned again before it is left for the next run.
const mostConflicts = 4

// mostRounds ends a run on a table whose every plan leads to another. Clustering a very large one may take more.
const mostRounds = 256

// Status is what became of a table's work. maintenance.Status says what each means.
type Status string

// The statuses.
const (
	Done     Status = "done"
	Skipped  Status = "skipped"
	Deferred Status = "deferred"
	Busy     Status = "busy"
	Failed   Status = "failed"
)

// Outcome is a table's part in a step.
type Outcome struct {
	Table   string
	Status  Status
	Work    plan.Work
	Reasons []string
	// Err is the first failure.
	Err error
}

// table is one's progress through a step.
type table struct {
	Outcome
	plan              plan.Tasks
	conflicts, rounds int
	// conflicted is about the present round. stopped is for good.
	conflicted, stopped bool
}

// start gives the table a plan.
func (t *table) start(tasks plan.Tasks) {
	t.plan = tasks
	t.Reasons = tasks.Reasons
	if len(tasks.Tasks) > 0 {
		t.Status = Deferred // until it is reached
	}
}

// stop ends the work on a table short of done.
func (t *table) stop(status Status, format string, args ...any) {
	t.Status = status
	t.stopped = true
	t.Reasons = append(slices.Clone(t.plan.Reasons), fmt.Sprintf(format, args...))
}

// fail records why a task was not committed.
func (t *table) fail(err error) {
	switch {
	case errors.Is(err, problem.ErrConflict):
		t.conflicted = true
	case t.Status == Failed:
	case errors.Is(err, problem.ErrBusy):
		t.stop(Deferred, "%v", err)
	default:
		t.stop(Failed, "%v", err)
		t.Err = err
	}
}

// endRound reports whether a conflict calls for a new plan.
func (t *table) endRound() (conflicted bool) {
	conflicted = t.conflicted
	t.conflicted = false
	t.rounds++
	if conflicted {
		t.conflicts++
	}
	switch {
	case t.stopped:
	case t.conflicts >= mostConflicts:
		t.stop(Deferred, "writers kept changing its rows")
	case t.rounds >= mostRounds:
		t.stop(Deferred, "the rest is left for the next run, after %d passes", t.rounds)
	case !conflicted:
		t.Status = Done
	}
	return conflicted
}
