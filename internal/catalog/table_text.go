package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// Text is one version of a comment, or of one key of a sort order.
type Text struct {
	Span
	// Object is the id of a table or view.
	Object int64
	// Column is set for the comment on a column.
	Column Optional
	// IsSortKey means that Value is SQL for ORDER BY.
	IsSortKey bool
	Value     string
}

// Texts returns every version of the comments and sort keys of tables and views, or of all if none is named. Keys come in order.
func (t Tables) Texts(ctx context.Context, objects ...int64) ([]Text, error) {
	return engine.Collect(ctx, t.sql.Conn, `
		SELECT table_id, column_id, begin_snapshot, end_snapshot, position IS NOT NULL, coalesce(value, '')
		FROM (
			SELECT object_id AS table_id, NULL AS column_id, begin_snapshot, end_snapshot, NULL AS position, value
			FROM ducklake_tag WHERE lower(key) = 'comment'
			UNION ALL
			SELECT table_id, column_id, begin_snapshot, end_snapshot, NULL, value
			FROM ducklake_column_tag WHERE lower(key) = 'comment'
			UNION ALL
			SELECT table_id, NULL, begin_snapshot, end_snapshot, sort_key_index,
			       concat_ws(' ', expression, upper(sort_direction), replace(upper(null_order), '_', ' '))
			FROM ducklake_sort_info JOIN ducklake_sort_expression USING (sort_id, table_id) WHERE dialect = 'duckdb'
		) t
		WHERE `+OfTables("t", objects)+`
		ORDER BY position, begin_snapshot`,
		func(t *Text) []any { return []any{&t.Object, &t.Column, &t.Begin, &t.End, &t.IsSortKey, &t.Value} })
}
