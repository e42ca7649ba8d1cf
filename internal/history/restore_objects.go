package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
)

// objects is every version of what a lake holds besides tables.
type objects struct {
	schemas []definition.Schema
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
		if o.schemas, err = definition.Schemas(ctx, tx); err != nil {
			return err
		}
		if o.routines, err = loadMacros(ctx, tx); err != nil {
			return err
		}
		views, err := definition.Views(ctx, tx)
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

func loadMacros(ctx context.Context, tx *catalog.Tx) ([]routine, error) {
	type parameter struct {
		macro, overload                    int64
		name, kind, fallback, fallbackKind string
	}
	parameters, err := engine.Collect(ctx, tx.Conn, `
		SELECT macro_id, impl_id, parameter_name, coalesce(parameter_type, 'unknown'), coalesce(default_value, ''), coalesce(default_value_type, 'unknown')
		FROM ducklake_macro_parameters ORDER BY column_id`,
		func(p *parameter) []any {
			return []any{&p.macro, &p.overload, &p.name, &p.kind, &p.fallback, &p.fallbackKind}
		})
	if err != nil {
		return nil, err
	}
	var macros []routine
	err = tx.Select(ctx, `
		SELECT macro_id, m.begin_snapshot, m.end_snapshot, schema_name, macro_name, impl_id, sql, type = 'table'
		FROM ducklake_macro m JOIN ducklake_macro_impl USING (macro_id) JOIN ducklake_schema USING (schema_id) ORDER BY macro_id, impl_id`,
		func(row engine.Row) error {
			m, as := routine{kind: "MACRO"}, ") AS "
			var overload int64
			var isTable bool
			if err := row.Scan(&m.ID, &m.Begin, &m.End, &m.Schema, &m.Name, &overload, &m.body, &isTable); err != nil {
				return err
			}
			var list []string
			for _, p := range parameters {
				if p.macro != m.ID || p.overload != overload {
					continue
				}
				text := engine.Ident(p.name)
				if p.kind != "unknown" {
					text += " " + catalog.Column{Type: p.kind}.SQLType()
				}
				if p.fallbackKind != "unknown" {
					text += " := " + engine.Literal(p.fallback) + "::" + catalog.Column{Type: p.fallbackKind}.SQLType()
				}
				list = append(list, text)
			}
			if isTable {
				m.kind, as = "MACRO TABLE", ") AS TABLE "
			}
			m.body = "(" + strings.Join(list, ", ") + as + "(" + m.body + ")"
			if n := len(macros); n > 0 && macros[n-1].ID == m.ID {
				macros[n-1].body += ", " + m.body
			} else {
				macros = append(macros, m)
			}
			return nil
		})
	return macros, err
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

func (o objects) hasSchema(name string, snapshot int64) bool {
	return slices.ContainsFunc(o.schemas, func(s definition.Schema) bool { return s.Covers(snapshot) && engine.SameName(s.Name, name) })
}

func (r *restorer) needSchema(name string) {
	create := "CREATE SCHEMA " + engine.Ident(catalog.LakeName, name)
	if !r.objects.hasSchema(name, r.w.latest) && !slices.Contains(r.first, create) {
		r.first = append(r.first, create)
		r.Steps = append(r.Steps, Step{Object: catalog.DisplayName(name), Type: "schema", Action: "create"})
	}
}

// planObjects takes views, macros and schemas back.
func (r *restorer) planObjects() {
	then, now := r.Target, r.w.latest
	for _, object := range r.objects.routines {
		kind, _, _ := strings.Cut(object.kind, " ")
		step := Step{Object: object.String(), Type: strings.ToLower(kind), Action: "drop"}
		if _, wanted := r.objects.find(object, then); object.Covers(now) && !wanted {
			r.drops, r.Steps = append(r.drops, "DROP "+object.kind+" "+object.SQL()), append(r.Steps, step)
		}
		present, exists := r.objects.find(object, now)
		text := r.w.history.Comment(object.ID, then)
		if !object.Covers(then) || exists && present.Name == object.Name && present.body == object.body && r.w.history.Comment(present.ID, now) == text {
			continue
		}
		if step.Action = "create"; exists {
			step.Action, r.drops = "replace", append(r.drops, "DROP "+object.kind+" "+object.SQL())
		}
		made := newRoutine{name: object.Table, step: len(r.Steps), statements: []string{"CREATE " + kind + " " + object.SQL() + object.body}}
		if text != "" {
			made.statements = append(made.statements, comment("VIEW "+object.SQL(), text))
		}
		r.routines, r.Steps = append(r.routines, made), append(r.Steps, step)
	}
	for _, schema := range r.objects.schemas {
		if schema.Covers(then) {
			r.needSchema(schema.Name)
		} else if schema.Covers(now) && !r.objects.hasSchema(schema.Name, then) {
			r.last = append(r.last, "DROP SCHEMA "+engine.Ident(catalog.LakeName, schema.Name))
			r.Steps = append(r.Steps, Step{Object: catalog.DisplayName(schema.Name), Type: "schema", Action: "drop"})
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
			err := define(ctx, conn, append([]string{"USE " + engine.Ident(catalog.LakeName, r.name.Schema)}, r.statements...))
			if session.FailedToBind(err) {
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
		p.w.session.Engine.Notify(fmt.Sprintf("The %s %s was left out, as it cannot be used in snapshot %d: %s", step.Type, r.name, p.Target, cause))
	}
}
