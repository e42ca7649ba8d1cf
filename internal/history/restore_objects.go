package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
)

// objects is every version of what a lake holds besides tables.
type objects struct {
	schemas []catalog.Schema
	// routines are macros and views, in the order of their making.
	routines []routine
}

type routine struct {
	catalog.Table
	kind string // VIEW, MACRO or MACRO TABLE
	// body follows the name in CREATE.
	body string
}

func (w *workspace) loadObjects(ctx context.Context) (o objects, err error) {
	err = w.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		if o.schemas, err = tx.Schemas().Versions(ctx); err != nil {
			return err
		}
		macros, err := tx.Views().Macros(ctx)
		if err != nil {
			return err
		}
		o.routines = nil
		for _, macro := range macros {
			o.routines = append(o.routines, macroRoutine(macro))
		}
		views, err := tx.Views().Versions(ctx)
		for _, view := range views {
			body := " AS " + definition.StoredView(view.SQL)
			if view.Aliases != "" {
				body = " (" + view.Aliases + ")" + body
			}
			o.routines = append(o.routines, routine{view.Table, "VIEW", body})
		}
		return err
	})
	slices.SortStableFunc(o.routines, func(a, b routine) int { return int(a.ID - b.ID) })
	return o, err
}

func macroRoutine(macro catalog.Macro) routine {
	kind, as := "MACRO", "AS"
	if macro.OfRows {
		kind, as = "MACRO TABLE", "AS TABLE"
	}
	var overloads []string
	for _, overload := range macro.Overloads {
		var parameters []string
		for _, p := range overload.Parameters {
			parameters = append(parameters, parameterSQL(p))
		}
		overloads = append(overloads, fmt.Sprintf("(%s) %s (%s)", strings.Join(parameters, ", "), as, overload.SQL))
	}
	return routine{macro.Table, kind, strings.Join(overloads, ", ")}
}

func parameterSQL(p catalog.Parameter) string {
	sql := engine.Ident(p.Name)
	if p.Type != "" {
		sql += " " + p.Type
	}
	if p.Default != "" {
		sql += " := " + p.Default
	}
	return sql
}

func (o objects) hasView(name catalog.Table, snapshot int64) bool {
	_, found := o.find(routine{Table: name, kind: "VIEW"}, snapshot)
	return found
}

// find returns the routine of the same kind and name at a snapshot.
func (o objects) find(like routine, snapshot int64) (routine, bool) {
	for _, other := range o.routines {
		if other.Covers(snapshot) && other.kind == like.kind && sameName(other.Table, like.Table) {
			return other, true
		}
	}
	return routine{}, false
}

func (o objects) hasSchema(name catalog.SchemaPath, snapshot int64) bool {
	return slices.ContainsFunc(o.schemas, func(s catalog.Schema) bool { return s.Covers(snapshot) && s.Name.Same(name) })
}

func (r *restorer) needSchema(name catalog.SchemaPath) {
	create := "CREATE SCHEMA " + engine.Ident(catalog.LakeName, name.Flat())
	if !r.objects.hasSchema(name, r.w.latest) && !slices.Contains(r.first, create) {
		r.first = append(r.first, create)
		r.Steps = append(r.Steps, Step{Object: name.String(), Type: "schema", Action: "create"})
	}
}

// planRoutine drops one version of a view or macro, or makes it again.
func (r *restorer) planRoutine(object routine) {
	then, now := r.Target, r.w.latest
	kind, _, _ := strings.Cut(object.kind, " ")
	step := Step{Object: object.String(), Type: strings.ToLower(kind), Action: "drop"}
	drop := "DROP " + object.kind + " " + object.SQL()
	if !object.Covers(then) {
		_, wanted := r.objects.find(object, then)
		if object.Covers(now) && !wanted {
			r.drops = append(r.drops, drop)
			r.Steps = append(r.Steps, step)
		}
		return
	}
	present, exists := r.objects.find(object, now)
	text := r.w.history.Comment(object.ID, then)
	unchanged := exists && present.Name == object.Name && present.body == object.body && r.w.history.Comment(present.ID, now) == text
	if unchanged {
		return
	}
	step.Action = "create"
	if exists {
		step.Action = "replace"
		r.drops = append(r.drops, drop)
	}
	made := newRoutine{name: object.Table, step: len(r.Steps), statements: []string{"CREATE " + kind + " " + object.SQL() + object.body}}
	if text != "" {
		made.statements = append(made.statements, comment("VIEW "+object.SQL(), text))
	}
	r.routines = append(r.routines, made)
	r.Steps = append(r.Steps, step)
}

// planObjects takes views, macros and schemas back.
func (r *restorer) planObjects() {
	then, now := r.Target, r.w.latest
	for _, object := range r.objects.routines {
		r.planRoutine(object)
	}
	for _, schema := range r.objects.schemas {
		if schema.Covers(then) {
			r.needSchema(schema.Name)
		} else if schema.Covers(now) && !r.objects.hasSchema(schema.Name, then) {
			r.last = append(r.last, "DROP SCHEMA "+engine.Ident(catalog.LakeName, schema.Name.Flat()))
			r.Steps = append(r.Steps, Step{Object: schema.Name.String(), Type: "schema", Action: "drop"})
		}
	}
}

type newRoutine struct {
	name catalog.Table
	// step is its place in the plan's steps.
	step       int
	statements []string
	// unbound is why it could not be made.
	unbound error
}

func (c newRoutine) isView() bool { return strings.HasPrefix(c.statements[0], "CREATE VIEW") }

// createRoutines makes each view and macro after those that it uses, which only DuckDB's binder can tell.
// It returns those that cannot be made.
func createRoutines(ctx context.Context, conn *engine.Conn, routines []newRoutine) ([]newRoutine, error) {
	for {
		var waiting []newRoutine
		for _, r := range routines {
			// Its SQL may name tables of its own schema without that schema.
			err := define(ctx, conn, append([]string{"USE " + engine.Ident(catalog.LakeName, r.name.Schema.Flat())}, r.statements...))
			if guard.FailedToBind(err) {
				r.unbound = err
				waiting = append(waiting, r)
			} else if err != nil {
				return nil, err
			}
		}
		if len(waiting) == len(routines) {
			return waiting, nil
		}
		routines = waiting
	}
}

// reportLeftOut follows the commit. All else is as it was at the target, so these could not be used then either.
func (p *Plan) reportLeftOut() {
	for _, r := range p.leftOut {
		step := &p.Steps[r.step]
		if step.Action == "replace" {
			step.Action = "drop"
		} else {
			step.Action = "none"
		}
		step.Details = append(step.Details, "left out, as it uses what is not there")
		cause, _, _ := strings.Cut(r.unbound.Error(), "\n")
		remark := fmt.Sprintf("The %s %s was left out, as it cannot be used in snapshot %d: %s", step.Type, r.name, p.Target, cause)
		p.w.session.Engine.Notify(remark)
	}
}
