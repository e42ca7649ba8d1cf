package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/sqltext"
)

const listDefinitions = `
	SELECT kind, schema_name, name, coalesce(sql, ''), coalesce(comment, '')
	FROM (
		SELECT 1 AS rank, 'schema' AS kind, database_name, schema_name, '' AS name, NULL AS sql, NULL AS comment
		FROM duckdb_schemas() WHERE NOT internal
		UNION SELECT 2, 'sequence', database_name, schema_name, sequence_name, NULL, NULL FROM duckdb_sequences()
		UNION SELECT 3, 'macro', database_name, schema_name, function_name, NULL, NULL FROM duckdb_functions() WHERE NOT internal
		UNION SELECT 4, 'view', database_name, schema_name, view_name, sql, comment FROM duckdb_views() WHERE NOT internal
	)
	WHERE database_name = '%s'
	ORDER BY rank, schema_name, name`

// Definitions returns the databases' schemas, sequences, macros and views.
func (s Source) Definitions(ctx context.Context, env foreign.Env) ([]foreign.Definition, error) {
	var all []foreign.Definition
	for _, file := range s.Files {
		db, err := attach(ctx, env, file)
		if err != nil {
			return nil, err
		}
		found, err := db.definitions(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the views and macros of %s: %w", db.path, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (db database) definitions(ctx context.Context) ([]foreign.Definition, error) {
	found, err := engine.Collect(ctx, db.env.DuckDB.Conn(), fmt.Sprintf(listDefinitions, db.name),
		func(d *foreign.Definition) []any { return []any{&d.Kind, &d.Schema, &d.Name, &d.SQL, &d.Comment} })
	if err != nil {
		return nil, err
	}
	var macros map[[2]string]string
	if slices.ContainsFunc(found, func(d foreign.Definition) bool { return d.Kind == "macro" }) {
		if macros, err = db.macros(ctx); err != nil {
			return nil, err
		}
	}
	for i := range found {
		d := &found[i]
		d.Source = db.path + ":" + catalog.DisplayName(d.Schema, d.Name)
		switch d.Kind {
		case "schema":
			d.Source = db.path + ":" + catalog.DisplayName(d.Schema)
			d.SQL = "CREATE SCHEMA IF NOT EXISTS " + engine.Ident(d.Schema)
		case "macro":
			d.SQL = cmp.Or(macros[[2]string{d.Schema, d.Name}], "SELECT error('DuckDB does not give its definition')")
		}
	}
	return found, nil
}

// macros returns their SQL by schema and name. Only an export spells default arguments, so an empty copy is exported.
func (db database) macros(ctx context.Context) (map[[2]string]string, error) {
	dir, err := os.MkdirTemp(db.env.EngineConfig.TempDir, "lakectl-definitions-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	export := fmt.Sprintf(`
		ATTACH OR REPLACE ':memory:' AS %[1]s;
		COPY FROM DATABASE %[2]s TO %[1]s (SCHEMA);
		USE %[1]s;
		EXPORT DATABASE %[1]s TO %[3]s;
		USE memory;
		DETACH %[1]s`, db.name+"_empty", db.name, engine.Literal(dir))
	if err := db.env.DuckDB.Conn().Engine().Exec(ctx, export); err != nil {
		return nil, err
	}
	script, err := os.ReadFile(dir + "/schema.sql")
	if err != nil {
		return nil, err
	}
	macros := map[[2]string]string{}
	// The script as a whole cannot be split, since DuckDB does not escape the quotes in an ENUM.
	const start = "\nCREATE MACRO "
	for _, rest := range strings.Split("\n"+string(script), start)[1:] {
		s, schema := sqltext.Split(start + rest)[0], "main"
		name, next := s.Name(2)
		if next > 3 {
			schema = s.At(next - 3).Text
		}
		macros[[2]string{schema, name}] += s.Text + ";"
	}
	return macros, nil
}
