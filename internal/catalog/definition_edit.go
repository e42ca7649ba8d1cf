package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// TableEditor changes one table over the snapshots of a commit. It ends the rows that a change replaces, and removes none:
// old snapshots need them, and a column without a row would give its id, and its data, to the next one added.
type TableEditor struct {
	Table Table

	commit   *Commit
	rows     *definitionRows
	openedAt int64
	isNew    bool // this commit has made the table

	present      *Definition // nil until it is needed
	partitioning Optional
	lastColumnID int64 // of the rows that this commit adds
	mappings     map[string]int64
	// definedAt is the last snapshot of this commit that changes the definition,
	// and columnsVersion the schema version of the last one that changes the columns.
	definedAt, columnsVersion Optional
}

func (e *TableEditor) load(ctx context.Context) error {
	if e.present != nil {
		return nil
	}
	present, layouts, err := e.commit.Tables().Definition(ctx, e.Table.ID)
	if err != nil {
		return problem.During("read the definition of "+e.Table.String(), err)
	}
	e.present = present
	if current := PartitioningAt(layouts.Partitionings, Present); current.Keys != nil {
		e.partitioning = Some(current.ID)
	}
	return nil
}

// Partitioning returns the id of the partitioning in force, if there is one.
func (e *TableEditor) Partitioning(ctx context.Context) (Optional, error) {
	err := e.load(ctx)
	return e.partitioning, err
}

// Alter gives the table a definition from the current snapshot on, and does nothing if it has that already.
// Columns can change only while the table has no inlined rows.
func (e *TableEditor) Alter(ctx context.Context, to *Definition) error {
	if err := e.load(ctx); err != nil {
		return err
	}
	if to.Equal(e.present) {
		return nil
	}
	if !e.definedInThisSnapshot() {
		e.commit.Record(TableChange(AlteredTable, e.Table.ID))
	}
	return e.define(ctx, to)
}

func (e *TableEditor) definedInThisSnapshot() bool { return e.definedAt == Some(e.commit.current().ID) }

func (e *TableEditor) define(ctx context.Context, to *Definition) error {
	if len(to.Columns) == 0 {
		return errBrokenRule("the table %s would have no columns", e.Table)
	}
	snapshot := e.commit.advanceSchemaVersion()
	if !e.definedInThisSnapshot() {
		e.rows.versions.Add(snapshot.ID, snapshot.SchemaVersion, e.Table.ID)
	}
	for _, set := range []func(context.Context, *Definition) error{e.setColumns, e.setComments, e.setPartitioning, e.setSortOrder} {
		if err := set(ctx, to); err != nil {
			return problem.During("change the definition of "+e.Table.String(), err)
		}
	}
	e.present = to
	e.definedAt = Some(snapshot.ID)
	return nil
}

// end closes those of the table's rows that meet a condition. pending may hold some, and so goes in first.
func (e *TableEditor) end(ctx context.Context, pending *backend.Rows, condition string) error {
	if e.isNew && !e.definedAt.Valid {
		return nil
	}
	sql := e.commit.sql
	if err := sql.InsertRows(ctx, pending); err != nil {
		return err
	}
	pending.Clear()
	return sql.NativeExec(ctx, fmt.Sprintf("UPDATE %s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s",
		sql.NativeTable(pending.Table()), e.commit.current().ID, condition))
}

func (e *TableEditor) ofTable() string { return fmt.Sprint("table_id = ", e.Table.ID) }

func (e *TableEditor) setColumns(ctx context.Context, to *Definition) error {
	ended, begun := diffColumns(e.present.Columns, to.Columns)
	if len(ended)+len(begun) == 0 {
		return nil
	}
	if !e.isNew && !e.columnsVersion.Valid {
		if err := e.unlistInlinedTables(ctx); err != nil {
			return err
		}
	}
	if len(ended) > 0 {
		if err := e.end(ctx, e.rows.columns.Rows, e.ofTable()+" AND column_id IN ("+engine.Integers(ended)+")"); err != nil {
			return err
		}
	}
	snapshot := e.commit.current()
	for _, column := range begun {
		column.Span = Span{Begin: snapshot.ID}
		e.addColumn(column)
	}
	e.columnsVersion = Some(snapshot.SchemaVersion)
	return nil
}

func (e *TableEditor) addColumn(column Column) {
	e.rows.columns.add(e.Table.ID, column)
	e.lastColumnID = max(e.lastColumnID, column.ID)
}

// unlistInlinedTables keeps the extension from inlining rows into a table of the old columns.
// They are not dropped, since a client that is attached would fail for good.
func (e *TableEditor) unlistInlinedTables(ctx context.Context) error {
	inlined, err := e.commit.Inlined().CountRows(ctx, e.Table.ID)
	if err != nil {
		return err
	}
	if inlined.All > 0 {
		return errBrokenRule("new columns would hide the inlined rows of %s", e.Table)
	}
	sql := e.commit.sql
	return sql.NativeExec(ctx, "DELETE FROM "+sql.NativeTable("ducklake_inlined_data_tables")+" WHERE "+e.ofTable())
}

