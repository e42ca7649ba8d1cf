package migrate

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
)

// sourceObject is a schema, view or macro that the lake lacks.
type sourceObject struct {
	foreign.Definition
	report *outcome
}

// planDefinitions lists what a source has beside tables. A name that the lake already has is left as it is.
func (m *migration) planDefinitions(ctx context.Context, source foreign.Definer, view *lakeView) error {
	all, err := source.Definitions(ctx, m.env())
	if err != nil {
		return err
	}
	var macros []string
	err = m.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		return tx.Select(ctx, "SELECT schema_name, macro_name FROM ducklake_macro m JOIN ducklake_schema USING (schema_id) WHERE m.end_snapshot IS NULL",
			func(row engine.Row) error {
				var schema, name string
				err := row.Scan(&schema, &name)
				macros = append(macros, nameKey(schema, name))
				return err
			})
	})
	for _, d := range all {
		report := &outcome{Table: Table{
			Name: catalog.DisplayName(d.Schema, d.Name), Kind: d.Kind, Source: d.Source, Status: Imported, Verified: VerifyNone,
		}}
		_, hasSchema := view.schemas[engine.FoldName(d.Schema)]
		switch key := nameKey(d.Schema, d.Name); {
		case d.Kind == "schema" && hasSchema:
			continue
		case d.Kind == "sequence":
			m.notes = append(m.notes, "The sequence "+report.Name+" is left out, since DuckLake has none.")
			continue
		case m.options.As != "" || m.options.Schema != "":
			m.notes = append(m.notes, "The "+d.Kind+" "+report.Name+" is left out, since the tables get other names.")
			continue
		case d.Kind == "view" && view.names[key], d.Kind == "macro" && slices.Contains(macros, key):
			report.Status = UpToDate
		case d.Kind == "schema":
			report.Name = catalog.DisplayName(d.Schema)
			fallthrough
		default:
			m.definitions = append(m.definitions, sourceObject{d, report})
		}
		m.outcomes = append(m.outcomes, report)
	}
	return err
}
