package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// maxVectorBytes keeps offsets, and the size of a page, within 32 bits.
const maxVectorBytes = math.MaxInt32

var (
	errTooLarge   = errors.New("a column's values are too large to hold")
	errValueCount = errors.New("a column has another number of values than its headers say")
)

// decoder reads column chunks, and keeps its buffers from one to the next. Call it through [recovering].
type decoder struct {
	// maxBytes bounds a page, and what one chunk adds to a vector.
	maxBytes int

	page, levels []byte
	indexes      []int32
	integers     []int64
	// dictionary has its entries as a vector's data would.
	dictionary []byte
}

// decode adds a chunk of so many rows to a vector.
func (d *decoder) decode(into *vector, f *field, s *storage, meta *format.ColumnMetaData, pages []byte, rows int) error {
	if meta.NumValues > int64(d.maxBytes/f.stride()) {
		return errTooLarge
	}
	d.dictionary = d.dictionary[:0]
	before, heapBefore := len(into.definitions), len(into.heap)
	for p, err := range eachPage(pages) {
		if err != nil {
			return err
		}
		if err := p.check(f, s); err != nil {
			return err
		}
		if int64(len(into.definitions)-before)+int64(p.DataPageHeader.V.NumValues) > meta.NumValues {
			return errValueCount
		}
		if err := d.decompress(meta.Codec, &p); err != nil {
			return err
		}
		if p.isDictionary() {
			err = d.readDictionary(into, f, s, int(p.DictionaryPageHeader.V.NumValues))
		} else {
			err = d.addDataPage(into, f, s, &p.DataPageHeader.V)
		}
		if err != nil {
			return err
		}
		if len(into.heap)-heapBefore > d.maxBytes || len(into.heap) > maxVectorBytes {
			return errTooLarge
		}
	}
	if int64(len(into.definitions)-before) != meta.NumValues {
		return errValueCount
	}
	if f.maxRepetition > 0 && (into.repetitions[before] != 0 || bytes.Count(into.repetitions[before:], []byte{0}) != rows) {
		return errors.New("a list has another number of rows than its row group")
	}
	return nil
}

// decompress puts a page's body in d.page.
func (d *decoder) decompress(codec format.CompressionCodec, p *page) (err error) {
	size := int(p.UncompressedPageSize)
	if size > d.maxBytes {
		return errTooLarge
	}
	errSize := errors.New("a page has another size than its header says")
	// The library makes room for whatever length a block of Snappy starts with.
	if claimed, _ := binary.Uvarint(p.body); codec == format.Snappy && claimed != uint64(size) {
		return errSize
	}
	if d.page, err = codecs[codec].Decode(slices.Grow(d.page[:0], size), p.body); err != nil {
		return err
	}
	if len(d.page) != size {
		return errSize
	}
	return nil
}

func (d *decoder) readDictionary(into *vector, f *field, s *storage, count int) (err error) {
	d.dictionary, err = appendPlain(d.dictionary[:0], into, f, s, slices.Clip(d.page), count)
	if into.interned != nil {
		into.intern(as[uint32](d.dictionary))
	}
	return err
}

func (d *decoder) addDataPage(into *vector, f *field, s *storage, header *format.DataPageHeader) (err error) {
	rest, count := slices.Clip(d.page), int(header.NumValues)
	if f.maxRepetition > 0 {
		if rest, err = d.readLevels(rest, f.maxRepetition, count); err != nil {
			return err
		}
		into.repetitions = append(into.repetitions, d.levels...)
	}
	if rest, err = d.readLevels(rest, byte(len(s.definitions)-1), count); err != nil {
		return err
	}
	if !s.isAsWritten(f) {
		for i, level := range d.levels {
			d.levels[i] = s.definitions[level]
		}
	}
	into.definitions = append(into.definitions, d.levels...)
	switch count = bytes.Count(d.levels, []byte{f.maxDefinition}); {
	case count == 0:
	case isIndexed(header.Encoding):
		err = d.addIndexed(into, f, rest, count)
	case header.Encoding == format.DeltaBinaryPacked:
		err = d.addDeltas(into, rest, count)
	case f.Type.V == format.Boolean:
		added := extend[byte](&into.data, count)
		for i := range added {
			added[i] = rest[i/8] >> (i % 8) & 1
		}
	default:
		into.data, err = appendPlain(into.data, into, f, s, rest, count)
	}
	return err
}

