package migrate

import (
	"context"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// existingTable is a table as earlier runs, and whoever else, have left it.
type existingTable struct {
	state.Import
	// localChange says what others have done to the table, if anything.
	localChange string
	rows        int64

	files      []catalog.DataFile // ended ones too
	keys       map[int64]string   // of the live files, by id
	deletes    map[int64]catalog.DeleteFile
	mappings   map[int64]catalog.NameMapping
	history    catalog.Layouts
	definition *catalog.Definition
	retyped    map[*foreign.Shape]string
}

func readExisting(ctx context.Context, tx *catalog.Tx, entry state.Import) (t *existingTable, err error) {
	t = &existingTable{Import: entry, retyped: map[*foreign.Shape]string{}}
	if t.localChange, err = localChangeSince(ctx, tx, entry); err != nil {
		return nil, err
	}
	if t.definition, t.history, err = tx.Tables().Definition(ctx, t.TableID); err != nil {
		return nil, err
	}
	if err := t.readFiles(ctx, tx); err != nil {
		return nil, err
	}
	return t, t.countRows(ctx, tx)
}

func (t *existingTable) readFiles(ctx context.Context, tx *catalog.Tx) (err error) {
	if t.keys, err = state.ImportedFiles(ctx, tx, t.TableID); err != nil {
		return err
	}
	table := []int64{t.TableID}
	if t.files, err = tx.Files().Data(ctx, catalog.FileFilter{Tables: table}); err != nil {
		return err
	}
	mappings := map[int64]bool{}
	for _, f := range t.files {
		if f.MappingID.Valid {
			mappings[f.MappingID.V] = true
		}
	}
	if t.mappings, err = tx.Files().NameMappings(ctx, slices.Collect(maps.Keys(mappings))); err != nil {
		return err
	}
	deletes, err := tx.Files().Deletes(ctx, catalog.FileFilter{Tables: table, At: catalog.Some(catalog.Present)})
	if err != nil {
		return err
	}
	t.deletes = map[int64]catalog.DeleteFile{}
	for _, d := range deletes {
		t.deletes[d.DataFileID] = d
	}
	return nil
}

func (t *existingTable) countRows(ctx context.Context, tx *catalog.Tx) error {
	inlined, err := tx.Inlined().CountRows(ctx, t.TableID)
	if err != nil {
		return err
	}
	inlinedDeletes, err := tx.Inlined().CountDeletes(ctx, t.TableID)
	if err != nil {
		return err
	}
	t.rows = inlined.Live - inlinedDeletes
	for _, f := range t.liveFiles() {
		t.rows += f.Rows - t.deletes[f.ID].Rows
	}
	return nil
}

func (t *existingTable) liveFiles() []catalog.DataFile {
	return slices.DeleteFunc(slices.Clone(t.files), func(f catalog.DataFile) bool { return f.End.Valid })
}

func (t *existingTable) mappingOf(f catalog.DataFile) catalog.NameMapping {
	if !f.MappingID.Valid {
		return nil
	}
	return t.mappings[f.MappingID.V]
}

// position is where the reader is to go on from.
func (t *existingTable) position(view *lakeView) *foreign.Position {
	at := &foreign.Position{
		Version: t.Version, Time: t.VersionTime, Memo: t.Memo,
		Identity: t.Identity, Location: t.Location, Files: map[string]bool{},
	}
	for _, key := range t.keys {
		at.Files[key] = false
	}
	for _, f := range t.files {
		if key, live := t.keys[f.ID]; live {
			at.Files[key] = view.owns(f.Path)
		}
	}
	return at
}

// columnsDuring returns every column that the table had during a span, each as it last was.
func (t *existingTable) columnsDuring(span catalog.Span) []catalog.Column {
	last := map[int64]catalog.Column{}
	for _, c := range t.history.Columns {
		overlaps := c.Covers(span.Begin) || span.Covers(c.Begin) && c.Covers(c.Begin)
		if known, seen := last[c.ID]; overlaps && (!seen || c.Begin > known.Begin) {
			last[c.ID] = c
		}
	}
	var all catalog.ColumnHistory
	for _, id := range slices.Sorted(maps.Keys(last)) {
		c := last[id]
		c.Span = catalog.Span{}
		all = append(all, c)
	}
	return binding.DistinctNames(all.At(0))
}

// localChangeSince says what others have done to a table since its last import, or returns "".
func localChangeSince(ctx context.Context, tx *catalog.Tx, entry state.Import) (string, error) {
	drift, err := state.DriftSince(ctx, tx, entry)
	switch {
	case err != nil:
		return "", err
	case drift.FilesGone:
		return "rows were deleted or files compacted", nil
	case drift.Deleted:
		return "rows were deleted or updated", nil
	case drift.Inserted:
		return "rows were inserted", nil
	case drift.Altered:
		return "the table was altered", nil
	}
	return "", nil
}
