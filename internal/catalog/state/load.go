package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// A load, a revert and a restore each record what they did in their commit. These tables keep that beyond the commit's expiry.
var (
	loadedFiles = backend.LazyTable{
		Name: "lakectl_load",
		Definition: `table_id BIGINT NOT NULL, step BIGINT NOT NULL,
	path VARCHAR NOT NULL, size BIGINT NOT NULL, sha256 VARCHAR NOT NULL, sheet VARCHAR NOT NULL, etag VARCHAR NOT NULL`,
	}
	loadEvents = backend.LazyTable{
		Name: "lakectl_load_event",
		Definition: `step BIGINT NOT NULL, kind VARCHAR NOT NULL,
	table_id BIGINT NOT NULL, from_table BIGINT NOT NULL, from_step BIGINT NOT NULL`,
	}
)

// savedLoadsKey names the last snapshot whose record is in those tables.
const savedLoadsKey = "loads_saved_to"

// A step is twice a snapshot's id. The odd ones between are for loads and restores that changed no row, and so made no snapshot.
func stepOf(snapshot int64) int64 { return 2 * snapshot }

// LoadedFile is a file that went into a table.
type LoadedFile struct {
	catalog.LoadedFile
	// Others counts the files that were loaded with it.
	Others      int
	table, step int64
}

// Snapshot is the one that loaded the file, or the last before a load that changed nothing.
func (f LoadedFile) Snapshot() int64 { return f.step / 2 }

type loadRecords struct {
	files  []LoadedFile
	events []loadEvent
	// last is the newest snapshot that they come from.
	last int64
}

func (r *loadRecords) addLoad(load catalog.Load, table, step int64) {
	for _, file := range load.Files {
		r.files = append(r.files, LoadedFile{file, len(load.Files) - 1, table, step})
	}
	if load.Replaces {
		r.events = append(r.events, loadEvent{step: step, kind: replaced, table: table})
	}
}

func (r *loadRecords) addRestore(t catalog.RestoredTable, table, step int64) {
	r.events = append(r.events, loadEvent{step, restored, table, t.From, stepOf(t.At)})
}

func idAt(tables []catalog.Table, snapshot int64, schema catalog.SchemaPath, name string) int64 {
	for _, t := range tables {
		if t.Covers(snapshot) && t.Schema.Same(schema) && engine.SameName(t.Name, name) {
			return t.ID
		}
	}
	return noTable
}

// unsavedLoads reads what only the log of snapshots has so far.
func unsavedLoads(ctx context.Context, tx *catalog.Tx) (records loadRecords, err error) {
	saved, err := tx.State().Value(ctx, savedLoadsKey)
	if err != nil {
		return records, err
	}
	if records.last, err = strconv.ParseInt(cmp.Or(saved, "0"), 10, 64); err != nil {
		return records, fmt.Errorf("read %s in lakectl_state: %w", savedLoadsKey, err)
	}
	infos, err := tx.Snapshots().InfosAfter(ctx, records.last)
	if err != nil || len(infos) == 0 {
		return records, err
	}
	tables, err := tx.Tables().Versions(ctx)
	if err != nil {
		return records, err
	}
	for _, snapshot := range slices.Sorted(maps.Keys(infos)) {
		info, step := infos[snapshot], stepOf(snapshot)
		records.last = snapshot
		if info.Load != nil {
			records.addLoad(*info.Load, idAt(tables, snapshot, info.Load.Schema, info.Load.Name), step)
		}
		for _, undone := range info.Reverts {
			if !info.Partial { // The table keeps some of a load's rows.
				records.events = append(records.events, loadEvent{step: step, kind: reverted, table: noTable, fromStep: stepOf(undone)})
			}
		}
		for _, t := range info.Restored {
			records.addRestore(t, idAt(tables, snapshot, t.Schema, t.Name), step)
		}
	}
	return records, nil
}

func (r *loadRecords) insert(ctx context.Context, tx *catalog.Tx) error {
	var files, events [][]any
	for _, f := range r.files {
		files = append(files, []any{f.table, f.step, f.Path, f.Size, f.SHA256, f.Sheet, f.ETag})
	}
	for _, e := range r.events {
		events = append(events, []any{e.step, e.kind, e.table, e.fromTable, e.fromStep})
	}
	if err := insert(ctx, tx, loadedFiles, files...); err != nil {
		return err
	}
	return insert(ctx, tx, loadEvents, events...)
}

