package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Up to mostListed ids are simply listed. More are given as ranges if mostRanges will do,
// since every backend takes longer to parse and probe a long list than to delete the rows.
const (
	mostListed = 100
	mostRanges = 16
)

// DeleteByID removes the rows whose column holds one of the ids, without fetching the table.
func (tx *Tx) DeleteByID(ctx context.Context, table, column string, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	return tx.deleteAmong(ctx, table, tx.AmongIDs(column, ids), len(ids))
}

// deleteAmong removes the rows that meet a native condition on so many ids.
func (tx *Tx) deleteAmong(ctx context.Context, table, among string, ids int) error {
	statement := "DELETE FROM " + tx.NativeTable(table) + " WHERE " + among
	if sqlite, ok := tx.catalog.backend.(sqliteBackend); ok && ids > mostListed {
		return tx.Exec(ctx, sqlite.bulkStatement(statement))
	}
	return tx.NativeExec(ctx, statement)
}

// AmongIDs is a condition, for native SQL, that a column holds one of the ids.
func (tx *Tx) AmongIDs(column string, ids []int64) string {
	return tx.among(column, ids, func(a, b int64) bool { return b <= a+1 })
}

// AmongFiles is [Tx.AmongIDs] for data_file_id. Its ranges may span ids that no
// data file has, so it holds only until files are added.
func (tx *Tx) AmongFiles(ctx context.Context, ids []int64) (string, error) {
	const column = "data_file_id"
	if len(ids) <= mostListed {
		return tx.AmongIDs(column, ids), nil
	}
	// Ids are shared with delete files and commits, so even one table's neighbours differ by more than one.
	present, err := engine.Column[int64](ctx, tx.Conn, "SELECT id::BIGINT FROM "+tx.Native(fmt.Sprintf(
		"SELECT %s AS id FROM %s WHERE %[1]s BETWEEN %[3]d AND %d", column, tx.NativeTable("ducklake_data_file"), slices.Min(ids), slices.Max(ids))))
	slices.Sort(present)
	return tx.among(column, ids, func(a, b int64) bool {
		next, _ := slices.BinarySearch(present, a+1)
		return next == len(present) || present[next] >= b
	}), err
}

// among joins two ids in a range if nothing that must be left out lies between them.
func (tx *Tx) among(column string, ids []int64, adjacent func(a, b int64) bool) string {
	if len(ids) <= mostListed {
		return column + " IN (" + engine.Integers(ids) + ")"
	}
	ids = slices.Sorted(slices.Values(ids))
	between := func(first, last int64) string { return fmt.Sprintf("%s BETWEEN %d AND %d", column, first, last) }
	var ranges []string
	for i, first := 0, ids[0]; i < len(ids) && len(ranges) <= mostRanges; i++ {
		if i == len(ids)-1 || !adjacent(ids[i], ids[i+1]) {
			ranges, first = append(ranges, between(first, ids[i])), ids[min(i+1, len(ids)-1)]
		}
	}
	if len(ranges) <= mostRanges {
		return "(" + strings.Join(ranges, " OR ") + ")"
	}
	return "(" + between(ids[0], ids[len(ids)-1]) + " AND " + column + " IN (" + tx.catalog.backend.idList(engine.Integers(ids)) + "))"
}
