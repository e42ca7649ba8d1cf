package native

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"
)

// chunk is one leaf of a row group, with offsets that count from its own start.
type chunk struct {
	meta         format.ColumnMetaData
	pages, bloom []byte
	hasNaN       bool
	shortened    []string // those of its bounds that are no value
	pooled       bool     // pages is from pagePools
}

// pagePools has buffers by the logarithm of their size, since new memory costs more than filling it.
var pagePools [bits.UintSize]sync.Pool

func newChunk(f *field, v *vector, codec format.CompressionCodec) chunk {
	return chunk{meta: format.ColumnMetaData{Type: f.Type.V, Codec: codec, NumValues: int64(len(v.definitions))}}
}

// append adds to its pages. If they need more room, they get it for the bytes that are expected in all.
func (c *chunk) append(data []byte, expected int) {
	if size := len(c.pages) + len(data); size > cap(c.pages) {
		class := bits.Len(uint(max(size, expected) - 1))
		larger, pooled := pagePools[class].Get().(*[]byte)
		if !pooled {
			larger = new(make([]byte, 0, 1<<class))
		}
		pages := (*larger)[:len(c.pages)]
		copy(pages, c.pages)
		c.release()
		c.pages, c.pooled = pages, true
	}
	c.pages = append(c.pages, data...)
}

// release follows the last use of its pages.
func (c *chunk) release() {
	if c.pooled {
		pagePools[bits.Len(uint(cap(c.pages)-1))].Put(new(c.pages))
	}
	c.pages, c.pooled = nil, false
}

// count takes the chunk's next page into its sizes and encodings.
func (c *chunk) count(p *page) {
	c.meta.TotalUncompressedSize += int64(len(p.header)) + int64(p.UncompressedPageSize)
	c.meta.TotalCompressedSize += int64(len(p.header)) + int64(p.CompressedPageSize)
	if p.isDictionary() {
		c.meta.DataPageOffset = c.meta.TotalCompressedSize
	}
	for _, encoding := range [...]format.Encoding{p.encoding(), format.RLE} {
		if !slices.Contains(c.meta.Encoding, encoding) {
			c.meta.Encoding = append(c.meta.Encoding, encoding)
		}
	}
}
