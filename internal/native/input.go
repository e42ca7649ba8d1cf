package native

import (
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

const (
	plainMagic, encryptedMagic = "PAR1", "PARE"
	trailerSize                = 8 // the footer's length and the magic
	// tailSize is how much of a file's end is read at once: all of a small file.
	tailSize = 256 << 10
)

// Input is a local data file of the lake.
type Input struct {
	Path       string
	Rows, Size int64
	// Key is in base64, or empty if the file is not encrypted.
	Key string
	// FirstRow is the id of its first row, which counts unless the file stores ids.
	FirstRow sql.Null[int64]
	// Snapshot inserted all of its rows. If it is NULL, the file stores each row's.
	Snapshot sql.Null[int64]
	// Imported means that it was not written for the lake. Such a file may have a Mapping.
	Imported bool
	Mapping  Mapping
}

// parquetFile reads one file after another, and keeps its buffers from one to the next.
type parquetFile struct {
	maxBytes int

	file       *os.File
	size       int64
	tail, part []byte
	footers    format.FooterDecoder
	meta       *format.FileMetaData
	cipher     cipher.AEAD
}

// open is followed by close, also if it fails.
func (p *parquetFile) open(path, key string) (err error) {
	// The flag means nothing to a file, and spares the four calls by which Go would set and clear it.
	if p.file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return err
	}
	if p.size, err = p.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	length := int(min(p.size, tailSize))
	p.tail = slices.Grow(p.tail[:0], length)[:length]
	if _, err := p.file.ReadAt(p.tail, p.size-int64(length)); err != nil {
		return err
	}
	if magic := magicFor(key); length < trailerSize || string(p.tail[length-len(magic):]) != magic {
		return errors.New("a file is not Parquet, or not encrypted as the catalog says")
	}
	footerSize := int64(littleEndian.Uint32(p.tail[length-trailerSize:]))
	encoded, err := p.read(p.size-trailerSize-footerSize, footerSize)
	if err != nil {
		return err
	}
	if p.cipher, encoded, err = footer.Decrypt(encoded, key); err != nil {
		return err
	}
	p.meta, _, err = p.footers.Decode(encoded)
	return err
}

func magicFor(key string) string {
	if key == "" {
		return plainMagic
	}
	return encryptedMagic
}

func (p *parquetFile) close() { _ = p.file.Close() } // it was only read

// read returns bytes that last until the next are read.
func (p *parquetFile) read(offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > int64(p.maxBytes) || offset > p.size-length {
		return nil, errors.New("a part of a file is too large")
	}
	if start := offset - (p.size - int64(len(p.tail))); start >= 0 {
		return p.tail[start : start+length : start+length], nil
	}
	p.part = slices.Grow(p.part[:0], int(length))[:length]
	_, err := p.file.ReadAt(p.part, offset)
	return slices.Clip(p.part), err
}

// pages reads a chunk, and decrypts it.
func (p *parquetFile) pages(meta *format.ColumnMetaData) ([]byte, error) {
	pages, err := p.read(startOf(meta), meta.TotalCompressedSize)
	if err != nil || p.cipher == nil {
		return pages, err
	}
	return decryptPages(p.cipher, pages)
}

// hasKnownWriter reports whether the footer lists all of the pages' encodings, and whether chunks and Bloom filters may be copied.
func (p *parquetFile) hasKnownWriter() bool {
	return strings.HasPrefix(p.meta.CreatedBy, "DuckDB ") || p.meta.CreatedBy == createdBy
}

func startOf(meta *format.ColumnMetaData) int64 {
	if meta.DictionaryPageOffset > 0 {
		return min(meta.DictionaryPageOffset, meta.DataPageOffset)
	}
	return meta.DataPageOffset
}

// reader reads the fields of a layout from one input after another.
type reader struct {
	parquetFile
	binding
	fields  []field
	decoder decoder
	input   Input
}

func newReader(l *layout, maxBytes int) *reader {
	return &reader{parquetFile: parquetFile{maxBytes: maxBytes}, fields: l.fields, decoder: decoder{maxBytes: maxBytes}}
}

var errRowCount = errors.New("a file has another number of rows than the catalog says")

// eachGroup opens an input, and passes each of its row groups to visit, with the position of its first row.
func (r *reader) eachGroup(input Input, visit func(g *format.RowGroup, position int64) error) error {
	r.input = input
	err := recovering(func() error {
		defer r.close()
		if err := r.open(input.Path, input.Key); err != nil {
			return err
		}
		if err := r.bind(r.meta.Schema, input, r.fields); err != nil {
			return err
		}
		var position int64
		for i := range r.meta.RowGroups {
			g := &r.meta.RowGroups[i]
			if g.NumRows < 0 || g.NumRows > input.Rows-position {
				return errRowCount
			}
			if len(g.Columns) != r.chunks {
				return errSchema
			}
			if g.NumRows > 0 {
				if err := visit(g, position); err != nil {
					return err
				}
			}
			position += g.NumRows
		}
		if position != input.Rows {
			return errRowCount
		}
		return nil
	})
	if err != nil {
		return &InputError{Path: input.Path, Err: err}
	}
	return nil
}

// chunkOf describes a field's chunk in a row group. It returns nil if the values do not come from the file.
func (r *reader) chunkOf(g *format.RowGroup, field int) (*format.ColumnMetaData, error) {
	f, index := &r.fields[field], r.storages[field].chunk
	if index < 0 || (f.FieldID == SnapshotField && r.input.Snapshot.Valid) {
		return nil, nil
	}
	meta := &g.Columns[index].MetaData
	miscounted := meta.NumValues < g.NumRows || (f.maxRepetition == 0 && meta.NumValues > g.NumRows)
	if miscounted || g.Columns[index].FilePath != "" {
		return nil, fmt.Errorf("a file stores the column %s in another way", f.names[0])
	}
	return meta, nil
}

// add adds a field's values in a row group to a vector, as the extension reads them. It returns the chunk that they came from, if any.
func (r *reader) add(into *vector, field int, g *format.RowGroup, position int64) (meta *format.ColumnMetaData, pages []byte, err error) {
	f, rows := &r.fields[field], int(g.NumRows)
	before := f.count(into)
	switch meta, err = r.chunkOf(g, field); {
	case err != nil:
	case meta != nil:
		if pages, err = r.pages(meta); err != nil {
			return nil, nil, err
		}
		err = r.decoder.decode(into, f, &r.storages[field], meta, pages, rows)
	case f.FieldID == RowIDField:
		into.addSeries(r.input.FirstRow.V+position, 1, rows)
	case f.FieldID == SnapshotField:
		into.addSeries(r.input.Snapshot.V, 0, rows)
	default:
		into.addNulls(f, rows)
	}
	if err == nil && isHidden(f.FieldID) && f.count(into) != before+rows {
		err = fmt.Errorf("a row has no %s", f.Name)
	}
	return meta, pages, err
}
