package native

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// chunk is one leaf of a row group, with offsets that count from its own start.
type chunk struct {
	meta         format.ColumnMetaData
	pages, bloom []byte
	hasNaN       bool
	shortened    []string // those of its bounds that are no value
}

// encoder writes column chunks, and keeps its buffers from one to the next. So a chunk's pages last only until then.
type encoder struct {
	codec compress.Codec
	// maxPlainBytes is the size past which repeated text gets a dictionary, however many entries that takes.
	maxPlainBytes int

	dictionary dictionary
	snappy     snappyEncoder
	checker    decoder
	checked    vector

	runs, dictionaryPage, dataPage, body, pages []byte
}

func newEncoder(l *layout) encoder {
	return encoder{codec: l.codec, maxPlainBytes: l.GroupBytes, checker: decoder{maxBytes: maxVectorBytes}}
}

// encode makes a chunk of one data page, and decodes it again to see that it holds the same.
func (e *encoder) encode(f *field, v *vector, rows int) (c chunk, err error) {
	c = e.newChunk(f, v)
	e.pages, e.dataPage = e.pages[:0], e.dataPage[:0]
	if err := errors.Join(e.addLevels(v.repetitions, f.maxRepetition), e.addLevels(v.definitions, f.maxDefinition)); err != nil {
		return c, err
	}
	levelsSize := len(e.dataPage)
	encoding, err := e.addValues(f, v)
	if err != nil {
		return c, err
	}
	distinct, plainValues := &e.checked, 0
	if encoding == format.Plain {
		plainValues = f.count(v)
	}
	if isIndexed(encoding) {
		distinct = &e.dictionary.entries
		if err := e.addDictionary(&c, f); err != nil {
			return c, err
		}
	}
	header := format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues:               int32(len(v.definitions)),
		Encoding:                encoding,
		DefinitionLevelEncoding: format.RLE,
		RepetitionLevelEncoding: format.RLE,
	})}
	if err := e.addPage(&c, f, header, plainPage{e.dataPage, levelsSize, plainValues}); err != nil {
		return c, err
	}
	e.checked.reset()
	if err := e.checker.decode(&e.checked, f, f.ownStorage(), c.meta.Codec, c.pages, len(v.definitions), rows); err != nil {
		return c, err
	}
	if !f.equal(&e.checked, v) {
		return c, errors.New("a column did not decode to what was encoded")
	}
	f.setStatistics(&c, v, distinct)
	return c, nil
}

func (e *encoder) newChunk(f *field, v *vector) chunk {
	return chunk{meta: format.ColumnMetaData{Type: f.Type.V, Codec: e.codec.CompressionCodec(), NumValues: int64(len(v.definitions))}}
}

func (e *encoder) addLevels(levels []byte, highest byte) (err error) {
	if highest > 0 {
		e.runs, err = levelEncoding(highest).EncodeLevels(e.runs, levels)
		e.dataPage = append(littleEndian.AppendUint32(e.dataPage, uint32(len(e.runs))), e.runs...)
	}
	return err
}

// addValues chooses an encoding, and builds the dictionary if there is to be one.
func (e *encoder) addValues(f *field, v *vector) (_ format.Encoding, err error) {
	// Only DuckLake's readers read row ids, so those can have an encoding that older readers of Parquet lack.
	if f.FieldID == RowIDField {
		e.runs, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.runs, as[int64](v.data))
		e.dataPage = append(e.dataPage, e.runs...)
		return format.DeltaBinaryPacked, err
	}
	if !e.dictionary.build(f, v, min(maxDictionaryEntries, f.count(v)/2)) {
		if page, fits := f.appendValues(e.dataPage, v, max(e.maxPlainBytes, len(v.heap))); fits {
			e.dataPage = page
			return format.Plain, nil
		}
		e.dictionary.build(f, v, math.MaxInt)
	}
	width := max(bits.Len(uint(f.count(&e.dictionary.entries)-1)), 1)
	e.runs, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.runs, e.dictionary.indexes)
	e.dataPage = append(append(e.dataPage, byte(width)), e.runs...)
	return format.RLEDictionary, err
}

func (e *encoder) addDictionary(c *chunk, f *field) (err error) {
	if f.takesBloomFilter() {
		if c.bloom, err = e.dictionary.bloomFilter(f); err != nil {
			return err
		}
	}
	e.dictionaryPage, _ = f.appendValues(e.dictionaryPage[:0], &e.dictionary.entries, math.MaxInt)
	header := format.DictionaryPageHeader{NumValues: int32(f.count(&e.dictionary.entries)), Encoding: format.Plain}
	stored := format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}
	return e.addPage(c, f, stored, plainPage{bytes: e.dictionaryPage})
}

// appendValues appends them in the plain encoding. It gives up on text that takes more than so many bytes.
func (f *field) appendValues(page []byte, v *vector, most int) (_ []byte, fits bool) {
	switch {
	case f.width == 0:
		return appendEntries(page, v, most)
	case f.Type.V == format.Boolean:
		for i, value := range v.data {
			if i%8 == 0 {
				page = append(page, 0)
			}
			page[len(page)-1] |= value << (i % 8)
		}
		return page, true
	}
	return append(page, v.data...), true
}

// appendEntries copies a short entry with what follows it, which takes no call and no choice by its length.
func appendEntries(page []byte, v *vector, most int) (_ []byte, fits bool) {
	type half = [16]byte
	const short = 2 * len(half{})
	start := len(page)
	for _, offset := range as[uint32](v.data) {
		entry, end := v.entry(offset), len(page)
		switch {
		case end-start+len(entry) > most:
			return nil, false
		case len(entry) <= short && min(cap(entry), cap(page)-end) >= short:
			from, to := entry[:short], page[end:end+short]
			*(*half)(to), *(*half)(to[len(half{}):]) = half(from), half(from[len(half{}):])
			page = page[:end+len(entry)]
		default:
			page = append(reserve(page, len(entry)), entry...)
		}
	}
	return page, true
}

// addPage compresses a page, and adds it to a chunk.
func (e *encoder) addPage(c *chunk, f *field, header format.PageHeader, plain plainPage) (err error) {
	switch {
	case len(plain.bytes) > maxVectorBytes/2:
		return errTooLarge
	case c.meta.Codec == format.Snappy:
		e.body = e.snappy.encode(e.body[:0], f, plain)
	default:
		if e.body, err = e.codec.Encode(e.body[:0], plain.bytes); err != nil {
			return err
		}
	}
	header.UncompressedPageSize = int32(len(plain.bytes))
	header.CompressedPageSize = int32(len(e.body))
	encoded, err := thrift.Marshal(&protocol, &header)
	if err != nil {
		return err
	}
	e.pages = append(append(e.pages, encoded...), e.body...)
	c.pages = e.pages
	c.count(&page{PageHeader: header, header: encoded})
	return nil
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

// copy makes a chunk of an input's pages, with the statistics of the values that they have been decoded to.
func (e *encoder) copy(f *field, v *vector, pages []byte) (chunk, error) {
	c := e.newChunk(f, v)
	c.pages = pages
	for p, err := range eachPage(pages) {
		if err != nil {
			return c, err
		}
		c.count(&p)
	}
	distinct := v
	if hasDictionary := c.meta.DataPageOffset > 0; hasDictionary && f.width == 0 && e.dictionary.build(f, v, maxDictionaryEntries) {
		distinct = &e.dictionary.entries
	}
	f.setStatistics(&c, v, distinct)
	return c, nil
}
