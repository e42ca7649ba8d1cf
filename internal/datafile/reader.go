// Package datafile reads chosen data files as a table's rows, and writes data
// and delete files with their statistics.
//
// Rows pass between its functions as SQL relations whose columns go by id, not
// by name, so that users' names and renames cannot get in the way.
package datafile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/storage"
)

// The columns that a scan adds to a table's own.
const (
	FileID   = "_lakectl_file"
	Position = "_lakectl_position"
	RowID    = "_lakectl_row_id"
	// Inserted is the snapshot that inserted a row, and Deleted the one that deleted it.
	Inserted = "_lakectl_inserted"
	Deleted  = "_lakectl_deleted"
)

// FilesPerScan bounds what DuckDB keeps of each file until its statement ends.
const FilesPerScan = 250

// Name is what a relation calls a top-level column. It needs no quotes.
func Name(column catalog.Column) string { return "_lakectl_c" + strconv.FormatInt(column.ID, 10) }

// Source is some data files, and the columns to read from them.
type Source struct {
	Columns  []catalog.Column
	Files    []catalog.DataFile
	Mappings map[int64]catalog.NameMapping // at least those that Files use
	// constants has [native.Input.Constants] by file id, once [Files.WithConstants] has read them.
	constants map[int64]map[int64]any
}

// Files reads and writes Parquet files through one connection, whose engine must be able to reach them.
type Files struct {
	conn    *engine.Conn
	store   *storage.Client
	scratch map[bool]*catalog.ScratchLake // by whether it is encrypted; attached on first use
	tally   *tally
	written map[string]bool // through DuckDB
	tracing sync.Mutex
	fetches *semaphore.Weighted
	// memory and threads are what writing may take, once the engine's limits have been read.
	memory  int64
	threads int
}

// New returns a Files, which must be closed. Call its methods outside any transaction.
func New(conn *engine.Conn, store *storage.Client) *Files {
	return &Files{
		conn:    conn,
		store:   store,
		scratch: map[bool]*catalog.ScratchLake{},
		written: map[string]bool{},
		fetches: semaphore.NewWeighted(fetchesAtOnce),
	}
}

// Close ends every scan.
func (f *Files) Close() {
	for _, lake := range f.scratch {
		lake.Detach()
	}
	clear(f.scratch)
}

// Reset ends the scans made so far, which keeps later ones quick.
func (f *Files) Reset() {
	for _, lake := range f.scratch {
		lake.Reset()
	}
}

// Scan returns a FROM item with every row in the files, deleted ones too, just
// as the extension reads them. Its columns are [Name] of each of source.Columns,
// [FileID], [Position], [RowID] and [Inserted]. It lasts until [Files.Reset].
func (f *Files) Scan(ctx context.Context, source Source) (string, error) {
	if len(source.Files) == 0 {
		return "", errors.New("a scan needs at least one file")
	}
	if err := catalog.CreatedFormat.CheckTypes(source.Columns); err != nil {
		return "", err
	}
	if source.isPlain() {
		identified, err := f.haveFieldIDs(ctx, source.Files)
		if err != nil || identified {
			return source.plainScan(), err
		}
	}
	return f.scanThroughExtension(ctx, source)
}

// ScanUnnamed is [Files.Scan] for a file that no catalog row describes, and that is not encrypted. Its row ids and snapshots mean nothing.
// Columns go by field id, or by name in a file without ids.
func (f *Files) ScanUnnamed(ctx context.Context, columns []catalog.Column, path string) (string, error) {
	object, err := f.store.Stat(ctx, path)
	if err != nil {
		return "", err
	}
	files := []catalog.DataFile{{File: catalog.File{Path: path, Size: object.Size}, RowIDStart: catalog.Some(0)}}
	identified, err := f.haveFieldIDs(ctx, files)
	if err != nil || identified {
		scan, scanErr := f.Scan(ctx, Source{Columns: columns, Files: files})
		return scan, cmp.Or(err, scanErr)
	}
	values, absent := []string{"0 AS " + FileID, "0 AS " + Position, "0 AS " + RowID, "0 AS " + Inserted}, map[string]string{}
	for _, column := range columns {
		values = append(values, fmt.Sprintf("TRY_CAST(%s AS %s) AS %s", engine.Ident(column.Name), column.SQLType(), Name(column)))
		absent[engine.FoldName(column.Name)] = "NULL AS " + engine.Ident(column.Name)
	}
	return fmt.Sprintf("(SELECT %s FROM (FROM %s UNION ALL BY NAME SELECT %s WHERE false))",
		strings.Join(values, ", "), ReadParquet([]string{path}, ""), strings.Join(slices.Collect(maps.Values(absent)), ", ")), nil
}

// isPlain reports whether read_parquet can do the job, which spares loading the
// extension. It matches only top-level columns by field id, and takes one key for all files.
func (s Source) isPlain() bool {
	return !slices.ContainsFunc(s.Columns, func(c catalog.Column) bool {
		return len(c.Children) > 0 || c.Contains("variant", "geometry")
	}) && !slices.ContainsFunc(s.Files, func(f catalog.DataFile) bool {
		return f.Key != "" || f.MappingID.Valid || !IsLakeName(f.Path)
	})
}

