// Package datapath changes where a catalog says that its files are. It moves no file.
package datapath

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

const spelledInFull = "path IS NOT NULL AND NOT coalesce(path_is_relative::BOOLEAN, false)"

func pathTables(tx *catalog.Tx) []string {
	return format.Of(tx.Settings().Version).TablesWith("path_is_relative")
}

// FullPaths returns those of folders and files that the catalog does not state relative to another.
func FullPaths(ctx context.Context, tx *catalog.Tx) ([]string, error) {
	var queries []string
	for _, table := range pathTables(tx) {
		queries = append(queries, "SELECT path FROM "+table+" WHERE "+spelledInFull)
	}
	paths, err := engine.Column[string](ctx, backend.Of(tx).Conn, strings.Join(queries, " UNION "))
	return paths, problem.During("read the catalog's paths", err)
}

// movesTable is a temporary table of old and new paths.
const movesTable = "lakectl_moves"

// rewrite replaces paths that the catalog spells in full. It leaves the moves in [movesTable].
func rewrite(ctx context.Context, tx *catalog.Tx, moves map[string]string, relative bool) error {
	sql := backend.Of(tx)
	rows := backend.NewRows(movesTable, "old", "new")
	for from, to := range moves {
		rows.Add(from, to)
	}
	if err := sql.Stage(ctx, "old VARCHAR, new VARCHAR", rows); err != nil {
		return err
	}
	for _, table := range pathTables(tx) {
		err := sql.Update(ctx, backend.Update{
			Table: table,
			Set:   map[string]string{"path": "new", "path_is_relative": fmt.Sprint(relative)},
			From:  movesTable,
			Where: "path = old AND " + spelledInFull,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
