package translate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// inlinedTable is a copy, in the engine, of the rows that the catalog holds for one version of the table.
type inlinedTable struct {
	name    string
	version int64
	columns []catalog.Column
}

func (r *Reading) readInlined(ctx context.Context, tx *catalog.Tx, oldest, newest int64) error {
	tables, err := tx.Inlined().Tables(ctx, r.id)
	if err != nil {
		return err
	}
	window := catalog.Window{Table: r.id, After: oldest, UpTo: newest}
	for _, table := range tables {
		// No snapshot that has such a column is translated.
		columns := slices.DeleteFunc(r.history.At(table.Version), func(c catalog.Column) bool { return !isTranslated(c) })
		if table.Version > newest {
			continue
		}
		name, err := tx.Inlined().ExportRows(ctx, r.newName(), table, window, func(read func(catalog.Column) string) string {
			return each(columns, func(c catalog.Column) string { return "CAST(" + read(c) + " AS " + c.SQLType() + ")" })
		})
		if err != nil {
			return err
		}
		r.created = append(r.created, name)
		r.inlined = append(r.inlined, inlinedTable{name, table.Version, columns})
	}
	return nil
}

// each lists an expression for each column.
func each(columns []catalog.Column, expression func(catalog.Column) string) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = expression(c)
	}
	return strings.Join(values, ", ")
}

// inlinedRows is a FROM item with [datafile.Name] of each of a shape's columns, and [datafile.RowID]. It is "" if there can be no rows.
func (r *Reading) inlinedRows(shape *Shape, snapshot int64) string {
	var queries []string
	for _, table := range r.inlined {
		if table.version > snapshot {
			continue
		}
		values := each(shape.columns, func(c catalog.Column) string {
			return datafile.ValueAs(c, table.columns) + " AS " + datafile.Name(c)
		})
		queries = append(queries, fmt.Sprintf(`
			SELECT %s, %s FROM (FROM %s i(%s, %[2]s, inserted, deleted) WHERE inserted <= %[5]d AND coalesce(deleted > %[5]d, true))`,
			values, datafile.RowID, table.name, each(table.columns, datafile.Name), snapshot))
	}
	if len(queries) == 0 {
		return ""
	}
	return "(" + strings.Join(queries, " UNION ALL ") + ")"
}

// Inlined returns one file for the rows that the catalog holds at a snapshot, or none.
func (r *Reading) Inlined(ctx context.Context, shape *Shape, snapshot int64) ([]*File, error) {
	rows := r.inlinedRows(shape, snapshot)
	if rows == "" {
		return nil, nil
	}
	// The digest covers the values: a lake that was restored from a backup gives out the same row ids and snapshots again.
	var source catalog.DataFile
	var digest string
	query := "SELECT count(*), coalesce(sum(" + engine.RowHash("r::VARCHAR") + "), 0)::VARCHAR FROM " + rows + " r"
	if err := r.lake.Conn().Get(ctx, query, &source.Rows, &digest); err != nil || source.Rows == 0 {
		return nil, problem.During("read the inlined rows", err)
	}
	f := &File{Source: &source, Obstacle: Obstacle{Kind: Inlined}, shape: shape, snapshot: snapshot}
	f.setKeys("inlined "+digest, "")
	return []*File{f}, nil
}
