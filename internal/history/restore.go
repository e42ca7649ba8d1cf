package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/tablename"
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
	if err := session.Of(lake).Catalog.CheckExtension("a restore", ""); err != nil {
		return nil, err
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
	pairs, err := r.pairTables(request)
	if err != nil {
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

func sameName(a, b catalog.Table) bool {
	return a.Schema.Same(b.Schema) && engine.SameName(a.Name, b.Name)
}

func (r *restorer) presentNamed(name catalog.Table) *definition.Table {
	for _, version := range r.w.versions() {
		if version.Covers(r.w.latest) && sameName(version, name) {
			table, _ := r.w.history.At(version.ID, r.w.latest)
			return &table
		}
	}
	return nil
}

func (r *restorer) pairTables(request Restore) ([]pair, error) {
	if !request.All {
		return r.pairNamed(request)
	}
	r.message = fmt.Sprintf("Restore the lake to snapshot %d", r.Target)
	return r.pairAll(), nil
}

// onlyRenamed returns what a table is now, if it has only been renamed, and neither name is wanted by another. It is renamed back.
func (r *restorer) onlyRenamed(source definition.Table, sources []definition.Table) *definition.Table {
	now, lives := r.w.history.At(source.ID, r.w.latest)
	if !lives || now.SchemaID != source.SchemaID {
		return nil
	}
	unaltered := sameColumns(source, now) && len(alterations(now, source)) == 0
	oldNameTaken := r.objects.hasView(source.Table, r.w.latest)
	newNameWanted := slices.ContainsFunc(sources, func(t definition.Table) bool { return sameName(t.Table, now.Table) })
	if !unaltered || oldNameTaken || newNameWanted {
		return nil
	}
	return &now
}

func (r *restorer) pairAll() []pair {
	var pairs []pair
	sources, kept := r.w.tablesAt(r.Target), map[int64]bool{}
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
		if !kept[table.ID] {
			r.drops = append(r.drops, "DROP TABLE "+table.SQL())
			r.Steps = append(r.Steps, Step{Object: table.String(), Type: "table", Action: "drop"})
		}
	}
	return pairs
}

// findSource finds a table by the name that it had at the target, or else by the one that it has now.
func (r *restorer) findSource(text string) (catalog.Table, error) {
	then, err := tablename.FindAmong(r.w.versions(), text, r.Target)
	if !errors.Is(err, problem.ErrNotFound) {
		return then, err
	}
	now, laterErr := tablename.FindAmong(r.w.versions(), text, r.w.latest)
	_, existed := r.w.history.At(now.ID, r.Target)
	if laterErr == nil && existed {
		return now, nil
	}
	schema, view, _ := tablename.Split(text) // It has been read above.
	if r.objects.hasView(catalog.Table{Schema: cmp.Or(schema, catalog.MainSchema), Name: view}, r.Target) {
		return catalog.Table{}, problem.New("%s is a view, not a table", text).
			Hint("`lakectl describe %s --at %d` shows its query, and --all restores views too", text, r.Target)
	}
	return catalog.Table{}, err
}

// copyName reads the name of a new table, which by default lies beside its source.
func (r *restorer) copyName(text string, source catalog.Table) (catalog.Table, error) {
	schema, table, err := tablename.SplitNew(text, catalog.CreatedFormat)
	if err != nil {
		return catalog.Table{}, err
	}
	name := catalog.Table{Schema: cmp.Or(schema, source.Schema), Name: table}
	if r.presentNamed(name) != nil {
		return catalog.Table{}, problem.New("there is already a table %s", name).Hint("give --as a new name")
	}
	return name, nil
}

func (r *restorer) pairNamed(request Restore) ([]pair, error) {
	var pairs []pair
	var names []string
	for _, text := range request.Tables {
		name, err := r.findSource(text)
		if err != nil {
			return nil, err
		}
		source, _ := r.w.history.At(name.ID, r.Target)
		if request.As != "" {
			if name, err = r.copyName(request.As, name); err != nil {
				return nil, err
			}
		}
		if r.objects.hasView(name, r.w.latest) {
			return nil, problem.New("%s is a view now", name).Hint("drop the view, or give --as a new name")
		}
		if !slices.ContainsFunc(pairs, func(p pair) bool { return sameName(p.name, name) }) {
			pairs = append(pairs, pair{source: source, name: name, present: r.presentNamed(name)})
			names = append(names, name.String())
			r.needSchema(name.Schema)
		}
	}
	r.message = fmt.Sprintf("Restore %s to snapshot %d", strings.Join(names, ", "), r.Target)
	if request.As != "" {
		r.message = fmt.Sprintf("Restore %s of snapshot %d as %s", pairs[0].source, r.Target, names[0])
	}
	return pairs, nil
}