// haveFieldIDs reports whether every column of the files has an id. The extension reads
// a file without ids by the order of its columns, where read_parquet would give NULLs.
func (f *Files) haveFieldIDs(ctx context.Context, files []catalog.DataFile) (have bool, err error) {
	var paths []string
	for _, file := range files {
		if !f.written[file.Path] {
			paths = append(paths, engine.NoGlob(file.Path))
		}
	}
	if len(paths) == 0 {
		return true, nil
	}
	// Each file's root is the one element that needs none.
	query := fmt.Sprintf("SELECT count(*) - count(field_id) <= %d FROM parquet_schema([%s])", len(paths), engine.Literals(paths))
	err = f.conn.Get(ctx, query, &have)
	return have, err
}

func (s Source) plainScan() string {
	var fields, names []string
	field := func(id int64, name, kind, fallback string) {
		const entry = "%d: {name: '%s', type: %s, default_value: %s::VARCHAR}"
		fields = append(fields, fmt.Sprintf(entry, id, name, engine.Literal(kind), fallback))
	}
	for _, column := range s.Columns {
		field(column.ID, Name(column), column.SQLType(), defaultText(column))
		names = append(names, Name(column))
	}
	field(native.RowIDField, "own_row_id", "BIGINT", "'-1'")
	field(native.SnapshotField, "own_snapshot", "BIGINT", "NULL")
	paths := make([]string, len(s.Files))
	for i, file := range s.Files {
		paths[i] = engine.NoGlob(file.Path)
	}
	var filter string
	if len(s.Files) == 1 && s.Files[0].Rows > native.GroupRows {
		// Given a schema, DuckDB reads a single file on one thread. It passes over the second unread.
		paths, filter = append(paths, paths[0]), " WHERE file_index = 0"
	}
	return fmt.Sprintf(`(SELECT %s, %s AS %s, file_row_number AS %s,
		if(own_row_id = -1, %s + file_row_number, own_row_id) AS %s, coalesce(%s, own_snapshot) AS %s
		FROM read_parquet([%s], hive_partitioning = false, schema = MAP {%s})%s)`,
		strings.Join(names, ", "), s.ofFile(idOf), FileID, Position,
		s.ofFile(func(f catalog.DataFile) catalog.Optional { return f.RowIDStart }), RowID,
		s.ofFile(sharedSnapshot), Inserted,
		engine.Literals(paths), strings.Join(fields, ", "), filter)
}

// ofFile is SQL for a number of the file that read_parquet has a row from.
func (s Source) ofFile(value func(catalog.DataFile) catalog.Optional) string {
	if len(s.Files) == 1 {
		return perFile(s.Files, value) + "[1]"
	}
	return perFile(s.Files, value) + "[file_index::BIGINT + 1]"
}

func idOf(file catalog.DataFile) catalog.Optional { return catalog.Some(file.ID) }

// sharedSnapshot is the snapshot that inserted all of a file's rows, or NULL if each row has its own.
func sharedSnapshot(file catalog.DataFile) catalog.Optional {
	return catalog.Optional{V: file.Begin, Valid: !file.PartialMax.Valid}
}

// perFile is a SQL list with one number for each file.
func perFile(files []catalog.DataFile, value func(catalog.DataFile) catalog.Optional) string {
	numbers := make([]string, len(files))
	for i, file := range files {
		numbers[i] = "NULL"
		if n := value(file); n.Valid {
			numbers[i] = strconv.FormatInt(n.V, 10)
		}
	}
	return "('[" + strings.Join(numbers, ",") + "]'::BIGINT[])"
}

// InitialDefault is SQL for what a column reads as in a file that lacks it.
func InitialDefault(column catalog.Column) string {
	return "CAST(" + defaultText(column) + " AS " + column.SQLType() + ")"
}

func defaultText(column catalog.Column) string {
	if !column.InitialDefault.Valid {
		return "NULL"
	}
	return engine.Literal(column.InitialDefault.String)
}

// ReadParquet is a FROM item over exactly these files, as they are. options, if any, start with a comma.
func ReadParquet(paths []string, options string) string {
	literal := make([]string, len(paths))
	for i, path := range paths {
		literal[i] = engine.NoGlob(path)
	}
	return "read_parquet([" + engine.Literals(literal) + "], hive_partitioning = false" + options + ")"
}

// CountRows reads how many rows a data or delete file says that it has.
func (f *Files) CountRows(ctx context.Context, file catalog.File) (rows int64, err error) {
	err = f.conn.Get(ctx, "SELECT count(*) FROM "+ReadParquet([]string{file.Path}, keyOption(", encryption_config = ", file.Key)), &rows)
	return rows, err
}

// HasBloomFilter reports whether a file has one on a column of any of the names. DuckDB writes none into an encrypted file.
func (f *Files) HasBloomFilter(ctx context.Context, file catalog.DataFile, names []string) (has bool, err error) {
	if file.Key != "" {
		return false, nil
	}
	err = f.conn.Get(ctx, "SELECT count(bloom_filter_offset) > 0 FROM parquet_metadata("+engine.Literal(engine.NoGlob(file.Path))+
		") WHERE path_in_schema IN ("+engine.Literals(names)+")", &has)
	return has, err
}

// IsLakeName reports whether a file is named as DuckLake names its own: ducklake-UUID.parquet, or the like for deletes.
func IsLakeName(file string) bool {
	const uuidLength = 36
	rest, ok := strings.CutPrefix(path.Base(file), "ducklake-")
	if !ok || len(rest) < uuidLength || strings.Trim(rest[:uuidLength], "0123456789abcdef-") != "" {
		return false
	}
	return slices.Contains([]string{".parquet", "-delete.parquet", "-delete.puffin"}, rest[uuidLength:])
}
