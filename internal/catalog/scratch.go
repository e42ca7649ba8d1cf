package catalog

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/engine"
)

// ScratchLake is a lake in memory, in which each table holds just some chosen files. The extension cannot be told to
// scan only some of a real table's files, and this way its own reader still applies field ids, name
// mappings, nested defaults and keys. No file is ever written through it.
type ScratchLake struct {
	conn          *engine.Conn
	name, catalog string
	// tables and mappings count those that it has had.
	tables, mappings int64
	stale            bool
}

// futureSnapshot is later than any real snapshot, so that every file is visible with its real first one.
const futureSnapshot = 1 << 48

var scratchLakes atomic.Int64

// AttachScratchLake returns one that must be detached.
func AttachScratchLake(ctx context.Context, conn *engine.Conn, encrypted bool) (*ScratchLake, error) {
	if err := conn.Engine().Load(ctx, "ducklake"); err != nil {
		return nil, err
	}
	name := fmt.Sprint("lakectl_scratch_", scratchLakes.Add(1))
	lake := &ScratchLake{conn: conn, name: name, catalog: name + "_catalog"}
	return lake, conn.Exec(ctx, fmt.Sprintf("ATTACH 'ducklake:duckdb::memory:' AS %s (METADATA_CATALOG '%s', DATA_PATH %s, ENCRYPTED %t)",
		name, lake.catalog, engine.Literal(os.TempDir()), encrypted))
}

// Detach frees the lake.
func (l *ScratchLake) Detach() {
	// If this fails the engine is broken, and the memory goes with it.
	_ = l.conn.Exec(context.Background(), "DETACH "+l.name+"; DETACH DATABASE IF EXISTS "+l.catalog)
}

// Reset gives up the tables made so far, which keeps later ones quick.
func (l *ScratchLake) Reset() { l.stale = true }

// AddTable makes a table of the files, without their deletes, and returns its full name.
func (l *ScratchLake) AddTable(ctx context.Context, columns []Column, files []DataFile, mappings map[int64]NameMapping) (string, error) {
	l.tables++
	name := fmt.Sprint("scan_", l.tables)
	rows, err := l.fileRows(files, mappings)
	if err != nil {
		return "", err
	}
	table := backend.NewRows("ducklake_table",
		"table_id", "table_uuid", "begin_snapshot", "schema_id", "table_name", "path", "path_is_relative")
	table.Add(l.tables, uuid.NewString(), 0, 0, name, "", true)
	snapshot := backend.NewRows("ducklake_snapshot", "snapshot_id", "schema_version", "next_catalog_id", "next_file_id")
	snapshot.Add(futureSnapshot+l.tables, l.tables, l.tables+1, l.mappings)
	rows = append(rows, table, l.columnRows(columns), snapshot)
	if err := l.conn.Transaction(ctx, func() error { return l.insert(ctx, rows) }); err != nil {
		return "", err
	}
	l.stale = false
	return l.name + ".main." + name, nil
}

func (l *ScratchLake) insert(ctx context.Context, all []*backend.Rows) error {
	if l.stale {
		const empty = "DELETE FROM %[1]s.ducklake_table; DELETE FROM %[1]s.ducklake_column; DELETE FROM %[1]s.ducklake_data_file"
		if err := l.conn.Exec(ctx, fmt.Sprintf(empty, l.catalog)); err != nil {
			return err
		}
	}
	for _, rows := range all {
		if err := rows.InsertInto(ctx, l.conn, l.catalog+".main"); err != nil {
			return err
		}
	}
	return nil
}

// columnRows has only what affects reading: a default expression might not bind here.
func (l *ScratchLake) columnRows(columns []Column) *backend.Rows {
	rows := newColumnRows()
	for i, c := range Flatten(columns) {
		rows.add(l.tables, Column{
			ID: c.ID, Order: int64(i + 1), Parent: c.Parent, Name: c.Name, Type: c.TypeForExtension(),
			InitialDefault: c.InitialDefault, DefaultType: "literal", Nullable: true,
		})
	}
	return rows.Rows
}

func (l *ScratchLake) fileRows(files []DataFile, mappings map[int64]NameMapping) ([]*backend.Rows, error) {
	data, mapped := newDataFileRows(), newMappingRows()
	// The extension loads only mappings with ids above those it has seen.
	renumbered := map[Optional]Optional{{}: {}}
	for i, file := range files {
		if _, done := renumbered[file.MappingID]; !done {
			mapping, known := mappings[file.MappingID.V]
			if !known {
				return nil, fmt.Errorf("the catalog lacks name mapping %d, which %s needs", file.MappingID.V, file.Path)
			}
			mapped.add(l.mappings, l.tables, mapping)
			renumbered[file.MappingID] = Some(l.mappings)
			l.mappings++
		}
		file.ID = l.tables<<32 + int64(i)
		file.TableID = l.tables
		file.MappingID = renumbered[file.MappingID]
		file.End, file.PartitionID, file.PartialMax = Optional{}, Optional{}, Optional{}
		data.add(file, file.Path, false)
	}
	return []*backend.Rows{fit(format.Created, data.Rows), mapped.mappings, mapped.fields}, nil
}
