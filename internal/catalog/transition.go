package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// What this file has is for callers that have yet to use the subjects.

type transitional = backend.Tx

const (
	DuckDB   = backend.DuckDB
	Postgres = backend.Postgres
	Quack    = backend.Quack
)

func MarksTable(table int64) string                           { return format.Newest.Inlined.DeleteTable(table) }
func (c *Catalog) Conn() *engine.Conn                         { return c.db.Local() }
func (tx *Tx) NamedPaths() string                             { return tx.Files().paths() }
func (tx *Tx) TableDirs() string                              { return tx.tableDirs() }
func (tx *Tx) InlinedValue(column Column) string              { return tx.catalog.inlinedValue(column) }
func (tx *Tx) QueueTable(ctx context.Context) (string, error) { return tx.Queue().table(ctx) }
func (tx *Tx) DataFiles(ctx context.Context, c string) ([]DataFile, error) {
	return tx.Files().dataWhere(ctx, c)
}
func (tx *Tx) DeleteFiles(ctx context.Context, c string) ([]DeleteFile, error) {
	return tx.Files().deletesWhere(ctx, c)
}
func (tx *Tx) TablesWithMarks(ctx context.Context, t []int64) ([]int64, error) {
	return tx.Inlined().withDeletes(ctx, t)
}
func (tx *Tx) RemoveDataFiles(ctx context.Context, ids []int64) error {
	return tx.Files().remove(ctx, removal{data: ids})
}

func (tx *Tx) AddFiles(ctx context.Context, dirs map[int64]string, data []DataFile, deletes []DeleteFile) error {
	data, deletes = slices.Clone(data), slices.Clone(deletes)
	for i := range data {
		data[i].Checksum = ""
	}
	for i := range deletes {
		deletes[i].Checksum = ""
	}
	return tx.Files().insert(ctx, dirs, data, deletes)
}

func (tx *Tx) AddDataFiles(ctx context.Context, dir string, files []DataFile) error {
	if len(files) == 0 {
		return nil
	}
	return tx.AddFiles(ctx, map[int64]string{files[0].TableID: dir}, files, nil)
}

func (tx *Tx) AddDeleteFiles(ctx context.Context, dir string, files []DeleteFile) error {
	if len(files) == 0 {
		return nil
	}
	return tx.AddFiles(ctx, map[int64]string{files[0].TableID: dir}, nil, files)
}

func ColumnRows(table int64, columns []Column) [][]any {
	var rows [][]any
	for _, top := range columns {
		for i, c := range Flatten([]Column{top}) {
			if i == 0 {
				c.Parent = top.Parent
			}
			rows = append(rows, []any{c.ID, c.Begin, c.End, table, cmp.Or(c.Order, c.ID), c.Name, c.Type,
				c.InitialDefault, c.Default, c.Nullable, c.Parent, c.DefaultType, "duckdb"})
		}
	}
	return rows
}

func (m NameMapping) Rows(id, table int64) (mapping []any, fields [][]any) {
	for _, f := range m {
		fields = append(fields, []any{id, f.ID, f.Source, f.ColumnID, f.Parent, f.FromPath})
	}
	return []any{id, table, "map_by_name"}, fields
}

func (tx *Tx) DropTablesExcept(ctx context.Context, prefix, kept string) error {
	names, err := tx.sql.TableNames(ctx)
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, prefix) && name != kept {
			err = tx.sql.DropTable(ctx, name)
		}
	}
	return err
}

func FullPath(alias, dirs string) string { return resolve(alias, dirs+".dir") }

func (tx *Tx) EnqueueFrom(ctx context.Context, from string) error {
	return tx.Queue().addFrom(ctx, from)
}
