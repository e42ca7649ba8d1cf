package datafile

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// scratchLake is a lake in memory in which each scan is a table that holds just
// the chosen files. The extension cannot be told to scan only some of a real
// table's files, and this way its own reader still applies field ids, name
// mappings, nested defaults and keys. Nothing is ever written through it.
type scratchLake struct {
	conn       *engine.Conn
	name, meta string
	scans      int64
	mappings   int64
	stale      bool
}

// futureSnapshot is later than any real snapshot, so that every file is visible with its real begin_snapshot.
const futureSnapshot = 1 << 48

var scratchLakes atomic.Int64

func attachScratch(ctx context.Context, conn *engine.Conn, encrypted bool) (*scratchLake, error) {
	if err := conn.Engine().Load(ctx, "ducklake"); err != nil {
		return nil, err
	}
	name := fmt.Sprint("lakectl_scratch_", scratchLakes.Add(1))
	lake := &scratchLake{conn: conn, name: name, meta: name + "_catalog"}
	return lake, conn.Exec(ctx, fmt.Sprintf("ATTACH 'ducklake:duckdb::memory:' AS %s (METADATA_CATALOG '%s', DATA_PATH %s, ENCRYPTED %t)",
		name, lake.meta, engine.Literal(os.TempDir()), encrypted))
}

func (l *scratchLake) detach() {
	// If this fails the engine is broken, and the memory goes with it.
	_ = l.conn.Exec(context.Background(), "DETACH "+l.name+"; DETACH DATABASE IF EXISTS "+l.meta)
}

func (l *scratchLake) scan(ctx context.Context, source Source) (string, error) {
	// A row is traced to its file by the path.
	paths, seen := make([]string, len(source.Files)), map[string]bool{}
	for i, file := range source.Files {
		if seen[file.Path] {
			return "", fmt.Errorf("the table names the file %s twice", file.Path)
		}
		paths[i], seen[file.Path] = file.Path, true
	}
	l.scans++
	if err := l.conn.Transaction(ctx, func() error { return l.register(ctx, source) }); err != nil {
		return "", err
	}
	l.stale = false
	return fmt.Sprintf(`(SELECT * EXCLUDE (nth, own_snapshot), %s[nth] AS %s, coalesce(%s[nth], own_snapshot) AS %s
		FROM (SELECT *, list_position([%s], filename) AS nth, snapshot_id AS own_snapshot, file_row_number AS %s, rowid AS %s
		      FROM %s.main.scan_%d))`,
		perFile(source.Files, idOf), FileID, perFile(source.Files, sharedBirth), Born,
		engine.Literals(paths), Position, RowID, l.name, l.scans), nil
}

func (l *scratchLake) register(ctx context.Context, source Source) error {
	table := l.scans
	rows := map[string][][]any{
		"ducklake_table": {{table, uuid.NewString(), 0, nil, 0, fmt.Sprint("scan_", table), "", true}},
	}
	for _, top := range source.Columns {
		top.Name = Name(top)
		for _, column := range catalog.Flatten([]catalog.Column{top}) {
			// Only what affects reading: a default expression might not bind here.
			rows["ducklake_column"] = append(rows["ducklake_column"], catalog.ColumnRows(table, []catalog.Column{{
				ID: column.ID, Order: int64(len(rows["ducklake_column"]) + 1), Parent: column.Parent, Name: column.Name,
				Type: column.Type, InitialDefault: column.InitialDefault, DefaultType: "literal", Nullable: true,
			}})...)
		}
	}
	// The extension loads only mappings with ids above those it has seen.
	mappingIDs := map[catalog.Optional]catalog.Optional{{}: {}}
	for i, file := range source.Files {
		if _, done := mappingIDs[file.MappingID]; !done {
			fields, known := source.Mappings[file.MappingID.V]
			if !known {
				return fmt.Errorf("the catalog lacks name mapping %d, which %s needs", file.MappingID.V, file.Path)
			}
			mapping, fieldRows := fields.Rows(l.mappings, table)
			rows["ducklake_column_mapping"] = append(rows["ducklake_column_mapping"], mapping)
			rows["ducklake_name_mapping"] = append(rows["ducklake_name_mapping"], fieldRows...)
			mappingIDs[file.MappingID] = catalog.Some(l.mappings)
			l.mappings++
		}
		rows["ducklake_data_file"] = append(rows["ducklake_data_file"], []any{table<<32 + int64(i), table, file.Begin, nil, nil,
			file.Path, false, "parquet", file.Rows, file.Size, file.FooterSize, file.RowIDStart, nil,
			catalog.NullIfEmpty(file.Key), mappingIDs[file.MappingID], nil})
	}
	rows["ducklake_snapshot"] = [][]any{{futureSnapshot + table, nil, table, table + 1, l.mappings}}
	if l.stale {
		if err := l.conn.Exec(ctx, strings.ReplaceAll(
			"DELETE FROM @.ducklake_table; DELETE FROM @.ducklake_column; DELETE FROM @.ducklake_data_file", "@", l.meta)); err != nil {
			return err
		}
	}
	for name, values := range rows {
		if err := l.conn.Insert(ctx, l.meta+".main."+name, values); err != nil {
			return err
		}
	}
	return nil
}
