package lifecycle

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// owners says, of each id, which table defines it. Rows elsewhere that carry an id which is gone go too.
var owners = [][2]string{
	{"table_id", "ducklake_table"}, {"data_file_id", "ducklake_data_file"}, {"partition_id", "ducklake_partition_info"},
	{"sort_id", "ducklake_sort_info"}, {"macro_id", "ducklake_macro"}, {"mapping_id", "ducklake_column_mapping"},
}

// rewind takes a dump back to a snapshot. It returns the number of files that also hold what came later.
func rewind(ctx context.Context, copied *session.Session, snapshot int64) (straddling int, err error) {
	err = copied.Catalog.Write(ctx, func(tx *catalog.Tx) error {
		for _, step := range [][2]string{
			{"snapshot_id", "DELETE FROM %[1]s WHERE snapshot_id > %[2]d"},
			{"begin_snapshot", "DELETE FROM %[1]s WHERE begin_snapshot > %[2]d"},
			{"end_snapshot", "UPDATE %[1]s SET end_snapshot = NULL WHERE end_snapshot > %[2]d"},
		} {
			if err := forTablesWith(ctx, tx, step[0], func(table string) string { return fmt.Sprintf(step[1], table, snapshot) }); err != nil {
				return err
			}
		}
		for _, owner := range owners {
			if err := forTablesWith(ctx, tx, owner[0], func(table string) string {
				return fmt.Sprintf("DELETE FROM %s WHERE %s IS NOT NULL AND %[2]s NOT IN (SELECT %[2]s FROM %s)", table, owner[0], owner[1])
			}); err != nil {
				return err
			}
		}
		latest, err := tx.Latest(ctx)
		if err == nil && latest.ID != snapshot {
			return problem.New("snapshot %d has expired", snapshot).Hint("`lakectl snapshots` lists those that remain").Kind(problem.ErrNotFound)
		}
		// Today's bounds may be narrower than that snapshot's, and no row stands for unknown ones.
		return tx.Exec(ctx, fmt.Sprintf("DELETE FROM ducklake_table_column_stats; DELETE FROM ducklake_inlined_data_tables WHERE schema_version > %d", latest.SchemaVersion))
	})
	if err != nil {
		return 0, err
	}
	return recount(ctx, copied, snapshot)
}

// forTablesWith runs a statement on each table that has a column. The columns of users' inlined rows do not count.
func forTablesWith(ctx context.Context, tx *catalog.Tx, column string, statement func(table string) string) error {
	tables, err := engine.Column[string](ctx, tx.Conn, "SELECT table_name FROM duckdb_columns() WHERE database_name = current_database() AND column_name = "+
		engine.Literal(column)+" AND (column_index <= 3 OR NOT regexp_matches(table_name, '^ducklake_inlined_data_[0-9]'))")
	for _, table := range tables {
		if err == nil {
			err = tx.Exec(ctx, statement(engine.Ident(table)))
		}
	}
	return err
}

// recount corrects the row counts of files that span the snapshot, as the extension answers count(*) from them.
func recount(ctx context.Context, copied *session.Session, snapshot int64) (int, error) {
	type spanning struct {
		catalog.File
		update string
	}
	var files []spanning
	condition := fmt.Sprint("partial_max > ", snapshot)
	err := copied.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		data, err := tx.DataFiles(ctx, condition)
		if err != nil {
			return err
		}
		for _, f := range data {
			files = append(files, spanning{f.File, "UPDATE ducklake_data_file SET record_count = (%s) WHERE data_file_id = %d"})
		}
		deletes, err := tx.DeleteFiles(ctx, condition)
		for _, f := range deletes {
			files = append(files, spanning{f.File, "UPDATE ducklake_delete_file SET delete_count = (%s) WHERE delete_file_id = %d"})
		}
		return err
	})
	for _, file := range files {
		if err == nil {
			err = copied.Reach(ctx, file.Path)
		}
		if err != nil {
			break
		}
		key := ""
		if file.Key != "" {
			key = ", encryption_config = {footer_key_value: from_base64(" + engine.Literal(file.Key) + ")}"
		}
		count := fmt.Sprintf("SELECT count(*) FROM read_parquet(%s%s) WHERE _ducklake_internal_snapshot_id <= %d", engine.Literal(file.Path), key, snapshot)
		err = copied.Catalog.Conn().Exec(ctx, fmt.Sprintf(file.update, count, file.ID))
	}
	return len(files), err
}
