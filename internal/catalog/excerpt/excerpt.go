// Package excerpt cuts a dump of a catalog down to what the readers of a published copy may see.
package excerpt

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Dump is a write transaction on a private DuckDB file, which no other client has attached.
type Dump struct {
	tx    *catalog.Tx
	sql   *backend.Tx
	names format.Inlined
}

// Of must never be given a lake's own catalog.
func Of(tx *catalog.Tx) Dump {
	return Dump{tx: tx, sql: backend.Of(tx), names: format.Of(tx.Settings().Version).Inlined}
}

// StripPrivate removes the cleanup queue and lakectl's own tables, but for the tags if they are wanted.
func (d Dump) StripPrivate(ctx context.Context, keepTags bool) error {
	err := d.dropTables(ctx, func(name string) bool {
		return strings.HasPrefix(name, "lakectl_") && (name != "lakectl_tag" || !keepTags)
	})
	if err != nil {
		return err
	}
	if err := d.tx.Options().Resume(ctx); err != nil {
		return err
	}
	_, err = d.sql.Delete(ctx, "ducklake_files_scheduled_for_deletion", "true")
	return err
}

func (d Dump) dropTables(ctx context.Context, chosen func(name string) bool) error {
	names, err := d.sql.TableNames(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !chosen(name) {
			continue
		}
		if err := d.sql.DropTables(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// sweep is a statement for every table that has a column.
type sweep struct {
	column string
	// statement has %[1]s for the table, and %[2]s for the column.
	statement string
}

// sweepAll also covers the inlined tables and the tags. The columns of users' inlined rows do not count.
func (d Dump) sweepAll(ctx context.Context, sweeps ...sweep) error {
	inInlinedRows := map[string]string{"begin_snapshot": d.names.Begin, "end_snapshot": d.names.End}
	for _, s := range sweeps {
		query := `
			SELECT table_name, column_name FROM duckdb_columns()
			WHERE database_name = current_database() AND column_name = if(
				regexp_matches(table_name, '^` + d.names.DataPrefix + `[0-9]'), '` + inInlinedRows[s.column] + `', '` + s.column + `')`
		found, err := engine.Collect(ctx, d.sql.Conn, query, func(c *backend.Column) []any { return []any{&c.Table, &c.Name} })
		if err != nil {
			return problem.During("list the tables with "+s.column, err)
		}
		for _, column := range found {
			if err := d.sql.Exec(ctx, fmt.Sprintf(s.statement, engine.Ident(column.Table), column.Name)); err != nil {
				return problem.During("prune "+column.Table, err)
			}
		}
	}
	return nil
}

// owners says, of each id, which table has those that are in use.
var owners = []struct{ id, table string }{
	{"table_id", "ducklake_table"},
	{"data_file_id", "ducklake_data_file"},
	{"partition_id", "ducklake_partition_info"},
	{"sort_id", "ducklake_sort_info"},
	{"view_id", "ducklake_view"},
	{"macro_id", "ducklake_macro"},
	{"mapping_id", "ducklake_data_file"},
}

// RemoveDangling removes the rows that belong to an object which is gone.
func (d Dump) RemoveDangling(ctx context.Context) error {
	// A merged file may be older than its partitioning.
	err := d.sql.Exec(ctx, `
		UPDATE ducklake_data_file SET partition_id = NULL
		WHERE partition_id NOT IN (SELECT partition_id FROM ducklake_partition_info);
		DELETE FROM ducklake_file_partition_value
		WHERE data_file_id IN (SELECT data_file_id FROM ducklake_data_file WHERE partition_id IS NULL AND `+catalog.IsFile+`)`)
	if err != nil {
		return problem.During("remove partitions that are gone", err)
	}
	for _, owner := range owners {
		unused := fmt.Sprintf("%[1]s IS NOT NULL AND %[1]s NOT IN (SELECT %[1]s FROM %s WHERE %[1]s IS NOT NULL)", owner.id, owner.table)
		if err := d.sweepAll(ctx, sweep{owner.id, "DELETE FROM %[1]s WHERE " + unused}); err != nil {
			return err
		}
	}
	err = d.sql.Exec(ctx, `
		DELETE FROM ducklake_metadata
		WHERE scope = 'table' AND scope_id NOT IN (SELECT table_id FROM ducklake_table)
		   OR scope = 'schema' AND scope_id NOT IN (SELECT schema_id FROM ducklake_schema);
		DELETE FROM ducklake_tag
		WHERE object_id NOT IN (
			SELECT table_id FROM ducklake_table
			UNION ALL SELECT view_id FROM ducklake_view
			UNION ALL SELECT schema_id FROM ducklake_schema
			UNION ALL SELECT macro_id FROM ducklake_macro)`)
	return problem.During("remove the options and comments of objects that are gone", err)
}

// Recount makes the counters fit the rows that are left. A table's bounds may tell of rows that
// are not, or be narrower than those of a past snapshot, so they go: no row stands for unknown ones.
func (d Dump) Recount(ctx context.Context) error {
	inlined, err := d.tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	statements := []string{
		"DELETE FROM ducklake_table_column_stats",
		`CREATE OR REPLACE TEMP TABLE lakectl_sizes AS
		 SELECT table_id, record_count, file_size_bytes FROM ducklake_data_file WHERE end_snapshot IS NULL`,
	}
	for _, table := range inlined {
		statements = append(statements, fmt.Sprintf(`
			INSERT INTO lakectl_sizes (table_id, record_count, file_size_bytes)
			SELECT %d, count(*), 0 FROM %s WHERE %s IS NULL`, table.TableID, engine.Ident(table.Name), d.names.End))
	}
	statements = append(statements, `
		UPDATE ducklake_table_stats t SET
			record_count = (SELECT coalesce(sum(record_count), 0) FROM lakectl_sizes s WHERE s.table_id = t.table_id),
			file_size_bytes = (SELECT coalesce(sum(file_size_bytes), 0) FROM lakectl_sizes s WHERE s.table_id = t.table_id)`)
	return problem.During("count the tables' rows", d.sql.Exec(ctx, strings.Join(statements, "; ")))
}
