package history

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// sampledRows is how many of the rows that a table gained, and of those that it lost, a dry run shows.
const sampledRows = 5

// Difference is how one object differs between two snapshots. Rows go by their content.
type Difference struct {
	Step
	// RowsUpdated of the rows added and removed are the two versions of one row.
	RowsUpdated int64
	// Added and Removed are the first of those rows, in a dry run.
	Added, Removed resultset.Sample
	// OldSQL and NewSQL define a view or a macro, at the ends at which it exists.
	OldSQL, NewSQL string
	// Unread is why a table's rows could not be compared, if they could not.
	Unread error
}

// comparison holds one snapshot against an earlier one.
type comparison struct {
	w *workspace
	span
	// namesFirst compares a table with the one that had its name, even if either has been renamed.
	namesFirst bool
	sampled    bool
	// written has the tables that a snapshot of the span has inserted into or deleted from. It is nil if one has expired.
	written map[int64]bool
	found   []Difference
}

// Diff returns the objects that differ between two snapshots. If it cannot compare the rows of
// some tables, as their history is shorter than the lake's, it returns all else with [ducklake.ErrPartial].
func Diff(ctx context.Context, lake *ducklake.Lake, from, to int64) ([]Difference, error) {
	if err := checkOrder(from, to); err != nil {
		return nil, err
	}
	w, err := newWorkspaceAt(ctx, lake, from, to)
	if err != nil {
		return nil, err
	}
	defer w.close()
	c := &comparison{w: w, span: span{from, to}, namesFirst: true}
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	for _, d := range c.found {
		if d.Unread != nil {
			return c.found, problem.New("not all rows were compared: %v", d.Unread).
				Hint("%s", problem.HintOf(d.Unread)).Kind(problem.ErrPartial)
		}
	}
	return c.found, nil
}

func checkOrder(from, to int64) error {
	if from > to {
		return problem.Usage("snapshot %d comes after snapshot %d", from, to).Hint("give the earlier one first")
	}
	return nil
}

// differencesSince returns what a dry run has changed in its copy of a lake.
func differencesSince(ctx context.Context, lake *ducklake.Lake, since int64) ([]Difference, error) {
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	defer w.close()
	c := &comparison{w: w, span: span{since, w.latest}, sampled: true}
	err = c.run(ctx)
	return c.found, err
}

func (c *comparison) run(ctx context.Context) error {
	if err := c.findWritten(ctx); err != nil {
		return err
	}
	objects, err := c.w.loadObjects(ctx)
	if err != nil {
		return err
	}
	c.addSchemas(objects)
	if err := c.addTables(ctx); err != nil {
		return err
	}
	c.addRoutines(objects)
	return nil
}

func (c *comparison) findWritten(ctx context.Context) error {
	written, complete := map[int64]bool{}, true
	err := c.w.readLog(ctx, c.span, func(entry catalog.LogEntry) {
		complete = complete && entry.ExpiredBefore == 0
		for _, change := range entry.Changes {
			if table, ok := entry.RowsChanged(change); ok {
				written[table] = true
			}
		}
	})
	if complete {
		c.written = written
	}
	return err
}

func (c *comparison) addSchemas(o objects) {
	for _, schema := range o.schemas {
		step := Step{Object: schema.Name.String(), Type: "schema"}
		switch {
		case schema.Covers(c.upTo) && !o.hasSchema(schema.Name, c.after):
			step.Action = "create"
		case schema.Covers(c.after) && !o.hasSchema(schema.Name, c.upTo):
			step.Action = "drop"
		default:
			continue
		}
		c.found = append(c.found, Difference{Step: step})
	}
}

func (c *comparison) addRoutines(o objects) {
	for _, object := range o.routines {
		step := object.step()
		old, existed := o.find(object, c.after)
		present, exists := o.find(object, c.upTo)
		switch {
		case object.Covers(c.after) && !exists:
			step.Action = "drop"
		case !object.Covers(c.upTo):
			continue
		case !existed:
			step.Action = "create"
		case old.body != object.body:
			step.Action = "replace"
		case c.w.history.Comment(old.ID, c.after) != c.w.history.Comment(object.ID, c.upTo):
			step.Action, step.Details = "update", []string{"changed the comment"}
		default:
			continue
		}
		c.found = append(c.found, Difference{Step: step, OldSQL: old.text, NewSQL: present.text})
	}
}
