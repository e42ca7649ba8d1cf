// Package maintenance keeps a lake small and fast: it flushes inlined rows,
// expires snapshots, compacts files and deletes those that nothing needs.
//
// Whenever it runs, races or is killed, every retained snapshot keeps its rows
// and row ids, no committed write is lost, and no file is deleted that the lake
// needs or does not own. docs/maintenance.md has the promise in full.
package maintenance

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Step is one kind of maintenance.
type Step string

// The steps, in the order in which a checkpoint runs them.
const (
	// Retention deletes the rows that are older than their table's rule allows. See [PlanRetention].
	Retention Step = "retention"
	// Flush moves inlined rows and deletes from the catalog to Parquet files.
	Flush Step = "flush"
	// Expire forgets old snapshots, and queues the files that only they needed.
	Expire Step = "expire"
	// Compact merges small files and rewrites those with many deletes.
	Compact Step = "compact"
	// Cleanup deletes queued files, and orphans if asked to.
	Cleanup Step = "cleanup"
)

var allSteps = []Step{Retention, Flush, Expire, Compact, Cleanup}

// PlanStep works out what one step is to do, and changes nothing. For a preview the lake may be read-only.
//
// Apply expires and deletes nothing that the plan did not name, and less if something has come to need it since.
// Its error is [ducklake.ErrPartial] if some tables failed, and [ducklake.ErrBusy] if other runs held all the work.
// It is [ducklake.ErrConflict] if the lake's retention or grace period has changed since the plan.
func PlanStep(ctx context.Context, lake *ducklake.Lake, step Step, options Options) (ducklake.Plan[Report], error) {
	job, err := newJob(ctx, session.Of(lake), string(step), []Step{step}, options)
	if err != nil {
		return nil, err
	}
	work, err := job.plan(ctx, step)
	if err != nil {
		return nil, err
	}
	return &stepPlan{job, work}, nil
}

// PlanCheckpoint checks the options for a run of all steps but those in options.Skip, with orphans included.
//
// Apply plans each step when the one before it is done. A step or a table that fails does not stop the others,
// and errors are as for [PlanStep]. Preview plans each step on the lake as it is, so it cannot count what one leaves for the next.
func PlanCheckpoint(ctx context.Context, lake *ducklake.Lake, options Options) (ducklake.Plan[Report], error) {
	plan, err := planCheckpoint(ctx, session.Of(lake), options, nil)
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// planCheckpoint covers only some of the selected tables, unless that is nil.
func planCheckpoint(ctx context.Context, s *session.Session, options Options, only []int64) (*checkpointPlan, error) {
	options.Orphans, options.only = true, only
	steps := options.Steps()
	job, err := newJob(ctx, s, "checkpoint", steps, options)
	if err != nil {
		return nil, err
	}
	if err := job.checkNames(ctx, slices.Contains(steps, Expire)); err != nil {
		return nil, err
	}
	return &checkpointPlan{job, steps}, nil
}

// Checkpoint is the short way to apply [PlanCheckpoint].
func Checkpoint(ctx context.Context, lake *ducklake.Lake, options Options) (*Report, error) {
	plan, err := PlanCheckpoint(ctx, lake, options)
	if err != nil {
		return nil, err
	}
	return plan.Apply(ctx)
}
