package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// maxVectorBytes keeps offsets, and the size of a page, within 32 bits.
const maxVectorBytes = math.MaxInt32

var (
	errTooLarge   = errors.New("a column's values are too large to hold")
	errPageSize   = errors.New("a page has another size than its header says")
	errValueCount = errors.New("a column has another number of values than its headers say")
)

// decoder reads column chunks, and keeps its buffers from one to the next. Call it through [recovering].
type decoder struct {
	// maxBytes bounds a page, and what one chunk adds to a vector.
	maxBytes int

	pageReader
	plain, levels, runs []byte
	indexes             []int32
	integers            []int64
	// dictionary has its entries as a vector's data would.
	dictionary []byte
}

// decode adds a chunk to a vector. Its values count the NULLs too.
func (d *decoder) decode(into *vector, f *field, s *storage, codec format.CompressionCodec, pages []byte, values, rows int) error {
	if values > d.maxBytes/f.stride() {
		return errTooLarge
	}
	d.dictionary = d.dictionary[:0]
	before, heapBefore := len(into.definitions), len(into.heap)
	for p, err := range d.eachPage(pages) {
		if err != nil {
			return err
		}
		if !p.isDictionary() && (p.entries() < 0 || len(into.definitions)-before+p.entries() > values) {
			return errValueCount
		}
		if err := d.addPage(into, f, s, codec, p); err != nil {
			return err
		}
		if len(into.heap)-heapBefore > d.maxBytes || len(into.heap) > maxVectorBytes {
			return errTooLarge
		}
	}
	if len(into.definitions)-before != values {
		return errValueCount
	}
	if f.maxRepetition > 0 && (into.repetitions[before] != 0 || bytes.Count(into.repetitions[before:], []byte{0}) != rows) {
		return errors.New("a list has another number of rows than its row group")
	}
	return nil
}

func (d *decoder) addPage(into *vector, f *field, s *storage, codec format.CompressionCodec, p *page) error {
	if err := p.check(f, s); err != nil {
		return err
	}
	if p.isDictionary() {
		return d.readDictionary(into, f, s, codec, p)
	}
	return d.addDataPage(into, f, s, codec, p)
}

// decompress returns the contents of a page. Plain text or bytes end the heap of a vector.
// Any others last until it is called again.
func (d *decoder) decompress(into *vector, f *field, codec format.CompressionCodec, p *page, body []byte, size int) ([]byte, error) {
	if size > d.maxBytes {
		return nil, errTooLarge
	}
	// The library makes room for whatever length a block of Snappy starts with.
	if claimed, _ := binary.Uvarint(body); codec == format.Snappy && claimed != uint64(size) {
		return nil, errPageSize
	}
	isPlain := p.isDictionary() || p.encoding() == format.Plain
	d.plain = d.plain[:0]
	buffer := &d.plain
	if isPlain && f.width == 0 {
		buffer = &into.heap
	}
	room := extend[byte](buffer, size)
	if isPlain && f.width == wordSize && codec == format.Snappy && decodeWords(room, body) {
		return slices.Clip(room), nil
	}
	plain, err := codecs[codec].Decode(room, body)
	if err != nil {
		return nil, err
	}
	if len(plain) != size {
		return nil, errPageSize
	}
	copy(room, plain) // which does nothing unless the codec has taken other memory
	return slices.Clip(room), nil
}

func (d *decoder) readDictionary(into *vector, f *field, s *storage, codec format.CompressionCodec, p *page) error {
	entries, err := d.decompress(into, f, codec, p, p.body, int(p.UncompressedPageSize))
	if err != nil {
		return err
	}
	d.dictionary, err = appendPlain(d.dictionary[:0], into, f, s, entries, int(p.DictionaryPageHeader.V.NumValues))
	if into.interned != nil {
		into.intern(as[uint32](d.dictionary))
	}
	return err
}

// sections are those of a data page, decompressed.
type sections struct {
	repetitions, definitions, values []byte
	encoding                         format.Encoding
}

