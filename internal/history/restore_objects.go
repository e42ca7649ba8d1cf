package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

func (r *restorer) needSchema(name catalog.SchemaPath) {
	create := "CREATE SCHEMA " + engine.Ident(catalog.LakeName, name.Flat())
	if !r.objects.hasSchema(name, r.w.latest) && !slices.Contains(r.first, create) {
		r.first = append(r.first, create)
		r.Steps = append(r.Steps, Step{Object: name.String(), Type: "schema", Action: "create"})
	}
}

// planDrop drops a view or macro that was made since the target.
func (r *restorer) planDrop(object routine) {
	step := object.step()
	step.Action = "drop"
	r.drops = append(r.drops, "DROP "+object.kind+" "+object.SQL())
	r.Steps = append(r.Steps, step)
}

// planRoutine makes a view or macro again as it was at the target, unless it still is so. One that was named gets a step in any case.
func (r *restorer) planRoutine(object routine, named bool) {
	step := object.step()
	present, exists := r.objects.find(object, r.w.latest)
	text := r.w.history.Comment(object.ID, r.Target)
	unchanged := exists && present.Name == object.Name && present.body == object.body && r.w.history.Comment(present.ID, r.w.latest) == text
	switch {
	case unchanged && !named:
		return
	case unchanged:
		step.Action = "none"
		r.Steps = append(r.Steps, step)
		return
	case exists:
		step.Action = "replace"
		r.drops = append(r.drops, "DROP "+object.kind+" "+object.SQL())
	default:
		step.Action = "create"
	}
	made := newRoutine{
		name: object.Table, step: len(r.Steps), statements: []string{"CREATE " + object.keyword() + " " + object.SQL() + object.body},
		// Unless all is taken back, what it uses may have changed since. The present one must not be lost for that.
		needed: named || exists && !r.wholeLake,
	}
	if text != "" {
		made.statements = append(made.statements, comment("VIEW "+object.SQL(), text))
	}
	r.routines = append(r.routines, made)
	r.Steps = append(r.Steps, step)
}

// planObjects takes some schemas back, with their views and macros.
func (r *restorer) planObjects(within func(catalog.SchemaPath) bool) {
	then, now := r.Target, r.w.latest
	for _, object := range r.objects.routines {
		if !within(object.Schema) {
			continue
		}
		if object.Covers(then) {
			r.planRoutine(object, false)
		} else if _, wanted := r.objects.find(object, then); object.Covers(now) && !wanted {
			r.planDrop(object)
		}
	}
	for _, schema := range r.objects.schemas {
		switch {
		case !within(schema.Name):
		case schema.Covers(then):
			r.needSchema(schema.Name)
		case schema.Covers(now) && !r.objects.hasSchema(schema.Name, then):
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
	// needed means that nothing is restored without it.
	needed bool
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

func (c newRoutine) cause() string {
	cause, _, _ := strings.Cut(c.unbound.Error(), "\n")
	return cause
}

// checkLeftOut comes before the commit.
func (p *Plan) checkLeftOut() error {
	for _, r := range p.leftOut {
		if r.needed {
			return problem.New("the %s %s uses what is not there, so nothing was changed: %s", p.Steps[r.step].Type, r.name, r.cause()).
				Hint("restore what it uses too; `lakectl diff %d` shows what has changed", p.Target)
		}
	}
	return nil
}

// reportLeftOut follows the commit.
func (p *Plan) reportLeftOut() {
	for _, r := range p.leftOut {
		step := &p.Steps[r.step]
		if step.Action == "replace" {
			step.Action = "drop"
		} else {
			step.Action = "none"
		}
		step.Details = append(step.Details, "left out, as it uses what is not there")
		p.w.session.Engine.Notify(fmt.Sprintf("The %s %s was left out, as it uses what is not there: %s", step.Type, r.name, r.cause()))
	}
}
