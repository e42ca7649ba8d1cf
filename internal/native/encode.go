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

	dictionary              dictionary
	checker                 decoder
	checked                 vector
	runs, page, body, pages []byte
}

func newEncoder(l *layout) encoder {
	return encoder{codec: l.codec, maxPlainBytes: l.GroupBytes, checker: decoder{maxBytes: maxVectorBytes}}
}

// encode makes a chunk of one data page, and decodes it again to see that it holds the same.
func (e *encoder) encode(f *field, v *vector, rows int) (c chunk, err error) {
	c.meta = format.ColumnMetaData{Type: f.Type.V, Codec: e.codec.CompressionCodec(), NumValues: int64(len(v.definitions))}
	e.pages = e.pages[:0]
	encoding, distinct := e.chooseEncoding(f, v), &e.checked
	c.meta.Encoding = []format.Encoding{encoding, format.RLE}
	if isIndexed(encoding) {
		distinct = &e.dictionary.entries
		if err := e.addDictionary(&c, f); err != nil {
			return c, err
		}
	}
	if err := e.fillPage(f, v, encoding); err != nil {
		return c, err
	}
	header := format.DataPageHeader{
		NumValues:               int32(len(v.definitions)),
		Encoding:                encoding,
		DefinitionLevelEncoding: format.RLE,
		RepetitionLevelEncoding: format.RLE,
	}
	if err := e.addPage(&c, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}); err != nil {
		return c, err
	}
	e.checked.reset()
	if err := e.checker.decode(&e.checked, f, f.ownStorage(), &c.meta, c.pages, rows); err != nil {
		return c, err
	}
	if !f.equal(&e.checked, v) {
		return c, errors.New("a column did not decode to what was encoded")
	}
	f.setStatistics(&c, v, distinct)
	return c, nil
}

// chooseEncoding builds the dictionary, if there is to be one.
func (e *encoder) chooseEncoding(f *field, v *vector) format.Encoding {
	switch {
	// Only DuckLake's readers read row ids, so those can have an encoding that older readers of Parquet lack.
	case f.FieldID == RowIDField:
		return format.DeltaBinaryPacked
	case e.dictionary.build(f, v, min(maxDictionaryEntries, f.count(v)/2)):
		return format.RLEDictionary
	case f.width == 0 && plainSize(v) > max(e.maxPlainBytes, len(v.heap)) && e.dictionary.build(f, v, math.MaxInt):
		return format.RLEDictionary
	}
	return format.Plain
}

func plainSize(v *vector) (size int) {
	for _, offset := range as[uint32](v.data) {
		size += len(v.entry(offset))
	}
	return size
}

func (e *encoder) addDictionary(c *chunk, f *field) (err error) {
	c.meta.Encoding = append(c.meta.Encoding, format.Plain)
	if f.takesBloomFilter() {
		if c.bloom, err = e.dictionary.bloomFilter(f); err != nil {
			return err
		}
	}
	e.page = f.appendValues(e.page[:0], &e.dictionary.entries)
	header := format.DictionaryPageHeader{NumValues: int32(f.count(&e.dictionary.entries)), Encoding: format.Plain}
	err = e.addPage(c, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)})
	c.meta.DataPageOffset = int64(len(c.pages))
	return err
}

// fillPage puts a data page's levels and values in e.page.
func (e *encoder) fillPage(f *field, v *vector, encoding format.Encoding) (err error) {
	e.page = e.page[:0]
	if err := errors.Join(e.addLevels(v.repetitions, f.maxRepetition), e.addLevels(v.definitions, f.maxDefinition)); err != nil {
		return err
	}
	switch encoding {
	case format.DeltaBinaryPacked:
		e.runs, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.runs, as[int64](v.data))
		e.page = append(e.page, e.runs...)
	case format.RLEDictionary:
		width := max(bits.Len(uint(f.count(&e.dictionary.entries)-1)), 1)
		e.runs, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.runs, e.dictionary.indexes)
		e.page = append(append(e.page, byte(width)), e.runs...)
	default:
		e.page = f.appendValues(e.page, v)
	}
	return err
}

func (e *encoder) addLevels(levels []byte, highest byte) (err error) {
	if highest > 0 {
		e.runs, err = levelEncoding(highest).EncodeLevels(e.runs, levels)
		e.page = append(littleEndian.AppendUint32(e.page, uint32(len(e.runs))), e.runs...)
	}
	return err
}

// appendValues appends them in the plain encoding.
func (f *field) appendValues(page []byte, v *vector) []byte {
	switch {
	case f.width == 0:
		page = appendEntries(page, v)
	case f.Type.V == format.Boolean:
		for i, value := range v.data {
			if i%8 == 0 {
				page = append(page, 0)
			}
			page[len(page)-1] |= value << (i % 8)
		}
	default:
		page = append(page, v.data...)
	}
	return page
}

// appendEntries copies a short entry with what follows it, which takes no call and no choice by its length.
func appendEntries(page []byte, v *vector) []byte {
	type block = [32]byte
	for _, offset := range as[uint32](v.data) {
		entry, end := v.entry(offset), len(page)
		if len(entry) <= len(block{}) && min(cap(entry), cap(page)-end) >= len(block{}) {
			*(*block)(page[end:cap(page)]) = *(*block)(entry[:cap(entry)])
			page = page[:end+len(entry)]
		} else {
			page = append(page, entry...)
		}
	}
	return page
}

// addPage adds e.page to a chunk.
func (e *encoder) addPage(c *chunk, header format.PageHeader) (err error) {
	if len(e.page) > maxVectorBytes/2 {
		return errTooLarge
	}
	if e.body, err = e.codec.Encode(e.body[:0], e.page); err != nil {
		return err
	}
	header.UncompressedPageSize = int32(len(e.page))
	header.CompressedPageSize = int32(len(e.body))
	encoded, err := thrift.Marshal(&protocol, &header)
	if err != nil {
		return err
	}
	e.pages = append(append(e.pages, encoded...), e.body...)
	c.pages = e.pages
	c.meta.TotalUncompressedSize += int64(len(encoded) + len(e.page))
	c.meta.TotalCompressedSize = int64(len(c.pages))
	return nil
}

// copy makes a chunk of an input's pages, with the statistics of the values that they have been decoded to.
func (e *encoder) copy(f *field, v *vector, meta *format.ColumnMetaData, pages []byte) (c chunk, _ error) {
	first, err := readHeader(pages)
	if err != nil {
		return c, err
	}
	e.pages = append(e.pages[:0], pages...)
	c.pages = e.pages
	c.meta = format.ColumnMetaData{
		Type:                  f.Type.V,
		Codec:                 meta.Codec,
		NumValues:             meta.NumValues,
		Encoding:              slices.Clone(meta.Encoding),
		TotalUncompressedSize: meta.TotalUncompressedSize,
		TotalCompressedSize:   int64(len(pages)),
	}
	distinct := v
	if first.isDictionary() {
		c.meta.DataPageOffset = int64(len(first.header)) + int64(first.CompressedPageSize)
		if f.width == 0 && e.dictionary.build(f, v, maxDictionaryEntries) {
			distinct = &e.dictionary.entries
		}
	}
	f.setStatistics(&c, v, distinct)
	return c, nil
}
