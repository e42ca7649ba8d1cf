package catalog

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
)

// filesPerInsert bounds the memory that files' statistics take on their way into the catalog.
const filesPerInsert = 4096

// insert writes the rows of files. dirs has the folder of each table.
func (f Files) insert(ctx context.Context, dirs map[int64]string, data []DataFile, deletes []DeleteFile) error {
	all := AllFiles(data, deletes)
	if err := checkDistinctPaths(all); err != nil {
		return err
	}
	data, err := f.tx.Stats().withoutSkippedBounds(ctx, data)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(data, filesPerInsert) {
		if err := f.insertData(ctx, dirs, some); err != nil {
			return err
		}
	}
	rows := backend.NewRows("ducklake_delete_file",
		"delete_file_id", "table_id", "begin_snapshot", "end_snapshot", "data_file_id", "path", "path_is_relative",
		"format", "delete_count", "file_size_bytes", "footer_size", "encryption_key", "partial_max", "row_group_count")
	for _, d := range deletes {
		path, relative := stored(dirs[d.TableID], d.Path)
		rows.Add(d.ID, d.TableID, d.Begin, d.End, d.DataFileID, path, relative,
			d.Format, d.Rows, d.Size, d.FooterSize, NullIfEmpty(d.Key), d.PartialMax, d.RowGroups)
	}
	if err := f.sql.InsertRows(ctx, fit(f.tx.format, rows)); err != nil {
		return err
	}
	return f.tx.Checksums().Add(ctx, all)
}

// checkDistinctPaths refuses two rows for one file, which the extension's cleanup would delete under the other row.
func checkDistinctPaths(files []File) error {
	paths := make(map[string]bool, len(files))
	for _, file := range files {
		if paths[file.Path] {
			return errBrokenRule("two rows would name the file %s", file.Path)
		}
		paths[file.Path] = true
	}
	return nil
}

func (f Files) insertData(ctx context.Context, dirs map[int64]string, files []DataFile) error {
	rows := newDataFileRows()
	stats := backend.NewRows("ducklake_file_column_stats",
		"data_file_id", "table_id", "column_id", "column_size_bytes", "value_count", "null_count",
		"min_value", "max_value", "contains_nan", "extra_stats", "min_is_exact", "max_is_exact")
	values := backend.NewRows("ducklake_file_partition_value", "data_file_id", "table_id", "partition_key_index", "partition_value")
	for _, file := range files {
		path, relative := stored(dirs[file.TableID], file.Path)
		rows.add(file, path, relative)
		for _, s := range file.Stats {
			s = s.Storable()
			stats.Add(file.ID, file.TableID, s.ColumnID, s.Size, s.Values, s.Nulls, s.Min, s.Max, s.HasNaN, s.Extra, s.MinExact, s.MaxExact)
		}
		for i, value := range file.PartitionValues {
			values.Add(file.ID, file.TableID, i, value)
		}
	}
	return f.sql.InsertRows(ctx, fit(f.tx.format, rows.Rows), fit(f.tx.format, stats), values)
}

type dataFileRows struct{ *backend.Rows }

func newDataFileRows() dataFileRows {
	return dataFileRows{backend.NewRows("ducklake_data_file",
		"data_file_id", "table_id", "begin_snapshot", "end_snapshot", "path", "path_is_relative", "file_format", "record_count",
		"file_size_bytes", "footer_size", "row_id_start", "partition_id", "encryption_key", "mapping_id", "partial_max", "row_group_count")}
}

func (r dataFileRows) add(f DataFile, path string, relative bool) {
	r.Add(f.ID, f.TableID, f.Begin, f.End, path, relative, "parquet", f.Rows,
		f.Size, f.FooterSize, f.RowIDStart, f.PartitionID, NullIfEmpty(f.Key), f.MappingID, f.PartialMax, f.RowGroups)
}

// Storable has each bound as [StorableBound] leaves it, and an exactness flag only beside a bound.
func (s ColumnStats) Storable() ColumnStats {
	s.Min, s.Max = StorableBound(s.Min), StorableBound(s.Max)
	s.MinExact.Valid = s.MinExact.Valid && s.Min.Valid
	s.MaxExact.Valid = s.MaxExact.Valid && s.Max.Valid
	return s
}

// StorableBound makes a bound unknown if not every backend can hold it as text,
// or if the extension would change it when it next writes bounds.
func StorableBound(bound sql.NullString) sql.NullString {
	if strings.ContainsRune(bound.String, 0) || !utf8.ValidString(bound.String) || FindPlaceholder(bound.String) != "" {
		return sql.NullString{}
	}
	return bound
}

// removal is the rows of files that are to go.
type removal struct {
	data, deletes []int64
	// inlined has, by table, the data files whose inlined deletes go.
	inlined map[int64][]int64
	// files lists them again, where their checksums are to be forgotten one by one.
	files []File
}

func (r *removal) add(file FileState) {
	r.data = append(r.data, file.ID)
	r.files = append(r.files, file.File)
	r.addDeletesOf(file)
}

func (r *removal) addDeletesOf(file FileState) {
	for _, d := range file.Deletes {
		r.deletes = append(r.deletes, d.ID)
		r.files = append(r.files, d.File)
	}
	if file.InlinedDeletes > 0 {
		r.addInlinedDeletes(file.TableID, file.ID)
	}
}

func (r *removal) addInlinedDeletes(table, file int64) {
	if r.inlined == nil {
		r.inlined = map[int64][]int64{}
	}
	r.inlined[table] = append(r.inlined[table], file)
}

func (f Files) remove(ctx context.Context, r removal) error {
	if err := f.tx.Checksums().Forget(ctx, FileIDs(r.files)); err != nil {
		return err
	}
	data, err := f.sql.SparseIDs(ctx, "ducklake_data_file", "data_file_id", r.data)
	if err != nil {
		return err
	}
	for _, table := range f.tx.format.TablesWith("data_file_id") {
		if table == "ducklake_delete_file" || table == queueTable { // their rows have lives of their own
			continue
		}
		if err := f.sql.DeleteAmong(ctx, table, data); err != nil {
			return err
		}
	}
	if err := f.sql.DeleteByID(ctx, "ducklake_delete_file", "delete_file_id", r.deletes); err != nil {
		return err
	}
	return f.tx.Inlined().removeDeletes(ctx, r.inlined)
}
