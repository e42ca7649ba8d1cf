// Package native writes and merges Parquet files without DuckDB, which spends
// milliseconds on each statement and converts and re-encodes all that it merges.
//
// Parquet stores a nested column as flat leaves with levels, so every leaf is moved on its own, as the bytes that it is stored as.
// Files come out as DuckDB's own do: version 1 pages, dictionaries, bounds and
// Bloom filters. [Inspect] says beforehand which inputs are too unusual.
package native

import "errors"

// The hidden columns of DuckLake's files, and their field ids.
const (
	RowIDColumn    = "_ducklake_internal_row_id"
	RowIDField     = 2147483540
	SnapshotColumn = "_ducklake_internal_snapshot_id"
	SnapshotField  = 2147483539
)

// GroupRows is DuckDB's size of a row group.
const GroupRows = 122_880

// ErrAltered means that a file did not read back as it was written.
var ErrAltered = errors.New("the rows written differ from the rows read")

// InputError is a failure to merge one of the inputs.
type InputError struct {
	Path string
	Err  error
}

func (e *InputError) Error() string { return e.Path + ": " + e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }

// Column is a column of the files to write, or a field of one.
type Column struct {
	ID   int64
	Name string
	Type string // DuckLake's name
	// HasDefault means that a file without the column does not read as NULL.
	HasDefault bool
	Children   []Column
}

// Spec is what the files to write have in common.
type Spec struct {
	Columns []Column
	// Compression is DuckDB's name for it, or empty for its default.
	Compression string
	Limits
}

// Writable reports whether a file can be written to the spec.
func (s Spec) Writable() bool {
	_, err := newLayout(s)
	return err == nil
}

// Output is a file to write.
type Output struct {
	Path string
	// Key encrypts the file, unless it is empty. It is in base64.
	Key string
	// Temporary means that it will be copied elsewhere, and so need not reach the disk.
	Temporary bool
	// RowIDs stores each row's id. Otherwise they must count up from FirstRow.
	RowIDs   bool
	FirstRow int64
	// Snapshots stores the snapshot that inserted each row. Otherwise all must be Snapshot.
	Snapshots bool
	Snapshot  int64
	// Rows numbers the file's rows among those of all inputs. One output may leave it nil, and gets the rows that no list has.
	Rows []uint32
	// SortBy puts the rows in order. Those that are equal stay as they were.
	SortBy []SortKey
}

// Limits bound a merge's memory.
type Limits struct {
	Workers int
	// GroupBytes bounds a row group, of which each worker holds a few.
	GroupBytes int
	// ColumnBytes bounds all that is held when whole columns are.
	ColumnBytes int64
	// TempDir takes the encoded columns, until their files can be put together.
	TempDir string
}

// LimitsFor returns limits that keep a merge within so much memory.
func LimitsFor(memory int64, threads int, tempDir string) Limits {
	const (
		usualGroupBytes = 16 << 20
		maxGroupBytes   = 64 << 20
		groupsPerWorker = 8
		maxWorkers      = 8
	)
	affordable := memory / (groupsPerWorker * usualGroupBytes)
	workers := max(min(int64(threads), maxWorkers, affordable), 1)
	groupBytes := max(min(maxGroupBytes, memory/(groupsPerWorker*workers)), 1)
	return Limits{Workers: int(workers), GroupBytes: int(groupBytes), ColumnBytes: memory, TempDir: tempDir}
}
