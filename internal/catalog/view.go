package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// Views reads the lake's views and macros.
type Views subject

// Views is the transaction's methods on views and macros.
func (tx *Tx) Views() Views { return Views(tx.subject()) }

// View is one version of a view. Its Dir is empty.
type View struct {
	Table
	// SQL may hold [OwnLakePlaceholder].
	SQL string
	// Aliases is a comma-separated list of quoted names, or "".
	Aliases string
}

// Versions returns every version of every view.
func (v Views) Versions(ctx context.Context) ([]View, error) {
	schemas, err := v.tx.Schemas().paths(ctx)
	if err != nil {
		return nil, err
	}
	views, err := engine.Collect(ctx, v.sql.Conn, `
		SELECT view_id, begin_snapshot, end_snapshot, schema_id, view_name, sql, coalesce(column_aliases, '')
		FROM ducklake_view
		ORDER BY view_id, begin_snapshot`,
		func(v *View) []any { return []any{&v.ID, &v.Begin, &v.End, &v.SchemaID, &v.Name, &v.SQL, &v.Aliases} })
	for i, view := range views {
		views[i].Schema = schemas[view.SchemaID]
	}
	return views, err
}

// ColumnComments returns those on a view's columns at a snapshot, by the column's name as [engine.FoldName] has it.
func (v Views) ColumnComments(ctx context.Context, view, snapshot int64) (map[string]string, error) {
	const table = "ducklake_view_column_tag"
	comments := map[string]string{}
	if v.tx.format.Tables[table] == nil {
		return comments, nil
	}
	query := fmt.Sprintf("SELECT column_name, value FROM %s t WHERE view_id = %d AND key = 'comment' AND value IS NOT NULL AND %s",
		table, view, VisibleAt("t", snapshot))
	return comments, v.sql.Select(ctx, query, func(row engine.Row) error {
		var column, comment string
		err := row.Scan(&column, &comment)
		comments[engine.FoldName(column)] = comment
		return err
	})
}

// MayReadPast reports whether any view or macro may read an earlier snapshot.
func (v Views) MayReadPast(ctx context.Context) (may bool, err error) {
	err = v.sql.Get(ctx, `
		SELECT EXISTS (
			FROM (SELECT sql FROM ducklake_view UNION ALL SELECT sql FROM ducklake_macro_impl)
			WHERE regexp_matches(sql, '(?i)\bAT\s*\(|table_(changes|insertions|deletions)'))`, &may)
	return may, err
}

// Names returns every name that a view, a macro or a schema has had. They take their ids from the same counter
// as tables. A schema's own name is its Name, and its Schema is the one that it lies in, if any.
func (v Views) Names(ctx context.Context) ([]Table, error) {
	schemas, err := v.tx.Schemas().Versions(ctx)
	if err != nil {
		return nil, err
	}
	names, err := engine.Collect(ctx, v.sql.Conn, `
		SELECT view_id, begin_snapshot, end_snapshot, schema_id, view_name FROM ducklake_view
		UNION ALL SELECT macro_id, begin_snapshot, end_snapshot, schema_id, macro_name FROM ducklake_macro`,
		func(t *Table) []any { return []any{&t.ID, &t.Begin, &t.End, &t.SchemaID, &t.Name} })
	paths := pathsOf(schemas)
	for i, object := range names {
		names[i].Schema = paths[object.SchemaID]
	}
	for _, schema := range schemas {
		parent, name := schema.Name.Split()
		names = append(names, Table{Span: schema.Span, ID: schema.ID, Schema: parent, Name: name})
	}
	return names, err
}

// Macro is a macro, which never changes. Its Dir is empty.
type Macro struct {
	Table
	// OfRows means that it gives a table.
	OfRows    bool
	Overloads []Overload
}

// Overload is a macro's body for one list of parameters.
type Overload struct {
	Parameters []Parameter
	SQL        string
}

// Parameter has SQL for its Type and its Default, or "" for none.
type Parameter struct{ Name, Type, Default string }

type overloadID struct{ macro, overload int64 }

// Macros returns every macro, dropped ones too, by id.
func (v Views) Macros(ctx context.Context) ([]Macro, error) {
	parameters, err := v.macroParameters(ctx)
	if err != nil {
		return nil, err
	}
	schemas, err := v.tx.Schemas().paths(ctx)
	if err != nil {
		return nil, err
	}
	var macros []Macro
	err = v.sql.Select(ctx, `
		SELECT macro_id, m.begin_snapshot, m.end_snapshot, schema_id, macro_name, type = 'table', impl_id, sql
		FROM ducklake_macro m JOIN ducklake_macro_impl USING (macro_id) JOIN ducklake_schema USING (schema_id)
		ORDER BY macro_id, impl_id`,
		func(row engine.Row) error {
			var m Macro
			var overload int64
			var sql string
			if err := row.Scan(&m.ID, &m.Begin, &m.End, &m.SchemaID, &m.Name, &m.OfRows, &overload, &sql); err != nil {
				return err
			}
			m.Schema = schemas[m.SchemaID]
			if len(macros) == 0 || macros[len(macros)-1].ID != m.ID {
				macros = append(macros, m)
			}
			last := &macros[len(macros)-1]
			last.Overloads = append(last.Overloads, Overload{Parameters: parameters[overloadID{m.ID, overload}], SQL: sql})
			return nil
		})
	return macros, err
}

func (v Views) macroParameters(ctx context.Context) (map[overloadID][]Parameter, error) {
	const none = "unknown"
	all := map[overloadID][]Parameter{}
	err := v.sql.Select(ctx, `
		SELECT macro_id, impl_id, parameter_name, coalesce(parameter_type, '`+none+`'),
		       coalesce(default_value, ''), coalesce(default_value_type, '`+none+`')
		FROM ducklake_macro_parameters
		ORDER BY column_id`,
		func(row engine.Row) error {
			var id overloadID
			var p Parameter
			var ownType, value, valueType string
			if err := row.Scan(&id.macro, &id.overload, &p.Name, &ownType, &value, &valueType); err != nil {
				return err
			}
			if ownType != none {
				p.Type = Column{Type: ownType}.SQLType()
			}
			if valueType != none {
				p.Default = engine.Literal(value) + "::" + Column{Type: valueType}.SQLType()
			}
			all[id] = append(all[id], p)
			return nil
		})
	return all, err
}
