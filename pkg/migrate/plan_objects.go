package migrate

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
)

// sourceObject is a schema, view or macro that the lake lacks.
type sourceObject struct {
	foreign.Definition
	report *outcome
}

// planObjects lists what a source has beside tables. A name that the lake already has is left as it is.
func (m *migration) planObjects(ctx context.Context, source foreign.Definer, view *lakeView) error {
	all, err := source.Definitions(ctx, m.env())
	if err != nil {
		return err
	}
	if err := m.session.Catalog.Read(ctx, func(tx *catalog.Tx) error { return view.readMacros(ctx, tx) }); err != nil {
		return err
	}
	for _, d := range all {
		report := &outcome{Table: Table{
			Name: catalog.DisplayName(d.Schema, d.Name), Kind: d.Kind, Source: d.Source, Status: Imported, Verified: VerifyNone,
		}}
		switch {
		case d.Kind == "schema" && view.has(d):
			continue
		case d.Kind == "sequence":
			m.notes = append(m.notes, "The sequence "+report.Name+" is left out, since DuckLake has none.")
			continue
		case m.options.As != "" || m.options.Schema != "":
			m.notes = append(m.notes, "The "+d.Kind+" "+report.Name+" is left out, since the tables get other names.")
			continue
		case view.has(d):
			report.Status = UpToDate
			m.keptObjects = append(m.keptObjects, sourceObject{d, report})
		case d.Kind == "schema":
			report.Name = catalog.DisplayName(d.Schema)
			fallthrough
		default:
			m.objects = append(m.objects, sourceObject{d, report})
		}
		m.outcomes = append(m.outcomes, report)
	}
	return nil
}

func (v *lakeView) readMacros(ctx context.Context, tx *catalog.Tx) error {
	macros, err := tx.Views().Macros(ctx)
	v.macros = map[string]bool{}
	for _, macro := range macros {
		if macro.Covers(catalog.Present) {
			v.macros[nameKey(macro.Schema, macro.Name)] = true
		}
	}
	return err
}

// has reports whether the name of a schema, a view or a macro is taken.
func (v *lakeView) has(d foreign.Definition) bool {
	schema := catalog.SchemaOf(d.Schema)
	switch d.Kind {
	case "schema":
		_, exists := v.schemas[schema.Key()]
		return exists
	case "macro":
		return v.macros[nameKey(schema, d.Name)]
	}
	return v.names[nameKey(schema, d.Name)]
}
