package datapath

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// ExternalFolder is where [MakePortable] has the files that lie outside the lake's data path.
const ExternalFolder = "external/"

// MakePortable leaves a dump with only relative paths, which any web server can serve.
func MakePortable(ctx context.Context, tx *catalog.Tx) error {
	dataPath := engine.Literal(tx.Settings().DataPath)
	err := backend.Of(tx).Update(ctx, backend.Update{
		Table: "ducklake_schema",
		Set:   map[string]string{"path": "path[length(" + dataPath + ") + 1:]", "path_is_relative": "true"},
		Where: spelledInFull + " AND starts_with(path, " + dataPath + ")",
	})
	if err != nil {
		return err
	}
	paths, err := FullPaths(ctx, tx)
	if err != nil {
		return err
	}
	moves := map[string]string{}
	for _, path := range paths {
		moves[path] = inExternalFolder(path)
	}
	if err := rewrite(ctx, tx, moves, true); err != nil {
		return err
	}
	return makeWebSafe(ctx, tx)
}

// inExternalFolder keeps the old folders in the new path, since key=value ones may carry a column's values.
func inExternalFolder(path string) string {
	moved := ExternalFolder + strings.TrimPrefix(strings.Replace(storage.Canonical(path), "://", "/", 1), "/")
	if strings.HasSuffix(path, "/") {
		return moved + "/"
	}
	return moved
}

// makeWebSafe spells paths without the characters that a web server would decode, as it does the
// %20 of a partition's folder. A file whose column values are read from its path keeps it.
func makeWebSafe(ctx context.Context, tx *catalog.Tx) error {
	const safe = "replace(replace(replace(url_encode(path), '%2F', '/'), '%3D', '='), '%', '~')"
	for _, table := range pathTables(tx) {
		update := backend.Update{Table: table, Set: map[string]string{"path": safe}, Where: "path <> " + safe}
		if table == "ducklake_data_file" {
			update.Where += " AND coalesce(mapping_id, -1) NOT IN (SELECT mapping_id FROM ducklake_name_mapping WHERE is_partition)"
		}
		if err := backend.Of(tx).Update(ctx, update); err != nil {
			return err
		}
	}
	return nil
}
