package datafile

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// scanThroughExtension has the extension's own reader apply field ids, name mappings, nested defaults and keys.
func (f *Files) scanThroughExtension(ctx context.Context, source Source) (string, error) {
	// A row is traced to its file by the path.
	paths := make([]string, len(source.Files))
	seen := map[string]bool{}
	for i, file := range source.Files {
		if seen[file.Path] {
			return "", fmt.Errorf("the table names the file %s twice", file.Path)
		}
		paths[i] = file.Path
		seen[file.Path] = true
	}
	lake, err := f.scratchLake(ctx, source.Files[0].Key != "")
	if err != nil {
		return "", err
	}
	columns := slices.Clone(source.Columns)
	for i, column := range columns {
		columns[i].Name = Name(column)
	}
	table, err := lake.AddTable(ctx, columns, source.Files, source.Mappings)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(`(SELECT * EXCLUDE (nth, own_snapshot), %s[nth] AS %s, coalesce(%s[nth], own_snapshot) AS %s
		FROM (SELECT *, list_position([%s], filename) AS nth, snapshot_id AS own_snapshot, file_row_number AS %s, rowid AS %s FROM %s))`,
		perFile(source.Files, idOf), FileID, perFile(source.Files, sharedSnapshot), Inserted,
		engine.Literals(paths), Position, RowID, table), nil
}

func (f *Files) scratchLake(ctx context.Context, encrypted bool) (*catalog.ScratchLake, error) {
	if lake := f.scratch[encrypted]; lake != nil {
		return lake, nil
	}
	lake, err := catalog.AttachScratchLake(ctx, f.conn, encrypted)
	if err != nil {
		return nil, err
	}
	f.scratch[encrypted] = lake
	return lake, nil
}