func (e *TableEditor) setComments(ctx context.Context, to *Definition) error {
	if maps.Equal(e.present.Comments, to.Comments) {
		return nil
	}
	if err := e.end(ctx, e.rows.tableTags, fmt.Sprint("key = 'comment' AND object_id = ", e.Table.ID)); err != nil {
		return err
	}
	if err := e.end(ctx, e.rows.columnTags, "key = 'comment' AND "+e.ofTable()); err != nil {
		return err
	}
	begin := e.commit.current().ID
	for _, column := range slices.Sorted(maps.Keys(to.Comments)) {
		if column == WholeTable {
			e.rows.tableTags.Add(e.Table.ID, begin, "comment", to.Comments[column])
		} else {
			e.rows.columnTags.Add(e.Table.ID, column, begin, "comment", to.Comments[column])
		}
	}
	return nil
}

func (e *TableEditor) setPartitioning(ctx context.Context, to *Definition) error {
	if slices.Equal(e.present.Partition, to.Partition) {
		return nil
	}
	if err := e.end(ctx, e.rows.partitionings, e.ofTable()); err != nil {
		return err
	}
	e.partitioning = e.addPartitioning(to.Partition, Span{Begin: e.commit.current().ID})
	return nil
}

// AddUnusedPartitioning returns the id of a new partitioning that is in force at no snapshot.
// Files can have it, and keep their partition values, without being merged with those of another id.
func (e *TableEditor) AddUnusedPartitioning(keys []PartitionKey) Optional {
	now := e.commit.current().ID
	return e.addPartitioning(keys, Span{Begin: now, End: Some(now)})
}

func (e *TableEditor) addPartitioning(keys []PartitionKey, span Span) Optional {
	if len(keys) == 0 {
		return Optional{}
	}
	id := e.commit.NewCatalogID()
	e.rows.partitionings.Add(id, e.Table.ID, span.Begin, span.End)
	for i, key := range keys {
		e.rows.partitionKeys.Add(id, e.Table.ID, i, key.ColumnID, key.Transform)
	}
	return Some(id)
}

func (e *TableEditor) setSortOrder(ctx context.Context, to *Definition) error {
	if slices.Equal(e.present.Sort, to.Sort) {
		return nil
	}
	if err := e.end(ctx, e.rows.sortOrders, e.ofTable()); err != nil {
		return err
	}
	if len(to.Sort) == 0 {
		return nil
	}
	id := e.commit.NewCatalogID()
	e.rows.sortOrders.Add(id, e.Table.ID, e.commit.current().ID)
	for i, key := range to.Sort {
		direction, nulls := "ASC", "NULLS_LAST"
		if key.Descending {
			direction = "DESC"
		}
		if key.NullsFirst {
			nulls = "NULLS_FIRST"
		}
		e.rows.sortKeys.Add(id, e.Table.ID, i, key.Expression, "duckdb", direction, nulls)
	}
	return nil
}

// AddNameMapping returns the id of a mapping for the table's files. Equal ones of a commit share it.
func (e *TableEditor) AddNameMapping(mapping NameMapping) int64 {
	key := fmt.Sprint(mapping)
	id, known := e.mappings[key]
	if !known {
		id = e.commit.NewFileID()
		e.mappings[key] = id
		e.rows.mappings.add(id, e.Table.ID, mapping)
	}
	return id
}

// ReserveColumnIDs keeps the ids up to last from columns that are added later, which would show what
// files hold under them. Unless a column has such an id, it records one that is visible at no snapshot.
func (e *TableEditor) ReserveColumnIDs(ctx context.Context, last int64) error {
	highest := e.lastColumnID
	if !e.isNew && highest < last {
		sql := e.commit.sql
		query := "SELECT max(column_id) AS id FROM " + sql.NativeTable("ducklake_column") + " WHERE " + e.ofTable()
		if err := sql.Get(ctx, "SELECT id::BIGINT FROM "+sql.Native(query), &highest); err != nil {
			return problem.During("read the column ids of "+e.Table.String(), err)
		}
	}
	if highest < last {
		e.addColumn(Column{
			Span: Span{Begin: e.openedAt, End: Some(e.openedAt)},
			ID:   last, Name: fmt.Sprint("dropped_column_", last), Type: "int32", DefaultType: "literal", Nullable: true,
		})
	}
	return nil
}

// RecordInserts logs that the current snapshot adds rows to the table.
func (e *TableEditor) RecordInserts() { e.commit.Record(TableChange(InsertedInto, e.Table.ID)) }

// RecordDeletes logs that the current snapshot ends files of the table, or gives them new delete files.
// It follows any [TableEditor.Alter] of that snapshot.
func (e *TableEditor) RecordDeletes() {
	e.commit.Record(TableChange(DeletedFrom, e.Table.ID))
	if !e.isNew && !e.definedInThisSnapshot() {
		// The extension sets a small DELETE only against a flush or an ALTER, and it must not commit on files that have changed.
		e.commit.Record(TableChange(InlineFlush, e.Table.ID))
	}
}
