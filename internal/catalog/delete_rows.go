package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
)

// RowDelete takes rows out of a table from one snapshot on.
type RowDelete struct {
	Table Table
	// Ended are the data files that lose their last row.
	Ended []int64
	// Deletes each take over from the present delete file of their data file, and so hold its positions too.
	// The snapshot's id is not known while they are written, so the next flush makes one file of the two; see [Files.ToFlush].
	Deletes []DeleteFile
	// Inlined has the ids of live rows, by the name of their inlined table. They were inserted up to the snapshot UpTo.
	Inlined map[string][]int64
	UpTo    int64
}

// DeleteRows makes a deletion in the current snapshot. The caller has checked the files; see [Files.CheckInputs].
func (c *Commit) DeleteRows(ctx context.Context, d RowDelete) error {
	snapshot := c.current().ID
	c.Record(FilesMoved(d.Table.ID)...)
	if len(d.Ended) > 0 {
		if err := c.Files().End(ctx, snapshot, d.Ended); err != nil {
			return err
		}
	}
	if err := c.takeOverDeletes(ctx, d.Table, d.Deletes); err != nil {
		return err
	}
	names := c.format.Inlined
	for name, ids := range d.Inlined {
		live := fmt.Sprintf("%s IS NULL AND %s <= %d AND %s", names.End, names.Begin, d.UpTo, c.sql.AmongIDs(names.RowID, ids))
		found, err := c.Inlined().tally(ctx, name, live)
		if err != nil {
			return err
		}
		if found.Rows != int64(len(ids)) {
			return errInputsChanged
		}
		update := fmt.Sprintf("UPDATE %s SET %s = %d WHERE %s", c.sql.NativeTable(name), names.End, snapshot, live)
		if err := c.sql.NativeExec(ctx, update); err != nil {
			return problem.During("delete inlined rows", err)
		}
	}
	return nil
}

func (c *Commit) takeOverDeletes(ctx context.Context, table Table, deletes []DeleteFile) error {
	if len(deletes) == 0 {
		return nil
	}
	snapshot := c.current().ID
	deletes = slices.Clone(deletes)
	dataFiles := make([]int64, len(deletes))
	for i := range deletes {
		file := &deletes[i]
		file.ID, file.TableID, file.Begin = c.NewFileID(), table.ID, snapshot
		dataFiles[i] = file.DataFileID
	}
	end := fmt.Sprintf("UPDATE %s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s",
		c.sql.NativeTable("ducklake_delete_file"), snapshot, c.sql.AmongIDs("data_file_id", dataFiles))
	if err := c.sql.NativeExec(ctx, end); err != nil {
		return problem.During("end delete files", err)
	}
	return c.Files().insert(ctx, map[int64]string{table.ID: table.Dir}, nil, deletes)
}

// tally is over the snapshots that inserted and deleted the rows of an inlined table that meet a native condition.
func (i Inlined) tally(ctx context.Context, table, condition string) (t Tally, _ error) {
	if has, err := i.sql.Has(ctx, table); err != nil || !has { // The extension's flush may have dropped it.
		return t, err
	}
	names := i.tx.format.Inlined
	query := fmt.Sprintf("SELECT %s FROM (SELECT %s AS id, %s AS ended FROM %s WHERE %s) chosen",
		tallyColumns(""), names.Begin, names.End, i.sql.NativeTable(table), condition)
	err := i.sql.Get(ctx, "FROM "+i.sql.Native(query), &t.Rows, &t.IDs, &t.Ends)
	return t, problem.During("check the inlined rows", err)
}
