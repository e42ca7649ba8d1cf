package backend

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// LazyTable is a table that is made on its first write. Reading it before gives nothing, so that readers create none.
type LazyTable struct {
	Name string
	// Definition is the SQL between the parentheses of its CREATE TABLE, with no comma but between columns.
	Definition string
}

// Columns names the table's columns.
func (t LazyTable) Columns() []string {
	var columns []string
	for definition := range strings.SplitSeq(t.Definition, ",") {
		columns = append(columns, strings.Fields(definition)[0])
	}
	return columns
}

// Create makes the table unless it exists.
func (t LazyTable) Create(ctx context.Context, tx *Tx) error {
	return tx.CreateTable(ctx, t.Name, t.Definition)
}

// Insert adds rows, which have a value for each of [LazyTable.Columns].
func (t LazyTable) Insert(ctx context.Context, tx *Tx, rows ...[]any) error {
	if len(rows) == 0 {
		return nil
	}
	if err := t.Create(ctx, tx); err != nil {
		return err
	}
	return tx.InsertRows(ctx, &Rows{table: t.Name, columns: t.Columns(), values: rows})
}

// Delete is [Tx.Delete].
func (t LazyTable) Delete(ctx context.Context, tx *Tx, condition string) (int64, error) {
	if has, err := tx.Has(ctx, t.Name); !has || err != nil {
		return 0, err
	}
	return tx.Delete(ctx, t.Name, condition)
}

// CollectLazy is [engine.Collect] for a query on such a table.
func CollectLazy[T any](ctx context.Context, tx *Tx, t LazyTable, query string, fields func(*T) []any) ([]T, error) {
	if has, err := tx.Has(ctx, t.Name); !has || err != nil {
		return nil, err
	}
	return engine.Collect(ctx, tx.Conn, query, fields)
}
