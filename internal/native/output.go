package native

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"os"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"
)

// ErrAltered means that a file did not read back as it was written.
var ErrAltered = errors.New("the rows written differ from the rows read")

// createdBy has the form that Java's reader must see to trust the bounds of text.
const createdBy = "lakectl version 1"

// bytesPerSync lets the disk work while a large file is made, and not only afterwards.
const bytesPerSync = 32 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Written describes a file that was written and read back. Its end has not been synced.
type Written struct {
	Rows, Size int64
	// Footer is the file's metadata, without the trailer.
	Footer []byte
	// LastSnapshot is the latest that inserted any row.
	LastSnapshot int64
	// HasNaN has the ids of all floating-point columns.
	HasNaN map[int64]bool
	// Shortened has, by column id, the bounds of row groups that stand for longer values.
	Shortened map[int64][]string
}

// output stores row groups in a file, which it creates with the first.
type output struct {
	*layout
	path    string
	file    *os.File
	buffer  *bufio.Writer
	written Written
	groups  []format.RowGroup
	sums    []uint32 // of each chunk's pages and Bloom filter
	syncs   errgroup.Group
	synced  int64
}

func newOutput(l *layout, path string) *output {
	o := &output{layout: l, path: path, written: Written{HasNaN: map[int64]bool{}, Shortened: map[int64][]string{}}}
	o.syncs.SetLimit(1)
	return o
}

// put returns where the bytes went. The buffer keeps any error until it is flushed.
func (o *output) put(data []byte) int64 {
	_, _ = o.buffer.Write(data)
	o.written.Size += int64(len(data))
	return o.written.Size - int64(len(data))
}

func (o *output) add(g group) (err error) {
	if o.file == nil {
		if o.file, err = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		o.buffer = bufio.NewWriterSize(o.file, 32<<10)
		o.put([]byte(magic))
	}
	stored := format.RowGroup{NumRows: int64(g.rows), FileOffset: o.written.Size, Ordinal: int16(len(o.groups))}
	for i, c := range g.chunks {
		start := o.put(c.pages)
		if c.meta.DataPageOffset > 0 {
			c.meta.DictionaryPageOffset = start
		}
		c.meta.DataPageOffset += start
		c.meta.PathInSchema = []string{o.fields[i].Name}
		stored.TotalByteSize += c.meta.TotalUncompressedSize
		stored.TotalCompressedSize += c.meta.TotalCompressedSize
		stored.Columns = append(stored.Columns, format.ColumnChunk{MetaData: c.meta})
		o.sums = append(o.sums, checksum(c.pages, c.bloom))
		id := int64(o.fields[i].FieldID)
		if o.fields[i].isFloat() {
			o.written.HasNaN[id] = o.written.HasNaN[id] || c.hasNaN
		}
		o.written.Shortened[id] = append(o.written.Shortened[id], c.shortened...)
	}
	for i, c := range g.chunks {
		if meta := &stored.Columns[i].MetaData; len(c.bloom) > 0 {
			meta.BloomFilterOffset = o.put(c.bloom)
			meta.BloomFilterLength = int32(len(c.bloom))
		}
	}
	o.groups = append(o.groups, stored)
	o.written.Rows += int64(g.rows)
	o.written.LastSnapshot = max(o.written.LastSnapshot, g.lastSnapshot)
	if o.written.Size-o.synced >= bytesPerSync && o.syncs.TryGo(o.file.Sync) {
		o.synced = o.written.Size
	}
	_, err = o.buffer.Write(nil)
	return err
}

func checksum(pages, bloom []byte) uint32 {
	return crc32.Update(crc32.Checksum(pages, castagnoli), castagnoli, bloom)
}

func (o *output) finish() (Written, error) {
	if o.file == nil {
		return Written{}, errors.New("there are no rows")
	}
	root := format.SchemaElement{
		Name:           "schema",
		RepetitionType: thrift.New(format.Required),
		NumChildren:    thrift.New(int32(len(o.fields))),
	}
	meta := format.FileMetaData{
		Version:   1,
		NumRows:   o.written.Rows,
		RowGroups: o.groups,
		CreatedBy: createdBy,
		Schema:    []format.SchemaElement{root},
	}
	for _, f := range o.fields {
		meta.Schema = append(meta.Schema, f.SchemaElement)
		meta.ColumnOrders = append(meta.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	var err error
	if o.written.Footer, err = thrift.Marshal(&protocol, &meta); err != nil {
		return Written{}, err
	}
	o.put(o.written.Footer)
	o.put(append(littleEndian.AppendUint32(nil, uint32(len(o.written.Footer))), magic...))
	if err := errors.Join(o.buffer.Flush(), o.syncs.Wait(), o.file.Close()); err != nil {
		return Written{}, err
	}
	if recovering(o.readBack) != nil {
		return Written{}, ErrAltered
	}
	return o.written, nil
}

// abandon closes the file, if finish has not.
func (o *output) abandon() {
	_ = o.syncs.Wait()
	_ = o.file.Close()
}

// readBack finds each chunk as a reader would, and compares it with the one that was checked in memory.
func (o *output) readBack() error {
	r := reader{maxBytes: int(o.written.Size)}
	defer r.close()
	if err := r.open(o.path); err != nil {
		return err
	}
	footerSize := int64(len(o.written.Footer))
	footer, err := r.read(r.size-trailerSize-footerSize, footerSize)
	if err != nil || !bytes.Equal(footer, o.written.Footer) {
		return ErrAltered
	}
	sums := o.sums
	for i := range o.groups {
		for j := range o.fields {
			meta, pages, err := r.column(&r.meta.RowGroups[i], &o.fields[j])
			if err != nil {
				return err
			}
			filter, err := r.read(meta.BloomFilterOffset, int64(meta.BloomFilterLength))
			if err != nil || checksum(pages, filter) != sums[0] {
				return ErrAltered
			}
			sums = sums[1:]
		}
	}
	return nil
}
