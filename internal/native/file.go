package native

import (
	"bufio"
	"cmp"
	"crypto/cipher"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/footer"
)

// createdBy has the form that Java's reader must see to trust the bounds of text.
const createdBy = "lakectl version 1"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// writeBuffers are larger than most flushed files.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// Written describes a file that was written and read back. Its end has not been synced.
type Written struct {
	Rows, RowGroups, Size int64
	// Checksum is the XXH3 of its bytes.
	Checksum [16]byte
	// Footer is the file's metadata as it is stored, without the trailer.
	Footer []byte
	// FirstSnapshot and LastSnapshot are the earliest and the latest that inserted any row.
	FirstSnapshot, LastSnapshot int64
	// HasNaN has the ids of all floating-point columns.
	HasNaN map[int64]bool
	// Shortened has, by column id, the bounds of row groups that stand for longer values.
	Shortened map[int64][]string
}

// file stores the row groups of an output. It is created with the first.
type file struct {
	Output
	layout *layout
	cipher cipher.AEAD // nil if it is not encrypted

	stored  *os.File
	buffer  *bufio.Writer
	hash    *xxh3.Hasher
	written Written
	groups  []format.RowGroup
	// extents has each chunk's pages and each Bloom filter, of which so many have been passed to settling.
	extents  []extent
	settled  int
	settling errgroup.Group
}

func newFile(l *layout, output Output) (_ *file, err error) {
	o := &file{Output: output, layout: l, written: Written{HasNaN: map[int64]bool{}, Shortened: map[int64][]string{}}}
	o.settling.SetLimit(1)
	o.cipher, err = footer.Cipher(output.Key)
	return o, err
}

// encrypt makes a chunk one of this file. Workers may call it side by side.
func (o *file) encrypt(c *chunk) error {
	if o.cipher == nil {
		return nil
	}
	return c.encrypt(o.cipher)
}

// put returns where the bytes went. The buffer keeps any error until it is flushed.
func (o *file) put(data []byte) int64 {
	_, _ = o.buffer.Write(data)
	_, _ = o.hash.Write(data)
	o.written.Size += int64(len(data))
	return o.written.Size - int64(len(data))
}

// putExtent is [file.put] for bytes that the footer points to.
func (o *file) putExtent(data []byte) int64 {
	offset := o.put(data)
	o.extents = append(o.extents, extent{offset, int64(len(data)), checksum(data, nil)})
	return offset
}

func (o *file) add(g group) error {
	return o.addChunks(g.rows, func(field int) (chunk, error) { return g.chunks[field], nil })
}

// addChunks adds a row group. It releases each chunk before it asks for the next.
func (o *file) addChunks(rows int, chunkOf func(field int) (chunk, error)) (err error) {
	if o.stored == nil {
		if o.stored, err = os.OpenFile(o.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		o.buffer, o.hash = writeBuffers.Get().(*bufio.Writer), xxh3.New()
		o.buffer.Reset(o.stored)
		o.put([]byte(magicFor(o.Key)))
	}
	stored := format.RowGroup{NumRows: int64(rows), FileOffset: o.written.Size, Ordinal: int16(len(o.groups))}
	var filters [][]byte
	for i := range o.layout.fields {
		f := &o.layout.fields[i]
		c, err := chunkOf(i)
		if err != nil {
			return err
		}
		o.describe(f, &c)
		if !o.stores(f.FieldID) {
			continue
		}
		start := o.putExtent(c.pages)
		c.release()
		if c.meta.DataPageOffset > 0 {
			c.meta.DictionaryPageOffset = start
		}
		c.meta.DataPageOffset += start
		c.meta.PathInSchema = f.names
		stored.TotalByteSize += c.meta.TotalUncompressedSize
		stored.TotalCompressedSize += c.meta.TotalCompressedSize
		stored.Columns = append(stored.Columns, format.ColumnChunk{MetaData: c.meta})
		filters = append(filters, c.bloom)
	}
	for i, filter := range filters {
		if meta := &stored.Columns[i].MetaData; len(filter) > 0 {
			meta.BloomFilterOffset = o.putExtent(filter)
			meta.BloomFilterLength = int32(len(filter))
		}
	}
	o.groups = append(o.groups, stored)
	o.written.Rows += int64(rows)
	o.written.RowGroups++
	return o.settleSome()
}

// describe notes what the footer does not say of a chunk.
func (o *file) describe(f *field, c *chunk) {
	w, id := &o.written, int64(f.FieldID)
	switch {
	case f.order == floats:
		w.HasNaN[id] = w.HasNaN[id] || c.hasNaN
	case len(c.shortened) > 0:
		w.Shortened[id] = append(w.Shortened[id], c.shortened...)
	case id == SnapshotField:
		first, last := o.Snapshot, o.Snapshot
		if o.Snapshots {
			first, last = integer(c.meta.Statistics.MinValue), integer(c.meta.Statistics.MaxValue)
		}
		if len(o.groups) > 0 {
			first, last = min(first, w.FirstSnapshot), max(last, w.LastSnapshot)
		}
		w.FirstSnapshot, w.LastSnapshot = first, last
	}
}

func checksum(pages, bloom []byte) uint32 {
	return crc32.Update(crc32.Checksum(pages, castagnoli), castagnoli, bloom)
}

// finish ends the file and reads it back, unless it has done so before.
func (o *file) finish() (_ Written, err error) {
	switch {
	case o.stored == nil:
		return Written{}, errors.New("there are no rows")
	case o.written.Footer != nil:
		return o.written, nil
	}
	if o.written.Footer, err = o.footer(); err != nil {
		return Written{}, err
	}
	o.put(o.written.Footer)
	o.put(append(littleEndian.AppendUint32(nil, uint32(len(o.written.Footer))), magicFor(o.Key)...))
	if err := o.buffer.Flush(); err != nil {
		return Written{}, err
	}
	unread := recovering(o.readBack)
	if err := cmp.Or(o.settling.Wait(), unread, o.stored.Close()); err != nil {
		return Written{}, err
	}
	o.written.Checksum = o.hash.Sum128().Bytes()
	writeBuffers.Put(o.buffer)
	o.buffer, o.hash, o.groups, o.extents = nil, nil, nil, nil
	return o.written, nil
}

func (o *file) footer() ([]byte, error) {
	l := o.layout
	schema := slices.DeleteFunc(slices.Clone(l.schema), func(e format.SchemaElement) bool { return !o.stores(e.FieldID) })
	root := format.SchemaElement{
		Name:           "schema",
		RepetitionType: thrift.New(format.Required),
		NumChildren:    thrift.New(int32(len(l.Columns) + len(hiddenColumns) - (len(l.schema) - len(schema)))),
	}
	meta := format.FileMetaData{
		Version:      1,
		NumRows:      o.written.Rows,
		RowGroups:    o.groups,
		CreatedBy:    createdBy,
		Schema:       slices.Insert(schema, 0, root),
		ColumnOrders: slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(o.groups[0].Columns)),
	}
	encoded, err := thrift.Marshal(&protocol, &meta)
	if err != nil || o.cipher == nil {
		return encoded, err
	}
	algorithm, err := thrift.Marshal(&protocol, &format.FileCryptoMetaData{
		EncryptionAlgorithm: format.EncryptionAlgorithm{Value: &format.AesGcmV1{}},
	})
	return appendEncrypted(algorithm, o.cipher, encoded), err
}

// abandon closes the file, if finish has not.
func (o *file) abandon() {
	_ = o.settling.Wait()
	_ = o.stored.Close()
}
