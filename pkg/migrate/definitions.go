package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// object is a schema, view or macro that the lake lacks.
type object struct {
	foreign.Definition
	report *Table
}

// planDefinitions lists what a source has beside tables. A name that the lake already has is left as it is.
func (m *Migration) planDefinitions(ctx context.Context, source foreign.Definer, view *lakeView) error {
	all, err := source.Definitions(ctx, m.session)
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
		report := &Table{Name: catalog.DisplayName(d.Schema, d.Name), Kind: d.Kind, Source: d.Source, Status: Imported, Verified: VerifyNone, Tags: []string{}, Notes: []string{}}
		_, hasSchema := view.schemas[engine.FoldName(d.Schema)]
		switch key := nameKey(d.Schema, d.Name); {
		case d.Kind == "schema" && hasSchema:
			continue
		case d.Kind == "sequence":
			m.Notes = append(m.Notes, "The sequence "+report.Name+" is left out, since DuckLake has none.")
			continue
		case m.options.As != "" || m.options.Schema != "":
			m.Notes = append(m.Notes, "The "+d.Kind+" "+report.Name+" is left out, since the tables get other names.")
			continue
		case d.Kind == "view" && view.names[key], d.Kind == "macro" && slices.Contains(macros, key):
			report.Status = UpToDate
		case d.Kind == "schema":
			report.Name = catalog.DisplayName(d.Schema)
			fallthrough
		default:
			m.definitions = append(m.definitions, object{d, report})
		}
		m.Tables = append(m.Tables, report)
	}
	return err
}

// define runs each definition through the extension, again and again while that helps: they may use each other.
func (m *Migration) define(ctx context.Context) error {
	conn, err := m.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	failures := map[*Table]error{}
	for pending, before := m.definitions, 0; len(pending) != before; {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(d object) bool {
			failures[d.report] = m.session.CommitSQL(ctx, conn, m.options.Author, "Import the "+d.Kind+" "+d.report.Name, func() error {
				if err := session.CheckText("its definition", d.SQL, d.Comment); err != nil {
					return err
				}
				if err := conn.Exec(ctx, d.SQL); err != nil || d.Comment == "" {
					return err
				}
				return conn.Exec(ctx, "COMMENT ON VIEW "+engine.Ident(d.Schema, d.Name)+" IS "+engine.Literal(d.Comment))
			})
			return failures[d.report] == nil
		})
	}
	conn.Close()
	for report, err := range failures {
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			report.fail(problem.New("the %s cannot be made in the lake: %s", report.Kind, cause).Because(err).
				Hint("adapt its SQL, and run that with `lakectl exec`"))
		}
	}
	return m.session.Catalog.DetachLake(ctx)
}
