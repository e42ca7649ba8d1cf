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
	texts         map[int64][]catalog.Text
}

// Load reads the history of the tables, or of all if none is named.
func Load(ctx context.Context, tx *catalog.Tx, tables ...int64) (*History, error) {
	h := &History{versions: map[int64][]catalog.Table{}, texts: map[int64][]catalog.Text{}}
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
	texts, err := tx.Tables().Texts(ctx, tables...)
	for _, t := range texts {
		h.texts[t.Object] = append(h.texts[t.Object], t)
	}
	return h, err
}

// Versions returns the versions of each table, by its id. A rename starts a new one.
func (h *History) Versions() map[int64][]catalog.Table { return h.versions }

// AllVersions returns the versions of all tables, oldest first.
func (h *History) AllVersions() []catalog.Table { return h.all }

// Comment returns the comment on a table or view at a snapshot.
func (h *History) Comment(object, snapshot int64) string {
	comment := ""
	for _, t := range h.texts[object] {
		if t.Covers(snapshot) && !t.IsSortKey && !t.Column.Valid {
			comment = t.Value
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
		case text.IsSortKey:
			t.SortBy = append(t.SortBy, text.Value)
		case text.Column.Valid:
			t.ColumnComments[text.Column.V] = text.Value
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
	count, isBucket := strings.CutPrefix(key.Transform, "bucket(")
	if isBucket {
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
