package maintenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/rewrite"
)

// TaskList is one pass of a compaction. What it has merged may be merged further, so a scheduler lists again until no task is left.
type TaskList struct {
	// Tasks share no file. Those that gain most come first.
	Tasks []Task
	// Report is the dry run of the same work, and says why files are left.
	Report *Report
	// Horizon is for the [Options] of the later passes.
	Horizon Horizon
	// MissingIndexes has the SQL of indexes without which each task scans the catalog's rows of all files.
	// It is empty if the tasks are too few for that to matter.
	MissingIndexes []string
}

// Horizon is where the lake stood when a compaction in several passes began. Later passes leave
// newer rows, so that a writer cannot keep them going, and reports do not count the files in between.
type Horizon struct{ Snapshot, NextFileID int64 }

// manyTasks is how many it takes to be worth an index.
const manyTasks = 100

// ListTasks plans a compaction as tasks, for [PlanTasks] on any number of machines. The lake may be read-only.
func ListTasks(ctx context.Context, lake *ducklake.Lake, options Options) (*TaskList, error) {
	s := session.Of(lake)
	job, err := newJob(ctx, s, string(Compact), []Step{Compact}, options)
	if err != nil {
		return nil, err
	}
	job.progress(Progress{Step: Compact})
	step := rewrite.Compaction(job.policy, job.surveyor)
	step.UpTo = options.Horizon.Snapshot
	planned, err := step.Plan(ctx, s.Catalog, job.selection)
	if err != nil {
		return nil, err
	}
	origin, err := OriginOf(ctx, lake)
	if err != nil {
		return nil, err
	}
	list := &TaskList{Horizon: cmp.Or(options.Horizon, Horizon{planned.Latest.ID, planned.Latest.NextFileID})}
	for _, t := range planned.Tables {
		for _, task := range t.Tasks {
			list.Tasks = append(list.Tasks, Task{
				Version:  TaskVersion,
				Origin:   origin,
				TableID:  t.Table.ID,
				Files:    slices.Sorted(slices.Values(catalog.FileIDs(task.Compaction.Files))),
				Rewrite:  options.Rewrite,
				Cluster:  options.Cluster,
				FileSize: task.Compaction.FileSize,
				Table:    t.Table.String(),
				Bytes:    task.Estimate().BytesReplaced,
			})
		}
	}
	if list.Report, err = (&stepPlan{job, job.rewriteWork(Compact, planned)}).Preview(ctx); err != nil {
		return nil, err
	}
	if len(list.Tasks) < manyTasks {
		return list, nil
	}
	missing, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]catalog.Index, error) { return tx.Files().MissingIndexes(ctx) })
	for _, index := range missing {
		list.MissingIndexes = append(list.MissingIndexes, index.Statement)
	}
	return list, err
}
