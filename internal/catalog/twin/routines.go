package twin

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// body is the SQL of one version of a view, or of one overload of a macro.
type body struct {
	row, object int64
	sql         string
	// isQuery tells it from an expression.
	isQuery bool
}

func (b *builder) adaptViews(ctx context.Context) error {
	if err := b.adaptBodies(ctx, "view", "ducklake_view", "view_id", "true"); err != nil {
		return err
	}
	return b.conn.Exec(ctx, "UPDATE ducklake_view SET column_aliases = '' WHERE column_aliases IS NULL")
}

func (b *builder) adaptMacros(ctx context.Context) error {
	if err := b.adaptParameters(ctx); err != nil {
		return err
	}
	return b.adaptBodies(ctx, "macro", "ducklake_macro_impl", "macro_id", "type = 'table'")
}

// adaptBodies translates the SQL in a table. In place of what the embedded DuckDB cannot parse, it puts SQL that fails when it is used.
func (b *builder) adaptBodies(ctx context.Context, kind, table, id, isQuery string) error {
	bodies, err := engine.Collect(ctx, b.conn, fmt.Sprintf("SELECT rowid, %s, coalesce(sql, ''), %s FROM %s", id, isQuery, table),
		func(r *body) []any { return []any{&r.row, &r.object, &r.sql, &r.isQuery} })
	if err != nil || len(bodies) == 0 {
		return err
	}
	texts, queries := map[int64]string{}, map[int64]string{}
	for _, r := range bodies {
		texts[r.row] = b.nested.translate(catalog.InLake(r.sql))
		queries[r.row] = texts[r.row]
		if !r.isQuery {
			queries[r.row] = "SELECT " + texts[r.row]
		}
	}
	wrong, err := b.syntaxErrors(ctx, queries)
	if err != nil {
		return err
	}
	for _, r := range bodies {
		if wrong[r.row] != "" {
			b.refuse(kind, b.named(r.object), wrong[r.row])
		}
		if wrong[r.row] != "" || kind == "macro" && b.refusals[r.object] != nil {
			texts[r.row] = r.failing()
		}
	}
	return b.set(ctx, table, "sql", "rowid", texts)
}

func (r body) failing() string {
	if r.isQuery {
		return failingQuery(r.object)
	}
	return failingValue(r.object)
}

func (b *builder) syntaxErrors(ctx context.Context, queries map[int64]string) (map[int64]string, error) {
	if err := b.stage(ctx, queries); err != nil {
		return nil, err
	}
	wrong := map[int64]string{}
	return wrong, b.conn.Select(ctx, "SELECT id, "+syntaxError("text")+" FROM staged", func(row engine.Row) error {
		var id int64
		var message sql.NullString
		err := row.Scan(&id, &message)
		wrong[id] = message.String
		return err
	})
}

// named returns the last name of a view or a macro.
func (b *builder) named(id int64) catalog.Table {
	versions := slices.DeleteFunc(slices.Clone(b.names), func(version catalog.Table) bool { return version.ID != id })
	object := catalog.LastVersions(versions)[id]
	object.ID = id
	return object
}

// adaptParameters leaves only the types and defaults that the extension can load.
// A parameter of a nested type takes its argument as it is, which does no harm unless types choose among overloads.
func (b *builder) adaptParameters(ctx context.Context) error {
	const (
		known          = `'unknown|` + scalarTypes + `'`
		nested         = `NOT regexp_full_match(lower(coalesce(parameter_type, 'unknown')), ` + known + `)`
		strangeDefault = `NOT regexp_full_match(lower(coalesce(default_value_type, 'unknown')), ` + known + `)
			OR coalesce(default_value, 'NULL') = 'NULL' AND lower(default_value_type) NOT IN ('unknown', 'varchar')`
	)
	const query = `
		SELECT macro_id, parameter_name, coalesce(` + strangeDefault + `, false) AS of_default FROM ducklake_macro_parameters
		WHERE of_default OR ` + nested + ` AND macro_id IN (SELECT macro_id FROM ducklake_macro_impl GROUP BY ALL HAVING count(*) > 1)`
	err := b.conn.Select(ctx, query, func(row engine.Row) error {
		var macro int64
		var parameter string
		var ofDefault bool
		err := row.Scan(&macro, &parameter, &ofDefault)
		reason := "it cannot choose among overloads by the type of %q"
		if ofDefault {
			reason = "it cannot load the default of %q"
		}
		b.refuse("macro", b.named(macro), fmt.Sprintf(reason, parameter))
		return err
	})
	if err != nil {
		return err
	}
	return b.conn.Exec(ctx, `
		UPDATE ducklake_macro_parameters SET parameter_type = 'unknown' WHERE parameter_type IS NULL OR `+nested+`;
		UPDATE ducklake_macro_parameters SET default_value = '', default_value_type = 'varchar' WHERE `+strangeDefault+`;
		UPDATE ducklake_macro_parameters
		SET default_value = coalesce(default_value, 'NULL'), default_value_type = coalesce(default_value_type, 'unknown')`)
}
