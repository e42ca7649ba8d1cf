package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/storage"
)

// register gives a new file its ids.
func (w *tableWriter) register(e *fileEntry, snapshot int64) {
	e.data.ID, e.data.TableID, e.data.Begin = w.c.NewFileID(), w.table.ID, snapshot
	e.data.RowIDStart = catalog.Some(w.nextRowID)
	w.nextRowID += e.data.Rows
	if len(e.partition) > 0 {
		e.data.PartitionID = w.partitionOf(e, snapshot)
	}
	if e.mapping(w.existing) == nil {
		return
	}
	key := fmt.Sprint(e.file.mapping)
	if _, known := w.mappings[key]; !known {
		w.mappings[key] = w.c.NewFileID()
		mapping, fields := e.file.mapping.Rows(w.mappings[key], w.table.ID)
		w.add("ducklake_column_mapping", mapping...)
		w.rows["ducklake_name_mapping"] = append(w.rows["ducklake_name_mapping"], fields...)
	}
	e.data.MappingID = catalog.Some(w.mappings[key])
}

// twinSpecs keeps apart the files that the extension must not merge. Its compaction
// groups files by partition id and values, and then stops with an internal
// error unless they share a folder, or if they are remote and outside the data
// path. So each such folder or file of one partition gets a twin of the
// partitioning, with another id and in force at no snapshot.
type twinSpecs struct {
	places map[string]map[string]int // by partition, then by folder or file
	ids    map[string]catalog.Optional
}

func (w *tableWriter) partitionOf(e *fileEntry, snapshot int64) catalog.Optional {
	place := storage.Parent(e.data.Path)
	if e.transfer != inPlace && slices.Equal(e.partition, w.layout.partition) && place == w.table.Dir+w.partitionFolder(e) &&
		(place != w.table.Dir || w.session.Catalog.Settings.Encrypted) {
		return w.partitionID
	}
	if e.transfer == inPlace && !storage.IsLocal(place) {
		place = e.data.Path
	}
	l := &w.twins
	if l.places == nil {
		l.places, l.ids = map[string]map[string]int{}, map[string]catalog.Optional{}
	}
	partition := fmt.Sprint(e.partition, e.data.PartitionValues)
	if l.places[partition] == nil {
		l.places[partition] = map[string]int{}
	}
	places := l.places[partition]
	if _, known := places[place]; !known {
		places[place] = len(places)
	}
	twin := fmt.Sprint(e.partition, places[place])
	if !l.ids[twin].Valid {
		l.ids[twin] = w.addPartitioning(e.partition, catalog.Span{Begin: snapshot, End: catalog.Some(snapshot)})
	}
	return l.ids[twin]
}

// finish writes the files, now that every step has its snapshot.
func (w *tableWriter) finish(ctx context.Context) error {
	var added []catalog.DataFile
	var deletes []catalog.DeleteFile
	var replaced []catalog.File
	ended := map[int64][]int64{} // data files of earlier runs, by snapshot
	var rows, size int64
	for _, e := range w.entries {
		if e.End != foreign.Forever {
			e.data.End = catalog.Some(w.steps[e.End].snapshot)
		}
		if !e.registered {
			added, rows, size = append(added, e.data), rows+e.data.Rows, size+e.data.Size
		} else if e.data.End.Valid {
			ended[e.data.End.V] = append(ended[e.data.End.V], e.data.ID)
		}
		if !e.hasNewDeletes() {
			continue
		}
		d := e.deleteFile
		d.ID, d.TableID, d.DataFileID = w.c.NewFileID(), w.table.ID, e.data.ID
		d.Span = catalog.Span{Begin: w.snapshotOf(e.deletes[0]), End: e.data.End}
		deletes = append(deletes, d)
		if e.deletes[0].snapshot.Valid {
			replaced = append(replaced, w.existing.deletes[e.data.ID].File)
		}
	}
	if err := w.endFiles(ctx, ended, replaced); err != nil {
		return err
	}
	const filesPerInsert = 4096 // bounds the memory that their statistics take on the way
	for some := range slices.Chunk(added, filesPerInsert) {
		if err := w.c.AddDataFiles(ctx, w.table.Dir, some); err != nil {
			return err
		}
	}
	if err := w.c.AddDeleteFiles(ctx, w.table.Dir, deletes); err != nil {
		return err
	}
	w.reserveColumnIDs()
	// The table gets no bounds of its own: the extension answers min and max from them, and Parquet's need not be exact.
	if w.existing == nil {
		w.add("ducklake_table_stats", w.table.ID, rows, w.nextRowID, size)
	} else if err := w.c.NativeExec(ctx, fmt.Sprintf(
		"UPDATE %s SET record_count = record_count + %d, next_row_id = %d, file_size_bytes = file_size_bytes + %d WHERE table_id = %d",
		w.c.NativeTable("ducklake_table_stats"), rows, w.nextRowID, size, w.table.ID)); err != nil {
		return err
	} else if err := w.c.DeleteByID(ctx, "ducklake_table_column_stats", "table_id", []int64{w.table.ID}); err != nil {
		return err
	}
	for _, table := range slices.Sorted(maps.Keys(w.rows)) {
		if err := w.flush(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// endFiles ends files of earlier runs, and queues the delete files that have a successor.
func (w *tableWriter) endFiles(ctx context.Context, ended map[int64][]int64, replaced []catalog.File) error {
	ids := make([]int64, len(replaced))
	for i, d := range replaced {
		ids[i] = d.ID
	}
	if err := w.c.Queue().Add(ctx, replaced); err != nil {
		return err
	}
	if err := w.c.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", ids); err != nil {
		return err
	}
	for _, snapshot := range slices.Sorted(maps.Keys(ended)) {
		for _, table := range []string{"ducklake_data_file", "ducklake_delete_file"} {
			if err := w.c.NativeExec(ctx, fmt.Sprintf("UPDATE %s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s",
				w.c.NativeTable(table), snapshot, w.c.AmongIDs("data_file_id", ended[snapshot]))); err != nil {
				return err
			}
		}
	}
	return nil
}
