package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// withDeletes returns those of the tables that have ever had inlined deletes.
func (i Inlined) withDeletes(ctx context.Context, tables []int64) ([]int64, error) {
	var found []int64
	for _, table := range tables {
		has, err := i.sql.Has(ctx, i.tx.format.Inlined.DeleteTable(table))
		if err != nil {
			return nil, fmt.Errorf("find inlined deletes: %w", err)
		}
		if has {
			found = append(found, table)
		}
	}
	return found, nil
}

// DeleteCounts returns the number of inlined deletes on each data file of the tables.
func (i Inlined) DeleteCounts(ctx context.Context, tables []int64) (map[int64]int64, error) {
	return i.deleteCountsSince(ctx, tables, 0)
}

func (i Inlined) deleteCountsSince(ctx context.Context, tables []int64, snapshot int64) (map[int64]int64, error) {
	tables, err := i.withDeletes(ctx, tables)
	if err != nil {
		return nil, err
	}
	queries := make([]string, len(tables))
	for n, table := range tables {
		deletes := i.sql.NativeTable(i.tx.format.Inlined.DeleteTable(table))
		queries[n] = fmt.Sprintf("SELECT file_id, count(*) AS deletes FROM %s WHERE begin_snapshot >= %d GROUP BY 1", deletes, snapshot)
	}
	counts := map[int64]int64{}
	err = i.sql.SelectUnion(ctx, queries, func(row engine.Row) error {
		var file, deletes int64
		err := row.Scan(&file, &deletes)
		counts[file] += deletes
		return err
	})
	return counts, problem.During("count the inlined deletes", err)
}

// InlinedDeletesFrom is a FROM item, for any connection, with the inlined deletes of some data files that have any.
// Its columns are the data file's id, the position, and the snapshot that deleted it.
func (c *Catalog) InlinedDeletesFrom(table int64, files []int64) string {
	deletes := c.db.Table(c.format().Inlined.DeleteTable(table))
	return "(SELECT file_id, row_id, begin_snapshot FROM " + deletes + " WHERE " + engine.Among("file_id", files) + ")"
}

// removeDeletes takes the ids of data files, by table.
func (i Inlined) removeDeletes(ctx context.Context, files map[int64][]int64) error {
	tables, err := i.withDeletes(ctx, slices.Sorted(maps.Keys(files)))
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := i.sql.DeleteByID(ctx, i.tx.format.Inlined.DeleteTable(table), "file_id", files[table]); err != nil {
			return err
		}
	}
	return nil
}