// SaveLoads copies what the log of snapshots records of loads. The transaction must hold [catalog.State.Lock].
func SaveLoads(ctx context.Context, tx *catalog.Tx) error {
	records, err := unsavedLoads(ctx, tx)
	if err != nil || len(records.files)+len(records.events) == 0 {
		return err
	}
	if err := records.insert(ctx, tx); err != nil {
		return err
	}
	return tx.State().SetValue(ctx, savedLoadsKey, fmt.Sprint(records.last))
}

// AddLoad records a load that changed no row. Its files would otherwise be loaded again, over later changes.
func AddLoad(ctx context.Context, tx *catalog.Tx, table int64, load catalog.Load) error {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	var records loadRecords
	records.addLoad(load, table, stepOf(latest.ID)+1)
	return records.insert(ctx, tx)
}

// AddRestore records a restore that found nothing to change at a snapshot. The files loaded since its target no longer count.
func AddRestore(ctx context.Context, tx *catalog.Tx, snapshot int64, restore []catalog.RestoredTable) error {
	tables, err := tx.Tables().At(ctx, snapshot)
	if err != nil {
		return err
	}
	var records loadRecords
	for _, t := range restore {
		records.addRestore(t, idAt(tables, snapshot, t.Schema, t.Name), stepOf(snapshot)+1)
	}
	return records.insert(ctx, tx)
}

// PathsLoadedIn returns those of the files that some snapshots, which are in order, loaded into some tables.
func PathsLoadedIn(ctx context.Context, tx *catalog.Tx, tables, snapshots []int64) ([]string, error) {
	query := "SELECT path FROM lakectl_load WHERE " + engine.Among("table_id", tables) + " AND " + engine.Among("step // 2", snapshots)
	paths, err := collect(ctx, tx, loadedFiles, query, func(path *string) []any { return []any{path} })
	if err != nil {
		return nil, err
	}
	unsaved, err := unsavedLoads(ctx, tx)
	for _, file := range unsaved.files {
		if _, found := slices.BinarySearch(snapshots, file.Snapshot()); found && slices.Contains(tables, file.table) {
			paths = append(paths, file.Path)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}

// LoadedFiles returns, oldest first, the files that a table has and that have one of some paths or sizes.
// A table no longer has those whose load was reverted, restored over or replaced.
func LoadedFiles(ctx context.Context, tx *catalog.Tx, table int64, paths []string, sizes []int64) ([]LoadedFile, error) {
	unsaved, err := unsavedLoads(ctx, tx)
	if err != nil {
		return nil, err
	}
	events, err := collect(ctx, tx, loadEvents, "SELECT step, kind, table_id, from_table, from_step FROM "+loadEvents.Name,
		func(e *loadEvent) []any { return []any{&e.step, &e.kind, &e.table, &e.fromTable, &e.fromStep} })
	if err != nil {
		return nil, err
	}
	history := newLoadHistory(append(events, unsaved.events...))
	query := fmt.Sprintf(`
		SELECT table_id, step, path, size, sha256, sheet, etag, count(*) OVER (PARTITION BY table_id, step) - 1
		FROM %s WHERE %s
		QUALIFY path IN (%s) OR %s
		ORDER BY step`,
		loadedFiles.Name, engine.Among("table_id", history.origins(table)), engine.Literals(paths), engine.Among("size", sizes))
	files, err := collect(ctx, tx, loadedFiles, query,
		func(f *LoadedFile) []any {
			return []any{&f.table, &f.step, &f.Path, &f.Size, &f.SHA256, &f.Sheet, &f.ETag, &f.Others}
		})
	for _, f := range unsaved.files {
		if slices.Contains(paths, f.Path) || slices.Contains(sizes, f.Size) {
			files = append(files, f)
		}
	}
	return slices.DeleteFunc(files, func(f LoadedFile) bool { return !history.has(f, table, lastStep) }), err
}
