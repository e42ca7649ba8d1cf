package laketest

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

// What format 1.1 adds to the tables of 1.0. It is written out here, so that it can judge lakectl's own list.
var addedColumns = [][3]string{
	{"ducklake_data_file", "row_group_count", "BIGINT"},
	{"ducklake_delete_file", "row_group_count", "BIGINT"},
	{"ducklake_file_column_stats", "min_is_exact", "BOOLEAN"},
	{"ducklake_file_column_stats", "max_is_exact", "BOOLEAN"},
	{"ducklake_table_column_stats", "min_is_exact", "BOOLEAN"},
	{"ducklake_table_column_stats", "max_is_exact", "BOOLEAN"},
	{"ducklake_schema", "parent_schema_id", "BIGINT"},
}

const viewColumnTags = `ducklake_view_column_tag
	(view_id BIGINT, column_name VARCHAR, begin_snapshot BIGINT, end_snapshot BIGINT, key VARCHAR, value VARCHAR)`

// Catalog returns a DuckDB without the ducklake extension, whose default schema has the tables of the catalog at place.
// That may be DuckDB, SQLite or PostgreSQL, and of any format.
func Catalog(t testing.TB, place Place) *DuckDB {
	t.Helper()
	d := Plain(t)
	target, schema, options := place.Catalog, "main", ""
	switch place.Kind {
	case KindSQLite:
		d.Load("sqlite_scanner")
		options = " (BUSY_TIMEOUT 10000)"
	case KindPostgres:
		d.Load("postgres_scanner")
		if strings.Contains(target, "://") {
			target = "postgres:" + target
		}
		schema = "public"
	}
	d.Exec("ATTACH " + Quote(target) + " AS catalog" + options + `; USE catalog."` + cmp.Or(place.MetadataSchema, schema) + `"`)
	return d
}

// ToFormat11 gives a 1.0 lake the tables and names of format 1.1, as the extension's migration does. No client may have it attached.
func ToFormat11(t testing.TB, place Place) {
	t.Helper()
	statements := []string{"CREATE TABLE " + viewColumnTags}
	for _, column := range addedColumns {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", column[0], column[1], column[2]))
	}
	changeFormat(t, place, "1.1", "RENAME COLUMN %s TO _ducklake_%[1]s", statements)
}

// ToFormat10 undoes [ToFormat11], so that plain DuckDB can judge a lake which uses none of the new features.
// The counts of row groups and the exactness flags are lost.
func ToFormat10(t testing.TB, place Place) {
	t.Helper()
	statements := []string{"DROP TABLE ducklake_view_column_tag"}
	for _, column := range addedColumns {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", column[0], column[1]))
	}
	changeFormat(t, place, "1.0", "RENAME COLUMN _ducklake_%s TO %[1]s", statements)
}

func changeFormat(t testing.TB, place Place, version, rename string, statements []string) {
	t.Helper()
	d := Catalog(t, place)
	defer d.Close()
	const inlined = `
		SELECT table_name FROM ducklake_inlined_data_tables
		WHERE table_name IN (SELECT table_name FROM duckdb_tables() WHERE database_name = 'catalog' AND schema_name = current_schema())`
	for _, table := range d.Rows(inlined) {
		for _, column := range []string{"row_id", "begin_snapshot", "end_snapshot"} {
			statements = append(statements, "ALTER TABLE "+table[0]+" "+fmt.Sprintf(rename, column))
		}
	}
	statements = append(statements, "UPDATE ducklake_metadata SET value = '"+version+"' WHERE key = 'version'")
	d.Exec("BEGIN; " + strings.Join(statements, "; ") + "; COMMIT")
}
