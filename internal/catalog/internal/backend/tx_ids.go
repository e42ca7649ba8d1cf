package backend

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Up to mostListed ids are simply listed. More are given as ranges if mostRanges will do,
// since every database takes longer to parse and probe a long list than to delete the rows.
const (
	mostListed = 100
	mostRanges = 16
)

// IDs is a set of ids, as a condition for native SQL.
type IDs struct {
	condition string
	count     int
}

// DeleteByID removes the rows whose column holds one of the ids, without fetching the table.
func (tx *Tx) DeleteByID(ctx context.Context, table, column string, ids []int64) error {
	return tx.DeleteAmong(ctx, table, IDs{tx.AmongIDs(column, ids), len(ids)})
}

// DeleteAmong is [Tx.DeleteByID] for the result of [Tx.SparseIDs].
func (tx *Tx) DeleteAmong(ctx context.Context, table string, ids IDs) error {
	if ids.count == 0 {
		return nil
	}
	return problem.During("delete from "+table, tx.db.dialect.deleteByID(ctx, tx, table, ids))
}

// AmongIDs is a condition, for native SQL, that a column holds one of the ids.
func (tx *Tx) AmongIDs(column string, ids []int64) string {
	return tx.among(column, ids, func(a, b int64) bool { return b <= a+1 })
}

// SparseIDs is for some of a table's ids, where even neighbours differ by more than one.
// Its ranges may span ids that no row has, so it holds only until rows are added.
func (tx *Tx) SparseIDs(ctx context.Context, table, column string, ids []int64) (IDs, error) {
	if len(ids) <= mostListed {
		return IDs{tx.AmongIDs(column, ids), len(ids)}, nil
	}
	// Ids that lie thinly among others make no ranges, and reading all the others would cost more than the ids do.
	most := mostRanges * len(ids)
	query := fmt.Sprintf("SELECT %s AS id FROM %s WHERE %[1]s BETWEEN %[3]d AND %d LIMIT %d",
		column, tx.NativeTable(table), slices.Min(ids), slices.Max(ids), most)
	present, err := engine.Column[int64](ctx, tx.Conn, "SELECT id::BIGINT FROM "+tx.Native(query))
	if err != nil {
		return IDs{}, err
	}
	if len(present) == most {
		return IDs{tx.AmongIDs(column, ids), len(ids)}, nil
	}
	slices.Sort(present)
	adjacent := func(a, b int64) bool {
		next, _ := slices.BinarySearch(present, a+1)
		return next == len(present) || present[next] >= b
	}
	return IDs{tx.among(column, ids, adjacent), len(ids)}, nil
}

// among joins two ids in a range if nothing that must be left out lies between them.
func (tx *Tx) among(column string, ids []int64, adjacent func(a, b int64) bool) string {
	if len(ids) <= mostListed {
		return column + " IN (" + engine.Integers(ids) + ")"
	}
	ids = slices.Sorted(slices.Values(ids))
	between := func(first, last int64) string { return fmt.Sprintf("%s BETWEEN %d AND %d", column, first, last) }
	var ranges []string
	start := 0
	for i := 0; i < len(ids) && len(ranges) <= mostRanges; i++ {
		if i == len(ids)-1 || !adjacent(ids[i], ids[i+1]) {
			ranges = append(ranges, between(ids[start], ids[i]))
			start = i + 1
		}
	}
	if len(ranges) <= mostRanges {
		return "(" + strings.Join(ranges, " OR ") + ")"
	}
	listed := column + " IN (" + tx.db.dialect.idList(engine.Integers(ids)) + ")"
	return "(" + between(ids[0], ids[len(ids)-1]) + " AND " + listed + ")"
}
