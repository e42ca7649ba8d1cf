package native

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// snappyPageBytes lets a page be made, compressed and checked within the processor's cache. Snappy looks back less far than that.
const snappyPageBytes = 128 << 10

var (
	errNotAsEncoded = errors.New("a column did not decode to what was encoded")
	errRepeatsLong  = errors.New("long text repeats")
)

// encoder writes column chunks, and keeps its buffers from one to the next.
type encoder struct {
	codec compress.Codec
	// maxPlainBytes is the size past which repeated text gets a dictionary, however many entries that takes.
	maxPlainBytes int
	// plainRoom is what is left of that for the chunk in hand. Text that does not repeat always fits.
	plainRoom int

	dictionary dictionary
	snappy     snappyEncoder
	checker    decoder
	// checked is the last page as it has been decoded again, and extremes has the least and the greatest value of each.
	checked, extremes vector

	runs, page, body []byte
	header           format.PageHeader
	encodedHeader    bytes.Buffer
	headers          *thrift.Encoder
}

func newEncoder(l *layout) encoder {
	return encoder{codec: l.codec, maxPlainBytes: l.GroupBytes, checker: decoder{maxBytes: maxVectorBytes}}
}

// encode makes a chunk, and decodes each page again to see that it holds the same.
func (e *encoder) encode(f *field, v *vector) (chunk, error) {
	// Only DuckLake's readers read row ids, so those can have an encoding that older readers of Parquet lack.
	if f.FieldID == RowIDField {
		return e.encodeAs(format.DeltaBinaryPacked, f, v)
	}
	if !e.dictionary.build(f, v, min(maxDictionaryEntries, f.count(v)/2)) {
		if c, err := e.encodeAs(format.Plain, f, v); !errors.Is(err, errRepeatsLong) {
			return c, err
		}
		e.dictionary.build(f, v, math.MaxInt)
	}
	return e.encodeAs(format.RLEDictionary, f, v)
}

func (e *encoder) encodeAs(encoding format.Encoding, f *field, v *vector) (chunk, error) {
	c := newChunk(f, v, e.codec.CompressionCodec())
	e.extremes.reset()
	e.plainRoom = max(e.maxPlainBytes, len(v.heap))
	if isIndexed(encoding) {
		if err := e.addDictionary(&c, f); err != nil {
			return c, err
		}
	}
	for first, part := range f.pagesOf(v, e.entriesPerPage(encoding, f, v)) {
		if err := e.addDataPage(&c, encoding, f, &part, first); err != nil {
			return c, err
		}
	}
	f.setStatistics(&c, v, &e.extremes)
	return c, nil
}

func (e *encoder) entriesPerPage(encoding format.Encoding, f *field, v *vector) int {
	const sampled, fewest, leastSize, pagesPerGroup = 64, 64, 8, 64
	if e.codec.CompressionCodec() != format.Snappy {
		return len(v.definitions)
	}
	size := f.width
	if f.width == 0 && encoding == format.Plain {
		size = plainSize(&vector{data: v.data[:min(len(v.data), sampled*offsetSize)], heap: v.heap}) / sampled
	}
	return max(min(snappyPageBytes, e.maxPlainBytes/pagesPerGroup)/max(size, leastSize), fewest)
}

// pagesOf cuts a vector between rows, after so many values and NULLs. It gives each part with the index of its first value.
func (f *field) pagesOf(v *vector, entries int) iter.Seq2[int, vector] {
	return func(yield func(int, vector) bool) {
		for start, first := 0, 0; start < len(v.definitions); {
			end, part := min(start+entries, len(v.definitions)), vector{heap: v.heap}
			if f.maxRepetition > 0 {
				for end < len(v.repetitions) && v.repetitions[end] != 0 {
					end++
				}
				part.repetitions = v.repetitions[start:end]
			}
			part.definitions = v.definitions[start:end]
			count := bytes.Count(part.definitions, []byte{f.maxDefinition})
			part.data = v.data[first*f.stride():][:count*f.stride()]
			if !yield(first, part) {
				return
			}
			start, first = end, first+count
		}
	}
}

func (e *encoder) addDictionary(c *chunk, f *field) (err error) {
	entries := &e.dictionary.entries
	if f.takesBloomFilter() {
		if c.bloom, err = f.bloomFilter(entries); err != nil {
			return err
		}
	}
	e.page, _ = f.appendValues(e.page[:0], entries, math.MaxInt)
	header := format.DictionaryPageHeader{NumValues: int32(f.count(entries)), Encoding: format.Plain}
	stored := format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}
	if err := e.addPage(c, f, stored, plainPage{bytes: e.page}); err != nil {
		return err
	}
	e.checked.data = append(e.checked.data, e.checker.dictionary...)
	if !f.equal(&e.checked, entries) {
		return errNotAsEncoded
	}
	f.addExtremes(&e.extremes, &e.checked)
	// Since they are the same, the pages can decode to the vector's own offsets, which compare faster than their texts.
	copy(e.checker.dictionary, entries.data)
	return nil
}

