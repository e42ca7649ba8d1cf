package maintenance

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/reclaim"
)

// sweep is what no retained snapshot needs. Its files are in the temporary table lakectl_unreachable.
type sweep struct {
	history history
	tables  []int64
}

func findUnreachable(ctx context.Context, tx *catalog.Tx, h history) (sweep, error) {
	s := sweep{history: h}
	var err error
	// A table goes whole or not at all: column ids are max + 1, so a removed row would hand its data to the next column.
	if s.tables, err = engine.Column[int64](ctx, tx.Conn, "SELECT table_id FROM ducklake_table GROUP BY table_id HAVING bool_and("+
		h.invisible("begin_snapshot", "end_snapshot")+")"); err != nil {
		return s, err
	}
	dead := "(" + h.unneeded("f.begin_snapshot", "f.end_snapshot") + " OR " + engine.Among("f.table_id", s.tables) + ")"
	return s, tx.Exec(ctx, `CREATE OR REPLACE TEMP TABLE lakectl_unreachable AS
		WITH data AS MATERIALIZED (
			SELECT data_file_id AS id, true AS is_data, table_id, path, path_is_relative, file_size_bytes
			FROM ducklake_data_file f WHERE `+dead+`)
		SELECT id, is_data, table_id, `+catalog.FullPath("f", "d")+` AS path, coalesce(file_size_bytes, 0) AS size
		FROM (FROM data UNION ALL
		      SELECT delete_file_id, false, table_id, path, path_is_relative, file_size_bytes FROM ducklake_delete_file f
		      WHERE data_file_id IN (SELECT id FROM data) OR `+dead+` AND NOT `+stillSubtracted+`) f
		JOIN `+tx.TableDirs()+` d USING (table_id)`)
}

// The feed of the commit that ended a data file is its rows less those of its last delete file.
const stillSubtracted = `EXISTS (FROM ducklake_data_file o WHERE o.data_file_id = f.data_file_id AND o.end_snapshot = f.end_snapshot)`

// estimate goes by the paths' text, and remove by where they really lead.
func (s sweep) estimate(ctx context.Context, tx *catalog.Tx, options Options, report *ExpireReport) error {
	report.TablesRemoved = int64(len(s.tables))
	return tx.Get(ctx, fmt.Sprintf(`
		SELECT count(*) FILTER (queued), coalesce(sum(size) FILTER (queued), 0)::BIGINT, count(*) FILTER (NOT queued)
		FROM (SELECT size, %t OR starts_with(path, %s) AS queued FROM lakectl_unreachable)`,
		options.DeleteExternal, engine.Literal(tx.Settings().DataPath)),
		&report.FilesQueued, &report.BytesQueued, &report.FilesReleased)
}

func (s sweep) remove(ctx context.Context, tx *catalog.Tx, options Options, report *ExpireReport) error {
	var files []catalog.File
	var dataFiles, deleteFiles []int64
	tables := map[int64]bool{}
	if err := tx.Select(ctx, "FROM lakectl_unreachable", func(row engine.Row) error {
		var file catalog.File
		var isData bool
		err := row.Scan(&file.ID, &isData, &file.TableID, &file.Path, &file.Size)
		if files, tables[file.TableID] = append(files, file), true; isData {
			dataFiles = append(dataFiles, file.ID)
		} else {
			deleteFiles = append(deleteFiles, file.ID)
		}
		return err
	}); err != nil {
		return err
	}
	queued, err := letGo(ctx, tx, options, files)
	if err != nil {
		return err
	}
	report.TablesRemoved, report.FilesQueued, report.FilesReleased = int64(len(s.tables)), int64(len(queued)), int64(len(files)-len(queued))
	for _, file := range queued {
		report.BytesQueued += file.Size
	}
	if err := tx.RemoveDataFiles(ctx, dataFiles); err != nil {
		return err
	}
	if err := tx.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", deleteFiles); err != nil {
		return err
	}
	if err := s.removeInlined(ctx, tx, tables); err != nil {
		return err
	}
	return s.removeObjects(ctx, tx)
}

