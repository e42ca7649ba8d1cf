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
		e.data.PartitionID = w.partitionOf(e)
	}
	if mapping := e.mapping(w.existing); mapping != nil {
		e.data.MappingID = catalog.Some(w.editor.AddNameMapping(mapping))
	}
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

func (w *tableWriter) partitionOf(e *fileEntry) catalog.Optional {
	place := storage.Parent(e.data.Path)
	asTheExtensionWould := e.transfer != inPlace &&
		slices.Equal(e.partition, w.definition.Partition) &&
		place == w.table.Dir+w.partitionFolder(e) &&
		(place != w.table.Dir || w.session.Catalog.Settings.Encrypted)
	if asTheExtensionWould {
		return w.partitionID
	}
	if e.transfer == inPlace && !storage.IsLocal(place) {
		place = e.data.Path
	}
	partition := fmt.Sprint(e.partition, e.data.PartitionValues)
	if w.twins.places[partition] == nil {
		w.twins.places[partition] = map[string]int{}
	}
	places := w.twins.places[partition]
	if _, known := places[place]; !known {
		places[place] = len(places)
	}
	twin := fmt.Sprint(e.partition, places[place])
	if !w.twins.ids[twin].Valid {
		w.twins.ids[twin] = w.editor.AddUnusedPartitioning(e.partition)
	}
	return w.twins.ids[twin]
}

// writeFiles writes the files' rows, now that every step has its snapshot.
func (w *tableWriter) writeFiles(ctx context.Context) error {
	added := catalog.Addition{Table: w.table, NextRowID: w.nextRowID, Bounds: w.bounds()}
	// Files of earlier runs may get new deletes, and may end.
	redeleted := catalog.Replacement{Table: w.table}
	ended := map[int64][]int64{} // by snapshot
	for _, e := range w.entries {
		if e.End != foreign.Forever {
			e.data.End = catalog.Some(w.steps[e.End].snapshot)
		}
		switch {
		case !e.registered:
			added.Data = append(added.Data, e.data)
		case e.data.End.Valid:
			ended[e.data.End.V] = append(ended[e.data.End.V], e.data.ID)
		}
		switch {
		case !e.hasNewDeletes():
		case !e.registered:
			added.Deletes = append(added.Deletes, w.newDeleteFile(e))
		default:
			redeleted.Kept = append(redeleted.Kept, w.stateBefore(e))
			redeleted.Deletes = append(redeleted.Deletes, w.newDeleteFile(e))
		}
	}
	if err := w.replaceDeletes(ctx, redeleted); err != nil {
		return err
	}
	for _, snapshot := range slices.Sorted(maps.Keys(ended)) {
		if err := w.c.Files().End(ctx, snapshot, ended[snapshot]); err != nil {
			return err
		}
	}
	if err := w.c.Files().Add(ctx, added); err != nil {
		return err
	}
	if w.source.ByName {
		return nil
	}
	// Files may hold a column that was dropped before the imported history.
	return w.editor.ReserveColumnIDs(ctx, w.source.LastColumnID)
}

// bounds returns nil if the statistics of a new file have only been believed.
func (w *tableWriter) bounds() *catalog.TableBounds {
	if slices.ContainsFunc(w.entries, func(e *fileEntry) bool { return !e.registered && e.transfer != rewritten && !e.file.checked }) {
		return nil
	}
	var versions []catalog.Column
	if w.existing != nil {
		versions = slices.Clone(w.existing.history.Columns)
	}
	for i, s := range w.steps {
		if i == 0 || s.definition != w.steps[i-1].definition {
			versions = append(versions, s.definition.Columns...)
		}
	}
	return catalog.NewTableBounds(w.definition.Columns, versions)
}

func (w *tableWriter) newDeleteFile(e *fileEntry) catalog.DeleteFile {
	d := e.deleteFile
	d.ID = w.c.NewFileID()
	d.TableID, d.DataFileID = w.table.ID, e.data.ID
	d.Span = catalog.Span{Begin: w.snapshotOf(e.deletes[0]), End: e.data.End}
	return d
}

// stateBefore is a file of an earlier run, with the delete file whose positions its new one takes in.
func (w *tableWriter) stateBefore(e *fileEntry) catalog.FileState {
	before := catalog.FileState{DataFile: e.data}
	if e.deletes[0].snapshot.Valid {
		before.Deletes = []catalog.DeleteFile{w.existing.deletes[e.data.ID]}
	}
	return before
}

// endFiles ends files of earlier runs, and queues the delete files that have a successor.
func (w *tableWriter) replaceDeletes(ctx context.Context, replacement catalog.Replacement) error {
	if len(replacement.Kept) == 0 {
		return nil
	}
	released, err := w.c.Files().Replace(ctx, replacement)
	if err != nil {
		return err
	}
	return w.c.Queue().Add(ctx, released)
}

// writeAdoption points the files of earlier runs at the lake's own copies, in a snapshot of its own.
func (j *tableJob) writeAdoption(ctx context.Context, c *catalog.Commit) error {
	if len(j.adopted) == 0 {
		return nil
	}
	var copies []catalog.DataFile
	for _, a := range j.adopted {
		if a.gone {
			continue
		}
		own := a.file
		own.Path = a.path
		if a.fromPath { // written anew, with field ids
			own = catalog.DataFile{File: a.own}
			own.ID = a.file.ID
		}
		copies = append(copies, own)
	}
	c.Begin(catalog.SnapshotInfo{
		Author: j.options.Author, Message: "Copy the imported files of " + j.report.Name, ExtraInfo: j.provenance(foreign.Version{}),
	})
	return c.AdoptFiles(ctx, j.table, copies)
}
