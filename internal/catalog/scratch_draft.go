package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Only the extension knows how it stores the SQL of a view or a macro. For a lake that it cannot write,
// it makes them in a scratch lake, whose rows a commit then copies. Such a scratch lake is not for [ScratchLake.AddTable].

// Use makes the lake the default database of its connection. It inlines no rows, so that a column may be called row_id.
func (l *ScratchLake) Use(ctx context.Context) error {
	return l.conn.Exec(ctx, "USE "+l.name+"; CALL "+l.name+".set_option('data_inlining_row_limit', 0)")
}

// AddEmptyTable makes a table of that name and those columns, for definitions to be bound to.
func (l *ScratchLake) AddEmptyTable(ctx context.Context, table Table, columns []Column) error {
	definitions := make([]string, len(columns))
	for i, column := range columns {
		definitions[i] = engine.Ident(column.Name) + " " + column.SQLType()
	}
	schema := engine.Ident(l.name, table.Schema.Flat())
	return l.conn.Exec(ctx, fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %[1]s.%s (%s)",
		schema, engine.Ident(table.Name), strings.Join(definitions, ", ")))
}

// Draft is the rows of a view, or of the macros of one name, less their ids.
type Draft struct {
	views      []viewDraft
	overloads  []overloadDraft
	parameters []parameterDraft
}

type viewDraft struct{ dialect, sql, aliases, comment sql.NullString }

type overloadDraft struct {
	overloadID
	dialect, sql, kind string
}

type parameterDraft struct {
	overloadID
	position                              int64
	name, kind, defaultValue, defaultType sql.NullString
}

// Draft reads what the extension has made of a "view" or a "macro". That of another kind of object is empty.
func (l *ScratchLake) Draft(ctx context.Context, kind, schema, name string) (d Draft, err error) {
	named := fmt.Sprintf("%s.ducklake_%s o JOIN %[1]s.ducklake_schema s ON s.schema_id = o.schema_id AND o.end_snapshot IS NULL "+
		"AND schema_name = %[3]s AND %[2]s_name = %[4]s", l.catalog, kind, engine.Literal(schema), engine.Literal(name))
	switch kind {
	case "view":
		d.views, err = l.viewDrafts(ctx, named)
	case "macro":
		d.overloads, d.parameters, err = l.macroDrafts(ctx, named)
	default:
		return d, nil
	}
	if err == nil && len(d.views)+len(d.overloads) == 0 {
		err = fmt.Errorf("the extension has stored no %s of that name", kind)
	}
	return d, problem.During("read the definition of "+DisplayName(schema, name), err)
}

func (l *ScratchLake) viewDrafts(ctx context.Context, named string) ([]viewDraft, error) {
	query := `
		SELECT dialect, sql, column_aliases, t.value FROM ` + named + `
		LEFT JOIN ` + l.catalog + `.ducklake_tag t ON object_id = view_id AND key = 'comment' AND t.end_snapshot IS NULL`
	return engine.Collect(ctx, l.conn, query, func(v *viewDraft) []any { return []any{&v.dialect, &v.sql, &v.aliases, &v.comment} })
}

func (l *ScratchLake) macroDrafts(ctx context.Context, named string) ([]overloadDraft, []parameterDraft, error) {
	query := "SELECT macro_id, impl_id, dialect, sql, type FROM " + named + " JOIN " + l.catalog + ".ducklake_macro_impl USING (macro_id)"
	overloads, err := engine.Collect(ctx, l.conn, query+" ORDER BY 1, 2", func(o *overloadDraft) []any {
		return []any{&o.macro, &o.overload, &o.dialect, &o.sql, &o.kind}
	})
	if err != nil {
		return nil, nil, err
	}
	query = `
		SELECT macro_id, impl_id, column_id, parameter_name, parameter_type, default_value, default_value_type
		FROM ` + named + " JOIN " + l.catalog + ".ducklake_macro_parameters USING (macro_id) ORDER BY 1, 2, 3"
	parameters, err := engine.Collect(ctx, l.conn, query, func(p *parameterDraft) []any {
		return []any{&p.macro, &p.overload, &p.position, &p.name, &p.kind, &p.defaultValue, &p.defaultType}
	})
	return overloads, parameters, err
}

// CreateFromDraft makes a view or macros in the current snapshot. The caller has checked that the name is free.
func (d *Definitions) CreateFromDraft(ctx context.Context, in Schema, name string, draft Draft) error {
	c := d.commit
	snapshot := c.advanceSchemaVersion().ID
	object := engine.Ident(in.Name.With(name)...)
	views := backend.NewRows("ducklake_view",
		"view_id", "view_uuid", "begin_snapshot", "schema_id", "view_name", "dialect", "sql", "column_aliases")
	for _, view := range draft.views {
		id := c.NewCatalogID()
		c.Record(Change{Kind: "created_view", Object: object})
		views.Add(id, uuid.NewString(), snapshot, in.ID, name, view.dialect, view.sql, view.aliases)
		if view.comment.Valid {
			c.Record(TableChange("altered_view", id))
			d.rows.tableTags.Add(id, snapshot, "comment", view.comment)
		}
	}
	macros := backend.NewRows("ducklake_macro", "schema_id", "macro_id", "macro_name", "begin_snapshot")
	overloads := backend.NewRows("ducklake_macro_impl", "macro_id", "impl_id", "dialect", "sql", "type")
	ids := map[int64]int64{}
	for _, o := range draft.overloads {
		if _, made := ids[o.macro]; !made {
			ids[o.macro] = c.NewCatalogID()
			c.Record(Change{Kind: "created_" + o.kind + "_macro", Object: object})
			macros.Add(in.ID, ids[o.macro], name, snapshot)
		}
		overloads.Add(ids[o.macro], o.overload, o.dialect, o.sql, o.kind)
	}
	parameters := backend.NewRows("ducklake_macro_parameters",
		"macro_id", "impl_id", "column_id", "parameter_name", "parameter_type", "default_value", "default_value_type")
	for _, p := range draft.parameters {
		parameters.Add(ids[p.macro], p.overload, p.position, p.name, p.kind, p.defaultValue, p.defaultType)
	}
	return c.sql.InsertRows(ctx, views, macros, overloads, parameters)
}
