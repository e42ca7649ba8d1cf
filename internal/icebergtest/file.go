package icebergtest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/laketest"
)

// File is a data or delete file, to be committed once.
type File struct {
	Path, Stated string
	// Sequence may be set before the commit, as a compaction does that keeps the number it started from.
	Sequence int64

	builder  *iceberg.DataFileBuilder
	content  iceberg.ManifestEntryContent
	schema   *iceberg.Schema
	spec     int
	snapshot int64
}

func (f *File) isData() bool { return f.content == iceberg.EntryContentData }

// Data writes a query's rows, whose columns are some of the current schema's.
// sources has, for each partition field, a value of its source column, or nil.
func (tb *Table) Data(query string, sources ...iceberg.Literal) *File {
	name := tb.newName("data/%d.parquet")
	return tb.Existing(name, tb.Parquet(name, query, tb.fieldIDs(query)), sources...)
}

// Parquet writes a file below the table's folder, and returns its number of rows. fieldIDs is DuckDB's option, or "".
func (tb *Table) Parquet(name, query, fieldIDs string) int64 {
	tb.t.Helper()
	path := filepath.Join(tb.Dir, name)
	tb.must(os.MkdirAll(filepath.Dir(path), 0o777))
	if fieldIDs != "" {
		fieldIDs = ", FIELD_IDS " + fieldIDs
	}
	tb.DB.Exec("CREATE OR REPLACE TABLE written AS " + query)
	tb.DB.Exec("COPY written TO " + laketest.Quote(path) + " (FORMAT parquet" + fieldIDs + ")")
	rows, err := strconv.ParseInt(tb.DB.Text("SELECT count(*) FROM written"), 10, 64)
	tb.must(err)
	return rows
}

// Existing describes a data file that is already below the table's folder.
func (tb *Table) Existing(name string, rows int64, sources ...iceberg.Literal) *File {
	return tb.describe(iceberg.EntryContentData, name, rows, sources)
}

// Positions writes one position delete file for any number of data files.
func (tb *Table) Positions(rows map[*File][]int64, sources ...iceberg.Literal) *File {
	var values []string
	for file, positions := range rows {
		for _, position := range positions {
			values = append(values, fmt.Sprintf("(%s, %d::BIGINT)", laketest.Quote(file.Stated), position))
		}
	}
	name := tb.newName("data/%d-positions.parquet")
	query := "FROM (VALUES " + strings.Join(values, ", ") + ") t(file_path, pos) ORDER BY ALL"
	count := tb.Parquet(name, query, "{file_path: 2147483546, pos: 2147483545}")
	return tb.describe(iceberg.EntryContentPosDeletes, name, count, sources)
}

// Equality writes an equality delete file that compares the columns with the given ids.
func (tb *Table) Equality(query string, ids []int, sources ...iceberg.Literal) *File {
	name := tb.newName("data/%d-equality.parquet")
	f := tb.describe(iceberg.EntryContentEqDeletes, name, tb.Parquet(name, query, tb.fieldIDs(query)), sources)
	f.builder.EqualityFieldIDs(ids)
	return f
}

// Vector writes a deletion vector, after the magic of a Puffin file. The table's Version must be 3.
func (tb *Table) Vector(of *File, positions []uint64, sources ...iceberg.Literal) *File {
	bitmap, err := roaring64.BitmapOf(positions...).ToBytes()
	tb.must(err)
	body := append([]byte{0xD1, 0xD3, 0x39, 0x64}, bitmap...)
	blob := binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...), crc32.ChecksumIEEE(body))
	name := tb.newName("data/%d.puffin")
	tb.write(name, append([]byte("PFA1"), blob...))
	f := tb.describe(iceberg.EntryContentPosDeletes, name, int64(len(positions)), sources)
	f.builder.ReferencedDataFile(of.Stated).ContentOffset(4).ContentSizeInBytes(int64(len(blob)))
	return f
}

func (tb *Table) describe(content iceberg.ManifestEntryContent, name string, rows int64, sources []iceberg.Literal) *File {
	tb.t.Helper()
	f := &File{
		Path: filepath.Join(tb.Dir, name), Stated: tb.StatedDir + "/" + name,
		content: content, schema: tb.schema(), spec: len(tb.specs) - 1,
	}
	if len(sources) == 0 {
		f.spec = 0
	}
	spec, partition := tb.specs[f.spec], map[int]any{}
	for i, source := range sources {
		field := spec.Field(i)
		partition[field.FieldID] = nil
		if value := field.Transform.Apply(iceberg.Optional[iceberg.Literal]{Val: source, Valid: source != nil}); value.Valid {
			partition[field.FieldID] = value.Val.Any()
		}
	}
	info, err := os.Stat(f.Path)
	tb.must(err)
	format := iceberg.FileFormat(strings.ToUpper(strings.TrimPrefix(filepath.Ext(name), ".")))
	f.builder, err = iceberg.NewDataFileBuilder(spec, content, f.Stated, format, partition, nil, nil, rows, info.Size())
	tb.must(err)
	return f
}

func (tb *Table) fieldIDs(query string) string {
	var ids []string
	for _, column := range tb.DB.Rows("SELECT column_name FROM (DESCRIBE " + query + ")") {
		for _, field := range tb.schema().Fields() {
			if field.Name == column[0] {
				ids = append(ids, fieldID(field))
			}
		}
	}
	return "{" + strings.Join(ids, ", ") + "}"
}

func fieldID(field iceberg.NestedField) string {
	nested, ok := field.Type.(iceberg.NestedType)
	if !ok {
		return fmt.Sprintf("%s: %d", laketest.Quote(field.Name), field.ID)
	}
	ids := []string{fmt.Sprint("__duckdb_field_id: ", field.ID)}
	for _, child := range nested.Fields() {
		ids = append(ids, fieldID(child))
	}
	return laketest.Quote(field.Name) + ": {" + strings.Join(ids, ", ") + "}"
}
