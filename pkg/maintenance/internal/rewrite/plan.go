// Package rewrite takes a flush or a compaction through its stages: read, plan, write, verify, commit.
package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/survey"
)

// Step is a flush or a compaction.
type Step struct {
	// Name stands in its snapshots' extra info.
	Name string
	// UpTo, unless it is 0, leaves out what was committed after that snapshot.
	UpTo int64
	// read takes in nothing that was committed after the snapshot upTo.
	read func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]read.TableState, error)
	// plan runs when that transaction has ended, and so may look into files.
	plan func(ctx context.Context, states []read.TableState) ([]plan.Tasks, error)
	// repeats means that a table is planned again when it is done, since what was merged may be merged further.
	repeats bool
	// besideTasks means that it leases a table even if others are doing single tasks on it, which may go on for hours.
	besideTasks bool
	// leastPerCommit small tasks share a commit. A flush has fewer, since its commit grows with them and is done beside the next ones.
	leastPerCommit int
	message        func(plan.Work) string
}

const joinMessage = "Join delete files"

// Flush moves inlined rows and deletes to files.
func Flush() Step {
	message := func(work plan.Work) string {
		if work.Rows+work.Deletes == 0 {
			return joinMessage
		}
		return fmt.Sprintf("Flush %s and %s", units.Plural(work.Rows, "inlined row"), units.Plural(work.Deletes, "delete"))
	}
	return Step{Name: "flush", read: read.ForFlush, plan: planFlush, besideTasks: true, leastPerCommit: 64, message: message}
}

// FlushDeletes is [Flush] for deletes alone.
func FlushDeletes() Step {
	step := Flush()
	step.read = read.ForFlushOfDeletes
	step.message = func(plan.Work) string { return joinMessage }
	return step
}

func planFlush(_ context.Context, states []read.TableState) ([]plan.Tasks, error) {
	plans := make([]plan.Tasks, len(states))
	for i, s := range states {
		plans[i] = plan.FlushTable(s.Table, s.Inlined, s.Files)
	}
	return plans, nil
}

// Compaction merges small files, and rewrites those with many deletes, or changes the layout.
func Compaction(policy catalog.Policy, surveyor *survey.Surveyor) Step {
	step := compaction()
	step.repeats = true
	step.read = func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]read.TableState, error) {
		return read.ForCompaction(ctx, tx, tables, upTo, policy, plan.Goal{Rewrite: surveyor.Rewrite, Cluster: surveyor.Cluster})
	}
	step.plan = func(ctx context.Context, states []read.TableState) ([]plan.Tasks, error) {
		if err := surveyor.Fill(ctx, states); err != nil {
			return nil, err
		}
		return planCompaction(states), nil
	}
	return step
}

func compaction() Step {
	message := func(work plan.Work) string { return "Compact " + units.Plural(work.FilesReplaced, "file") }
	return Step{Name: "compact", leastPerCommit: 128, message: message}
}

func planCompaction(states []read.TableState) (plans []plan.Tasks) {
	for _, s := range states {
		if s.Followed {
			reason := fmt.Sprint("it still follows the table that it was migrated from; end that with ", remedy.FinishImport)
			plans = append(plans, plan.Tasks{Table: s.Table, Reasons: []string{reason}})
			continue
		}
		if tasks := plan.Compact(s.Table, s.Files, s.Policy, s.Goal); len(tasks.Tasks)+len(tasks.Reasons) > 0 {
			plans = append(plans, tasks)
		}
	}
	slices.SortStableFunc(plans, func(a, b plan.Tasks) int { return plan.WorstFirst(a.Estimate(), b.Estimate()) })
	return plans
}

// Plan is the work of a step.
type Plan struct {
	Tables []plan.Tasks
	// Latest is the snapshot that was the newest when the tables were read.
	Latest catalog.Snapshot
	step   Step
	upTo   int64
	// assignment is set if the tasks were chosen by another process.
	assignment *assignment
}

// Plan reads the selected tables and plans them. It changes nothing.
func (s Step) Plan(ctx context.Context, c *catalog.Catalog, selection read.Selection) (*Plan, error) {
	p := &Plan{step: s}
	states, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]read.TableState, error) {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return nil, err
		}
		p.Latest = latest
		p.upTo = cmp.Or(s.UpTo, latest.ID)
		tables, err := selection.Tables(ctx, tx)
		if err != nil || len(tables) == 0 {
			return nil, err
		}
		return s.read(ctx, tx, tables, p.upTo)
	})
	if err != nil {
		return nil, err
	}
	p.Tables, err = s.plan(ctx, states)
	return p, err
}

// replan plans some of the tables again, as they are now.
func (p *Plan) replan(ctx context.Context, c *catalog.Catalog, chosen func(table int64) bool) ([]plan.Tasks, error) {
	states, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]read.TableState, error) {
		tables, err := tx.Tables().At(ctx, catalog.Present)
		if err != nil {
			return nil, err
		}
		tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return !chosen(t.ID) })
		if len(tables) == 0 {
			return nil, nil
		}
		return p.step.read(ctx, tx, tables, p.upTo)
	})
	if err != nil {
		return nil, err
	}
	return p.step.plan(ctx, states)
}
