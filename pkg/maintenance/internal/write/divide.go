package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/native"
)

// divide writes a compaction of which DuckDB at most decides which row goes where. For that it reads the deletes, the constants,
// and the columns that partitions and sort keys need. The files are those of [Writer.writeParts].
// It reports false if DuckDB has to move the values too.
func (w *Writer) divide(ctx context.Context, set rowSet, partition string) (done bool, err error) {
	c := w.Task.Compaction
	keys, plainOrder := w.sortColumns()
	listed := c.Repartition || c.Pieces() > 1 || !plainOrder
	if w.source, err = w.tools.Files.WithConstants(ctx, w.Table.Target(), w.source); err != nil {
		return false, err
	}
	var merge *datafile.Merge
	if !listed && (hasDeletes(c.Files) || w.source.HasConstants()) {
		merge, err = w.tools.Files.Inspect(ctx, w.Table.Target(), w.source, native.Work{SortBy: keys, Whole: !hasDeletes(c.Files)}, 1)
	}
	// Where the keys are too many to hold, DuckDB's sort spills them.
	if merge == nil && err == nil && (listed || len(keys) > 0) {
		listed = true
		merge, err = w.tools.Files.Inspect(ctx, w.Table.Target(), w.source, native.Work{Reorders: true}, 1)
	}
	if merge == nil || !w.tools.Files.CanHoldDeleted(countDeletes(c.Files)) {
		return false, err
	}
	d := division{Writer: w, set: set}
	if hasDeletes(c.Files) {
		if err := d.readDeleted(ctx, merge, listed); err != nil {
			return false, err
		}
	}
	if listed {
		err = d.listRows(ctx, partition)
	} else {
		d.addHistory("", d.deleted)
		d.addRest(keys)
	}
	if usedDuckDB := listed || d.deletes != ""; err == nil && usedDuckDB && !w.Footprint().Small() {
		err = w.tools.Conn.ReturnMemory(ctx)
	}
	if err != nil {
		return false, explainMemory(err)
	}
	return true, d.write(ctx, merge)
}

func countDeletes(files []catalog.FileState) (count int64) {
	for _, file := range files {
		count += file.InlinedDeletes
		for _, deletes := range file.Deletes {
			count += deletes.Rows
		}
	}
	return count
}

// division is where a compaction's rows go.
type division struct {
	*Writer
	set     rowSet
	deleted []datafile.DeletedRow
	// deletes is a FROM item of the same rows, if DuckDB has read any.
	deletes string

	parts []part
	// dropped are the deleted rows that no retained snapshot needs.
	dropped []uint32
}

// readDeleted has DuckDB read the deletes if its SQL needs them too, or if they are not of the plainest kind.
func (d *division) readDeleted(ctx context.Context, merge *datafile.Merge, inSQL bool) (err error) {
	files := d.Task.Compaction.Files
	if !inSQL {
		var read bool
		d.deleted, read, err = merge.DeletedInFiles(ctx, files)
		if read || err != nil {
			return err
		}
	}
	if d.deletes, err = d.tools.ReadDeletes(ctx, d.Table.ID, files); err != nil {
		return err
	}
	d.deleted, err = merge.DeletedInTable(ctx, deletesTable)
	return err
}

func (d *division) write(ctx context.Context, merge *datafile.Merge) error {
	if len(d.parts) == 0 {
		return nil
	}
	slices.Sort(d.dropped)
	err := d.writeNatively(d.set, d.parts, func(outputs []datafile.Output) ([]datafile.Written, error) {
		return merge.Write(ctx, outputs, d.dropped)
	})
	for i, p := range d.parts {
		if err != nil || p.firstDeleted == p.lastDeleted {
			continue
		}
		var deletes catalog.DeleteFile
		deletes, err = d.tools.Files.WriteEarlier(ctx, d.Table.Target(), d.Result.Added[i].Row(), p.deleted)
		if deletes.Path != "" {
			d.Begun = append(d.Begun, deletes.Path)
			d.Unsynced = append(d.Unsynced, deletes.Path)
		}
		d.Result.Added[i].Deletes = &deletes
	}
	return err
}

// addRest has all live rows written to one file.
func (d *division) addRest(keys []native.SortKey) {
	rest := wholeOf(d.Task.Compaction.Files)
	rest.rows -= int64(len(d.deleted))
	rest.firstRow, rest.startsLater, rest.sortBy = catalog.Optional{}, true, keys
	if rest.rows > 0 {
		d.parts = append(d.parts, rest)
	}
}

// addHistory divides a partition's deleted rows as [Writer.deletedParts] does: no two versions of a row share a file.
// It overwrites the rows.
func (d *division) addHistory(partition string, rows []datafile.DeletedRow) {
	rows = slices.DeleteFunc(rows, func(row datafile.DeletedRow) bool {
		unneeded := d.Table.History.IsUnneeded(row.Inserted, row.Deleted)
		if unneeded {
			d.dropped = append(d.dropped, row.Number)
		}
		return unneeded
	})
	for _, rows := range byVersion(rows) {
		if len(rows) > 0 {
			d.parts = append(d.parts, historyPart(partition, rows))
		}
	}
}

// byVersion returns the first version of each row, then the second, and so on, each in the order of their numbers.
func byVersion(rows []datafile.DeletedRow) [][]datafile.DeletedRow {
	if haveRisingNumbersAndIDs(rows) {
		return [][]datafile.DeletedRow{rows}
	}
	slices.SortFunc(rows, func(a, b datafile.DeletedRow) int {
		if a.ID != b.ID {
			return cmp.Compare(a.ID, b.ID)
		}
		return cmp.Or(cmp.Compare(a.Inserted, b.Inserted), cmp.Compare(a.Deleted, b.Deleted))
	})
	versions := [][]datafile.DeletedRow{rows[:0]}
	var version int
	var lastID int64
	for i, row := range rows {
		version++
		if i == 0 || row.ID != lastID {
			version = 0
		}
		lastID = row.ID
		if version == len(versions) {
			versions = append(versions, nil)
		}
		versions[version] = append(versions[version], row)
	}
	for _, rows := range versions {
		slices.SortFunc(rows, byNumber)
	}
	return versions
}

func haveRisingNumbersAndIDs(rows []datafile.DeletedRow) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i-1].Number >= rows[i].Number || rows[i-1].ID >= rows[i].ID {
			return false
		}
	}
	return true
}

func byNumber(a, b datafile.DeletedRow) int { return cmp.Compare(a.Number, b.Number) }

func historyPart(partition string, rows []datafile.DeletedRow) part {
	first, last := rows[0], rows[0]
	for _, row := range rows {
		first.Inserted, last.Inserted = min(first.Inserted, row.Inserted), max(last.Inserted, row.Inserted)
		first.Deleted, last.Deleted = min(first.Deleted, row.Deleted), max(last.Deleted, row.Deleted)
	}
	return part{
		partition: partition, rows: int64(len(rows)), numbers: datafile.NumbersOf(rows), deleted: rows,
		firstInserted: catalog.Some(first.Inserted), lastInserted: catalog.Some(last.Inserted),
		firstDeleted: catalog.Some(first.Deleted), lastDeleted: catalog.Some(last.Deleted),
	}
}
