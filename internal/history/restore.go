package history

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Restore says what to take back to a snapshot.
type Restore struct {
	// Names are those of tables, views and macros, or globs. A table goes by the name that it had then, or else by the one it has now.
	Names []string
	// Schemas are taken back whole, as All does with the lake.
	Schemas []string
	// All takes back every table, view, macro and schema, and drops those made since.
	All bool
	To  int64
	// As names a new table for the old state of the one table given, which stays as it is.
	As string
}

func (r Restore) check() error {
	ways := slices.DeleteFunc([]bool{len(r.Names) > 0, len(r.Schemas) > 0, r.All}, func(given bool) bool { return !given })
	switch {
	case len(ways) != 1:
		return problem.Usage("a restore needs either tables, --schema or --all").Hint("for example: lakectl restore orders --to 42")
	case r.As != "" && len(r.Names) != 1:
		return errAsNeedsTable()
	}
	return nil
}

func errAsNeedsTable() error {
	return problem.Usage("--as takes exactly one table").Hint("restore the others by themselves")
}

// PlanRestore works out a restore and stages its rows. Where a table's columns are
// unchanged, only the rows that differ are written. Otherwise the table is replaced.
func PlanRestore(ctx context.Context, lake *ducklake.Lake, r Restore) (*Plan, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	if err := session.Of(lake).Catalog.CheckExtension("a restore", ""); err != nil {
		return nil, err
	}
	w, err := newWorkspaceAt(ctx, lake, r.To)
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
	chosen, err := r.choose(request)
	if err != nil {
		return err
	}
	for _, p := range chosen.tables {
		if err := r.w.horizons[p.source.ID].Refusal(r.Target); err != nil {
			return err
		}
	}
	if r.past, err = r.w.session.AttachLake(ctx, catalog.LakeMode{}); err != nil {
		return err
	}
	defer r.past.Close()
	for _, p := range chosen.tables {
		if err := r.planTable(ctx, p); err != nil {
			return err
		}
	}
	for _, object := range chosen.routines {
		r.planRoutine(object.routine, object.named)
	}
	if chosen.within != nil {
		r.planObjects(chosen.within)
	}
	r.first = append(r.drops, r.first...)
	return nil
}

func (r *restorer) presentNamed(name catalog.Table) *definition.Table {
	for _, version := range r.w.versions() {
		if version.Covers(r.w.latest) && version.HasNameOf(name) {
			table, _ := r.w.history.At(version.ID, r.w.latest)
			return &table
		}
	}
	return nil
}

// onlyRenamed returns what a table is now, if it has only been renamed, and neither name is wanted by another. It is renamed back.
func (r *restorer) onlyRenamed(source definition.Table, sources []definition.Table) *definition.Table {
	now, lives := r.w.history.At(source.ID, r.w.latest)
	if !lives || now.SchemaID != source.SchemaID {
		return nil
	}
	unaltered := sameColumns(source, now) && len(alterations(now, source)) == 0
	oldNameTaken := r.objects.hasView(source.Table, r.w.latest)
	newNameWanted := slices.ContainsFunc(sources, func(t definition.Table) bool { return t.HasNameOf(now.Table) })
	if !unaltered || oldNameTaken || newNameWanted {
		return nil
	}
	return &now
}

// pairAll pairs the tables of some schemas, and drops those made since.
func (r *restorer) pairAll(within func(catalog.SchemaPath) bool) []pair {
	var pairs []pair
	sources := slices.DeleteFunc(r.w.tablesAt(r.Target), func(t definition.Table) bool { return !within(t.Schema) })
	kept := map[int64]bool{}
	for _, source := range sources {
		p := pair{source: source, name: source.Table, present: r.presentNamed(source.Table)}
		if p.present == nil {
			p.present = r.onlyRenamed(source, sources)
		}
		pairs = append(pairs, p)
		if p.present != nil {
			kept[p.present.ID] = true
		}
	}
	for _, table := range r.w.tablesAt(r.w.latest) {
		if within(table.Schema) && !kept[table.ID] {
			r.drops = append(r.drops, "DROP TABLE "+table.SQL())
			r.Steps = append(r.Steps, Step{Object: table.String(), Type: "table", Action: "drop"})
		}
	}
	return pairs
}
