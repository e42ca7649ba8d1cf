package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

var errNotInFragments = errors.New("a chunk is not one plain page in fragments")

// longPage is a chunk that seems to be one page of plain values, as DuckDB writes them. It is read a fragment at a time.
type longPage struct {
	group *inputGroup
	field int
	// at and end are the stored bytes that have not been read, and left is the size of what they hold.
	at, end int64
	left    int
	// rows counts those that have not been taken. Their levels are in definitions, unless none is NULL.
	rows        int
	definitions []byte
	// unread is what buffer has of the values that have not been taken.
	buffer, unread []byte
}

// openLongPage returns nil for any other chunk, and for one that it cannot read. Decoding that whole gives the reason.
func openLongPage(r *reader, g *inputGroup, field int) *longPage {
	f, c := &r.fields[field], &g.chunks[field]
	isPlainLeaf := f.maxRepetition == 0 && f.Type.V != format.Boolean && g.file.storages[field].isAsWritten(f)
	if !isPlainLeaf || c.codec != format.Snappy || c.uncompressed <= 2*fragmentSize || g.file.cipher != nil {
		return nil
	}
	p := &longPage{group: g, field: field, end: c.offset + int64(c.size), rows: g.rows()}
	if recovering(func() error { return p.readStart(r, f) }) != nil {
		return nil
	}
	return p
}

// take adds the next rows to a vector. Call it through [recovering].
func (p *longPage) take(r *reader, into *vector, rows int) (err error) {
	f, count := &r.fields[p.field], rows
	if p.definitions == nil {
		into.definitions = appendRepeated(into.definitions, f.maxDefinition, rows)
	} else {
		count = bytes.Count(p.definitions[:rows], []byte{f.maxDefinition})
		into.definitions = append(into.definitions, p.definitions[:rows]...)
		p.definitions = p.definitions[rows:]
	}
	for count > 0 && err == nil {
		size, whole := f.wholeValues(p.unread, count)
		if whole == 0 {
			err = p.readFragment(r)
			continue
		}
		values := p.unread[:size]
		if f.width == 0 {
			into.heap = append(into.heap, values...)
		}
		into.data, err = appendPlain(into.data, into, f, &f.ownStorage, values, whole)
		p.unread, count = p.unread[size:], count-whole
	}
	p.rows -= rows
	if err == nil && p.rows == 0 && (len(p.unread) > 0 || p.left > 0 || p.at != p.end) {
		return errValueCount
	}
	return err
}

// wholeValues counts the plain values at the start of some bytes, up to most.
func (f *field) wholeValues(values []byte, most int) (size, count int) {
	if f.width > 0 {
		count = min(most, len(values)/f.width)
		return count * f.width, count
	}
	for ; count < most && size+offsetSize <= len(values); count++ {
		end := size + offsetSize + int(littleEndian.Uint32(values[size:size+offsetSize]))
		if end > len(values) {
			break
		}
		size = end
	}
	return size, count
}

// readStart reads the page's header and its levels.
func (p *longPage) readStart(r *reader, f *field) error {
	c := &p.group.chunks[p.field]
	err := r.withOpen(p.group.file, func() error {
		start, err := r.read(c.offset, min(int64(c.size), maxHeaderSize))
		if err != nil {
			return err
		}
		header, err := r.decoder.readHeader(start)
		if err != nil {
			return err
		}
		size, sizeLength := binary.Uvarint(start[len(header.header):])
		isAlone := len(header.header)+int(header.CompressedPageSize) == int(c.size) && header.entries() == p.rows
		isPlain := header.Type == format.DataPage && header.encoding() == format.Plain && header.check(f, &f.ownStorage) == nil
		if !isAlone || !isPlain || sizeLength <= 0 || size != uint64(header.UncompressedPageSize) || size > uint64(c.uncompressed) {
			return errNotInFragments
		}
		p.at, p.left = c.offset+int64(len(header.header)+sizeLength), int(size)
		return nil
	})
	if err == nil {
		err = p.readFragment(r)
	}
	if err != nil {
		return err
	}
	var runs []byte
	runs, p.unread = cutRuns(slices.Clip(p.unread))
	err = r.decoder.readLevels(runs, f.maxDefinition, p.rows)
	if levels := r.decoder.levels; bytes.Count(levels, []byte{f.maxDefinition}) < p.rows {
		p.definitions = bytes.Clone(levels)
	}
	return err
}

// readFragment adds the next to the unread bytes.
func (p *longPage) readFragment(r *reader) error {
	const usualRest = 1 << 10 // of a value that the last fragment ended in
	if p.left == 0 {
		return errValueCount
	}
	size := min(p.left, fragmentSize)
	p.buffer = append(grow(p.buffer[:0], max(len(p.unread), usualRest)+size), p.unread...)
	fragment := extend[byte](&p.buffer, size)
	p.unread = p.buffer
	usual := (p.end - p.at) * int64(size) / int64(p.left)
	return r.withOpen(p.group.file, func() error {
		for _, guess := range [...]int64{usual + usual/8, 2 * fragmentSize} {
			elements, err := r.read(p.at, min(guess, p.end-p.at))
			if err != nil {
				return err
			}
			if stored, ok := decodeFragment(fragment, elements); ok {
				p.at, p.left = p.at+int64(stored), p.left-size
				return nil
			}
		}
		return errNotInFragments
	})
}
