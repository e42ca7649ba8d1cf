package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Restore says what to take back to a snapshot.
type Restore struct {
	// Tables go by the names that they had then, or else by those that they have now.
	Tables []string
	// All takes back every table, view, macro and schema, and drops those made since.
	All bool
	To  int64
	// As names a new table for the old state of the one table given, which stays as it is.
	As string
}

// PlanRestore works out a restore and stages its rows. Where a table's columns are
// unchanged, only the rows that differ are written. Otherwise the table is replaced.
func PlanRestore(ctx context.Context, lake *ducklake.Lake, r Restore) (*Plan, error) {
	switch {
	case r.All == (len(r.Tables) > 0):
		return nil, problem.Usage("a restore needs either tables or --all").Hint("for example: lakectl restore orders --to 42")
	case r.As != "" && len(r.Tables) != 1:
		return nil, problem.Usage("--as takes exactly one table").Hint("restore the others by themselves")
	}
	if _, err := lake.Resolve(ctx, fmt.Sprint(r.To)); err != nil {
		return nil, err
	}
	w, err := newWorkspace(ctx, lake)
	if err != nil {
		return nil, err
	}
	planner := &restorer{Plan: &Plan{Target: r.To, w: w, wholeLake: r.All}}
	if err := planner.plan(ctx, r); err != nil {
		w.close()
		return nil, err
	}
	return planner.Plan, nil
}

type restorer struct {
	*Plan
	past    *engine.Conn // to the attached lake
	objects objects
	// drops come before everything else, to free their names.
	drops []string
}

// pair is a table as it was and as it should be named, and the table that it takes the place of, if any.
type pair struct {
	source  definition.Table
	name    catalog.Table
	present *definition.Table
}

func (r *restorer) plan(ctx context.Context, request Restore) (err error) {
	if r.objects, err = r.w.loadObjects(ctx); err != nil {
		return err
	}
	var pairs []pair
	if request.All {
		pairs, r.message = r.pairAll(), fmt.Sprintf("Restore the lake to snapshot %d", r.Target)
	} else if pairs, err = r.pairNamed(request); err != nil {
		return err
	}
	if r.past, err = r.w.session.AttachLake(ctx, catalog.LakeMode{}); err != nil {
		return err
	}
	defer r.past.Close()
	for _, p := range pairs {
		if err := r.planTable(ctx, p); err != nil {
			return err
		}
	}
	if request.All {
		r.planObjects()
	}
	r.first = append(r.drops, r.first...)
	return nil
}

func (r *restorer) tablesAt(snapshot int64) []definition.Table {
	var tables []definition.Table
	for _, version := range r.w.versions() {
		if version.Covers(snapshot) {
			table, _ := r.w.history.At(version.ID, snapshot)
			tables = append(tables, table)
		}
	}
	return tables
}

func (r *restorer) presentNamed(name catalog.Table) *definition.Table {
	for _, version := range r.w.versions() {
		if version.Covers(r.w.latest) && strings.EqualFold(version.String(), name.String()) {
			table, _ := r.w.history.At(version.ID, r.w.latest)
			return &table
		}
	}
	return nil
}

func (r *restorer) pairAll() []pair {
	var pairs []pair
	sources, kept := r.tablesAt(r.Target), map[int64]bool{}
	for _, source := range sources {
		p := pair{source: source, name: source.Table, present: r.presentNamed(source.Table)}
		// A table that was only renamed is renamed back, if neither name is wanted by another.
		if same, lives := r.w.history.At(source.ID, r.w.latest); lives && p.present == nil && same.SchemaID == source.SchemaID &&
			!r.objects.hasView(source.Table, r.w.latest) && sameColumns(source, same) && len(alterations(same, source)) == 0 &&
			!slices.ContainsFunc(sources, func(t definition.Table) bool { return strings.EqualFold(t.String(), same.String()) }) {
			p.present = &same
		}
		if pairs = append(pairs, p); p.present != nil {
			kept[p.present.ID] = true
		}
	}
	for _, table := range r.tablesAt(r.w.latest) {
		if !kept[table.ID] {
			r.drops = append(r.drops, "DROP TABLE "+table.SQL())
			r.Steps = append(r.Steps, Step{Object: table.String(), Type: "table", Action: "drop"})
		}
	}
	return pairs
}

func (r *restorer) pairNamed(request Restore) ([]pair, error) {
	var pairs []pair
	var names []string
	for _, text := range request.Tables {
		name, err := definition.FindAmong(r.w.versions(), text, r.Target)
		if now, laterErr := definition.FindAmong(r.w.versions(), text, r.w.latest); errors.Is(err, problem.ErrNotFound) && laterErr == nil {
			if _, existed := r.w.history.At(now.ID, r.Target); existed {
				name, err = now, nil
			}
		}
		if schema, view, _ := definition.SplitName(text); err != nil && r.objects.hasView(catalog.Table{Schema: cmp.Or(schema, "main"), Name: view}, r.Target) {
			return nil, problem.New("%s is a view, not a table", text).Hint("`lakectl describe %s --at %d` shows its query, and --all restores views too", text, r.Target)
		} else if err != nil {
			return nil, err
		}
		source, _ := r.w.history.At(name.ID, r.Target)
		if request.As != "" {
			schema, table, err := definition.SplitName(request.As)
			if err != nil {
				return nil, err
			}
			if name = (catalog.Table{Schema: cmp.Or(schema, name.Schema), Name: table}); r.presentNamed(name) != nil {
				return nil, problem.New("there is already a table %s", name).Hint("give --as a new name")
			}
		}
		if r.objects.hasView(name, r.w.latest) {
			return nil, problem.New("%s is a view now", name).Hint("drop the view, or give --as a new name")
		}
		if !slices.Contains(names, name.String()) {
			pairs, names = append(pairs, pair{source: source, name: name, present: r.presentNamed(name)}), append(names, name.String())
			r.needSchema(name.Schema)
		}
	}
	r.message = fmt.Sprintf("Restore %s to snapshot %d", strings.Join(names, ", "), r.Target)
	if request.As != "" {
		r.message = fmt.Sprintf("Restore %s of snapshot %d as %s", pairs[0].source, r.Target, names[0])
	}
	return pairs, nil
}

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

// takeBack plans to remove the staged rows that were added, and to insert the others.
func (w *workspace) takeBack(ctx context.Context, staged string, step *Step, work *tableWork) error {
	err := w.conn.Get(ctx, fmt.Sprintf("SELECT count(*) FILTER (%[1]s), count(*) FILTER (NOT %[1]s) FROM %s", added, staged), &step.RowsRemoved, &step.RowsAdded)
	step.Action = "none"
	if step.RowsRemoved > 0 {
		step.Action, work.remove = "update", "(FROM "+staged+" WHERE "+added+")"
	}
	if step.RowsAdded > 0 {
		step.Action, work.insert = "update", "(FROM "+staged+" WHERE NOT "+added+")"
	}
	return err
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
