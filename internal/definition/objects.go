package definition

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// View is one version of a view. Its Dir is empty.
type View struct {
	catalog.Table
	SQL string
	// Aliases is a comma-separated list of quoted names, or "".
	Aliases string
}

// Views returns every version of every view.
func Views(ctx context.Context, tx *catalog.Tx) ([]View, error) {
	return engine.Collect(ctx, tx.Conn, `
		SELECT view_id, v.begin_snapshot, v.end_snapshot, schema_id, coalesce(schema_name, ''), view_name, sql, coalesce(column_aliases, '')
		FROM ducklake_view v LEFT JOIN ducklake_schema USING (schema_id) ORDER BY view_id, v.begin_snapshot`,
		func(v *View) []any {
			return []any{&v.ID, &v.Begin, &v.End, &v.SchemaID, &v.Schema, &v.Name, &v.SQL, &v.Aliases}
		})
}

// InLake fills in the placeholder by which a view's or macro's SQL names its own lake.
func InLake(sql string) string {
	return strings.ReplaceAll(sql, "{DUCKLAKE_CATALOG}", catalog.LakeName)
}

// Schema is a row of ducklake_schema.
type Schema struct {
	catalog.Span
	ID   int64
	Name string
}

// Schemas returns every schema, dropped ones too.
func Schemas(ctx context.Context, tx *catalog.Tx) ([]Schema, error) {
	return engine.Collect(ctx, tx.Conn, "SELECT schema_id, begin_snapshot, end_snapshot, schema_name FROM ducklake_schema ORDER BY schema_id",
		func(s *Schema) []any { return []any{&s.ID, &s.Begin, &s.End, &s.Name} })
}
