package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/engine"
)

var rowCounts = backend.LazyTable{
	Name:       "lakectl_row_count",
	Definition: "snapshot_id BIGINT NOT NULL, table_id BIGINT NOT NULL, rows_added BIGINT, rows_removed BIGINT",
}

// savedCountsKey names the last snapshot whose counts have been saved, if it has any.
const savedCountsKey = "row_counts_saved_to"

// RowCount is what a commit that deleted from a table did to it, as far as the catalog could tell.
type RowCount struct{ Added, Removed catalog.Optional }

// RowCounts returns the saved counts of the snapshots from first to last.
func RowCounts(ctx context.Context, tx *catalog.Tx, first, last int64) (map[inventory.TableCommit]RowCount, error) {
	type row struct {
		inventory.TableCommit
		RowCount
	}
	query := fmt.Sprintf("SELECT snapshot_id, table_id, rows_added, rows_removed FROM %s WHERE snapshot_id BETWEEN %d AND %d",
		rowCounts.Name, first, last)
	rows, err := collect(ctx, tx, rowCounts, query, func(r *row) []any { return []any{&r.Snapshot, &r.Table, &r.Added, &r.Removed} })
	counts := make(map[inventory.TableCommit]RowCount, len(rows))
	for _, r := range rows {
		counts[r.TableCommit] = r.RowCount
	}
	return counts, err
}

// SaveRowCounts comes before maintenance, after which the catalog no longer tells
// one commit's deletes from another's. The transaction must hold [catalog.State.Lock].
func SaveRowCounts(ctx context.Context, tx *catalog.Tx) error {
	text, err := tx.State().Value(ctx, savedCountsKey)
	if err != nil {
		return err
	}
	saved, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return fmt.Errorf("read %s in lakectl_state: %w", savedCountsKey, err)
	}
	deletes, err := tx.Snapshots().DeletesAfter(ctx, saved)
	if err != nil || len(deletes) == 0 {
		return err
	}
	rows, err := countDeletes(ctx, tx, deletes)
	if err != nil {
		return err
	}
	if err := insert(ctx, tx, rowCounts, rows...); err != nil {
		return err
	}
	return tx.State().SetValue(ctx, savedCountsKey, fmt.Sprint(deletes[len(deletes)-1].Snapshot))
}

func countDeletes(ctx context.Context, tx *catalog.Tx, deletes []catalog.Deletion) (rows [][]any, err error) {
	tables := map[int64]bool{}
	for _, d := range deletes {
		tables[d.Table] = true
	}
	first, last := deletes[0].Snapshot, deletes[len(deletes)-1].Snapshot
	activity, err := inventory.LoadActivity(ctx, tx, first, last, slices.Collect(maps.Keys(tables))...)
	if err != nil {
		return nil, err
	}
	for _, d := range deletes {
		var c RowCount
		c.Added.V, c.Added.Valid = activity.Rows(d.Table, d.Snapshot, false)
		if !d.AfterGap {
			c.Removed.V, c.Removed.Valid = activity.Rows(d.Table, d.Snapshot, true)
		}
		if c.Added.Valid || c.Removed.Valid {
			rows = append(rows, []any{d.Snapshot, d.Table, c.Added, c.Removed})
		}
	}
	return rows, nil
}

// keepRowCounts comes before an expiry, which takes from the next snapshot the rows that it deleted.
func keepRowCounts(ctx context.Context, tx *catalog.Tx, expired []int64) error {
	if err := SaveRowCounts(ctx, tx); err != nil {
		return err
	}
	_, err := remove(ctx, tx, rowCounts, engine.Among("snapshot_id", expired))
	return err
}
