package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
)

// The import ledger is kept here, and not read from snapshots, so that expiry cannot lose it.
var (
	imports = backend.LazyTable{
		Name: "lakectl_import",
		Definition: `table_id BIGINT NOT NULL, following BIGINT NOT NULL, copied BIGINT,
		source_format VARCHAR, source_id VARCHAR, source_location VARCHAR, source_version VARCHAR, source_time BIGINT,
		snapshot_id BIGINT, deleted_rows BIGINT, tags VARCHAR, memo VARCHAR`,
	}
	importedFiles = backend.LazyTable{
		Name:       "lakectl_import_file",
		Definition: "table_id BIGINT NOT NULL, data_file_id BIGINT NOT NULL, source_key VARCHAR NOT NULL",
	}
)

// Import is how far a table has followed its source.
type Import struct {
	TableID   int64
	Following bool // false after the cut-over
	Copied    bool // the lake takes its own copy of each file

	Format, Identity, Location string
	// Version is the source's last commit that was imported, and Snapshot the last lake snapshot made of it.
	Version     string
	VersionTime time.Time
	Snapshot    int64
	// DeletedRows is the sum over the table's live delete files then.
	DeletedRows int64
	Tags, Memo  string // the importer's and the reader's own
}

// Imports returns the ledger, with the entries of dropped tables.
func Imports(ctx context.Context, tx *catalog.Tx) ([]Import, error) {
	return collect(ctx, tx, imports, `
		SELECT table_id, following::BOOLEAN, copied::BOOLEAN, source_format, source_id, source_location, source_version, source_time,
		       snapshot_id, deleted_rows, tags, memo FROM lakectl_import ORDER BY table_id`,
		func(i *Import) []any {
			return []any{&i.TableID, &i.Following, &i.Copied, &i.Format, &i.Identity, &i.Location, &i.Version, moment{&i.VersionTime},
				&i.Snapshot, &i.DeletedRows, &i.Tags, &i.Memo}
		})
}

// FollowedTables returns the ids of the imported tables that still catch up with their source, whose files must stay as they are.
func FollowedTables(ctx context.Context, tx *catalog.Tx) (map[int64]bool, error) {
	ids, err := collect(ctx, tx, imports, "SELECT table_id FROM lakectl_import WHERE following::BOOLEAN",
		func(id *int64) []any { return []any{id} })
	followed := make(map[int64]bool, len(ids))
	for _, id := range ids {
		followed[id] = true
	}
	return followed, err
}

// ImportedFiles returns what the source calls each file that was live after the table's last import, by data file id.
func ImportedFiles(ctx context.Context, tx *catalog.Tx, tableID int64) (map[int64]string, error) {
	type file struct {
		id  int64
		key string
	}
	query := fmt.Sprint("SELECT data_file_id, source_key FROM lakectl_import_file WHERE table_id = ", tableID)
	files, err := collect(ctx, tx, importedFiles, query, func(f *file) []any { return []any{&f.id, &f.key} })
	keys := make(map[int64]string, len(files))
	for _, f := range files {
		keys[f.id] = f.key
	}
	return keys, err
}

// PutImport replaces a table's entry, and adds to and removes from its files.
func PutImport(ctx context.Context, tx *catalog.Tx, i Import, added map[int64]string, ended []int64) error {
	if _, err := remove(ctx, tx, imports, fmt.Sprint("table_id = ", i.TableID)); err != nil {
		return err
	}
	row := []any{
		i.TableID, i.Following, i.Copied, i.Format, i.Identity, i.Location, i.Version, micros(i.VersionTime),
		i.Snapshot, i.DeletedRows, i.Tags, i.Memo,
	}
	if err := insert(ctx, tx, imports, row); err != nil {
		return err
	}
	if err := importedFiles.Create(ctx, backend.Of(tx)); err != nil {
		return err
	}
	if err := backend.Of(tx).DeleteByID(ctx, importedFiles.Name, "data_file_id", ended); err != nil {
		return err
	}
	var rows [][]any
	for _, id := range slices.Sorted(maps.Keys(added)) {
		rows = append(rows, []any{i.TableID, id, added[id]})
	}
	return insert(ctx, tx, importedFiles, rows...)
}
