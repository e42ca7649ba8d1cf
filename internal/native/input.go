package native

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/parquet-go/parquet-go/format"
)

const (
	magic       = "PAR1"
	trailerSize = 8 // the footer's length and the magic
	// tailSize is how much of a file's end is read at once: all of a small file.
	tailSize = 256 << 10
)

// Input is a local data file of the lake.
type Input struct {
	Path       string
	Rows, Size int64
	// FirstRow is the id of its first row, which counts unless the file stores ids.
	FirstRow sql.Null[int64]
	// Snapshot inserted all of its rows. If it is NULL, the file stores each row's.
	Snapshot sql.Null[int64]
}

// reader reads one file after another, and keeps its buffers from one to the next.
type reader struct {
	maxBytes int

	file          *os.File
	size          int64
	tail          []byte
	footers       format.FooterDecoder
	meta          *format.FileMetaData
	columnIndexes map[int32]int // of columns, by field id
}

// open is followed by close, also if it fails.
func (r *reader) open(path string) (err error) {
	// The flag means nothing to a file, and spares the four calls by which Go would set and clear it.
	if r.file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return err
	}
	if r.size, err = r.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	length := int(min(r.size, tailSize))
	r.tail = slices.Grow(r.tail[:0], length)[:length]
	if _, err := r.file.ReadAt(r.tail, r.size-int64(length)); err != nil {
		return err
	}
	if length < trailerSize || string(r.tail[length-len(magic):]) != magic {
		return errors.New("a file is not plain Parquet")
	}
	footerSize := int64(littleEndian.Uint32(r.tail[length-trailerSize:]))
	footer, err := r.read(r.size-trailerSize-footerSize, footerSize)
	if err != nil {
		return err
	}
	if r.meta, _, err = r.footers.Decode(footer); err != nil {
		return err
	}
	return r.indexColumns()
}

func (r *reader) close() { _ = r.file.Close() } // it was only read

func (r *reader) indexColumns() error {
	if r.columnIndexes == nil {
		r.columnIndexes = map[int32]int{}
	}
	clear(r.columnIndexes)
	for i := range r.meta.Schema[1:] {
		element := &r.meta.Schema[i+1]
		if _, repeated := r.columnIndexes[element.FieldID]; repeated || element.FieldID == 0 || element.NumChildren.V > 0 {
			return errors.New("a file has a nested column, or one without an id of its own")
		}
		r.columnIndexes[element.FieldID] = i
	}
	return nil
}

// read returns bytes that last until the next file is opened.
func (r *reader) read(offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > int64(r.maxBytes) || offset > r.size-length {
		return nil, errors.New("a part of a file is too large")
	}
	if start := offset - (r.size - int64(len(r.tail))); start >= 0 {
		return r.tail[start : start+length : start+length], nil
	}
	part := make([]byte, length)
	_, err := r.file.ReadAt(part, offset)
	return part, err
}

// chunkOf describes a field's chunk in a row group. It returns nil if the file lacks the field.
func (r *reader) chunkOf(g *format.RowGroup, f *field) (*format.ColumnMetaData, error) {
	index, ok := r.columnIndexes[f.FieldID]
	if !ok {
		return nil, nil
	}
	meta := &g.Columns[index].MetaData
	if !f.matches(&r.meta.Schema[index+1]) || meta.NumValues != g.NumRows || g.Columns[index].FilePath != "" {
		return nil, fmt.Errorf("a file stores the column %s in another way", f.Name)
	}
	return meta, nil
}

// column is [reader.chunkOf], with the chunk's pages.
func (r *reader) column(g *format.RowGroup, f *field) (*format.ColumnMetaData, []byte, error) {
	meta, err := r.chunkOf(g, f)
	if meta == nil || err != nil {
		return nil, nil, err
	}
	pages, err := r.read(startOf(meta), meta.TotalCompressedSize)
	return meta, pages, err
}

func startOf(meta *format.ColumnMetaData) int64 {
	if meta.DictionaryPageOffset > 0 {
		return min(meta.DictionaryPageOffset, meta.DataPageOffset)
	}
	return meta.DataPageOffset
}
