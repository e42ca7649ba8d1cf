package native

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxDictionaryEntries is DuckDB's limit on a dictionary.
	maxDictionaryEntries = groupRows / 5
	// bloomBits for each value make about one lookup in a hundred a false hit.
	bloomBits = 11
)

// encoder writes column chunks, and keeps its buffers from one to the next.
type encoder struct {
	codec   compress.Codec
	checker decoder
	checked vector

	numbers                      map[uint64]int32
	texts                        map[string]int32
	indexes                      []int32
	dictionary, runs, page, body []byte
}

// encode makes a chunk of one data page, and decodes it again to see that it holds the same.
func (e *encoder) encode(f *field, v *vector) (chunk, error) {
	c := chunk{meta: format.ColumnMetaData{
		Type:      f.Type.V,
		Codec:     e.codec.CompressionCodec(),
		NumValues: int64(len(v.levels)),
		Encoding:  []format.Encoding{format.Plain, format.RLE},
	}}
	var err error
	if e.runs, err = levelEncoding.EncodeLevels(e.runs, v.levels); err != nil {
		return c, err
	}
	e.page = littleEndian.AppendUint32(e.page[:0], uint32(len(e.runs)))
	e.page = append(e.page, e.runs...)
	distinct := v.data
	nulls := v.nulls()
	entries := e.buildDictionary(f, v.data, min(maxDictionaryEntries, (len(v.levels)-nulls)/2))
	if entries > 0 {
		distinct = e.dictionary
		if err := e.addDictionary(&c, f, entries); err != nil {
			return c, err
		}
	} else {
		e.page = appendPlain(e.page, f, v.data)
	}
	c.meta.DataPageOffset = int64(len(c.pages))
	c.meta.Statistics.NullCount = int64(nulls)
	c.hasNaN = f.hasNaN(distinct)
	if !c.hasNaN {
		f.setBounds(&c, distinct)
	}
	header := format.DataPageHeader{
		NumValues:               int32(len(v.levels)),
		Encoding:                c.meta.Encoding[0],
		DefinitionLevelEncoding: format.RLE,
		RepetitionLevelEncoding: format.RLE,
	}
	if err := e.addPage(&c, e.page, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}); err != nil {
		return c, err
	}
	return c, e.verify(&c, f, v)
}

func (e *encoder) verify(c *chunk, f *field, v *vector) error {
	e.checked.reset()
	if err := e.checker.decode(&e.checked, f, &c.meta, c.pages); err != nil {
		return err
	}
	if !bytes.Equal(e.checked.levels, v.levels) || !bytes.Equal(e.checked.data, v.data) {
		return errors.New("a column did not decode to what was encoded")
	}
	return nil
}

// buildDictionary fills in dictionary and indexes, and returns the number of entries: 0 if there would be more than limit.
func (e *encoder) buildDictionary(f *field, data []byte, limit int) int {
	if f.Type.V == format.Boolean || f.Type.V == format.FixedLenByteArray {
		return 0
	}
	if e.numbers == nil {
		e.numbers = map[uint64]int32{}
		e.texts = map[string]int32{}
	}
	clear(e.numbers)
	clear(e.texts)
	e.dictionary, e.indexes = e.dictionary[:0], e.indexes[:0]
	var count, index int32
	var previous []byte
	for value := range f.values(data) {
		if !bytes.Equal(value, previous) {
			index = e.indexOf(value, f.width, count)
			previous = value
			if index == count {
				count++
				if int(count) > limit {
					return 0
				}
				e.dictionary = append(e.dictionary, value...)
			}
		}
		e.indexes = append(e.indexes, index)
	}
	return int(count)
}

// indexOf gives a value that it has not seen the index next.
func (e *encoder) indexOf(value []byte, width int, next int32) int32 {
	if width == 0 {
		if index, seen := e.texts[string(value)]; seen {
			return index
		}
		e.texts[string(value)] = next
		return next
	}
	number := uint64(littleEndian.Uint32(value))
	if width == 8 {
		number = littleEndian.Uint64(value)
	}
	if index, seen := e.numbers[number]; seen {
		return index
	}
	e.numbers[number] = next
	return next
}

// addDictionary adds the dictionary to the chunk, and the indexes to the page.
func (e *encoder) addDictionary(c *chunk, f *field, count int) (err error) {
	width := max(bits.Len(uint(count-1)), 1)
	if e.runs, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.runs, e.indexes); err != nil {
		return err
	}
	e.page = append(append(e.page, byte(width)), e.runs...)
	c.meta.Encoding = []format.Encoding{format.RLEDictionary, format.Plain, format.RLE}
	if f.takesBloomFilter() {
		if c.bloom, err = bloomFilter(f, e.dictionary, count); err != nil {
			return err
		}
	}
	header := format.DictionaryPageHeader{NumValues: int32(count), Encoding: format.Plain}
	return e.addPage(c, e.dictionary, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)})
}

func (e *encoder) addPage(c *chunk, page []byte, header format.PageHeader) (err error) {
	if e.body, err = e.codec.Encode(e.body[:0], page); err != nil {
		return err
	}
	header.UncompressedPageSize = int32(len(page))
	header.CompressedPageSize = int32(len(e.body))
	encoded, err := thrift.Marshal(&protocol, &header)
	if err != nil {
		return err
	}
	c.pages = append(c.pages, encoded...)
	c.pages = append(c.pages, e.body...)
	c.meta.TotalUncompressedSize += int64(len(encoded) + len(page))
	c.meta.TotalCompressedSize = int64(len(c.pages))
	return nil
}

func appendPlain(page []byte, f *field, data []byte) []byte {
	if f.Type.V != format.Boolean {
		return append(page, data...)
	}
	for i, value := range data {
		if i%8 == 0 {
			page = append(page, 0)
		}
		page[len(page)-1] |= value << (i % 8)
	}
	return page
}

// takesBloomFilter is false where DuckDB's lookups would miss rows: 0.0 equals -0.0
// and hashes differently, and it hashes a blob's escaped text in place of its bytes.
func (f *field) takesBloomFilter() bool {
	isBlob := f.Type.V == format.ByteArray && !f.text
	return !f.isFloat() && !isBlob
}

func bloomFilter(f *field, dictionary []byte, count int) ([]byte, error) {
	blocks := bloom.NumSplitBlocksOf(int64(count), bloomBits)
	filter := make(bloom.SplitBlockFilter, 1<<bits.Len(uint(blocks-1))) // DuckDB expects a power of two.
	for entry := range f.values(dictionary) {
		filter.Insert(bloom.XXH64{}.Sum64(f.withoutLength(entry)))
	}
	header, err := thrift.Marshal(&protocol, &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}
