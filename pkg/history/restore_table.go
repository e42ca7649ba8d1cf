package history

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
)

func (r *restorer) planTable(ctx context.Context, p pair) error {
	wanted := p.source
	wanted.Schema, wanted.Name = p.name.Schema, p.name.Name
	step, work := Step{Object: wanted.String(), Type: "table"}, tableWork{table: wanted}
	at := fmt.Sprintf(" AT (VERSION => %d)", r.Target)
	var err error
	if p.present != nil {
		step.Details = definition.Diff(*p.present, wanted)
	}
	if p.present != nil && sameColumns(p.source, *p.present) {
		err = r.planDifference(ctx, *p.present, &step, &work)
	} else {
		err = r.planWhole(ctx, p, at, &step, &work)
	}
	if err != nil {
		return err
	}
	if step.Action != "none" {
		if work.want, err = digest(ctx, r.past, p.source, at); err != nil {
			return err
		}
		r.tables = append(r.tables, work)
	}
	r.Steps = append(r.Steps, step)
	return nil
}

// planDifference keeps the table, and takes back the rows that differ.
func (r *restorer) planDifference(ctx context.Context, present definition.Table, step *Step, work *tableWork) error {
	wanted, since := work.table, span{r.Target, r.w.latest}
	touched, err := r.w.touchedRows(ctx, present, since)
	if err != nil {
		return err
	}
	net, err := r.w.stageNet(ctx, endpoints(touched, since), each(present.Columns, datafile.Name))
	if err != nil {
		return err
	}
	if err := r.w.takeBack(ctx, net, step, work); err != nil {
		return err
	}
	// Rows go first: the extension crashes on an insert after RESET PARTITIONED BY in one transaction.
	work.table.Name, work.after = present.Name, alterations(present, wanted)
	if present.Name != wanted.Name {
		work.after = append(work.after, "ALTER TABLE "+present.SQL()+" RENAME TO "+engine.Ident(wanted.Name))
	}
	if len(work.after) > 0 {
		step.Action = "update"
	}
	return nil
}

// planWhole makes a new table. Its rows are staged first: a transaction that has changed a table misreads that table's past.
func (r *restorer) planWhole(ctx context.Context, p pair, at string, step *Step, work *tableWork) (err error) {
	values := each(p.source.Columns, func(c catalog.Column) string { return byName(c) + " AS " + datafile.Name(c) })
	if work.insert, err = r.w.stage(ctx, r.past, "SELECT "+values+" FROM "+p.source.SQL()+at); err != nil {
		return err
	}
	if err := r.past.Get(ctx, "SELECT count(*) FROM "+work.insert, &step.RowsAdded); err != nil {
		return err
	}
	step.Action, work.before, work.optionsFrom = "create", creation(work.table), catalog.Some(p.source.ID)
	if p.present == nil {
		return nil
	}
	step.Action, r.drops = "replace", append(r.drops, "DROP TABLE "+p.present.SQL())
	present, err := r.w.lake.Describe(ctx, p.present.String(), nil)
	if err != nil {
		return err
	}
	// A table that an earlier restore put in the source's place may be what is wanted already.
	if step.RowsRemoved = present.Rows; len(step.Details) > 0 || step.RowsAdded != present.Rows ||
		each(p.source.Columns, byName) != each(p.present.Columns, byName) {
		return nil
	}
	then, err := digest(ctx, r.past, p.source, at)
	if err != nil {
		return err
	}
	now, err := digest(ctx, r.past, *p.present, "")
	if now == then {
		*step, r.drops = Step{Object: step.Object, Type: step.Type, Action: "none"}, r.drops[:len(r.drops)-1]
	}
	return err
}
