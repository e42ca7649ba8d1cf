package datafile

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// Target says where and how files are written.
type Target struct {
	Dir       string
	Encrypted bool
	// KeySeed, if set, is a secret from which the keys of a data file and a delete file follow. Otherwise they are random.
	KeySeed string

	options []string
	// compression is set if it is among the options.
	compression string
	// unordered is set for an option that DuckDB refuses while it preserves insertion order.
	unordered bool
	// nulls are the fields of the type null.
	nulls []int64
	// sized means that an option sets the size of row groups.
	sized bool
}

func (t Target) withoutOptions() Target {
	return Target{Dir: t.Dir, Encrypted: t.Encrypted, KeySeed: t.KeySeed}
}

// TargetOf returns a table's folder, with the Parquet options and the encryption that the lake asks for.
func TargetOf(settings catalog.Settings, table catalog.Table) Target {
	return NewTarget(table.Dir, settings.Policy().Writing(table))
}

// NewTarget returns a folder in which files are written by a policy.
func NewTarget(dir string, policy catalog.WritePolicy) Target {
	parquet := policy.Parquet
	target := Target{
		Dir:         dir,
		Encrypted:   policy.Encrypted,
		compression: parquet.Compression,
		sized:       parquet.RowGroupSize != "",
		unordered:   parquet.RowGroupBytes != "",
	}
	add := func(option, value, unit string) {
		if value != "" {
			target.options = append(target.options, option+" "+engine.Literal(value+unit))
		}
	}
	add("COMPRESSION", parquet.Compression, "")
	add("PARQUET_VERSION", parquet.Version, "")
	add("COMPRESSION_LEVEL", parquet.CompressionLevel, "")
	add("ROW_GROUP_SIZE", parquet.RowGroupSize, "")
	add("ROW_GROUP_SIZE_BYTES", parquet.RowGroupBytes, " bytes")
	return target
}

// Content is the rows of a new data file.
type Content struct {
	Columns []catalog.Column
	// From is a FROM item with [Name] of each column, and may go on with WHERE and ORDER BY.
	From string
	// RowIDs and Snapshots store [RowID] and [Inserted] in the file.
	RowIDs, Snapshots bool
	// Unordered lets rows come in any order that From leaves open.
	Unordered bool
	// NoDictionary keeps equal values apart, such as 0.0 and -0.0, and makes the file larger.
	NoDictionary bool
	// RowBytes is about what a row takes in Parquet, or 0 if that is unknown.
	RowBytes int64
}

// Write writes one data file. The result has its Path whenever a file may have
// been left, and on success its sizes, key, statistics and PartialMax.
func (f *Files) Write(ctx context.Context, to Target, content Content) (catalog.DataFile, error) {
	var values, ids []string
	for _, column := range content.Columns {
		values = append(values, Name(column)+" AS "+engine.Ident(column.Name))
		ids = append(ids, engine.Literal(column.Name)+": "+fieldIDs(column))
	}
	if content.RowIDs {
		values = append(values, RowID+" AS "+native.RowIDColumn)
		ids = append(ids, fmt.Sprint(native.RowIDColumn, ": ", native.RowIDField))
	}
	if content.Snapshots {
		values = append(values, Inserted+" AS "+native.SnapshotColumn)
		ids = append(ids, fmt.Sprint(native.SnapshotColumn, ": ", native.SnapshotField))
	}
	query := "SELECT " + strings.Join(values, ", ") + " FROM " + content.From
	if err := f.ReadLimits(ctx); err != nil {
		return catalog.DataFile{}, err
	}
	to.unordered = to.unordered || content.Unordered
	to.nulls = nullLeaves(content.Columns)
	to.options = slices.Concat(to.options, f.optionsFor(to, content))
	file, stats, err := f.copy(ctx, to, ".parquet", query, "{"+strings.Join(ids, ", ")+"}")
	rowIDs, snapshots := stats.leaves[engine.Ident(native.RowIDColumn)], stats.leaves[engine.Ident(native.SnapshotColumn)]
	file.PartialMax = snapshots.number("max")
	if err == nil && rowIDs.number("null_count").V+snapshots.number("null_count").V > 0 {
		err = problem.New("some of the rows have no row id or snapshot").Hint("`lakectl check` says which files are affected")
	}
	return catalog.DataFile{File: file, Stats: stats.ofColumns(content.Columns)}, err
}

// optionsFor returns the options of COPY that these rows call for.
func (f *Files) optionsFor(to Target, content Content) (options []string) {
	if anyContains(content.Columns, MissedByBloomFilters...) {
		options = append(options, "WRITE_BLOOM_FILTER false") // DuckDB cannot leave out just one column's
	}
	if content.NoDictionary {
		options = append(options, "DICTIONARY_SIZE_LIMIT 0")
	}
	// Each thread holds a whole row group, unpacked, and cannot spill it.
	const fewestRows, shareOfMemory, bytesPerValue, packing = 2048, 3, 8, 2
	rowBytes := bytesPerValue*int64(len(catalog.Flatten(content.Columns))) + packing*content.RowBytes
	rows := f.memory / (shareOfMemory * int64(f.threads) * max(rowBytes, 1))
	if rows < native.GroupRows && !to.sized {
		options = append(options, fmt.Sprint("ROW_GROUP_SIZE ", max(rows, fewestRows)))
	}
	return options
}

