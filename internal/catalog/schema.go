package catalog

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Schema is a row of ducklake_schema.
type Schema struct {
	Span
	ID     int64
	Parent Optional
	Name   SchemaPath
	// Dir is the folder below which its tables' folders go, with a trailing slash. It need not lie in its parent's.
	Dir string
}

// Live returns the schemas that exist now.
func (s Schemas) Live(ctx context.Context) ([]Schema, error) {
	all, err := s.Versions(ctx)
	return slices.DeleteFunc(all, func(schema Schema) bool { return schema.End.Valid }), err
}

// Versions returns every schema, dropped ones too, by id.
func (s Schemas) Versions(ctx context.Context) ([]Schema, error) {
	query := `
		SELECT schema_id, begin_snapshot, end_snapshot, ` + s.tx.format.Column("ducklake_schema", "parent_schema_id") + `,
		       ` + resolve("s", engine.Literal(s.tx.Settings().DataPath)) + `, schema_name
		FROM ducklake_schema s ORDER BY schema_id`
	var schemas []Schema
	names, parents := map[int64]string{}, map[int64]Optional{}
	err := s.sql.Select(ctx, query, func(row engine.Row) error {
		var schema Schema
		var name string
		err := row.Scan(&schema.ID, &schema.Begin, &schema.End, &schema.Parent, &schema.Dir, &name)
		schemas = append(schemas, schema)
		names[schema.ID] = name
		parents[schema.ID] = schema.Parent
		return err
	})
	for i, schema := range schemas {
		schemas[i].Name = pathOf(schema.ID, names, parents)
	}
	return schemas, problem.During("list the schemas", err)
}

// pathOf begins below a parent that is gone, and ends before a cycle. Either is a fault that a check reports.
func pathOf(id int64, names map[int64]string, parents map[int64]Optional) SchemaPath {
	var parts []string
	var seen []int64
	for next := Some(id); next.Valid && !slices.Contains(seen, next.V); next = parents[next.V] {
		name, exists := names[next.V]
		if !exists {
			break
		}
		seen = append(seen, next.V)
		parts = append(parts, name)
	}
	slices.Reverse(parts)
	return SchemaOf(parts...)
}

// paths has that of every schema, by id. A table can outlive its schema's row.
func (s Schemas) paths(ctx context.Context) (map[int64]SchemaPath, error) {
	schemas, err := s.Versions(ctx)
	return pathsOf(schemas), err
}

func pathsOf(schemas []Schema) map[int64]SchemaPath {
	paths := make(map[int64]SchemaPath, len(schemas))
	for _, schema := range schemas {
		paths[schema.ID] = schema.Name
	}
	return paths
}