// readLevels puts the levels with which a page starts in d.levels, and returns what follows them.
func (d *decoder) readLevels(page []byte, highest byte, count int) (rest []byte, err error) {
	if highest == 0 {
		d.levels = appendRepeated(d.levels[:0], 0, count)
		return page, nil
	}
	end := 4 + int(littleEndian.Uint32(page))
	encoding := levelEncoding(highest)
	if err := checkRuns(page[4:end], encoding.BitWidth, count); err != nil {
		return nil, err
	}
	if d.levels, err = encoding.DecodeLevels(d.levels, page[4:end]); err != nil {
		return nil, err
	}
	if len(d.levels) < count {
		return nil, errValueCount
	}
	d.levels = d.levels[:count] // the last run may be padded
	valid := 0
	for level := int(highest); level >= 0 && valid < count; level-- {
		valid += bytes.Count(d.levels, []byte{byte(level)})
	}
	if valid != count {
		return nil, errors.New("a page has a level that its column cannot have")
	}
	return page[end:], nil
}

func levelEncoding(highest byte) *rle.Encoding { return &rle.Encoding{BitWidth: bits.Len8(highest)} }

// appendPlain appends exactly count plain-encoded values to data. Text and bytes go to the heap of a vector.
func appendPlain(data []byte, heap *vector, f *field, s *storage, values []byte, count int) ([]byte, error) {
	switch {
	case f.width == 0:
		return appendOffsets(data, heap, f, values, count)
	case len(values) != count*s.width:
		return nil, errValueCount
	case s.widen != nil:
		return s.widen(data, values)
	}
	return append(data, values...), nil
}

func appendOffsets(data []byte, heap *vector, f *field, values []byte, count int) ([]byte, error) {
	if count > len(values)/offsetSize {
		return nil, errValueCount
	}
	added := extend[uint32](&data, count)
	var at, longest int
	for i := range added {
		added[i] = uint32(len(heap.heap) + at)
		length := int(littleEndian.Uint32(values[at:]))
		at += offsetSize + length
		longest = max(longest, length)
	}
	if at != len(values) {
		return nil, errValueCount
	}
	heap.heap = append(heap.heap, values...)
	// Short lengths are ASCII, so then one look at the whole page tells.
	if !f.text || (longest < utf8.RuneSelf && utf8.Valid(values)) {
		return data, nil
	}
	for _, offset := range added {
		if !utf8.Valid(heap.entry(offset)[offsetSize:]) {
			return nil, errors.New("a text is not UTF-8")
		}
	}
	return data, nil
}

func (d *decoder) addIndexed(into *vector, f *field, encoded []byte, count int) (err error) {
	if err := checkRuns(encoded[1:], int(encoded[0]), count); err != nil {
		return err
	}
	if d.indexes, err = (&rle.Encoding{BitWidth: int(encoded[0])}).DecodeInt32(d.indexes, encoded[1:]); err != nil {
		return err
	}
	if len(d.indexes) < count {
		return errValueCount
	}
	into.data = appendAt(into.data, d.dictionary, f.stride(), unsafecast.Slice[uint32](d.indexes[:count]), 0)
	return nil
}

func (d *decoder) addDeltas(into *vector, encoded []byte, count int) (err error) {
	// The third number is the count, for which the library makes room.
	header := bytes.NewReader(encoded)
	var claimed uint64
	for range 3 {
		claimed, _ = binary.ReadUvarint(header)
	}
	if claimed != uint64(count) {
		return errValueCount
	}
	if d.integers, err = new(delta.BinaryPackedEncoding).DecodeInt64(d.integers, encoded); err != nil {
		return err
	}
	if len(d.integers) != count {
		return errValueCount
	}
	into.data = append(into.data, unsafecast.Slice[byte](d.integers)...)
	return nil
}

// checkRuns refuses runs of far more than count values, since the library makes room for whatever they claim.
func checkRuns(runs []byte, width, count int) error {
	const maxPadding = 4096 // DuckDB fills its last run up to 256 values
	for left := uint64(max(count, 0) + maxPadding); len(runs) > 0; {
		header, size := binary.Uvarint(runs)
		values := min(header>>1, left+1)
		length := (width + 7) / 8
		if bitPacked := header&1 == 1; bitPacked {
			length = int(values) * width
			values *= 8
		}
		if size <= 0 || values == 0 || values > left || size+length > len(runs) {
			return errors.New("a page has a run that does not fit it")
		}
		runs = runs[size+length:]
		left -= values
	}
	return nil
}
