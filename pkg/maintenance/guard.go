package maintenance

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// guard is the state that a batch was planned on. A commit checks state, not
// the log of changes, which expiry removes and which says nothing of files.
type guard struct {
	table   int64
	files   []input
	inlined []inlinedRows
	// partitioning is checked if valid. Zero stands for none.
	partitioning catalog.Optional
}

// tally sums up some catalog rows. Ids and snapshots only rise, so any change shows in one of the figures.
type tally struct{ rows, ids, ends int64 }

func (t *tally) add(file catalog.File) {
	t.rows++
	t.ids += file.ID
	t.ends += file.End.V
}

// tallyQuery is native SQL that gives n and the tally of a table's rows.
func tallyQuery(tx *catalog.Tx, n int, table, id, end, condition string) string {
	return fmt.Sprintf("SELECT %d AS n, count(*) AS a, CAST(coalesce(sum(%s), 0) AS BIGINT) AS b, CAST(coalesce(sum(%s), 0) AS BIGINT) AS c FROM %s WHERE %s",
		n, id, end, tx.NativeTable(table), condition)
}

func readTallies(ctx context.Context, tx *catalog.Tx, queries []string) ([]tally, error) {
	tallies := make([]tally, len(queries))
	return tallies, tx.SelectUnion(ctx, queries, func(row engine.Row) error {
		var n int
		var t tally
		err := row.Scan(&n, &t.rows, &t.ids, &t.ends)
		tallies[n] = t
		return err
	})
}

func inputIDs(files []input) []int64 {
	ids := make([]int64, len(files))
	for i, file := range files {
		ids[i] = file.ID
	}
	return ids
}

var errChanged = problem.New("another commit changed the rows that were being moved").Kind(problem.ErrConflict)

// check fails with a conflict unless every input is as it was planned: there,
// with the same delete files and the same inlined marks.
func (g guard) check(ctx context.Context, tx *catalog.Tx) error {
	var queries []string
	var want []tally
	expect := func(t tally, table, id, end, condition string) {
		queries, want = append(queries, tallyQuery(tx, len(queries), table, id, end, condition)), append(want, t)
	}
	current := fmt.Sprintf("table_id = %d AND end_snapshot IS NULL", g.table)
	expect(tally{rows: 1}, "ducklake_table", "0", "0", current)
	if g.partitioning.Valid {
		expect(tally{rows: min(g.partitioning.V, 1), ids: g.partitioning.V}, "ducklake_partition_info", "partition_id", "0",
			current+" AND partition_id IN (SELECT partition_id FROM "+tx.NativeTable("ducklake_partition_column")+")")
	}
	if len(g.files) > 0 {
		var files, deletes, marks tally
		for _, file := range g.files {
			files.add(file.File)
			marks.rows += file.marks
			for _, d := range file.deletes {
				deletes.add(d.File)
			}
		}
		ids := inputIDs(g.files)
		expect(files, "ducklake_data_file", "data_file_id", "end_snapshot", tx.AmongIDs("data_file_id", ids))
		expect(deletes, "ducklake_delete_file", "delete_file_id", "end_snapshot", tx.AmongIDs("data_file_id", ids))
		switch has, err := tx.Has(ctx, catalog.MarksTable(g.table)); {
		case err != nil:
			return err
		case has:
			expect(marks, catalog.MarksTable(g.table), "0", "0", tx.AmongIDs("file_id", ids))
		case marks.rows > 0:
			return errChanged
		}
	}
	for _, rows := range g.inlined {
		if has, err := tx.Has(ctx, rows.Name); err != nil {
			return err
		} else if !has {
			return errChanged
		}
		expect(rows.tally, rows.Name, "begin_snapshot", "end_snapshot", rows.planned())
	}
	got, err := readTallies(ctx, tx, queries)
	if err == nil && !slices.Equal(got, want) {
		return errChanged
	}
	return err
}
