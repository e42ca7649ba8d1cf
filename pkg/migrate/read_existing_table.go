package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// existingTable is a table as earlier runs, and whoever else, have left it.
type existingTable struct {
	state.Import
	// localChange says what others have done to the table, if anything.
	localChange string
	rows        int64

	files         []catalog.DataFile // ended ones too
	keys          map[int64]string   // of the live files, by id
	deletes       map[int64]catalog.DeleteFile
	mappings      map[int64]catalog.NameMapping
	columns       catalog.ColumnHistory
	partitionings []catalog.Partitioning
	layout        *layout
	retyped       map[*foreign.Shape]string
}

func readExisting(ctx context.Context, tx *catalog.Tx, entry state.Import) (t *existingTable, err error) {
	id := entry.TableID
	t = &existingTable{Import: entry, deletes: map[int64]catalog.DeleteFile{}, retyped: map[*foreign.Shape]string{}}
	if t.localChange, err = localChangeSince(ctx, tx, entry); err != nil {
		return nil, err
	}
	if t.keys, err = state.ImportedFiles(ctx, tx, id); err != nil {
		return nil, err
	}
	if t.files, err = tx.DataFiles(ctx, fmt.Sprint("f.table_id = ", id)); err != nil {
		return nil, err
	}
	mappings := map[int64]bool{}
	for _, f := range t.files {
		if f.MappingID.Valid {
			mappings[f.MappingID.V] = true
		}
	}
	if t.mappings, err = tx.Files().NameMappings(ctx, slices.Collect(maps.Keys(mappings))); err != nil {
		return nil, err
	}
	deletes, err := tx.DeleteFiles(ctx, fmt.Sprint("f.end_snapshot IS NULL AND f.table_id = ", id))
	if err != nil {
		return nil, err
	}
	for _, d := range deletes {
		t.deletes[d.DataFileID] = d
	}
	for _, f := range t.liveFiles() {
		t.rows += f.Rows - t.deletes[f.ID].Rows
	}
	inlined, marks, err := countInlined(ctx, tx, id, "end_snapshot IS NULL")
	if err != nil {
		return nil, err
	}
	t.rows += inlined - marks
	return t, t.readLayout(ctx, tx)
}

func (t *existingTable) readLayout(ctx context.Context, tx *catalog.Tx) error {
	id := t.TableID
	columns, err := tx.Tables().Columns(ctx, id)
	if err != nil {
		return err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, id)
	if err != nil {
		return err
	}
	orders, err := tx.Tables().SortOrders(ctx, catalog.Present, id)
	if err != nil {
		return err
	}
	t.columns, t.partitionings = columns[id], partitionings[id]
	t.layout = &layout{
		columns:   t.columns.At(catalog.Present),
		partition: catalog.PartitioningAt(t.partitionings, catalog.Present).Keys, sort: orders[id],
	}
	t.layout.comments, err = tx.Tables().Comments(ctx, id, catalog.Present)
	return err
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
	for _, c := range t.columns {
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

// countInlined counts the table's inlined rows that meet a condition, and its inlined deletes.
func countInlined(ctx context.Context, tx *catalog.Tx, table int64, condition string) (rows, marks int64, err error) {
	tables, err := tx.Inlined().Tables(ctx, table)
	if err != nil {
		return 0, 0, err
	}
	var queries []string
	for _, t := range tables {
		queries = append(queries, "SELECT count(*) AS n FROM "+tx.NativeTable(t.Name)+" WHERE "+condition)
	}
	err = tx.SelectUnion(ctx, queries, func(row engine.Row) error {
		var n int64
		err := row.Scan(&n)
		rows += n
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	counts, err := tx.Inlined().DeleteCounts(ctx, []int64{table})
	for _, n := range counts {
		marks += n
	}
	return rows, marks, err
}

// localChangeSince compares a table with its ledger. It goes by state, since expiry removes the record of changes.
func localChangeSince(ctx context.Context, tx *catalog.Tx, entry state.Import) (string, error) {
	rows, marks, err := countInlined(ctx, tx, entry.TableID, "1 = 1")
	if err != nil {
		return "", err
	}
	var added, removed, deleted, altered int64
	changed := func(table, owner string) string {
		return fmt.Sprintf("(SELECT count(*) FROM %s WHERE %s = %d AND greatest(begin_snapshot, end_snapshot) > %d)", table, owner, entry.TableID, entry.Snapshot)
	}
	err = tx.Get(ctx, fmt.Sprintf(`
		WITH live AS MATERIALIZED (SELECT data_file_id FROM ducklake_data_file WHERE table_id = %[1]d AND end_snapshot IS NULL),
		     seen AS MATERIALIZED (%[2]s)
		SELECT (SELECT count(*) FROM (FROM live EXCEPT FROM seen)), (SELECT count(*) FROM (FROM seen EXCEPT FROM live)),
		       (SELECT coalesce(sum(delete_count), 0)::BIGINT FROM ducklake_delete_file WHERE table_id = %[1]d AND end_snapshot IS NULL),
		       %[3]s + %[4]s + %[5]s + %[6]s + %[7]s`,
		entry.TableID, state.ImportedFileIDs(entry.TableID),
		changed("ducklake_column", "table_id"), changed("ducklake_partition_info", "table_id"), changed("ducklake_sort_info", "table_id"),
		changed("ducklake_column_tag", "table_id"), changed("ducklake_tag", "object_id")),
		&added, &removed, &deleted, &altered)
	switch {
	case err != nil:
		return "", err
	case removed > 0:
		return "rows were deleted or files compacted", nil
	case marks > 0 || deleted != entry.DeletedRows:
		return "rows were deleted or updated", nil
	case added > 0 || rows > 0:
		return "rows were inserted", nil
	case altered > 0:
		return "the table was altered", nil
	}
	return "", nil
}
