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

// VisibleRows is the rows of one inlined table at a snapshot.
type VisibleRows struct {
	InlinedTable
	RowIDs []int64
	// Digest covers their values too: a lake that was restored from a backup gives out the same row ids and snapshots again.
	Digest string
}

// VisibleAt returns those of a table's inlined tables that have rows at a snapshot.
func (i Inlined) VisibleAt(ctx context.Context, table, snapshot int64) ([]VisibleRows, error) {
	tables, err := i.Tables(ctx, table)
	if err != nil {
		return nil, err
	}
	names := i.tx.format.Inlined
	var all []VisibleRows
	for _, t := range tables {
		visible := fmt.Sprintf("%s WHERE %s <= %d AND (%s IS NULL OR %[4]s > %[3]d)",
			engine.Ident(t.Name), names.Begin, snapshot, names.End)
		rows := VisibleRows{InlinedTable: t}
		if rows.RowIDs, err = engine.Column[int64](ctx, i.sql.Conn, "SELECT "+names.RowID+" FROM "+visible); err != nil {
			return nil, problem.During("read the inlined rows", err)
		}
		if len(rows.RowIDs) == 0 {
			continue
		}
		query := fmt.Sprintf("SELECT sum(%s)::VARCHAR FROM (SELECT * EXCLUDE (%s) FROM %s) _lakectl_row",
			engine.RowHash("_lakectl_row::VARCHAR"), names.End, visible)
		if err := i.sql.Get(ctx, query, &rows.Digest); err != nil {
			return nil, problem.During("read the inlined rows", err)
		}
		all = append(all, rows)
	}
	return all, nil
}
