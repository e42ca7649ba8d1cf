package ducklake

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/inventory"
	"github.com/lakectl/lakectl/internal/tablename"
)

// File is a data file. Rows and DeletedRows are those stored, which for a file
// that was merged or deleted from later include rows of later snapshots.
type File struct {
	ID          int64
	Path        string
	Bytes       int64
	Rows        int64
	DeletedRows int64
	// DeleteFile is the path of the file that marks its deleted rows, if any.
	DeleteFile string
	// Partition is its keys and values, such as year(day)=2026/region=eu.
	Partition string
	// Snapshot is the first in which it is visible.
	Snapshot int64
}

// Files lists a table's data files at a snapshot, or for nil at present, by id.
func (l *Lake) Files(ctx context.Context, name string, at *Point) (files []File, err error) {
	snapshot := snapshotOf(at)
	err = l.read(ctx, func(tx *catalog.Tx) error {
		table, err := tablename.Find(ctx, tx, name, snapshot)
		if err != nil {
			return err
		}
		history, err := definition.Load(ctx, tx, table.ID)
		if err != nil {
			return err
		}
		visible := fmt.Sprintf("f.table_id = %d AND %s", table.ID, catalog.VisibleAt("f", snapshot))
		data, err := tx.DataFiles(ctx, visible)
		if err != nil {
			return err
		}
		files = make([]File, len(data))
		byID, keys := map[int64]*File{}, map[int64][]string{}
		for i, f := range data {
			if id := f.PartitionID.V; f.PartitionID.Valid && keys[id] == nil {
				keys[id] = history.PartitionKeys(table.ID, id, snapshot)
			}
			files[i] = File{ID: f.ID, Path: f.Path, Bytes: f.Size, Rows: f.Rows, Snapshot: f.Begin, Partition: partitionText(keys[f.PartitionID.V], f.PartitionValues)}
			byID[f.ID] = &files[i]
		}
		deletes, err := tx.DeleteFiles(ctx, visible)
		if err != nil {
			return err
		}
		for _, d := range deletes {
			if f := byID[d.DataFileID]; f != nil {
				f.DeleteFile, f.DeletedRows = d.Path, f.DeletedRows+d.Rows
			}
		}
		return addInlinedDeletes(ctx, tx, table.ID, snapshot, byID)
	})
	return files, err
}

func addInlinedDeletes(ctx context.Context, tx *catalog.Tx, table, snapshot int64, files map[int64]*File) error {
	inlined, err := inventory.FindInlined(ctx, tx, table)
	if err != nil {
		return err
	}
	return tx.Select(ctx, fmt.Sprintf("SELECT data_file_id, count(*) FROM %s WHERE begin_snapshot <= %d GROUP BY ALL", inlined.Deletes, snapshot),
		func(row engine.Row) error {
			var id, marks int64
			err := row.Scan(&id, &marks)
			if f := files[id]; f != nil {
				f.DeletedRows += marks
			}
			return err
		})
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
