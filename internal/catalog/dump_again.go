package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
)

// Compressing rows takes most of a dump's time. So a dump that is made over an earlier one keeps the
// rows of the large tables, and replaces only the groups of rows whose digests differ from the catalog's.

const (
	bySnapshot = "coalesce(snapshot_id::BIGINT // 256, -1)"
	byDataFile = "coalesce(data_file_id::BIGINT // 256, -1)"
	byPath     = "(hash(path) % 16384)::BIGINT"
)

// rowGroupings has, for each table that grows with the lake, an expression that puts rows which change together in one group.
var rowGroupings = map[string]string{
	"ducklake_snapshot":             bySnapshot,
	"ducklake_snapshot_changes":     bySnapshot,
	"ducklake_data_file":            byDataFile,
	"ducklake_delete_file":          byDataFile,
	"ducklake_file_column_stats":    byDataFile,
	"ducklake_file_variant_stats":   byDataFile,
	"ducklake_file_partition_value": byDataFile,
	queueTable:                      byDataFile,
	"lakectl_checksum":              "coalesce(file_id::BIGINT // 256, -1)",
	"lakectl_hold_file":             byPath,
	"lakectl_backup_file":           byPath,
}

// DumpAgain is [Catalog.Dump] over an earlier dump of the same format, whatever has been changed in that since.
func (c *Catalog) DumpAgain(ctx context.Context, path string, also func(*Tx) error) error {
	return c.dump(ctx, path, true, also)
}

// reuse brings the large tables of an earlier dump up to date, and takes their queries away. It drops the tables that a new dump lacks.
func (tx *Tx) reuse(ctx context.Context, earlier []dumpedTable, queries map[string]string) error {
	for _, table := range earlier {
		var err error
		switch query := queries[table.name]; {
		case query != "" && rowGroupings[table.name] != "":
			err = tx.replaceChangedGroups(ctx, table, query)
			delete(queries, table.name)
		case tx.format.Tables[table.name] == nil:
			err = tx.sql.Local().Exec(ctx, "DROP TABLE IF EXISTS "+inDump(table.name))
		}
		if err != nil {
			return explainCopy(ctx, table.name, err)
		}
	}
	return nil
}

func (tx *Tx) replaceChangedGroups(ctx context.Context, table dumpedTable, query string) error {
	local, copied, group := tx.sql.Local(), inDump(table.name), rowGroupings[table.name]
	values := make([]string, len(table.columns))
	for i, column := range table.columns {
		values[i] = "CAST(" + engine.Ident(column.name) + " AS " + column.sqlType + ")"
	}
	digests := fmt.Sprintf("SELECT %s AS g, count(*) AS n, sum(%s) AS digest ", group, engine.RowHash(values...))
	changed, err := engine.Column[int64](ctx, local, fmt.Sprintf(
		"SELECT DISTINCT g FROM ((%s) UNION ALL (%s)) GROUP BY g, n, digest HAVING count(*) = 1",
		tx.sql.Localize(digests+query+" GROUP BY g"), digests+"FROM "+copied+" GROUP BY g"))
	if err != nil || len(changed) == 0 {
		return err
	}
	where := " WHERE " + engine.Among(group, changed)
	return local.Exec(ctx, "DELETE FROM "+copied+where+"; INSERT INTO "+copied+" BY NAME "+tx.sql.Localize(query+where))
}
