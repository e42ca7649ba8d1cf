package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// Schema is a row of ducklake_schema.
type Schema struct {
	ID   int64
	Name string
	Dir  string // below which its tables' folders go, with a trailing slash
}

// Live returns the schemas that exist now.
func (s Schemas) Live(ctx context.Context) ([]Schema, error) {
	dir := resolve("s", engine.Literal(s.tx.Settings().DataPath))
	query := "SELECT schema_id, schema_name, " + dir + " FROM ducklake_schema s WHERE end_snapshot IS NULL"
	return engine.Collect(ctx, s.sql.Conn, query, func(s *Schema) []any { return []any{&s.ID, &s.Name, &s.Dir} })
}

// SchemaName is a schema, and the snapshots in which it exists.
type SchemaName struct {
	Span
	ID   int64
	Name string
}

// Versions returns every schema, dropped ones too, by id.
func (s Schemas) Versions(ctx context.Context) ([]SchemaName, error) {
	const query = "SELECT schema_id, begin_snapshot, end_snapshot, schema_name FROM ducklake_schema ORDER BY schema_id"
	return engine.Collect(ctx, s.sql.Conn, query, func(s *SchemaName) []any { return []any{&s.ID, &s.Begin, &s.End, &s.Name} })
}