func (d *decoder) sectionsOf(into *vector, f *field, s *storage, codec format.CompressionCodec, p *page) (parts sections, err error) {
	if p.Type == format.DataPage {
		parts.encoding = p.DataPageHeader.V.Encoding
		if parts.values, err = d.decompress(into, f, codec, p, p.body, int(p.UncompressedPageSize)); err != nil {
			return parts, err
		}
		if f.maxRepetition > 0 {
			parts.repetitions, parts.values = cutRuns(parts.values)
		}
		if len(s.definitions) > 1 {
			parts.definitions, parts.values = cutRuns(parts.values)
		}
		return parts, nil
	}
	// The second version leaves the levels uncompressed, and may leave the values so.
	header, body := &p.DataPageHeaderV2.V, slices.Clip(p.body)
	middle := int(header.RepetitionLevelsByteLength)
	end := middle + int(header.DefinitionLevelsByteLength)
	parts = sections{body[:middle], body[middle:end], body[end:], header.Encoding}
	size := int(p.UncompressedPageSize) - end
	if compressed := header.IsCompressed.V || !header.IsCompressed.Valid; !compressed || len(parts.values) == 0 {
		codec, size = format.Uncompressed, len(parts.values)
	}
	parts.values, err = d.decompress(into, f, codec, p, parts.values, size)
	return parts, err
}

// cutRuns takes runs that start with their length.
func cutRuns(data []byte) (runs, rest []byte) {
	end := 4 + int(littleEndian.Uint32(data))
	return data[4:end], data[end:]
}

func (d *decoder) addDataPage(into *vector, f *field, s *storage, codec format.CompressionCodec, p *page) error {
	parts, err := d.sectionsOf(into, f, s, codec, p)
	if err != nil {
		return err
	}
	if f.maxRepetition > 0 {
		if err := d.readLevels(parts.repetitions, f.maxRepetition, p.entries()); err != nil {
			return err
		}
		into.repetitions = append(into.repetitions, d.levels...)
	}
	if err := d.readLevels(parts.definitions, byte(len(s.definitions)-1), p.entries()); err != nil {
		return err
	}
	if !s.isAsWritten(f) {
		for i, level := range d.levels {
			d.levels[i] = s.definitions[level]
		}
	}
	into.definitions = append(into.definitions, d.levels...)
	switch count := bytes.Count(d.levels, []byte{f.maxDefinition}); {
	case count == 0:
	case isIndexed(parts.encoding):
		err = d.addIndexed(into, f, parts.values, count)
	case parts.encoding == format.DeltaBinaryPacked:
		err = d.addDeltas(into, parts.values, count)
	case parts.encoding == format.RLE: // booleans, which are as levels of one bit
		runs, _ := cutRuns(parts.values)
		err = d.readLevels(runs, 1, count)
		into.data = append(into.data, d.levels...)
	case f.Type.V == format.Boolean:
		added := extend[byte](&into.data, count)
		for i := range added {
			added[i] = parts.values[i/8] >> (i % 8) & 1
		}
	default:
		into.data, err = appendPlain(into.data, into, f, s, parts.values, count)
	}
	return err
}

// readLevels puts so many in d.levels.
func (d *decoder) readLevels(runs []byte, highest byte, count int) (err error) {
	if highest == 0 {
		d.levels = appendRepeated(d.levels[:0], 0, count)
		return nil
	}
	encoding := levelEncoding(highest)
	if err := checkRuns(runs, encoding.BitWidth, count); err != nil {
		return err
	}
	if d.levels, err = encoding.DecodeLevels(d.levels, runs); err != nil {
		return err
	}
	if len(d.levels) < count {
		return errValueCount
	}
	d.levels = d.levels[:count] // the last run may be padded
	valid := 0
	for level := int(highest); level >= 0 && valid < count; level-- {
		valid += bytes.Count(d.levels, []byte{byte(level)})
	}
	if valid != count {
		return errors.New("a page has a level that its column cannot have")
	}
	return nil
}

func levelEncoding(highest byte) *rle.Encoding { return &rle.Encoding{BitWidth: bits.Len8(highest)} }

// appendPlain appends exactly count plain-encoded values to data. Text and bytes must end the heap of a vector.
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
	added, base := extend[uint32](&data, count), len(heap.heap)-len(values)
	var at, longest int
	for i := range added {
		added[i] = uint32(base + at)
		length := int(littleEndian.Uint32(values[at : at+offsetSize]))
		at += offsetSize + length
		longest = max(longest, length)
	}
	if at != len(values) {
		return nil, errValueCount
	}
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
	// The library makes a copy of runs that have no room behind them.
	d.runs = slices.Grow(append(d.runs[:0], encoded[1:]...), bitpack.PaddingInt32)
	if d.indexes, err = (&rle.Encoding{BitWidth: int(encoded[0])}).DecodeInt32(d.indexes, d.runs); err != nil {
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
