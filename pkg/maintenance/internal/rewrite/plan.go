// Package rewrite takes a flush or a compaction through its stages: read, plan, write, verify, commit.
package rewrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// Step is a flush or a compaction.
type Step struct {
	// Name stands in its snapshots' extra info.
	Name string
	// plan takes in nothing that was committed after the snapshot upTo.
	plan func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]plan.Tasks, error)
	// repeats means that a table is planned again when it is done, since what was merged may be merged further.
	repeats bool
	message func(plan.Work) string
}

// Flush moves inlined rows and deletes to files.
func Flush() Step {
	return Step{Name: "flush", plan: planFlush, message: func(work plan.Work) string {
		return fmt.Sprintf("Flush %s and %s", units.Plural(work.Rows, "inlined row"), units.Plural(work.Deletes, "delete"))
	}}
}

func planFlush(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]plan.Tasks, error) {
	states, err := read.ForFlush(ctx, tx, tables, upTo)
	if err != nil {
		return nil, err
	}
	plans := make([]plan.Tasks, len(states))
	for i, s := range states {
		plans[i] = plan.FlushTable(s.Table, s.Inlined, s.Files)
	}
	return plans, nil
}

// Compaction merges small files, and rewrites those with many deletes.
func Compaction(policy catalog.Policy) Step {
	return Step{
		Name:    "compact",
		repeats: true,
		plan: func(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, upTo int64) ([]plan.Tasks, error) {
			states, err := read.ForCompaction(ctx, tx, tables, upTo, policy)
			if err != nil {
				return nil, err
			}
			return planCompaction(states), nil
		},
		message: func(work plan.Work) string { return "Compact " + units.Plural(work.FilesReplaced, "file") },
	}
}

func planCompaction(states []read.TableState) (plans []plan.Tasks) {
	for _, s := range states {
		if s.Followed {
			reason := fmt.Sprint("it still follows the table that it was migrated from; end that with ", remedy.FinishImport)
			plans = append(plans, plan.Tasks{Table: s.Table, Reasons: []string{reason}})
			continue
		}
		if tasks := plan.Compact(s.Table, s.Files, s.Policy); len(tasks.Tasks)+len(tasks.Reasons) > 0 {
			plans = append(plans, tasks)
		}
	}
	slices.SortStableFunc(plans, func(a, b plan.Tasks) int { return plan.WorstFirst(a.Estimate(), b.Estimate()) })
	return plans
}

// Plan is the work of a step.
type Plan struct {
	Tables []plan.Tasks
	step   Step
	upTo   int64
}

// Plan reads the selected tables and plans them. It changes nothing.
func (s Step) Plan(ctx context.Context, c *catalog.Catalog, selection read.Selection) (*Plan, error) {
	return catalog.Get(ctx, c, func(tx *catalog.Tx) (*Plan, error) {
		latest, err := tx.Snapshots().Latest(ctx)
		if err != nil {
			return nil, err
		}
		p := &Plan{step: s, upTo: latest.ID}
		tables, err := selection.Tables(ctx, tx)
		if err != nil || len(tables) == 0 {
			return p, err
		}
		p.Tables, err = s.plan(ctx, tx, tables, p.upTo)
		return p, err
	})
}

// replan plans some of the tables again, as they are now.
func (p *Plan) replan(ctx context.Context, c *catalog.Catalog, chosen func(table int64) bool) ([]plan.Tasks, error) {
	return catalog.Get(ctx, c, func(tx *catalog.Tx) ([]plan.Tasks, error) {
		tables, err := tx.Tables().At(ctx, catalog.Present)
		if err != nil {
			return nil, err
		}
		tables = slices.DeleteFunc(tables, func(t catalog.Table) bool { return !chosen(t.ID) })
		if len(tables) == 0 {
			return nil, nil
		}
		return p.step.plan(ctx, tx, tables, p.upTo)
	})
}
