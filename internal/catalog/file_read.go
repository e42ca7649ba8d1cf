package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// FileFilter chooses files. The zero value chooses those of all tables and snapshots.
type FileFilter struct {
	Tables []int64
	// At is a snapshot, or [Present], at which they are visible.
	At Optional
}

// condition is on the alias f.
func (filter FileFilter) condition() string {
	if !filter.At.Valid {
		return OfTables("f", filter.Tables)
	}
	return OfTables("f", filter.Tables) + " AND " + VisibleAt("f", filter.At.V)
}

// Data returns data files, by id.
func (f Files) Data(ctx context.Context, filter FileFilter) ([]DataFile, error) {
	return f.dataWhere(ctx, filter.condition())
}

// Deletes returns delete files, by id.
func (f Files) Deletes(ctx context.Context, filter FileFilter) ([]DeleteFile, error) {
	return f.deletesWhere(ctx, filter.condition())
}

// WithIDs returns the data files that have these ids, of whichever snapshots.
func (f Files) WithIDs(ctx context.Context, ids []int64) ([]DataFile, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return f.dataWhere(ctx, engine.Among("f.data_file_id", ids))
}

// dataWhere takes a condition on the alias f.
func (f Files) dataWhere(ctx context.Context, condition string) (files []DataFile, _ error) {
	found, err := f.readData(ctx, f.scanned(condition))
	files = slices.Grow(files, len(found))
	for _, file := range found {
		files = append(files, *file)
	}
	return files, err
}

// fileSource says where the rows of files are read from.
type fileSource struct {
	// data, deletes and partitionValues are FROM items.
	data, deletes, partitionValues string
	// joinDirs adds the tables' folders, as d.
	joinDirs string
}

// scanned has the data or delete files that meet a condition on the alias f.
func (f Files) scanned(condition string) fileSource {
	return fileSource{
		data:            "(FROM ducklake_data_file f WHERE " + IsFile + " AND (" + condition + "))",
		deletes:         "(FROM ducklake_delete_file f WHERE " + condition + ")",
		partitionValues: "ducklake_file_partition_value",
		joinDirs:        "JOIN " + f.tx.tableDirs() + " d USING (table_id)",
	}
}

// readData returns pointers, since a growing slice of whole files leaves several times its size as garbage.
func (f Files) readData(ctx context.Context, source fileSource) ([]*DataFile, error) {
	query := `
		SELECT f.data_file_id, f.table_id, f.begin_snapshot, f.end_snapshot, ` + fullPath + `, f.record_count, f.file_size_bytes,
		       f.footer_size, coalesce(f.encryption_key, ''), f.partial_max, f.row_id_start, f.partition_id, f.mapping_id, p.keys,
		       ` + f.tx.format.Column("ducklake_data_file", "row_group_count") + `
		FROM ` + source.data + ` f ` + source.joinDirs + `
		LEFT JOIN (SELECT data_file_id, to_json(list(partition_value ORDER BY partition_key_index::BIGINT))::VARCHAR AS keys
		           FROM ` + source.partitionValues + ` GROUP BY data_file_id) p USING (data_file_id)`
	var files []*DataFile
	err := f.sql.Select(ctx, query, func(row engine.Row) error {
		var d DataFile
		var keys sql.NullString
		err := row.Scan(&d.ID, &d.TableID, &d.Begin, &d.End, &d.Path, &d.Rows, &d.Size,
			&d.FooterSize, &d.Key, &d.PartialMax, &d.RowIDStart, &d.PartitionID, &d.MappingID, &keys, &d.RowGroups)
		if err == nil && keys.Valid {
			d.PartitionValues, err = ParseValues(keys.String)
		}
		files = append(files, &d)
		return err
	})
	slices.SortFunc(files, func(a, b *DataFile) int { return cmp.Compare(a.ID, b.ID) }) // the engine would take two more copies
	return files, problem.During("read the data files' rows", err)
}

// deletesWhere takes a condition on the alias f.
func (f Files) deletesWhere(ctx context.Context, condition string) ([]DeleteFile, error) {
	// Lakes that are only appended to have none, and the query takes several times as long to plan as this one.
	var found bool
	first := f.sql.Native("SELECT delete_file_id FROM " + f.sql.NativeTable("ducklake_delete_file") + " LIMIT 1")
	if err := f.sql.Get(ctx, "SELECT count(*) > 0 FROM "+first, &found); err != nil || !found {
		return nil, problem.During("read the delete files' rows", err)
	}
	return f.readDeletes(ctx, f.scanned(condition))
}

func (f Files) readDeletes(ctx context.Context, source fileSource) ([]DeleteFile, error) {
	query := `
		SELECT f.delete_file_id, f.table_id, f.begin_snapshot, f.end_snapshot, ` + fullPath + `, f.delete_count, f.file_size_bytes,
		       f.footer_size, coalesce(f.encryption_key, ''), f.partial_max, f.data_file_id, lower(coalesce(f.format, 'parquet')),
		       ` + f.tx.format.Column("ducklake_delete_file", "row_group_count") + `
		FROM ` + source.deletes + ` f ` + source.joinDirs + `
		ORDER BY f.delete_file_id::BIGINT`
	files, err := engine.Collect(ctx, f.sql.Conn, query, func(d *DeleteFile) []any {
		return []any{&d.ID, &d.TableID, &d.Begin, &d.End, &d.Path, &d.Rows, &d.Size,
			&d.FooterSize, &d.Key, &d.PartialMax, &d.DataFileID, &d.Format, &d.RowGroups}
	})
	return files, problem.During("read the delete files' rows", err)
}

