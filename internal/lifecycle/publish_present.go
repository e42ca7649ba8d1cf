package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// dropHistory makes a dump look as if its newest snapshot had made all that it shows.
// Files that hold more than that are the caller's to replace.
func dropHistory(ctx context.Context, tx *catalog.Tx) error {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if err := keepPresentPartitions(ctx, tx); err != nil {
		return err
	}
	if err := gatherInlined(ctx, tx, latest); err != nil {
		return err
	}
	// An initial default is what rows showed that are older than their column. Where none is left, it is a value of the past.
	if err := tx.Exec(ctx, `UPDATE ducklake_column c SET initial_default = NULL WHERE NOT EXISTS (
			FROM ducklake_data_file f WHERE f.table_id = c.table_id AND f.end_snapshot IS NULL AND (f.mapping_id IS NOT NULL OR f.begin_snapshot <=
				(SELECT min(begin_snapshot) FROM ducklake_column o WHERE o.table_id = c.table_id AND o.column_id = c.column_id)))`); err != nil {
		return err
	}
	if err := tx.DropTablesExcept(ctx, "ducklake_inlined_delete_", ""); err != nil {
		return err
	}
	for _, step := range [][2]string{
		{"snapshot_id", "DELETE FROM %[1]s WHERE snapshot_id < %[2]d"},
		{"end_snapshot", "DELETE FROM %[1]s WHERE end_snapshot <= %[2]d"},
		{"begin_snapshot", "UPDATE %[1]s SET begin_snapshot = %[2]d"},
		{"partial_max", "UPDATE %[1]s SET partial_max = %[2]d WHERE partial_max IS NOT NULL"},
	} {
		if err := forTablesWith(ctx, tx, step[0], func(table string) string { return fmt.Sprintf(step[1], table, latest.ID) }); err != nil {
			return err
		}
	}
	// The last commit's own entry may speak of what it removed.
	if err := tx.Exec(ctx, fmt.Sprintf(`DELETE FROM ducklake_schema_versions;
		INSERT INTO ducklake_schema_versions (begin_snapshot, schema_version, table_id) SELECT %d, %d, table_id FROM ducklake_table;
		UPDATE ducklake_snapshot_changes SET author = NULL, commit_message = NULL, commit_extra_info = NULL, changes_made =
			(SELECT string_agg('created_schema:"' || replace(schema_name, '"', '""') || '"', ',' ORDER BY schema_id) FROM ducklake_schema)`,
		latest.ID, latest.SchemaVersion)); err != nil {
		return err
	}
	return removeDangling(ctx, tx)
}

// keepPresentPartitions gives today's partitioning to the files that have its keys, and none to the others.
// A table in which lookups would then skip a file goes without partitioning.
func keepPresentPartitions(ctx context.Context, tx *catalog.Tx) error {
	all, err := tx.Tables().Partitionings(ctx)
	if err != nil {
		return err
	}
	misbucketed, err := tx.Files().Misbucketed(ctx, catalog.Present)
	if err != nil {
		return err
	}
	for table, versions := range all {
		present := catalog.PartitioningAt(versions, catalog.Present)
		var alike []int64
		for _, version := range versions {
			if slices.Equal(version.Keys, present.Keys) {
				alike = append(alike, version.ID)
			}
		}
		var others int
		ofTable := fmt.Sprint("table_id = ", table)
		if err := tx.Get(ctx, "SELECT count(*) FROM ducklake_data_file WHERE end_snapshot IS NULL AND "+ofTable+
			" AND NOT coalesce("+engine.Among("partition_id", alike)+", false)", &others); err != nil {
			return err
		}
		statement := fmt.Sprintf("UPDATE ducklake_data_file SET partition_id = if(%s, %d, NULL) WHERE %s", engine.Among("partition_id", alike), present.ID, ofTable)
		if present.HasBuckets() && others+len(misbucketed[table]) > 0 {
			statement = "DELETE FROM ducklake_partition_info WHERE " + ofTable
		}
		if err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// gatherInlined leaves each table one inlined table, with its live rows in today's columns.
func gatherInlined(ctx context.Context, tx *catalog.Tx, latest catalog.Snapshot) error {
	inlined, err := tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	histories, err := tx.Tables().Columns(ctx)
	if err != nil {
		return err
	}
	tables, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return err
	}
	if err := tx.Exec(ctx, "DELETE FROM ducklake_inlined_data_tables"); err != nil {
		return err
	}
	for _, table := range tables {
		own := slices.DeleteFunc(slices.Clone(inlined), func(t catalog.InlinedTable) bool { return t.TableID != table.ID })
		if err := gatherTable(ctx, tx, table, histories[table.ID], own, latest); err != nil {
			return err
		}
	}
	return nil
}

func gatherTable(ctx context.Context, tx *catalog.Tx, table catalog.Table, history catalog.ColumnHistory, inlined []catalog.InlinedTable, latest catalog.Snapshot) error {
	if len(inlined) == 0 {
		return nil
	}
	columns := history.At(catalog.Present)
	var queries []string
	for _, old := range inlined {
		older := history.At(old.Version)
		byID, values := []string{"row_id"}, []string{"row_id", "0::BIGINT AS begin_snapshot", "NULL::BIGINT AS end_snapshot"}
		for _, column := range older {
			byID = append(byID, engine.Ident(column.Name)+" AS "+datafile.Name(column))
		}
		for _, column := range columns {
			values = append(values, datafile.ValueAs(column, older)+" AS "+engine.Ident(column.Name))
		}
		queries = append(queries, fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s WHERE end_snapshot IS NULL)",
			strings.Join(values, ", "), strings.Join(byID, ", "), engine.Ident(old.Name)))
	}
	var rows int64
	if err := tx.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_gathered AS "+strings.Join(queries, " UNION ALL ")); err != nil {
		return err
	}
	if err := tx.Get(ctx, "SELECT count(*) FROM lakectl_gathered", &rows); err != nil || rows == 0 {
		return err
	}
	for _, column := range columns {
		if slices.Contains([]string{"row_id", "begin_snapshot", "end_snapshot"}, engine.FoldName(column.Name)) {
			return problem.New("%s has inlined rows, and a column %s, which no inlined table can have", table, column.Name).Hint("run `lakectl flush` first")
		}
	}
	name := fmt.Sprintf("ducklake_inlined_data_%d_%d", table.ID, latest.SchemaVersion)
	if err := tx.Exec(ctx, "CREATE OR REPLACE TABLE "+name+" AS FROM lakectl_gathered ORDER BY row_id"); err != nil {
		return err
	}
	return tx.Insert(ctx, "ducklake_inlined_data_tables (table_id, table_name, schema_version)", [][]any{{table.ID, name, latest.SchemaVersion}})
}
