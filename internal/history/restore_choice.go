package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// choice is what a request comes to.
type choice struct {
	tables   []pair
	routines []chosenRoutine
	// within, unless nil, tells the schemas that are taken back whole.
	within func(catalog.SchemaPath) bool
}

type chosenRoutine struct {
	routine
	// named means that it was not chosen by a glob.
	named bool
}

// choose also words the commit's message.
func (r *restorer) choose(request Restore) (c choice, err error) {
	switch {
	case request.All:
		c.within = func(catalog.SchemaPath) bool { return true }
		r.message = fmt.Sprintf("Restore the lake to snapshot %d", r.Target)
	case len(request.Schemas) > 0:
		if c.within, err = r.chooseSchemas(request.Schemas); err != nil {
			return choice{}, err
		}
	case request.As != "":
		return r.chooseCopy(request.Names[0], request.As)
	default:
		return r.chooseNamed(request.Names)
	}
	c.tables = r.pairAll(c.within)
	return c, nil
}

func (r *restorer) chooseSchemas(texts []string) (within func(catalog.SchemaPath) bool, err error) {
	var chosen []catalog.SchemaPath
	for _, text := range texts {
		name := catalog.SchemaOf(engine.SplitIdent(text)...)
		if !r.objects.hasSchema(name, r.Target) {
			return nil, problem.New("there is no schema %s at snapshot %d", name, r.Target).
				Hint("`lakectl tables --at %d` shows what the lake had then", r.Target).Kind(problem.ErrNotFound)
		}
		chosen = append(chosen, name)
	}
	r.message = fmt.Sprintf("Restore schema %s to snapshot %d", each(chosen, catalog.SchemaPath.String), r.Target)
	return func(schema catalog.SchemaPath) bool { return slices.ContainsFunc(chosen, schema.Same) }, nil
}

func (r *restorer) chooseCopy(text, as string) (choice, error) {
	found, err := r.find(text)
	if err != nil {
		return choice{}, err
	}
	if len(found.tables) != 1 || len(found.routines) > 0 {
		return choice{}, errAsNeedsTable()
	}
	source := found.tables[0]
	schema, table, err := tablename.SplitNew(as, catalog.CreatedFormat)
	if err != nil {
		return choice{}, err
	}
	name := catalog.Table{Schema: cmp.Or(schema, source.Schema), Name: table}
	if r.presentNamed(name) != nil {
		return choice{}, problem.New("there is already a table %s", name).Hint("give --as a new name")
	}
	var c choice
	if err := r.addTable(&c, source.ID, name); err != nil {
		return choice{}, err
	}
	r.message = fmt.Sprintf("Restore %s of snapshot %d as %s", c.tables[0].source, r.Target, name)
	return c, nil
}

func (r *restorer) chooseNamed(texts []string) (c choice, err error) {
	var names []string
	for _, text := range texts {
		found, err := r.find(text)
		if err != nil {
			return choice{}, err
		}
		for _, table := range found.tables {
			if err := r.addTable(&c, table.ID, table); err != nil {
				return choice{}, err
			}
		}
		for _, object := range found.routines {
			if err := r.addRoutine(&c, chosenRoutine{object, !found.byGlob}); err != nil {
				return choice{}, err
			}
		}
		if !slices.Contains(names, found.name) {
			names = append(names, found.name)
		}
	}
	r.message = fmt.Sprintf("Restore %s to snapshot %d", strings.Join(names, ", "), r.Target)
	return c, nil
}

func (r *restorer) addTable(c *choice, id int64, name catalog.Table) error {
	if r.objects.hasView(name, r.w.latest) {
		return problem.New("%s is a view now", name).Hint("drop the view, or give --as a new name")
	}
	if !slices.ContainsFunc(c.tables, func(p pair) bool { return p.name.HasNameOf(name) }) {
		source, _ := r.w.history.At(id, r.Target)
		c.tables = append(c.tables, pair{source: source, name: name, present: r.presentNamed(name)})
		r.needSchema(name.Schema)
	}
	return nil
}

func (r *restorer) addRoutine(c *choice, object chosenRoutine) error {
	if object.kind == "VIEW" && r.presentNamed(object.Table) != nil {
		return problem.New("%s is a table now, and was a view", object).Hint("drop or rename the table first")
	}
	at := slices.IndexFunc(c.routines, func(other chosenRoutine) bool { return other.ID == object.ID })
	if at >= 0 {
		c.routines[at].named = c.routines[at].named || object.named
		return nil
	}
	c.routines = append(c.routines, object)
	r.needSchema(object.Schema)
	return nil
}

// matches is what one name or glob stands for.
type matches struct {
	tables   []catalog.Table
	routines []routine
	byGlob   bool
	// name is the object's full one, or the glob.
	name string
}

// find looks for a table of that name at the target, then for a view or macro, then for a table that has the name now.
// Last, it tries a glob.
func (r *restorer) find(text string) (matches, error) {
	one := func(table catalog.Table) matches {
		return matches{tables: []catalog.Table{table}, name: table.String()}
	}
	then, notThen := tablename.FindAmong(r.w.versions(), text, r.Target)
	if !errors.Is(notThen, problem.ErrNotFound) {
		return one(then), notThen
	}
	found, err := r.matchAtTarget(text)
	if err == nil && !found.byGlob {
		return found, nil
	}
	now, notNow := tablename.FindAmong(r.w.versions(), text, r.w.latest)
	if _, existed := r.w.history.At(now.ID, r.Target); notNow == nil && existed {
		return one(now), nil
	}
	if errors.Is(err, problem.ErrNotFound) {
		return matches{}, r.missing(text, notThen)
	}
	return found, err
}

func (r *restorer) matchAtTarget(text string) (matches, error) {
	candidates := slices.DeleteFunc(slices.Clone(r.w.versions()), func(t catalog.Table) bool { return !t.Covers(r.Target) })
	routines := map[int64]routine{} // Tables, views and macros take their ids from one counter.
	for _, object := range r.objects.routines {
		if object.Covers(r.Target) {
			routines[object.ID] = object
			candidates = append(candidates, object.Table)
		}
	}
	chosen, byGlob, err := tablename.Match(candidates, text)
	if err != nil {
		return matches{}, err
	}
	found := matches{byGlob: byGlob, name: text}
	if !byGlob {
		found.name = chosen[0].String()
	}
	for _, candidate := range chosen {
		if object, isRoutine := routines[candidate.ID]; isRoutine {
			found.routines = append(found.routines, object)
		} else {
			found.tables = append(found.tables, candidate)
		}
	}
	return found, nil
}

// missing is the error for a name that stands for nothing at the target. noTable says so of tables.
func (r *restorer) missing(text string, noTable error) error {
	if tablename.IsGlob(text) {
		return problem.New("nothing matches %s at snapshot %d", text, r.Target).
			Hint("`lakectl tables --at %d` shows what the lake had then", r.Target).Kind(problem.ErrNotFound)
	}
	for _, object := range r.objects.routines {
		if _, other := tablename.Named([]catalog.Table{object.Table}, text); other == nil {
			return problem.New("there is no %s %s at snapshot %d", object.step().Type, object, r.Target).
				Hint("it is there at snapshot %d", object.Begin).Kind(problem.ErrNotFound)
		}
	}
	return noTable
}
