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
	// The backend passes on only the rows that may be dead, so that a batch does not fetch the whole table.
	ended := func(table, id string) string {
		return fmt.Sprintf(`(SELECT id::BIGINT AS id, data_id::BIGINT AS data_file_id, table_id::BIGINT AS table_id, path, path_is_relative,
			begin_snapshot::BIGINT AS begin_snapshot, end_snapshot::BIGINT AS end_snapshot, coalesce(file_size_bytes::BIGINT, 0) AS size FROM %s)`,
			tx.Native(fmt.Sprintf(`SELECT %s AS id, data_file_id AS data_id, table_id, path, path_is_relative, begin_snapshot, end_snapshot, file_size_bytes
				FROM %s WHERE %s OR data_file_id IN (SELECT data_file_id FROM %s WHERE %[3]s AND %[5]t)`,
				id, tx.NativeTable(table), fmt.Sprintf("(end_snapshot <= %d OR %s)", h.horizon(), tx.AmongIDs("table_id", s.tables)),
				tx.NativeTable("ducklake_data_file"), id != "data_file_id")))
	}
	dead := "(" + h.unneeded("f.begin_snapshot", "f.end_snapshot") + " OR " + engine.Among("f.table_id", s.tables) + ")"
	// The feed of the commit that ended a data file is its rows less those of its last delete file, so that goes only with it.
	return s, tx.Exec(ctx, `CREATE OR REPLACE TEMP TABLE lakectl_unreachable AS
		WITH data AS MATERIALIZED (SELECT *, `+dead+` AS dead FROM `+ended("ducklake_data_file", "data_file_id")+` f)
		SELECT *, starts_with(path, `+engine.Literal(tx.Settings().DataPath)+`) AND NOT contains(path, '/../') AS inside FROM (
			SELECT id, is_data, table_id, `+catalog.FullPath("f", "d")+` AS path, size
			FROM (SELECT id, true AS is_data, table_id, path, path_is_relative, size FROM data WHERE dead
			      UNION ALL
			      SELECT f.id, false, f.table_id, f.path, f.path_is_relative, f.size
			      FROM `+ended("ducklake_delete_file", "delete_file_id")+` f LEFT JOIN data USING (data_file_id)
			      WHERE data.dead OR `+dead+` AND data.end_snapshot IS DISTINCT FROM f.end_snapshot) f
			JOIN `+tx.TableDirs()+` d USING (table_id))`)
}

// count fills in a report. It returns the files to queue whose paths do not plainly lie in the data path.
func (s sweep) count(ctx context.Context, tx *catalog.Tx, options Options, report *ExpireReport) ([]catalog.File, error) {
	if err := tx.Get(ctx, "SELECT count(*), coalesce(sum(size), 0)::BIGINT FROM lakectl_unreachable WHERE inside",
		&report.FilesQueued, &report.BytesQueued); err != nil {
		return nil, err
	}
	others, err := engine.Collect(ctx, tx.Conn, "SELECT id, path, size FROM lakectl_unreachable WHERE NOT inside",
		func(f *catalog.File) []any { return []any{&f.ID, &f.Path, &f.Size} })
	queued := toQueue(tx, options, others)
	report.TablesRemoved, report.FilesReleased = int64(len(s.tables)), int64(len(others)-len(queued))
	for _, file := range queued {
		report.FilesQueued++
		report.BytesQueued += file.Size
	}
	return queued, err
}

// toQueue leaves out external files, which are merely forgotten.
func toQueue(tx *catalog.Tx, options Options, files []catalog.File) []catalog.File {
	if !options.DeleteExternal {
		files, _ = reclaim.Split(tx.Settings().DataPath, files)
	}
	return files
}

func (s sweep) remove(ctx context.Context, tx *catalog.Tx, options Options, report *ExpireReport) error {
	others, err := s.count(ctx, tx, options, report)
	if err != nil {
		return err
	}
	if err := tx.Queue().Add(ctx, others); err != nil {
		return err
	}
	if err := tx.EnqueueFrom(ctx, "lakectl_unreachable WHERE inside"); err != nil {
		return err
	}
	dataIDs, err := engine.Column[int64](ctx, tx.Conn, "SELECT id FROM lakectl_unreachable WHERE is_data")
	if err != nil {
		return err
	}
	if err := tx.RemoveDataFiles(ctx, dataIDs); err != nil {
		return err
	}
	deleteIDs, err := engine.Column[int64](ctx, tx.Conn, "SELECT id FROM lakectl_unreachable WHERE NOT is_data")
	if err != nil {
		return err
	}
	if err := tx.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", deleteIDs); err != nil {
		return err
	}
	if err := tx.Checksums().Prune(ctx); err != nil {
		return err
	}
	if err := s.removeInlined(ctx, tx); err != nil {
		return err
	}
	if err := s.removeMarks(ctx, tx); err != nil {
		return err
	}
	return s.removeObjects(ctx, tx)
}

// removeInlined drops the inlined tables of removed tables. A live table's are only emptied, or attached readers would fail.
func (s sweep) removeInlined(ctx context.Context, tx *catalog.Tx) error {
	inlined, err := tx.Inlined().Tables(ctx)
	if err != nil {
		return err
	}
	var probes []string
	for i, table := range inlined {
		if !slices.Contains(s.tables, table.TableID) {
			probes = append(probes, fmt.Sprintf("SELECT %d AS n, end_snapshot FROM %s", i, tx.NativeTable(table.Name)))
		} else if err := tx.DropTable(ctx, table.Name); err != nil {
			return err
		}
	}
	var statements []string
	if err := tx.SumUnion(ctx, "count(*) AS ended", "end_snapshot IS NOT NULL", probes, func(row engine.Row) error {
		var i int
		err := row.Scan(&i, new(int64))
		statements = append(statements, "DELETE FROM "+engine.Ident(inlined[i].Name)+" i WHERE "+s.history.unneeded("i.begin_snapshot", "i.end_snapshot"))
		return err
	}); err != nil {
		return err
	}
	return execAll(ctx, tx, statements)
}

// removeMarks removes the inlined deletes of removed files.
func (s sweep) removeMarks(ctx context.Context, tx *catalog.Tx) error {
	for _, table := range s.tables {
		if err := tx.DropTable(ctx, catalog.MarksTable(table)); err != nil {
			return err
		}
	}
	tables, err := engine.Column[int64](ctx, tx.Conn, "SELECT DISTINCT table_id FROM lakectl_unreachable WHERE is_data")
	if err == nil {
		tables, err = tx.TablesWithMarks(ctx, tables)
	}
	for _, table := range tables {
		if err == nil {
			err = tx.Exec(ctx, "DELETE FROM "+catalog.MarksTable(table)+" WHERE file_id IN (SELECT id FROM lakectl_unreachable WHERE is_data)")
		}
	}
	return err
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
