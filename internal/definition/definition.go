// Package definition is what a table is, apart from its rows, at any snapshot:
// its name, columns, comments, partitioning and sort order.
package definition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Table is a table's definition at one snapshot.
type Table struct {
	catalog.Table
	Columns []catalog.Column
	Comment string
	// ColumnComments is by column id.
	ColumnComments map[int64]string
	// PartitionBy and SortBy are SQL expressions.
	PartitionBy, SortBy []string
}

// History holds every version of some tables' definitions.
type History struct {
	all           []catalog.Table
	versions      map[int64][]catalog.Table
	columns       map[int64]catalog.ColumnHistory
	partitionings map[int64][]catalog.Partitioning
	texts         map[int64][]text
}

// text is a comment or one key of a sort order.
type text struct {
	catalog.Span
	table  int64
	column catalog.Optional
	isSort bool
	value  string
}

// Load reads the history of the tables, or of all if none is named.
func Load(ctx context.Context, tx *catalog.Tx, tables ...int64) (*History, error) {
	h := &History{versions: map[int64][]catalog.Table{}, texts: map[int64][]text{}}
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(versions, func(a, b catalog.Table) int { return cmp.Compare(a.Begin, b.Begin) })
	h.all = versions
	for _, version := range versions {
		h.versions[version.ID] = append(h.versions[version.ID], version)
	}
	if h.columns, err = tx.Tables().Columns(ctx, tables...); err != nil {
		return nil, err
	}
	if h.partitionings, err = tx.Tables().Partitionings(ctx, tables...); err != nil {
		return nil, err
	}
	texts, err := engine.Collect(ctx, tx.Conn, `
		SELECT table_id, column_id, begin_snapshot, end_snapshot, position IS NOT NULL, coalesce(value, '') FROM (
			SELECT object_id AS table_id, NULL AS column_id, begin_snapshot, end_snapshot, NULL AS position, value
			FROM ducklake_tag WHERE lower(key) = 'comment'
			UNION ALL SELECT table_id, column_id, begin_snapshot, end_snapshot, NULL, value
			FROM ducklake_column_tag WHERE lower(key) = 'comment'
			UNION ALL SELECT table_id, NULL, begin_snapshot, end_snapshot, sort_key_index,
			       concat_ws(' ', expression, upper(sort_direction), replace(upper(null_order), '_', ' '))
			FROM ducklake_sort_info JOIN ducklake_sort_expression USING (sort_id, table_id) WHERE dialect = 'duckdb'
		) t WHERE `+catalog.OfTables("t", tables)+` ORDER BY position, begin_snapshot`,
		func(t *text) []any { return []any{&t.table, &t.column, &t.Begin, &t.End, &t.isSort, &t.value} })
	for _, t := range texts {
		h.texts[t.table] = append(h.texts[t.table], t)
	}
	return h, err
}

// Versions returns a table's rows in ducklake_table, by the table's id.
func (h *History) Versions() map[int64][]catalog.Table { return h.versions }

// AllVersions returns every row of ducklake_table, oldest first.
func (h *History) AllVersions() []catalog.Table { return h.all }

// Comment returns the comment on a table or view at a snapshot.
func (h *History) Comment(object, snapshot int64) string {
	comment := ""
	for _, t := range h.texts[object] {
		if t.Covers(snapshot) && !t.isSort && !t.column.Valid {
			comment = t.value
		}
	}
	return comment
}

// At returns a table's definition at a snapshot, and whether the table existed then.
func (h *History) At(table, snapshot int64) (Table, bool) {
	t := Table{Columns: h.columns[table].At(snapshot), Comment: h.Comment(table, snapshot), ColumnComments: map[int64]string{}}
	found := false
	for _, version := range h.versions[table] {
		if version.Covers(snapshot) && (!found || version.Begin > t.Begin) {
			t.Table, found = version, true
		}
	}
	for _, text := range h.texts[table] {
		switch {
		case !text.Covers(snapshot):
		case text.isSort:
			t.SortBy = append(t.SortBy, text.value)
		case text.column.Valid:
			t.ColumnComments[text.column.V] = text.value
		}
	}
	for _, key := range catalog.PartitioningAt(h.partitionings[table], snapshot).Keys {
		t.PartitionBy = append(t.PartitionBy, partitionExpression(key, t.Columns))
	}
	return t, found
}

// PartitionKeys spells the keys of one version of a table's partitioning, with the column names at a snapshot.
func (h *History) PartitionKeys(table, partitioning, snapshot int64) []string {
	var keys []string
	for _, version := range h.partitionings[table] {
		if version.ID != partitioning {
			continue
		}
		columns := append(h.columns[table].At(snapshot), h.columns[table].At(version.Begin)...)
		for _, key := range version.Keys {
			keys = append(keys, partitionExpression(key, columns))
		}
	}
	return keys
}

func partitionExpression(key catalog.PartitionKey, columns []catalog.Column) string {
	name := "?"
	for _, column := range catalog.Flatten(columns) {
		if column.ID == key.ColumnID {
			name = engine.Ident(column.Name)
			break
		}
	}
	if count, ok := strings.CutPrefix(key.Transform, "bucket("); ok {
		return fmt.Sprintf("bucket(%s, %s)", strings.TrimSuffix(count, ")"), name)
	}
	if key.Transform == "identity" {
		return name
	}
	return key.Transform + "(" + name + ")"
}

// Default is a column's default as SQL, or "".
func Default(column catalog.Column) string {
	switch {
	case !column.Default.Valid || column.Default.String == "NULL":
		return ""
	case column.DefaultType == "expression":
		return column.Default.String
	}
	return engine.Literal(column.Default.String)
}