// addDataPage takes a part of a vector, whose first value has an index in the whole.
func (e *encoder) addDataPage(c *chunk, encoding format.Encoding, f *field, part *vector, first int) (err error) {
	e.page = e.page[:0]
	if err := errors.Join(e.addLevels(part.repetitions, f.maxRepetition), e.addLevels(part.definitions, f.maxDefinition)); err != nil {
		return err
	}
	plain := plainPage{levelsSize: len(e.page)}
	switch encoding {
	case format.DeltaBinaryPacked:
		e.runs, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.runs, as[int64](part.data))
		e.page = append(e.page, e.runs...)
	case format.RLEDictionary:
		width := max(bits.Len(uint(f.count(&e.dictionary.entries)-1)), 1)
		e.runs, err = encodeIndexes(e.runs, e.dictionary.indexes[first:][:f.count(part)], width)
		e.page = append(append(e.page, byte(width)), e.runs...)
	default:
		var fits bool
		e.page, fits = f.appendValues(e.page, part, e.plainRoom)
		if !fits {
			return errRepeatsLong
		}
		e.plainRoom -= len(e.page) - plain.levelsSize
		plain.values = f.count(part)
	}
	if err != nil {
		return err
	}
	plain.bytes = e.page
	header := format.DataPageHeader{
		NumValues:               int32(len(part.definitions)),
		Encoding:                encoding,
		DefinitionLevelEncoding: format.RLE,
		RepetitionLevelEncoding: format.RLE,
	}
	if err := e.addPage(c, f, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, plain); err != nil {
		return err
	}
	return e.checkDataPage(encoding, f, part)
}

func (e *encoder) checkDataPage(encoding format.Encoding, f *field, part *vector) error {
	decoded := e.checked
	if isIndexed(encoding) {
		decoded.heap = part.heap
	}
	if !f.equal(&decoded, part) {
		return errNotAsEncoded
	}
	if !isIndexed(encoding) {
		f.addExtremes(&e.extremes, &decoded)
	}
	return nil
}

func (e *encoder) addLevels(levels []byte, highest byte) (err error) {
	if highest > 0 {
		e.runs, err = levelEncoding(highest).EncodeLevels(e.runs, levels)
		e.page = append(littleEndian.AppendUint32(e.page, uint32(len(e.runs))), e.runs...)
	}
	return err
}

// addPage compresses a page, adds it to a chunk, and decodes it from there into e.checked.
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
	encoded, err := e.encodeHeader(header)
	if err != nil {
		return err
	}
	start, expected := len(c.pages), len(encoded)+len(e.body)
	if entries := header.DataPageHeader.V.NumValues; start == int(c.meta.DataPageOffset) && entries > 0 {
		expected = int(min(int64(expected)*c.meta.NumValues/int64(entries), int64(e.maxPlainBytes))) // going by the first page
	}
	c.append(encoded, start+expected)
	c.append(e.body, start+expected)
	e.checked.reset()
	for p, err := range e.checker.eachPage(c.pages[start:]) {
		if err != nil {
			return err
		}
		c.count(p)
		if err := e.checker.addPage(&e.checked, f, &f.ownStorage, c.meta.Codec, p); err != nil {
			return err
		}
	}
	return nil
}

// encodeHeader returns bytes that last until it is called again.
func (e *encoder) encodeHeader(header format.PageHeader) ([]byte, error) {
	if e.headers == nil {
		e.headers = thrift.NewEncoder(protocol.NewWriter(&e.encodedHeader))
	}
	e.header = header
	e.encodedHeader.Reset()
	err := e.headers.Encode(&e.header)
	return e.encodedHeader.Bytes(), err
}

// copy makes a chunk of an input's pages, with the statistics of the values that they have been decoded to.
func (e *encoder) copy(f *field, v *vector, pages []byte) (chunk, error) {
	c := newChunk(f, v, e.codec.CompressionCodec())
	c.append(pages, len(pages))
	for p, err := range e.checker.eachPage(pages) {
		if err != nil {
			return c, err
		}
		c.count(p)
	}
	distinct := v
	if hasDictionary := c.meta.DataPageOffset > 0; hasDictionary && f.width == 0 && e.dictionary.build(f, v, maxDictionaryEntries) {
		distinct = &e.dictionary.entries
	}
	f.setStatistics(&c, v, distinct)
	return c, nil
}
