package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// InlinedTable is a catalog table that holds small inserts into one version of a table.
// Its columns are row_id, begin_snapshot, end_snapshot and that version's own.
type InlinedTable struct {
	TableID int64
	Name    string
	// Version is the snapshot whose columns it has.
	Version int64
}

// InlinedTables returns the inlined tables of the given tables, or of all if none is named, oldest first.
func (tx *Tx) InlinedTables(ctx context.Context, tables ...int64) ([]InlinedTable, error) {
	listed, err := engine.Collect(ctx, tx.Conn, `
		SELECT i.table_id, i.table_name, coalesce(max(v.begin_snapshot), min(t.begin_snapshot)) AS version
		FROM ducklake_inlined_data_tables i JOIN ducklake_table t USING (table_id)
		LEFT JOIN ducklake_schema_versions v ON v.table_id = i.table_id AND v.schema_version <= i.schema_version
		WHERE `+OfTables("i", tables)+` GROUP BY ALL ORDER BY version`,
		func(i *InlinedTable) []any { return []any{&i.TableID, &i.Name, &i.Version} })
	if err != nil {
		return nil, err
	}
	var existing []InlinedTable
	for _, table := range listed {
		if has, err := tx.Has(ctx, table.Name); err != nil {
			return nil, err
		} else if has {
			existing = append(existing, table)
		}
	}
	return existing, nil
}

// SurelyEmpty returns tables that have no rows, as far as the backend can tell without looking into each.
func (tx *Tx) SurelyEmpty(ctx context.Context) (map[string]bool, error) {
	c := tx.catalog
	if c.Location.Kind != DuckDB {
		return nil, nil
	}
	// The estimate is the rows that are stored, deleted or not.
	return tableNames(ctx, tx.Conn, c.backend.listTables()+" AND estimated_size = 0")
}

// InlinedValue is SQL that reads a column of an inlined table as the lake's type. Each backend stores it in its own way.
func (tx *Tx) InlinedValue(column Column) string { return tx.catalog.backend.inlinedValue(column) }

// castInlined reads a value that the backend holds as text, or in a type of its own.
func castInlined(value string, column Column) string {
	if strings.EqualFold(column.Type, "struct") {
		// The extension stores a struct's times and UUIDs as the SQL that would make them, and cannot read that back.
		value = "regexp_replace(" + value + `, 'CAST\((''[^'']+'') AS [A-Z_ ]+\)', '\1', 'g')`
	}
	return "CAST(" + value + " AS " + column.SQLType() + ")"
}

// MarksTable names the catalog table that holds a table's small deletes from
// data files, as file_id, row_id (a position) and begin_snapshot. It may not exist.
func MarksTable(table int64) string { return fmt.Sprint("ducklake_inlined_delete_", table) }

// TablesWithMarks returns those of the tables whose [MarksTable] exists.
func (tx *Tx) TablesWithMarks(ctx context.Context, tables []int64) ([]int64, error) {
	var found []int64
	for _, table := range tables {
		if has, err := tx.Has(ctx, MarksTable(table)); err != nil {
			return nil, err
		} else if has {
			found = append(found, table)
		}
	}
	return found, nil
}

// MarkCounts returns the number of inlined delete marks on each data file of the tables.
func (tx *Tx) MarkCounts(ctx context.Context, tables []int64) (map[int64]int64, error) {
	marked, err := tx.TablesWithMarks(ctx, tables)
	if err != nil {
		return nil, err
	}
	queries := make([]string, len(marked))
	for i, table := range marked {
		queries[i] = "SELECT file_id, count(*) AS marks FROM " + tx.NativeTable(MarksTable(table)) + " GROUP BY file_id"
	}
	counts := map[int64]int64{}
	return counts, tx.SelectUnion(ctx, queries, func(row engine.Row) error {
		var file, marks int64
		err := row.Scan(&file, &marks)
		counts[file] += marks
		return err
	})
}

// SelectUnion calls each for every row of many native queries of one shape, in few round trips.
func (tx *Tx) SelectUnion(ctx context.Context, queries []string, each func(engine.Row) error) error {
	return tx.selectUnions(ctx, "", queries, "", each)
}

// SumUnion is [Tx.SelectUnion] for queries that each give their own number as n. It calls each with that and
// the aggregates over the query's rows that meet a condition, if there are any. One grouping and
// one condition take DuckDB and PostgreSQL a third of the time that they would in each query.
func (tx *Tx) SumUnion(ctx context.Context, aggregates, condition string, queries []string, each func(engine.Row) error) error {
	return tx.selectUnions(ctx, "SELECT n, "+aggregates+" FROM (", queries, ") u WHERE "+condition+" GROUP BY n", each)
}

func (tx *Tx) selectUnions(ctx context.Context, before string, queries []string, after string, each func(engine.Row) error) error {
	for some := range slices.Chunk(queries, tx.catalog.backend.unionLimit()) {
		if err := tx.Select(ctx, "FROM "+tx.Native(before+strings.Join(some, " UNION ALL ")+after), each); err != nil {
			return err
		}
	}
	return nil
}
