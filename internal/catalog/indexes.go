package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// manyStatistics is the number of rows from which reading them all is a noticeable part of a query.
const manyStatistics = 100_000

// MissingIndex returns the statement for an index that would speed up filtered
// queries, or "". The extension looks file statistics up by table and column, and indexes nothing.
func (tx *Tx) MissingIndex(ctx context.Context) (string, error) {
	if tx.catalog.Location.Kind != Postgres {
		return "", nil
	}
	table := tx.NativeTable("ducklake_file_column_stats")
	var wanted bool
	err := tx.Get(ctx, "FROM "+tx.Native(fmt.Sprintf(`
		SELECT c.reltuples >= %d AND NOT EXISTS (
			SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
			WHERE i.indrelid = c.oid AND i.indisvalid AND a.attname IN ('table_id', 'column_id')) AS wanted
		FROM pg_class c WHERE c.oid = %s::regclass`, manyStatistics, engine.Literal(table))), &wanted)
	if err != nil || !wanted {
		return "", err
	}
	return "CREATE INDEX CONCURRENTLY ON " + table + " (table_id, column_id)", nil
}
