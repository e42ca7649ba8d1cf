package flatfile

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
	// mostWords is DuckDB's limit on a dictionary.
	mostWords = groupRows / 5
	// bloomBits for each value make about one lookup in a hundred a false hit.
	bloomBits = 11
)

// encoder writes column chunks, and keeps its buffers from one to the next.
type encoder struct {
	codec   compress.Codec
	checker decoder
	checked vector

	numbers                 map[uint64]int32
	texts                   map[string]int32
	indexes                 []int32
	words, runs, page, body []byte
}

// encode makes a chunk of one data page, and decodes it again to see that it holds the same.
func (e *encoder) encode(f *field, v *vector) (chunk, error) {
	c := chunk{meta: format.ColumnMetaData{
		Type: f.Type.V, Codec: e.codec.CompressionCodec(), NumValues: int64(len(v.present)), Encoding: []format.Encoding{format.Plain, format.RLE},
	}}
	var err error
	if e.runs, err = levelEncoding.EncodeLevels(e.runs, v.present); err != nil {
		return c, err
	}
	e.page = append(little.AppendUint32(e.page[:0], uint32(len(e.runs))), e.runs...)
	distinct, nulls := v.data, v.nulls()
	if count := e.buildDictionary(f, v.data, min(mostWords, (len(v.present)-nulls)/2)); count > 0 {
		distinct, err = e.words, e.addDictionary(&c, f, count)
	} else {
		e.page = appendPlain(e.page, f, v.data)
	}
	if err != nil {
		return c, err
	}
	c.meta.DataPageOffset, c.meta.Statistics.NullCount = int64(len(c.pages)), int64(nulls)
	if c.hasNaN = f.hasNaN(distinct); !c.hasNaN {
		c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = f.bounds(distinct)
	}
	if err := e.addPage(&c, e.page, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(len(v.present)), Encoding: c.meta.Encoding[0], DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})}); err != nil {
		return c, err
	}
	e.checked.reset()
	err = e.checker.decode(&e.checked, f, &c.meta, c.pages)
	if err == nil && (!bytes.Equal(e.checked.present, v.present) || !bytes.Equal(e.checked.data, v.data)) {
		err = errors.New("a column did not decode to what was encoded")
	}
	return c, err
}

// buildDictionary fills in words and indexes, and returns the number of words: 0 if there would be more than most.
func (e *encoder) buildDictionary(f *field, data []byte, most int) int {
	if f.Type.V == format.Boolean || f.Type.V == format.FixedLenByteArray {
		return 0
	}
	if e.numbers == nil {
		e.numbers, e.texts = map[uint64]int32{}, map[string]int32{}
	}
	clear(e.numbers)
	clear(e.texts)
	e.words, e.indexes = e.words[:0], e.indexes[:0]
	var count, index int32
	var previous []byte
	for value := range f.values(data) {
		if !bytes.Equal(value, previous) {
			if index, previous = e.indexOf(value, f.width, count), value; index == count {
				if count++; int(count) > most {
					return 0
				}
				e.words = append(e.words, value...)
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
	number := uint64(little.Uint32(value))
	if width == 8 {
		number = little.Uint64(value)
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
		if c.bloom, err = bloomFilter(f, e.words, count); err != nil {
			return err
		}
	}
	return e.addPage(c, e.words, format.PageHeader{
		Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(count), Encoding: format.Plain}),
	})
}

func (e *encoder) addPage(c *chunk, page []byte, header format.PageHeader) (err error) {
	if e.body, err = e.codec.Encode(e.body[:0], page); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(page)), int32(len(e.body))
	encoded, err := thrift.Marshal(&protocol, &header)
	c.pages = append(append(c.pages, encoded...), e.body...)
	c.meta.TotalUncompressedSize, c.meta.TotalCompressedSize = c.meta.TotalUncompressedSize+int64(len(encoded)+len(page)), int64(len(c.pages))
	return err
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

func bloomFilter(f *field, words []byte, count int) ([]byte, error) {
	// DuckDB expects a power of two.
	filter := make(bloom.SplitBlockFilter, 1<<bits.Len(uint(bloom.NumSplitBlocksOf(int64(count), bloomBits)-1)))
	for word := range f.values(words) {
		filter.Insert(bloom.XXH64{}.Sum64(f.bare(word)))
	}
	header, err := thrift.Marshal(&protocol, &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}
