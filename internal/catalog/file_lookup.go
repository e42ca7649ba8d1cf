package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// LookUp returns those of a table's data files that have the ids and have not ended. The catalog's own database finds
// them, so nothing else is fetched. An id of another table's file gives a file with that TableID, and a path that is of no use.
func (f Files) LookUp(ctx context.Context, table Table, ids []int64) ([]FileState, error) {
	rowsOf := func(name, condition string) string {
		return f.sql.Native("SELECT * FROM " + f.sql.NativeTable(name) + " WHERE " + f.sql.AmongIDs("data_file_id", ids) + condition)
	}
	source := fileSource{
		data:            rowsOf("ducklake_data_file", " AND end_snapshot IS NULL"),
		deletes:         rowsOf("ducklake_delete_file", ""),
		partitionValues: rowsOf("ducklake_file_partition_value", ""),
		joinDirs:        "CROSS JOIN (SELECT " + engine.Literal(table.Dir) + " AS dir) d",
	}
	files, err := f.readData(ctx, source)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	deletes, err := f.readDeletes(ctx, source)
	if err != nil {
		return nil, err
	}
	inlined, err := f.tx.Inlined().deleteCountsOf(ctx, table.ID, ids)
	if err != nil {
		return nil, err
	}
	return slices.Concat(slices.Collect(maps.Values(statesOf(files, deletes, inlined)))...), nil
}

// deleteCountsOf is [Inlined.DeleteCounts] for some files of one table.
func (i Inlined) deleteCountsOf(ctx context.Context, table int64, files []int64) (map[int64]int64, error) {
	name := i.tx.format.Inlined.DeleteTable(table)
	if has, err := i.sql.Has(ctx, name); err != nil || !has {
		return nil, err
	}
	query := fmt.Sprintf("SELECT file_id, count(*) AS deletes FROM %s WHERE %s GROUP BY 1",
		i.sql.NativeTable(name), i.sql.AmongIDs("file_id", files))
	counts := map[int64]int64{}
	err := i.sql.Select(ctx, "FROM "+i.sql.Native(query), func(row engine.Row) error {
		var file, deletes int64
		err := row.Scan(&file, &deletes)
		counts[file] = deletes
		return err
	})
	return counts, problem.During("count the inlined deletes", err)
}

// Index is one that the catalog lacks.
type Index struct {
	// Statement is how a user would build it.
	Statement     string
	table, column string
}

// MissingIndexes returns those without which looking up or replacing a few files scans the rows of all.
func (f Files) MissingIndexes(ctx context.Context) (missing []Index, _ error) {
	wanted := []Index{{table: checksumTable.Name, column: "file_id"}}
	for _, table := range f.tx.format.TablesWith("data_file_id") {
		if table != queueTable { // it is only added to
			wanted = append(wanted, Index{table: table, column: "data_file_id"})
		}
	}
	for _, index := range wanted {
		has, err := f.sql.Has(ctx, index.table)
		if err != nil {
			return nil, err
		}
		if !has {
			continue
		}
		const anyRows = -1 // which is also what a table has that was never analysed
		if index.Statement, err = f.sql.MissingIndex(ctx, index.table, []string{index.column}, anyRows); err != nil {
			return nil, err
		}
		if index.Statement != "" {
			missing = append(missing, index)
		}
	}
	return missing, nil
}

// AddFileIndexes builds the [Files.MissingIndexes], while writers go on.
func (c *Catalog) AddFileIndexes(ctx context.Context) error {
	var missing []Index
	err := c.WriteLocked(ctx, func(tx *Tx) (err error) {
		// Otherwise the first task would make this table, and it would grow without an index.
		if err := checksumTable.Create(ctx, tx.sql); err != nil {
			return err
		}
		missing, err = tx.Files().MissingIndexes(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for _, index := range missing {
		if err := c.db.AddIndex(ctx, index.table, index.column); err != nil {
			return problem.During("index "+index.table, err)
		}
	}
	return nil
}
