package catalog

import (
	"context"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/engine"
)

// Schema is a row of ducklake_schema.
type Schema struct {
	ID   int64
	Name string
	Dir  string // below which its tables' folders go, with a trailing slash
}

// LiveSchemas returns the schemas that exist now.
func (tx *Tx) LiveSchemas(ctx context.Context) ([]Schema, error) {
	return engine.Collect(ctx, tx.Conn,
		"SELECT schema_id, schema_name, "+resolve("s", engine.Literal(tx.Settings().DataPath))+" FROM ducklake_schema s WHERE end_snapshot IS NULL",
		func(s *Schema) []any { return []any{&s.ID, &s.Name, &s.Dir} })
}

// AddSchema writes a schema that begins at a snapshot.
func (tx *Tx) AddSchema(ctx context.Context, s Schema, snapshot int64) error {
	path, relative := stored(tx.Settings().DataPath, s.Dir)
	return tx.Insert(ctx, "ducklake_schema", [][]any{{s.ID, uuid.NewString(), snapshot, nil, s.Name, path, relative}})
}

// AddTable writes a table's own row.
func (tx *Tx) AddTable(ctx context.Context, in Schema, t Table) error {
	path, relative := stored(in.Dir, t.Dir)
	return tx.Insert(ctx, "ducklake_table", [][]any{{t.ID, uuid.NewString(), t.Begin, t.End, in.ID, t.Name, path, relative}})
}
