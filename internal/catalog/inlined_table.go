package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// InlinedCount is the rows of one table that the catalog holds itself.
type InlinedCount struct {
	// All takes in those that have been deleted.
	All, Live int64
}

// CountRows counts a table's inlined rows.
func (i Inlined) CountRows(ctx context.Context, table int64) (count InlinedCount, err error) {
	tables, err := i.Tables(ctx, table)
	if err != nil {
		return count, err
	}
	queries := make([]string, len(tables))
	for n, t := range tables {
		queries[n] = fmt.Sprintf("SELECT count(*) AS n, count(%s) AS ended FROM %s", i.tx.format.Inlined.End, i.sql.NativeTable(t.Name))
	}
	err = i.sql.SelectUnion(ctx, queries, func(row engine.Row) error {
		var rows, ended int64
		err := row.Scan(&rows, &ended)
		count.All += rows
		count.Live += rows - ended
		return err
	})
	return count, problem.During("count the inlined rows", err)
}

// CountDeletes counts a table's inlined deletes.
func (i Inlined) CountDeletes(ctx context.Context, table int64) (total int64, err error) {
	counts, err := i.DeleteCounts(ctx, []int64{table})
	for _, n := range counts {
		total += n
	}
	return total, err
}
