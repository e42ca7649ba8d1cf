package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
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
	// text is for people: a view's query, or a macro's parameters and expression.
	text string
}

func (r routine) keyword() string {
	keyword, _, _ := strings.Cut(r.kind, " ")
	return keyword
}

func (r routine) step() Step { return Step{Object: r.String(), Type: strings.ToLower(r.keyword())} }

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
			o.routines = append(o.routines, viewRoutine(view))
		}
		return err
	})
	slices.SortStableFunc(o.routines, func(a, b routine) int { return int(a.ID - b.ID) })
	return o, err
}

func viewRoutine(view catalog.View) routine {
	body, text := " AS "+definition.StoredView(view.SQL), catalog.InLake(view.SQL)
	if view.Aliases != "" {
		body, text = " ("+view.Aliases+")"+body, "("+view.Aliases+") AS "+text
	}
	return routine{view.Table, "VIEW", body, text}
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
	body := strings.Join(overloads, ", ")
	return routine{macro.Table, kind, body, definition.Plain(body)}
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
		if other.Covers(snapshot) && other.kind == like.kind && other.HasNameOf(like.Table) {
			return other, true
		}
	}
	return routine{}, false
}

func (o objects) hasSchema(name catalog.SchemaPath, snapshot int64) bool {
	return slices.ContainsFunc(o.schemas, func(s catalog.Schema) bool { return s.Covers(snapshot) && s.Name.Same(name) })
}
