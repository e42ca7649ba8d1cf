package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// rewind takes a dump's rows back to a snapshot. Files that also hold what came later are the caller's to replace.
func rewind(ctx context.Context, tx *catalog.Tx, snapshot int64) error {
	for _, step := range [][2]string{
		{"snapshot_id", "DELETE FROM %[1]s WHERE snapshot_id > %[2]d"},
		{"begin_snapshot", "DELETE FROM %[1]s WHERE begin_snapshot > %[2]d"},
		{"end_snapshot", "UPDATE %[1]s SET end_snapshot = NULL WHERE end_snapshot > %[2]d"},
	} {
		if err := forTablesWith(ctx, tx, step[0], func(table string) string { return fmt.Sprintf(step[1], table, snapshot) }); err != nil {
			return err
		}
	}
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if latest.ID != snapshot {
		return problem.New("snapshot %d has expired", snapshot).Hint("`lakectl snapshots` lists those that remain").Kind(problem.ErrNotFound)
	}
	if err := tx.Exec(ctx, fmt.Sprint("DELETE FROM ducklake_inlined_data_tables WHERE schema_version > ", latest.SchemaVersion)); err != nil {
		return err
	}
	return removeDangling(ctx, tx)
}

// owners says, of each id, which table has those that are in use.
var owners = [][2]string{
	{"table_id", "ducklake_table"}, {"data_file_id", "ducklake_data_file"}, {"partition_id", "ducklake_partition_info"},
	{"sort_id", "ducklake_sort_info"}, {"macro_id", "ducklake_macro"}, {"mapping_id", "ducklake_data_file"},
}

// removeDangling removes the rows that belong to an object which is gone.
func removeDangling(ctx context.Context, tx *catalog.Tx) error {
	// A merged file may be older than its partitioning.
	if err := tx.Exec(ctx, `UPDATE ducklake_data_file SET partition_id = NULL WHERE partition_id NOT IN (SELECT partition_id FROM ducklake_partition_info);
		DELETE FROM ducklake_file_partition_value WHERE data_file_id IN (SELECT data_file_id FROM ducklake_data_file WHERE partition_id IS NULL)`); err != nil {
		return err
	}
	for _, owner := range owners {
		if err := forTablesWith(ctx, tx, owner[0], func(table string) string {
			return fmt.Sprintf("DELETE FROM %s WHERE %s IS NOT NULL AND %[2]s NOT IN (SELECT %[2]s FROM %s WHERE %[2]s IS NOT NULL)", table, owner[0], owner[1])
		}); err != nil {
			return err
		}
	}
	return tx.Exec(ctx, `DELETE FROM ducklake_metadata WHERE scope = 'table' AND scope_id NOT IN (SELECT table_id FROM ducklake_table)
			OR scope = 'schema' AND scope_id NOT IN (SELECT schema_id FROM ducklake_schema);
		DELETE FROM ducklake_tag WHERE object_id NOT IN (SELECT table_id FROM ducklake_table UNION ALL SELECT view_id FROM ducklake_view
			UNION ALL SELECT schema_id FROM ducklake_schema UNION ALL SELECT macro_id FROM ducklake_macro)`)
}

// forTablesWith runs a statement on each table that has a column. The columns of users' inlined rows do not count.
func forTablesWith(ctx context.Context, tx *catalog.Tx, column string, statement func(table string) string) error {
	tables, err := engine.Column[string](ctx, tx.Conn, "SELECT table_name FROM duckdb_columns() WHERE database_name = current_database() AND column_name = "+
		engine.Literal(column)+" AND (column_index <= 3 OR NOT regexp_matches(table_name, '^ducklake_inlined_data_[0-9]'))")
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := tx.Exec(ctx, statement(engine.Ident(table))); err != nil {
			return err
		}
	}
	return nil
}

// recount makes the counters fit the rows that are left. A table's bounds may tell of rows that
// are not, or be narrower than those of a past snapshot, so they go: no row stands for unknown ones.
func recount(ctx context.Context, tx *catalog.Tx) error {
	inlined, err := tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	rows := "SELECT table_id, record_count, file_size_bytes FROM ducklake_data_file WHERE end_snapshot IS NULL"
	statements := []string{"DELETE FROM ducklake_table_column_stats; CREATE OR REPLACE TEMP TABLE lakectl_sizes AS " + rows + ";"}
	for _, table := range inlined {
		statements = append(statements, fmt.Sprintf("INSERT INTO lakectl_sizes SELECT %d, count(*), 0 FROM %s WHERE end_snapshot IS NULL;", table.TableID, engine.Ident(table.Name)))
	}
	return tx.Exec(ctx, strings.Join(statements, "")+`UPDATE ducklake_table_stats t SET
			record_count = (SELECT coalesce(sum(record_count), 0) FROM lakectl_sizes s WHERE s.table_id = t.table_id),
			file_size_bytes = (SELECT coalesce(sum(file_size_bytes), 0) FROM lakectl_sizes s WHERE s.table_id = t.table_id)`)
}

// advanceCounters keeps the next ids ahead of those of the files, which may have been merged after the newest snapshot.
func advanceCounters(ctx context.Context, tx *catalog.Tx) error {
	return tx.Exec(ctx, `UPDATE ducklake_snapshot SET next_file_id = greatest(next_file_id,
			(SELECT max(data_file_id) + 1 FROM ducklake_data_file), (SELECT max(delete_file_id) + 1 FROM ducklake_delete_file))
		WHERE snapshot_id = (SELECT max(snapshot_id) FROM ducklake_snapshot)`)
}
