// Package audit has the queries by which a lake is checked and summed up. It changes nothing, and judges nothing.
package audit

import (
	"context"
	"database/sql"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Audit reads in one transaction.
type Audit struct {
	tx     *catalog.Tx
	sql    *backend.Tx
	format *format.Format
	names  format.Inlined
}

// Of takes a read transaction.
func Of(tx *catalog.Tx) Audit {
	f := format.Of(tx.Settings().Version)
	return Audit{tx: tx, sql: backend.Of(tx), format: f, names: f.Inlined}
}

// SnapshotIDs returns those of the retained snapshots, in order.
func (a Audit) SnapshotIDs(ctx context.Context) ([]int64, error) {
	ids, err := engine.Column[int64](ctx, a.sql.Conn, "SELECT snapshot_id FROM ducklake_snapshot ORDER BY 1")
	return ids, problem.During("read the snapshots", err)
}

// Bounds is what the catalog states of one column of a whole table. DuckDB skips whole filters by it.
type Bounds struct {
	TableID int64
	// Stats has the column's id, its least and greatest value, and whether it has a NaN.
	Stats    catalog.ColumnStats
	HasNulls sql.NullBool
}

// Bounds returns those of all tables, by table and column.
func (a Audit) Bounds(ctx context.Context) ([]Bounds, error) {
	const table = "ducklake_table_column_stats"
	query := `
		SELECT table_id, column_id, contains_null::BOOLEAN, contains_nan::BOOLEAN, min_value, max_value,
		       ` + a.format.Column(table, "min_is_exact") + `::BOOLEAN, ` + a.format.Column(table, "max_is_exact") + `::BOOLEAN
		FROM ` + table + `
		ORDER BY table_id, column_id`
	bounds, err := engine.Collect(ctx, a.sql.Conn, query, func(b *Bounds) []any {
		s := &b.Stats
		return []any{&b.TableID, &s.ColumnID, &b.HasNulls, &s.HasNaN, &s.Min, &s.Max, &s.MinExact, &s.MaxExact}
	})
	return bounds, problem.During("read the tables' bounds", err)
}

// IsIgnoredRetention reports whether an option sets a retention or a grace period where the extension does not look for one.
func IsIgnoredRetention(option catalog.Option) bool {
	return option.Scope != catalog.LakeScope && (option.Key == catalog.RetentionKey || option.Key == catalog.GraceKey)
}

// EnablesDeletionVectors reports whether an option has the extension write them.
func EnablesDeletionVectors(option catalog.Option) bool {
	return option.Key == "write_deletion_vectors" && option.Value == "true"
}
