// Package layout judges how a table's files lie: how far they overlap on its sort order, and which predate its
// partitioning or sort order. It goes by the catalog alone, and all but [Read] is pure.
package layout

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Table is a table's present layout, and its present data files.
type Table struct {
	catalog.Layouts
	SortOrder []catalog.SortKey
	SortStart catalog.SortStart
	// TargetSize is the size in bytes that files are to have.
	TargetSize int64
	// Files have as Stats those of the column of the first sort key.
	Files []catalog.DataFile
}

// Read returns the layout of each of the tables, by id.
func Read(ctx context.Context, tx *catalog.Tx, tables []catalog.Table, policy catalog.Policy) (map[int64]*Table, error) {
	all := map[int64]*Table{}
	if len(tables) == 0 {
		return all, nil
	}
	ids := catalog.TableIDs(tables)
	columns, err := tx.Tables().Columns(ctx, ids...)
	if err != nil {
		return nil, err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, ids...)
	if err != nil {
		return nil, err
	}
	sortOrders, err := tx.Tables().SortOrders(ctx, catalog.Present, ids...)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		all[t.ID] = &Table{
			Layouts:    catalog.Layouts{Partitionings: partitionings[t.ID], Columns: columns[t.ID]},
			SortOrder:  sortOrders[t.ID],
			TargetSize: policy.CompactionOrDefault(t).TargetSize,
		}
	}
	return all, readFiles(ctx, tx, all)
}

// readFiles gives tables their files, and those with a sort order its start.
func readFiles(ctx context.Context, tx *catalog.Tx, tables map[int64]*Table) error {
	var ids, sorted []int64
	keys := map[int64][]int64{}
	for id, t := range tables {
		ids = append(ids, id)
		if len(t.SortOrder) > 0 {
			sorted = append(sorted, id)
		}
		if key, err := t.Key(); err == nil {
			keys[id] = []int64{key.Column.ID}
		}
	}
	files, err := tx.Files().Data(ctx, catalog.FileFilter{Tables: ids, At: catalog.Some(catalog.Present)})
	if err != nil {
		return err
	}
	bounds, err := tx.Stats().OfColumns(ctx, keys)
	if err != nil {
		return err
	}
	for _, file := range files {
		file.Stats = bounds[file.ID]
		tables[file.TableID].Files = append(tables[file.TableID].Files, file)
	}
	if len(sorted) == 0 {
		return nil
	}
	starts, err := tx.Tables().SortStarts(ctx, sorted)
	for id, start := range starts {
		tables[id].SortStart = start
	}
	return err
}

// Partitions returns the files that have rows, by [Table.Partition].
func (t *Table) Partitions() map[string][]catalog.DataFile {
	partitions := map[string][]catalog.DataFile{}
	for _, file := range t.Files {
		if file.Rows > 0 {
			partition := t.Partition(file)
			partitions[partition] = append(partitions[partition], file)
		}
	}
	return partitions
}

// Partition is the same for the files of one partition, be their partitionings twins.
func (t *Table) Partition(file catalog.DataFile) string {
	keys, known := t.partitionKeys(file)
	switch {
	case !known:
		return fmt.Sprintf("%d %#v", file.PartitionID.V, file.PartitionValues)
	case len(keys) == 0:
		return ""
	}
	return fmt.Sprintf("%v %#v", keys, file.PartitionValues)
}

// partitionKeys returns those that a file was written under. Expiry may have removed them.
func (t *Table) partitionKeys(file catalog.DataFile) (_ []catalog.PartitionKey, known bool) {
	if !file.PartitionID.Valid {
		return nil, true
	}
	at := slices.IndexFunc(t.Partitionings, func(p catalog.Partitioning) bool { return p.ID == file.PartitionID.V })
	if at < 0 {
		return nil, false
	}
	return t.Partitionings[at].Keys, true
}
