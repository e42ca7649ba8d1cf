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
	macros, err := catalog.Get(ctx, m.session.Catalog, func(tx *catalog.Tx) ([]catalog.Macro, error) { return tx.Views().Macros(ctx) })
	if err != nil {
		return err
	}
	liveMacros := map[string]bool{}
	for _, macro := range macros {
		if macro.Covers(catalog.Present) {
			liveMacros[nameKey(macro.Schema, macro.Name)] = true
		}
	}
	for _, d := range all {
		report := &outcome{Table: Table{
			Name: catalog.DisplayName(d.Schema, d.Name), Kind: d.Kind, Source: d.Source, Status: Imported, Verified: VerifyNone,
		}}
		_, hasSchema := view.schemas[catalog.SchemaOf(d.Schema).Key()]
		switch key := nameKey(catalog.SchemaOf(d.Schema), d.Name); {
		case d.Kind == "schema" && hasSchema:
			continue
		case d.Kind == "sequence":
			m.notes = append(m.notes, "The sequence "+report.Name+" is left out, since DuckLake has none.")
			continue
		case m.options.As != "" || m.options.Schema != "":
			m.notes = append(m.notes, "The "+d.Kind+" "+report.Name+" is left out, since the tables get other names.")
			continue
		case d.Kind == "view" && view.names[key], d.Kind == "macro" && liveMacros[key]:
			report.Status = UpToDate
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
