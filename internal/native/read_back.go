package native

import (
	"bufio"
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

const (
	// bytesPerSync lets the disk work while a large file is made, and not only afterwards.
	bytesPerSync = 4 << 20
	// cachedBytes of a file stay in the system's cache. More would push out what queries need, and takes longer than using pages again.
	cachedBytes = 32 << 20
)

// extent is a part of a file, with the checksum of the bytes that were checked in memory.
type extent struct {
	offset, size int64
	sum          uint32
}

// settleSome has what was added synced and read back in the background, if that is enough and the last such work has ended.
func (o *file) settleSome() error {
	extents := slices.Clip(o.extents[o.settled:])
	start, end := extents[0].offset, o.written.Size
	if end-start < bytesPerSync || o.Temporary {
		_, err := o.buffer.Write(nil)
		return err
	}
	if err := o.buffer.Flush(); err != nil {
		return err
	}
	started := o.settling.TryGo(func() error {
		if err := o.stored.Sync(); err != nil {
			return err
		}
		err := o.compare(extents)
		if end > cachedBytes {
			dropFromCache(o.stored, cachedBytes, end-cachedBytes)
		}
		return err
	})
	if started {
		o.settled = len(o.extents)
	}
	return nil
}

// compare reads extents again, which follow each other.
func (o *file) compare(extents []extent) error {
	if len(extents) == 0 {
		return nil
	}
	const piece = 128 << 10 // which stays in the processor's cache
	start, last := extents[0].offset, extents[len(extents)-1]
	size := last.offset + last.size - start
	stored := bufio.NewReaderSize(io.NewSectionReader(o.stored, start, size), int(min(piece, size)))
	for _, e := range extents {
		var sum uint32
		for left := int(e.size); left > 0; {
			part, err := stored.Peek(min(left, max(stored.Buffered(), 1)))
			if err != nil {
				return fmt.Errorf("read the new file back: %w", err)
			}
			sum = crc32.Update(sum, castagnoli, part)
			left -= len(part)
			_, _ = stored.Discard(len(part)) // they are in the buffer
		}
		if sum != e.sum {
			return ErrAltered
		}
	}
	return nil
}

// readBack opens the file as a reader would, sees that its footer points to the extents, and compares those that have not been.
func (o *file) readBack() error {
	p := parquetFile{maxBytes: int(o.written.Size)}
	if err := p.open(o.Path); err != nil {
		return err
	}
	defer p.close()
	if err := p.readFooter(o.Key); err != nil {
		return fmt.Errorf("read the new file back: %w", err)
	}
	if p.size != o.written.Size {
		return ErrAltered
	}
	var found []extent
	for _, g := range p.meta.RowGroups {
		for i := range g.Columns {
			meta := &g.Columns[i].MetaData
			found = append(found, extent{offset: startOf(meta), size: meta.TotalCompressedSize})
		}
		for i := range g.Columns {
			if meta := &g.Columns[i].MetaData; meta.BloomFilterLength > 0 {
				found = append(found, extent{offset: meta.BloomFilterOffset, size: int64(meta.BloomFilterLength)})
			}
		}
	}
	if !slices.EqualFunc(found, o.extents, func(a, b extent) bool { return a.offset == b.offset && a.size == b.size }) {
		return ErrAltered
	}
	footerSize := int64(len(o.written.Footer))
	for offset, written := range map[int64][]byte{0: []byte(magicFor(o.Key)), p.size - trailerSize - footerSize: o.written.Footer} {
		if stored, err := p.read(offset, int64(len(written))); err != nil || !bytes.Equal(stored, written) {
			return ErrAltered
		}
	}
	return o.compare(o.extents[o.settled:])
}
