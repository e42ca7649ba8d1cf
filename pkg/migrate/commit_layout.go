package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// alter ends the rows that the new layout changes, and adds their successors.
func (w *tableWriter) alter(ctx context.Context, to *layout, snapshot int64) error {
	from, id := w.layout, w.table.ID
	w.layout = to
	end := func(table, condition string) error {
		if from.columns == nil { // a new table has nothing to end
			return nil
		}
		if err := w.flush(ctx, table); err != nil {
			return err
		}
		return w.c.NativeExec(ctx, fmt.Sprintf("UPDATE %s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s", w.c.NativeTable(table), snapshot, condition))
	}
	ofTable := fmt.Sprint("table_id = ", id)

	ended, begun := diffColumns(from.columns, to.columns)
	if err := end("ducklake_column", ofTable+" AND column_id IN ("+engine.Integers(ended)+")"); err != nil {
		return err
	}
	for _, c := range begun {
		c.Span, c.Children = catalog.Span{Begin: snapshot}, nil
		w.add("ducklake_column", catalog.ColumnRows(id, []catalog.Column{c})[0]...)
	}
	if !maps.Equal(from.comments, to.comments) {
		if err := end("ducklake_tag", fmt.Sprint("key = 'comment' AND object_id = ", id)); err != nil {
			return err
		}
		if err := end("ducklake_column_tag", "key = 'comment' AND "+ofTable); err != nil {
			return err
		}
		w.addComments(to.comments, snapshot)
	}
	if !slices.Equal(from.partition, to.partition) {
		if err := end("ducklake_partition_info", ofTable); err != nil {
			return err
		}
		w.partitionID = w.addPartitioning(to.partition, catalog.Span{Begin: snapshot})
	}
	if !slices.Equal(from.sort, to.sort) {
		if err := end("ducklake_sort_info", ofTable); err != nil {
			return err
		}
		w.addSortOrder(to.sort, snapshot)
	}
	if w.existing == nil || len(ended)+len(begun) == 0 {
		return nil
	}
	// The extension would go on inlining rows into a table of the old columns. These are empty.
	return w.c.NativeExec(ctx, "DELETE FROM "+w.c.NativeTable("ducklake_inlined_data_tables")+" WHERE "+ofTable)
}

func (w *tableWriter) addInlinedTable(ctx context.Context) error {
	if !w.columnsVersion.Valid {
		return nil
	}
	return w.c.AddInlinedTable(ctx, w.table.ID, w.columnsVersion.V, w.layout.columns)
}

func diffColumns(from, to []catalog.Column) (ended []int64, begun []catalog.Column) {
	old := map[int64]catalog.Column{}
	for _, c := range catalog.Flatten(from) {
		old[c.ID] = c
	}
	for _, c := range catalog.Flatten(to) {
		if was, ok := old[c.ID]; ok && sameColumn(was, c) {
			delete(old, c.ID)
		} else {
			begun = append(begun, c)
		}
	}
	return slices.Sorted(maps.Keys(old)), begun
}

func (w *tableWriter) addComments(comments map[int64]string, snapshot int64) {
	for _, column := range slices.Sorted(maps.Keys(comments)) {
		if column == catalog.WholeTable {
			w.add("ducklake_tag", w.table.ID, snapshot, nil, "comment", comments[column])
		} else {
			w.add("ducklake_column_tag", w.table.ID, column, snapshot, nil, "comment", comments[column])
		}
	}
}

func (w *tableWriter) addPartitioning(keys []catalog.PartitionKey, span catalog.Span) catalog.Optional {
	if len(keys) == 0 {
		return catalog.Optional{}
	}
	id := w.c.NewCatalogID()
	w.add("ducklake_partition_info", id, w.table.ID, span.Begin, span.End)
	for i, key := range keys {
		w.add("ducklake_partition_column", id, w.table.ID, i, key.ColumnID, key.Transform)
	}
	return catalog.Some(id)
}

func (w *tableWriter) addSortOrder(keys []catalog.SortKey, snapshot int64) {
	if len(keys) == 0 {
		return
	}
	id := w.c.NewCatalogID()
	w.add("ducklake_sort_info", id, w.table.ID, snapshot, nil)
	for i, key := range keys {
		direction, nulls := "ASC", "NULLS_LAST"
		if key.Descending {
			direction = "DESC"
		}
		if key.NullsFirst {
			nulls = "NULLS_FIRST"
		}
		w.add("ducklake_sort_expression", id, w.table.ID, i, key.Expression, "duckdb", direction, nulls)
	}
}

// reserveColumnIDs records a column that was dropped before the imported
// history. The next column added would otherwise get its id, and show its data.
func (w *tableWriter) reserveColumnIDs() {
	var known []catalog.Column
	if w.existing != nil {
		known = slices.Clone(w.existing.columns)
	}
	for i, s := range w.steps {
		if i == 0 || s.layout != w.steps[i-1].layout {
			known = append(known, catalog.Flatten(s.layout.columns)...)
		}
	}
	last := w.source.LastColumnID
	if w.source.ByName || slices.ContainsFunc(known, func(c catalog.Column) bool { return c.ID >= last }) {
		return
	}
	at := w.steps[0].snapshot
	w.add("ducklake_column", catalog.ColumnRows(w.table.ID, []catalog.Column{{
		Span: catalog.Span{Begin: at, End: catalog.Some(at)}, ID: last, Name: fmt.Sprint("dropped_column_", last),
		Type: "int32", DefaultType: "literal", Nullable: true,
	}})[0]...)
}

func (w *tableWriter) flush(ctx context.Context, table string) error {
	rows := w.rows[table]
	delete(w.rows, table)
	return w.c.Insert(ctx, table, rows)
}
