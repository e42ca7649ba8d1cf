package rewrite

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// Why an assigned task is stale.
const (
	staleGone     = "whose files have been replaced or deleted since"
	staleRepeated = "whose files an earlier task has too"
	staleApart    = "whose files may not be merged as the table is now"
	staleFollowed = "while the table still follows the one that it was migrated from"
)

// assignment is compactions that another process has chosen. They are checked again whenever their table is read.
type assignment struct {
	byTable map[int64][]*assigned
	planned map[*plan.Compaction]*assigned
}

type assigned struct {
	plan.Choice
	// status is "" while it has yet to be done. why goes with Skipped and Busy.
	status Status
	why    string
}

// PlanChosen is [Step.Plan] for compactions that an earlier plan has chosen. It reads only their own files.
// check runs in the same transaction, and may refuse them.
func PlanChosen(ctx context.Context, c *catalog.Catalog, choices []plan.Choice, check func(*catalog.Tx) error) (*Plan, error) {
	a := &assignment{byTable: map[int64][]*assigned{}, planned: map[*plan.Compaction]*assigned{}}
	for _, choice := range choices {
		a.byTable[choice.Table] = append(a.byTable[choice.Table], &assigned{Choice: choice})
	}
	p := &Plan{step: compaction(), assignment: a}
	p.step.read, p.step.plan = a.read, a.plan
	if len(choices) == 0 {
		return p, nil
	}
	states, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]read.TableState, error) {
		if err := check(tx); err != nil {
			return nil, err
		}
		tables, err := tx.Tables().WithIDs(ctx, slices.Sorted(maps.Keys(a.byTable)))
		if err != nil {
			return nil, err
		}
		return a.read(ctx, tx, tables, catalog.Present)
	})
	if err != nil {
		return nil, err
	}
	for id, tasks := range a.byTable {
		if !slices.ContainsFunc(states, func(s read.TableState) bool { return s.Table.ID == id }) {
			skipOpen(tasks)
		}
	}
	p.Tables, err = a.plan(ctx, states)
	return p, err
}

// skipOpen is for the tasks of a table that has been dropped.
func skipOpen(tasks []*assigned) {
	for _, task := range tasks {
		if task.status == "" {
			task.status, task.why = Skipped, staleGone
		}
	}
}

func (a *assignment) read(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, _ int64) ([]read.TableState, error) {
	files := map[int64][]int64{}
	for _, t := range tables {
		for _, task := range a.byTable[t.ID] {
			if task.status == "" {
				files[t.ID] = append(files[t.ID], task.Files...)
			}
		}
	}
	return read.ForTasks(ctx, tx, tables, files)
}

func (a *assignment) plan(_ context.Context, states []read.TableState) ([]plan.Tasks, error) {
	plans := make([]plan.Tasks, len(states))
	for i, s := range states {
		present := make(map[int64]*catalog.FileState, len(s.Files))
		for j, file := range s.Files {
			if file.TableID != s.Table.ID {
				return nil, problem.Usage("a task for %s names the file %d, which is another table's", s.Table, file.ID).
					Hint("nothing was done; plan the tasks again, and pass them on unchanged")
			}
			present[file.ID] = &s.Files[j]
		}
		plans[i].Table = s.Table
		taken := map[int64]bool{}
		for _, task := range a.byTable[s.Table.ID] {
			if task.status != "" {
				continue
			}
			planned, stale := task.recheck(s, present, taken)
			if stale != "" {
				task.status, task.why = Skipped, stale
				continue
			}
			a.planned[planned.Compaction] = task
			plans[i].Tasks = append(plans[i].Tasks, planned)
		}
		plans[i].Reasons = a.reasons(s.Table.ID)
	}
	return plans, nil
}

// recheck adds the task's files to those that are taken, or says why it is stale.
func (task *assigned) recheck(s read.TableState, present map[int64]*catalog.FileState, taken map[int64]bool) (_ plan.Task, stale string) {
	files := make([]catalog.FileState, len(task.Files))
	for i, id := range task.Files {
		if present[id] == nil {
			return plan.Task{}, staleGone
		}
		if taken[id] {
			return plan.Task{}, staleRepeated
		}
		files[i] = *present[id]
	}
	if s.Followed {
		return plan.Task{}, staleFollowed
	}
	planned, allowed := plan.Recheck(s.Table, files, task.Choice)
	if !allowed {
		return plan.Task{}, staleApart
	}
	for _, id := range task.Files {
		taken[id] = true
	}
	return planned, ""
}

// settle records what became of a task. Like conclude, it does nothing in a plan that has no assignment.
func (a *assignment) settle(task plan.Task, status Status, why string) {
	if a != nil {
		a.planned[task.Compaction].status = status
		a.planned[task.Compaction].why = why
	}
}

// conclude lets a table's outcome tell of the tasks that were left out.
func (a *assignment) conclude(t *table) {
	if a == nil || t.stopped || t.Status == Deferred {
		return
	}
	tasks := a.byTable[t.plan.Table.ID]
	skipOpen(tasks)
	t.Reasons = a.reasons(t.plan.Table.ID)
	if slices.ContainsFunc(tasks, func(task *assigned) bool { return task.status == Busy }) {
		t.Status = Busy
	} else if t.Work.Snapshots == 0 {
		t.Status = Skipped
	}
}

func (a *assignment) reasons(table int64) (reasons []string) {
	counts := map[string]int64{}
	for _, task := range a.byTable[table] {
		if task.why != "" {
			counts[task.why]++
		}
	}
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, "skipped "+units.Plural(counts[why], "task")+" "+why)
	}
	return reasons
}

// Counts says how many tasks of a plan from [PlanChosen] are Done, Skipped or Busy. The others count under "".
func (p *Plan) Counts() map[Status]int64 {
	counts := map[Status]int64{}
	for _, tasks := range p.assignment.byTable {
		for _, task := range tasks {
			counts[task.status]++
		}
	}
	return counts
}
