package ducklake

import (
	"context"
	"database/sql"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/definition"
)

// File is a data file. Rows and DeletedRows are those stored, which for a file
// that was merged or deleted from later include rows of later snapshots.
type File struct {
	ID          int64
	Path        string
	Bytes       int64
	Rows        int64
	DeletedRows int64
	// DeleteFile is the path of the file that lists its deleted rows, if any.
	DeleteFile string
	// Partition is its keys and values, such as year(day)=2026/region=eu.
	Partition string
	// Snapshot is the first in which it is visible.
	Snapshot int64
}

// Files lists a table's data files at a snapshot, or for nil at present, by id.
func (l *Lake) Files(ctx context.Context, name string, at *Point) (files []File, err error) {
	snapshot := snapshotOf(at)
	err = l.readAt(ctx, at, func(tx *catalog.Tx) error {
		table, err := findKept(ctx, tx, name, snapshot)
		if err != nil {
			return err
		}
		history, err := definition.Load(ctx, tx, table.ID)
		if err != nil {
			return err
		}
		visible := catalog.FileFilter{Tables: []int64{table.ID}, At: catalog.Some(snapshot)}
		data, err := tx.Files().Data(ctx, visible)
		if err != nil {
			return err
		}
		files = make([]File, len(data))
		byID, keys := map[int64]*File{}, map[int64][]string{}
		for i, f := range data {
			id := f.PartitionID.V
			if f.PartitionID.Valid && keys[id] == nil {
				keys[id] = history.PartitionKeys(table.ID, id, snapshot)
			}
			partition := partitionText(keys[id], f.PartitionValues)
			files[i] = File{ID: f.ID, Path: f.Path, Bytes: f.Size, Rows: f.Rows, Snapshot: f.Begin, Partition: partition}
			byID[f.ID] = &files[i]
		}
		deletes, err := tx.Files().Deletes(ctx, visible)
		if err != nil {
			return err
		}
		for _, d := range deletes {
			f := byID[d.DataFileID]
			if f != nil {
				f.DeleteFile = d.Path
				f.DeletedRows += d.Rows
			}
		}
		inlined, err := inventory.InlinedDeletes(ctx, tx, table.ID, snapshot)
		for id, f := range byID {
			f.DeletedRows += inlined[id]
		}
		return err
	})
	return files, err
}

func partitionText(keys []string, values []sql.NullString) string {
	parts := make([]string, min(len(keys), len(values)))
	for i := range parts {
		value := values[i].String
		if !values[i].Valid {
			value = "NULL"
		}
		parts[i] = definition.Plain(keys[i]) + "=" + value
	}
	return strings.Join(parts, "/")
}