// MissedByBloomFilters are the types whose values DuckDB may fail to find in a Bloom filter that holds them.
var MissedByBloomFilters = []string{"blob", "float32", "float64"}

func anyContains(columns []catalog.Column, types ...string) bool {
	return slices.ContainsFunc(columns, func(c catalog.Column) bool { return c.Contains(types...) })
}

func fieldIDs(column catalog.Column) string {
	if len(column.Children) == 0 {
		return fmt.Sprint(column.ID)
	}
	ids := []string{fmt.Sprint("__duckdb_field_id: ", column.ID)}
	for i, child := range column.Children {
		ids = append(ids, engine.Literal(fieldName(column, i))+": "+fieldIDs(child))
	}
	return "{" + strings.Join(ids, ", ") + "}"
}

// fieldName is what DuckDB's Parquet writer calls a column's child.
func fieldName(parent catalog.Column, child int) string {
	switch strings.ToLower(parent.Type) {
	case "list":
		return "element"
	case "map":
		return [...]string{"key", "value"}[child%2]
	}
	return parent.Children[child].Name
}

func (f *Files) copy(ctx context.Context, to Target, suffix, query, ids string) (catalog.File, writtenStats, error) {
	var file catalog.File
	var err error
	if file.Path, err = f.newPath(ctx, to, suffix); err != nil {
		return file, writtenStats{}, err
	}
	file.Key = to.newKey(suffix)
	const always = "FORMAT parquet, USE_TMP_FILE false, RETURN_STATS, GEOPARQUET_VERSION 'NONE'"
	options := append([]string{always, "FIELD_IDS " + ids}, to.options...)
	path := file.Path
	if len(to.nulls) > 0 {
		if path, err = f.localPath(file.Path); err != nil {
			return file, writtenStats{}, err
		}
		if !storage.IsLocal(file.Path) {
			defer os.Remove(path)
		}
	}
	var stats duckdb.OrderedMap
	write := func() error {
		return f.conn.CopyStats(ctx, fmt.Sprintf("COPY (%s) TO %s (%s%s)",
			query, engine.Literal(path), strings.Join(options, ", "), keyOption(", ENCRYPTION_CONFIG ", file.Key)),
			&file.Rows, &file.Size, &file.FooterSize, &stats)
	}
	err = whileSyncing(file.Path, func() error {
		if to.unordered {
			return f.conn.Unordered(ctx, write)
		}
		return write()
	})
	if err == nil && len(to.nulls) > 0 {
		err = f.retypeNulls(ctx, &file, path, to.nulls)
	}
	if err != nil {
		return file, writtenStats{}, err
	}
	f.written[file.Path] = true
	described, err := f.readEnd(ctx, &file)
	if err != nil {
		return file, writtenStats{}, err
	}
	return file, writtenStats{parseStats(stats), described}, Sync(file.Path)
}

// newKey is "" unless files are encrypted.
func (t Target) newKey(suffix string) string {
	if !t.Encrypted {
		return ""
	}
	key := sha256.Sum256([]byte(cmp.Or(t.KeySeed, rand.Text()) + suffix))
	return base64.StdEncoding.EncodeToString(key[:16])
}

// trailerSize is that of what follows a Parquet file's footer: its length, and the magic.
const trailerSize = 8

// readEnd gives a file its checksum, and returns its footer for what COPY does not report.
func (f *Files) readEnd(ctx context.Context, file *catalog.File) (_ *footer.Footer, err error) {
	var tail []byte
	file.Checksum, tail, err = checksumAndTail(ctx, f.store, file.Path, file.Size-file.FooterSize.V-trailerSize)
	if err != nil {
		return nil, err
	}
	described, err := footer.ParseWithKey(tail[:max(len(tail)-trailerSize, 0)], file.Key)
	if err != nil {
		return nil, fmt.Errorf("read the footer of the new file %s: %w", file.Path, err)
	}
	file.RowGroups = catalog.Some(described.RowGroups)
	return described, nil
}

func (f *Files) newPath(ctx context.Context, to Target, suffix string) (string, error) {
	failpoint.Reach(ctx, failpoint.BeforeFileWrite)
	id, err := uuid.NewV7()
	if err != nil {
		return "", err
	}
	if err := f.store.MakeDir(ctx, to.Dir); err != nil {
		return "", err
	}
	return storage.Join(to.Dir, "ducklake-"+id.String()+suffix), nil
}

func keyOption(prefix, key string) string {
	if key == "" {
		return ""
	}
	return prefix + "{footer_key_value: from_base64(" + engine.Literal(key) + ")}"
}
