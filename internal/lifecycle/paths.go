package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// pathTables are those with the columns path and path_is_relative.
var pathTables = []string{"ducklake_schema", "ducklake_table", "ducklake_data_file", "ducklake_delete_file", "ducklake_files_scheduled_for_deletion"}

const spelledInFull = "path IS NOT NULL AND NOT coalesce(path_is_relative::BOOLEAN, false)"

// externalFolder is where a published copy has the files that lie outside the lake's data path.
const externalFolder = "external/"

func fullPaths(ctx context.Context, tx *catalog.Tx) ([]string, error) {
	queries := make([]string, len(pathTables))
	for i, table := range pathTables {
		queries[i] = "SELECT path FROM " + table + " WHERE " + spelledInFull
	}
	return engine.Column[string](ctx, tx.Conn, strings.Join(queries, " UNION "))
}

// rewritePaths replaces paths that the catalog spells in full. It leaves the moves in the temporary table lakectl_moves.
func rewritePaths(ctx context.Context, tx *catalog.Tx, moves map[string]string, relative bool) error {
	var rows [][]any
	for from, to := range moves {
		rows = append(rows, []any{from, to})
	}
	err := tx.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_moves (old VARCHAR, new VARCHAR)")
	if err == nil {
		err = tx.Insert(ctx, "temp.main.lakectl_moves", rows)
	}
	for _, table := range pathTables {
		if err == nil {
			err = tx.Exec(ctx, fmt.Sprintf("UPDATE %s SET path = new, path_is_relative = %t FROM lakectl_moves WHERE path = old AND %s", table, relative, spelledInFull))
		}
	}
	return err
}

// makeRelative brings what lies elsewhere under the data path. The old folders
// are kept in the new path, since key=value ones may carry a column's values.
func makeRelative(ctx context.Context, tx *catalog.Tx) error {
	dataPath := engine.Literal(tx.Settings().DataPath)
	if err := tx.Exec(ctx, "UPDATE ducklake_schema SET path = path[length("+dataPath+") + 1:], path_is_relative = true WHERE "+
		spelledInFull+" AND starts_with(path, "+dataPath+")"); err != nil {
		return err
	}
	paths, err := fullPaths(ctx, tx)
	if err != nil {
		return err
	}
	moves := map[string]string{}
	for _, path := range paths {
		moves[path] = externalFolder + strings.TrimPrefix(strings.Replace(storage.Canonical(path), "://", "/", 1), "/")
		if strings.HasSuffix(path, "/") {
			moves[path] += "/"
		}
	}
	if err := rewritePaths(ctx, tx, moves, true); err != nil {
		return err
	}
	return makeWebSafe(ctx, tx)
}

// makeWebSafe spells paths without the characters that a web server would decode, as it does the
// %20 of a partition's folder. A file whose column values are read from its path keeps it.
func makeWebSafe(ctx context.Context, tx *catalog.Tx) error {
	for _, table := range pathTables {
		condition := "true"
		if table == "ducklake_data_file" {
			condition = "coalesce(mapping_id, -1) NOT IN (SELECT mapping_id FROM ducklake_name_mapping WHERE is_partition)"
		}
		const safe = "replace(replace(replace(url_encode(path), '%2F', '/'), '%3D', '='), '%', '~')"
		if err := tx.Exec(ctx, "UPDATE "+table+" SET path = "+safe+" WHERE path <> "+safe+" AND "+condition); err != nil {
			return err
		}
	}
	return nil
}
