package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Inputs is the state that a rewrite was planned on. A commit checks state, not
// the log of changes, which expiry removes and which says nothing of files.
type Inputs struct {
	TableID int64
	Files   []FileState
	Inlined []InlinedRows
	// Layouts is set if rows are put in partitions. The table must then have the same partitioning and, for buckets, the same columns.
	Layouts *Layouts
}

// Tally sums up some catalog rows. Ids and snapshots only rise, so any change shows in one of the figures.
type Tally struct{ Rows, IDs, Ends int64 }

func (t *Tally) add(id, end int64) {
	t.Rows++
	t.IDs += id
	t.Ends += end
}

// tallyColumns is native SQL for the tally of rows with the columns id and ended. filter is a FILTER clause, or "".
func tallyColumns(filter string) string {
	const columns = "count(*) %s AS a, CAST(coalesce(sum(id) %[1]s, 0) AS BIGINT) AS b, CAST(coalesce(sum(ended) %[1]s, 0) AS BIGINT) AS c"
	return fmt.Sprintf(columns, filter)
}

var errInputsChanged = problem.New("another commit changed the rows that were being moved").Kind(problem.ErrConflict)

// CheckInputs fails with [problem.ErrConflict] unless every input is as it was planned: there, and with the same deletes.
func (f Files) CheckInputs(ctx context.Context, all ...Inputs) error {
	e := &expectations{tx: f.tx}
	e.tables(all)
	e.layouts(all)
	e.files(all)
	var inlined []InlinedRows
	for _, inputs := range all {
		if err := e.inlinedDeletes(ctx, inputs); err != nil {
			return err
		}
		inlined = append(inlined, inputs.Inlined...)
	}
	if err := e.check(ctx); err != nil {
		return err
	}
	return f.tx.Inlined().check(ctx, inlined)
}

// expectations are tallies to read in one query, and what each must be.
type expectations struct {
	tx      *Tx
	queries []string
	want    []Tally
}

func (e *expectations) check(ctx context.Context) error {
	got := make([]Tally, len(e.queries))
	err := e.tx.sql.SumUnion(ctx, tallyColumns(""), "true", e.queries, func(row engine.Row) error {
		var n int
		var t Tally
		err := row.Scan(&n, &t.Rows, &t.IDs, &t.Ends)
		got[n] = t
		return err
	})
	if err != nil {
		return problem.During("check the inputs", err)
	}
	if !slices.Equal(got, e.want) {
		return errInputsChanged
	}
	return nil
}

func (e *expectations) add(want Tally, table, id, end, condition string) {
	const query = "SELECT %d AS n, CAST(%s AS BIGINT) AS id, CAST(%s AS BIGINT) AS ended FROM %s WHERE %s"
	e.queries = append(e.queries, fmt.Sprintf(query, len(e.want), id, end, e.tx.sql.NativeTable(table), condition))
	e.want = append(e.want, want)
}

func (e *expectations) tables(all []Inputs) {
	var ids []int64
	for _, inputs := range all {
		if !slices.Contains(ids, inputs.TableID) {
			ids = append(ids, inputs.TableID)
		}
	}
	e.add(Tally{Rows: int64(len(ids))}, "ducklake_table", "0", "0", "end_snapshot IS NULL AND "+e.tx.sql.AmongIDs("table_id", ids))
}

func (e *expectations) layouts(all []Inputs) {
	var tables []int64
	var partitionings Tally
	for _, inputs := range all {
		if inputs.Layouts == nil || slices.Contains(tables, inputs.TableID) {
			continue
		}
		tables = append(tables, inputs.TableID)
		present := PartitioningAt(inputs.Layouts.Partitionings, Present)
		if len(present.Keys) > 0 {
			partitionings.add(present.ID, 0)
		}
		if present.HasBuckets() {
			e.columns(inputs.TableID, inputs.Layouts.Columns)
		}
	}
	if len(tables) == 0 {
		return
	}
	hasKeys := "partition_id IN (SELECT partition_id FROM " + e.tx.sql.NativeTable("ducklake_partition_column") + ")"
	condition := "end_snapshot IS NULL AND " + e.tx.sql.AmongIDs("table_id", tables) + " AND " + hasKeys
	e.add(partitionings, "ducklake_partition_info", "partition_id", "0", condition)
}

func (e *expectations) columns(table int64, history ColumnHistory) {
	var columns Tally
	for _, column := range history {
		if !column.End.Valid {
			columns.add(column.Begin, 0)
		}
	}
	e.add(columns, "ducklake_column", "begin_snapshot", "0", fmt.Sprint("end_snapshot IS NULL AND table_id = ", table))
}

func (e *expectations) files(all []Inputs) {
	var ids []int64
	var data, deletes Tally
	for _, inputs := range all {
		for _, file := range inputs.Files {
			ids = append(ids, file.ID)
			data.add(file.ID, file.End.V)
			for _, d := range file.Deletes {
				deletes.add(d.ID, d.End.V)
			}
		}
	}
	if len(ids) == 0 {
		return
	}
	among := e.tx.sql.AmongIDs("data_file_id", ids)
	e.add(data, "ducklake_data_file", "data_file_id", "end_snapshot", among)
	e.add(deletes, "ducklake_delete_file", "delete_file_id", "end_snapshot", among)
}

func (e *expectations) inlinedDeletes(ctx context.Context, inputs Inputs) error {
	if len(inputs.Files) == 0 {
		return nil
	}
	var deletes Tally
	for _, file := range inputs.Files {
		deletes.Rows += file.InlinedDeletes
	}
	table := e.tx.format.Inlined.DeleteTable(inputs.TableID)
	has, err := e.tx.sql.Has(ctx, table)
	switch {
	case err != nil:
		return err
	case has:
		e.add(deletes, table, "0", "0", e.tx.sql.AmongIDs("file_id", FileIDs(inputs.Files)))
	case deletes.Rows > 0:
		return errInputsChanged
	}
	return nil
}

// check is [Files.CheckInputs] for inlined rows. It also counts all rows of their tables.
func (i Inlined) check(ctx context.Context, all []InlinedRows) error {
	names := i.tx.format.Inlined
	queries := map[int64][]string{}
	for n, rows := range all {
		has, err := i.sql.Has(ctx, rows.Name)
		if err != nil {
			return err
		}
		if !has {
			return errInputsChanged
		}
		query := fmt.Sprintf("SELECT %d AS n, %s AS id, %s AS ended FROM %s", n, names.Begin, names.End, i.sql.NativeTable(rows.Name))
		queries[rows.UpTo] = append(queries[rows.UpTo], query)
	}
	got, totals := make([]Tally, len(all)), map[string]int64{}
	for upTo, some := range queries {
		aggregates := tallyColumns(fmt.Sprintf("FILTER (WHERE id <= %d)", upTo)) + ", count(*) AS d"
		err := i.sql.SumTables(ctx, aggregates, "true", some, func(row engine.Row) error {
			var n int
			var t Tally
			var total int64
			err := row.Scan(&n, &t.Rows, &t.IDs, &t.Ends, &total)
			got[n], totals[all[n].Name] = t, total
			return err
		})
		if err != nil {
			return problem.During("check the inputs", err)
		}
	}
	if !slices.EqualFunc(got, all, func(t Tally, rows InlinedRows) bool { return t == rows.Tally }) {
		return errInputsChanged
	}
	i.tx.inlinedTotals = totals
	return nil
}