// letGo queues the lake's own files for cleanup and returns them. External ones are merely forgotten.
func letGo(ctx context.Context, tx *catalog.Tx, options Options, files []catalog.File) ([]catalog.File, error) {
	if !options.DeleteExternal {
		files, _ = reclaim.Split(tx.Settings().DataPath, files)
	}
	return files, tx.Enqueue(ctx, files)
}

// removeInlined drops the inlined tables of removed tables. A live table's are only emptied, or attached readers would fail.
func (s sweep) removeInlined(ctx context.Context, tx *catalog.Tx, lostFiles map[int64]bool) error {
	inlined, err := tx.InlinedTables(ctx)
	if err != nil {
		return err
	}
	var probes []string
	for i, table := range inlined {
		if !slices.Contains(s.tables, table.TableID) {
			probes = append(probes, fmt.Sprintf("SELECT %d AS n WHERE EXISTS (SELECT 1 FROM %s WHERE end_snapshot IS NOT NULL)", i, tx.NativeTable(table.Name)))
		} else if err := tx.DropTable(ctx, table.Name); err != nil {
			return err
		}
	}
	var statements []string
	if err := tx.SelectUnion(ctx, probes, func(row engine.Row) error {
		var i int
		err := row.Scan(&i)
		statements = append(statements, "DELETE FROM "+engine.Ident(inlined[i].Name)+" i WHERE "+s.history.unneeded("i.begin_snapshot", "i.end_snapshot"))
		return err
	}); err != nil {
		return err
	}
	for _, table := range s.tables {
		if err := tx.DropTable(ctx, catalog.MarksTable(table)); err != nil {
			return err
		}
		delete(lostFiles, table)
	}
	for table := range lostFiles {
		if has, err := tx.Has(ctx, catalog.MarksTable(table)); err != nil {
			return err
		} else if has {
			statements = append(statements, "DELETE FROM "+catalog.MarksTable(table)+" WHERE file_id IN (SELECT id FROM lakectl_unreachable WHERE is_data)")
		}
	}
	return execAll(ctx, tx, statements)
}

// removeObjects removes tables, views, macros, comments and schemas.
func (s sweep) removeObjects(ctx context.Context, tx *catalog.Tx) error {
	var statements []string
	if len(s.tables) > 0 {
		ofTables := engine.Among("table_id", s.tables)
		statements = []string{
			"DELETE FROM ducklake_name_mapping WHERE mapping_id IN (SELECT mapping_id FROM ducklake_column_mapping WHERE " + ofTables + ")",
			"DELETE FROM ducklake_tag WHERE " + engine.Among("object_id", s.tables),
			"DELETE FROM ducklake_metadata WHERE scope = 'table' AND " + engine.Among("scope_id", s.tables),
		}
		for _, table := range []string{
			"table", "table_stats", "table_column_stats", "column", "column_tag", "column_mapping", "partition_info",
			"partition_column", "sort_info", "sort_expression", "schema_versions", "inlined_data_tables",
		} {
			statements = append(statements, "DELETE FROM ducklake_"+table+" WHERE "+ofTables)
		}
	}
	invisible := s.history.invisible("o.begin_snapshot", "o.end_snapshot")
	return execAll(ctx, tx, append(statements,
		"DELETE FROM ducklake_view o WHERE "+invisible,
		"DELETE FROM ducklake_tag o WHERE "+invisible,
		"DELETE FROM ducklake_macro o WHERE "+invisible,
		"DELETE FROM ducklake_macro_impl WHERE macro_id NOT IN (SELECT macro_id FROM ducklake_macro)",
		"DELETE FROM ducklake_macro_parameters WHERE macro_id NOT IN (SELECT macro_id FROM ducklake_macro)",
		// The first schema's UUID is the lake's identity.
		"DELETE FROM ducklake_schema o WHERE schema_id > 0 AND schema_id NOT IN (SELECT schema_id FROM ducklake_table) AND "+invisible,
		"DELETE FROM ducklake_metadata WHERE scope = 'schema' AND scope_id NOT IN (SELECT schema_id FROM ducklake_schema)",
	))
}

func execAll(ctx context.Context, tx *catalog.Tx, statements []string) error {
	for _, statement := range statements {
		if err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