// ToCompact returns, by table, the present data files from up to a snapshot that are no larger than a size, have deletes, or are named.
func (f Files) ToCompact(ctx context.Context, tables []int64, upTo, size int64, named []int64) (map[int64][]FileState, error) {
	inlined, err := f.tx.Inlined().DeleteCounts(ctx, tables)
	if err != nil {
		return nil, err
	}
	anySize := slices.AppendSeq(slices.Clone(named), maps.Keys(inlined))
	condition := fmt.Sprintf(`%s AND f.end_snapshot IS NULL AND f.begin_snapshot <= %d
		AND (f.file_size_bytes <= %d OR %s OR f.data_file_id IN (SELECT data_file_id FROM ducklake_delete_file))`,
		OfTables("f", tables), upTo, size, engine.Among("f.data_file_id", anySize))
	return f.statesWhere(ctx, condition, inlined)
}

// States returns a table's data files at a snapshot, or those of all snapshots.
func (f Files) States(ctx context.Context, table int64, at Optional) ([]FileState, error) {
	inlined, err := f.tx.Inlined().DeleteCounts(ctx, []int64{table})
	if err != nil {
		return nil, err
	}
	states, err := f.statesWhere(ctx, FileFilter{Tables: []int64{table}, At: at}.condition(), inlined)
	return states[table], err
}

// ToFlush returns, by table, the data files that need a new delete file:
//   - those with inlined deletes;
//   - merged files whose delete file has no snapshot column, since the extension's feed dates such deletes by their rows' inserts;
//   - those whose delete file a [RowDelete] has followed with another, since that feed repeats the deletes of the first.
func (f Files) ToFlush(ctx context.Context, tables []int64) (map[int64][]FileState, error) {
	inlined, err := f.tx.Inlined().DeleteCounts(ctx, tables)
	if err != nil {
		return nil, err
	}
	query := fmt.Sprintf(`
		SELECT data_file_id FROM %s
		WHERE partial_max IS NOT NULL AND data_file_id IN (SELECT data_file_id FROM %s WHERE partial_max IS NULL)
		UNION ALL
		SELECT data_file_id FROM %[2]s earlier JOIN %[2]s later USING (data_file_id) JOIN %s ON snapshot_id = later.begin_snapshot
		WHERE earlier.end_snapshot = later.begin_snapshot AND commit_extra_info = '%s'`,
		f.sql.NativeTable("ducklake_data_file"), f.sql.NativeTable("ducklake_delete_file"),
		f.sql.NativeTable("ducklake_snapshot_changes"), StepInfo(RetentionStep))
	misdated, err := engine.Column[int64](ctx, f.sql.Conn, "FROM "+f.sql.Native(query))
	if err != nil || len(misdated)+len(inlined) == 0 {
		return nil, problem.During("find the files with deletes to flush", err)
	}
	chosen := engine.Among("f.data_file_id", slices.AppendSeq(misdated, maps.Keys(inlined)))
	return f.statesWhere(ctx, OfTables("f", tables)+" AND "+chosen, inlined)
}

func (f Files) statesWhere(ctx context.Context, condition string, inlined map[int64]int64) (map[int64][]FileState, error) {
	files, err := f.readData(ctx, f.scanned(condition))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	deleteFiles, err := f.deletesWhere(ctx, engine.Among("f.data_file_id", FileIDs(files)))
	if err != nil {
		return nil, err
	}
	return statesOf(files, deleteFiles, inlined), nil
}

// statesOf gives files their deletes, and sorts them by table.
func statesOf(files []*DataFile, deleteFiles []DeleteFile, inlined map[int64]int64) map[int64][]FileState {
	deletes := map[int64][]DeleteFile{}
	for _, d := range deleteFiles {
		deletes[d.DataFileID] = append(deletes[d.DataFileID], d)
	}
	counts := map[int64]int{}
	for _, file := range files {
		counts[file.TableID]++
	}
	states := make(map[int64][]FileState, len(counts))
	for table, count := range counts {
		states[table] = make([]FileState, 0, count)
	}
	for _, file := range files {
		state := FileState{DataFile: *file, Deletes: deletes[file.ID], InlinedDeletes: inlined[file.ID]}
		states[file.TableID] = append(states[file.TableID], state)
	}
	return states
}

// WrittenIn returns the id and path of each data and delete file that the snapshots added.
// A delete file that takes over earlier deletes begins with the first of them, and has its own snapshot as PartialMax.
func (f Files) WrittenIn(ctx context.Context, snapshots []int64) ([]File, error) {
	begins := f.sql.AmongIDs("begin_snapshot", snapshots)
	takesOver := f.sql.AmongIDs("partial_max", snapshots)
	written := f.sql.Native(fmt.Sprintf(`
		SELECT data_file_id AS id, table_id, path, path_is_relative FROM %s WHERE %s
		UNION ALL SELECT delete_file_id, table_id, path, path_is_relative FROM %s WHERE %[2]s OR %[4]s`,
		f.sql.NativeTable("ducklake_data_file"), begins, f.sql.NativeTable("ducklake_delete_file"), takesOver))
	var found bool
	if err := f.sql.Get(ctx, "SELECT count(*) > 0 FROM "+written, &found); err != nil || !found {
		return nil, err
	}
	query := `
		SELECT f.id, ` + fullPath + `
		FROM (SELECT id::BIGINT AS id, table_id::BIGINT AS table_id, path, path_is_relative FROM ` + written + `) f
		JOIN ` + f.tx.tableDirs() + ` d USING (table_id)
		ORDER BY f.id`
	return engine.Collect(ctx, f.sql.Conn, query, func(file *File) []any { return []any{&file.ID, &file.Path} })
}
