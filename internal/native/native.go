// Package native writes and merges Parquet files of flat columns without
// DuckDB, which spends milliseconds on each statement and re-encodes all that it merges.
//
// Values keep the bytes that Parquet stores them as, so none is ever converted.
// Files come out as DuckDB's own do: version 1 pages, dictionaries, bounds and
// Bloom filters. [Inspect] says beforehand which inputs are too unusual.
package native

import (
	"fmt"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// The hidden columns of DuckLake's files, and their field ids.
const (
	RowIDColumn    = "_ducklake_internal_row_id"
	RowIDField     = 2147483540
	SnapshotColumn = "_ducklake_internal_snapshot_id"
	SnapshotField  = 2147483539
)

const (
	// groupRows is DuckDB's size of a row group.
	groupRows = 122_880
	// A row group of minCopiedRows rows is worth keeping as it is.
	minCopiedRows = groupRows / 4
)

// InputError is a failure to merge one of the inputs.
type InputError struct {
	Path string
	Err  error
}

func (e *InputError) Error() string { return e.Path + ": " + e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }

// Column is a column of the file to write.
type Column struct {
	ID   int64
	Name string
	Type string // DuckLake's name
	// HasDefault means that a file without the column does not read as NULL.
	HasDefault bool
}

// Spec describes the file to write.
type Spec struct {
	Columns []Column
	// Compression is DuckDB's name for it, or empty for its default.
	Compression string
	// RowIDs stores each row's id. Otherwise they must count up from FirstRow.
	RowIDs   bool
	FirstRow int64
	// Snapshots stores the snapshot that inserted each row. Otherwise all must be Snapshot.
	Snapshots bool
	Snapshot  int64
	Limits
}

// Writable reports whether a file can be written to the spec.
func (s Spec) Writable() bool {
	_, err := newLayout(s)
	return err == nil
}

// Limits bound a merge's memory: each worker holds a few row groups of up to GroupBytes.
type Limits struct{ Workers, GroupBytes int }

// LimitsFor returns limits that keep a merge within so much memory.
func LimitsFor(memory int64, threads int) Limits {
	const (
		usualGroupBytes = 32 << 20
		maxGroupBytes   = 64 << 20
		groupsPerWorker = 8
		maxWorkers      = 8
	)
	affordable := memory / (groupsPerWorker * usualGroupBytes)
	workers := max(min(int64(threads), maxWorkers, affordable), 1)
	groupBytes := max(min(maxGroupBytes, memory/(groupsPerWorker*workers)), 1)
	return Limits{Workers: int(workers), GroupBytes: int(groupBytes)}
}

var (
	compressions = map[string]format.CompressionCodec{
		"": format.Snappy, "snappy": format.Snappy, "zstd": format.Zstd, "uncompressed": format.Uncompressed,
	}
	codecs = map[format.CompressionCodec]compress.Codec{
		format.Snappy: &snappy.Codec{}, format.Zstd: &zstd.Codec{}, format.Uncompressed: &uncompressed.Codec{},
	}
)

// layout is a [Spec] that can be written.
type layout struct {
	Spec
	codec compress.Codec
	// fields are the columns, and then the hidden ones that are stored.
	fields []field
}

func newLayout(spec Spec) (*layout, error) {
	compression, known := compressions[spec.Compression]
	if !known {
		return nil, fmt.Errorf("the compression is %s", spec.Compression)
	}
	l := &layout{Spec: spec, codec: codecs[compression]}
	for _, column := range spec.Columns {
		f, ok := fieldOf(column)
		if !ok {
			return nil, fmt.Errorf("a column has the type %s", column.Type)
		}
		l.fields = append(l.fields, f)
	}
	if spec.RowIDs {
		l.fields = append(l.fields, rowIDs)
	}
	if spec.Snapshots {
		l.fields = append(l.fields, snapshots)
	}
	return l, nil
}

// isKeptWhole reports whether a row group is large enough to be kept as it is, and not joined with others.
func (l *layout) isKeptWhole(g *format.RowGroup) bool {
	return g.NumRows >= minCopiedRows || (g.NumRows > 0 && g.TotalByteSize >= int64(l.GroupBytes/4))
}

// chunk is one column of a row group, with offsets that count from its own start.
type chunk struct {
	meta         format.ColumnMetaData
	pages, bloom []byte
	hasNaN       bool
	shortened    []string // those of its bounds that are no value
}

// group is a row group that is ready to be stored.
type group struct {
	rows         int
	lastSnapshot int64
	chunks       []chunk
}
