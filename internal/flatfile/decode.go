package flatfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const plainDictionary = format.PlainDictionary //nolint:staticcheck // DuckDB still writes it

var (
	protocol      thrift.CompactProtocol
	levelEncoding = rle.Encoding{BitWidth: 1}
)

// decoder reads column chunks, and keeps its buffers from one to the next. A
// damaged page may make it or the library panic, which [guarded] turns into an error.
type decoder struct {
	mostBytes int

	page, levels []byte
	indexes      []int32
	// The dictionary's entry i is words[starts[i]:starts[i+1]].
	words  []byte
	starts []int
}

// decode adds a chunk's values to a vector.
func (d *decoder) decode(into *vector, f *field, meta *format.ColumnMetaData, pages []byte) error {
	codec := codecs[meta.Codec]
	if codec == nil {
		return unsuited("a column is compressed with %s", meta.Codec)
	}
	d.starts = d.starts[:0]
	before := len(into.present)
	for len(pages) > 0 {
		var header format.PageHeader
		reader := protocol.NewReaderFromBytes(pages)
		if err := thrift.NewDecoder(reader).Decode(&header); err != nil {
			return err
		}
		start := reader.BytesRead()
		end := start + int(header.CompressedPageSize)
		if end > len(pages) || int(header.UncompressedPageSize) > d.mostBytes {
			return unsuited("a page is too large")
		}
		if int64(len(into.present)-before)+int64(header.DataPageHeader.V.NumValues) > meta.NumValues {
			return unsuited("a column has more values than its footer says")
		}
		var err error
		if d.page, err = codec.Decode(d.page[:0], pages[start:end]); err != nil {
			return err
		}
		if err := d.decodePage(into, f, &header); err != nil {
			return err
		}
		pages = pages[end:]
	}
	if int64(len(into.present)-before) != meta.NumValues {
		return unsuited("a column has another number of values than its footer says")
	}
	return nil
}

func (d *decoder) decodePage(into *vector, f *field, header *format.PageHeader) error {
	dictionary, data := header.DictionaryPageHeader.V, &header.DataPageHeader.V
	switch {
	case len(d.page) != int(header.UncompressedPageSize):
		return unsuited("a page has another size than its header says")
	case header.Type == format.DictionaryPage && (dictionary.Encoding == format.Plain || dictionary.Encoding == plainDictionary):
		return d.readDictionary(f, int(dictionary.NumValues))
	case header.Type != format.DataPage || data.DefinitionLevelEncoding != format.RLE:
		return unsuited("a page is of the kind %s", header.Type)
	}
	page := slices.Clip(d.page)
	end := 4 + int(little.Uint32(page))
	err := checkRuns(page[4:end], levelEncoding.BitWidth, int(data.NumValues))
	if err != nil {
		return err
	}
	if d.levels, err = levelEncoding.DecodeLevels(d.levels, page[4:end]); err != nil {
		return err
	}
	levels := slices.Clip(d.levels)[:data.NumValues] // the last run may be padded
	count := bytes.Count(levels, []byte{1})
	if count+bytes.Count(levels, []byte{0}) != len(levels) {
		return unsuited("a flat column has nested levels")
	}
	into.present = append(into.present, levels...)
	switch {
	case count == 0:
		return nil
	case data.Encoding == plainDictionary || data.Encoding == format.RLEDictionary:
		return d.addIndexed(into, page[end:], count)
	case data.Encoding != format.Plain:
		return unsuited("a page has the encoding %s", data.Encoding)
	case f.Type.V == format.Boolean:
		for i := range count {
			into.data = append(into.data, page[end+i/8]>>(i%8)&1)
		}
		return nil
	}
	into.data = append(into.data, page[end:]...)
	return d.checkPlain(into, f, page[end:], count)
}

// checkPlain checks that data is exactly count values, which were added to a vector.
func (d *decoder) checkPlain(into *vector, f *field, data []byte, count int) error {
	found := 0
	if f.width > 0 {
		found, count = len(data), count*f.width
	} else {
		for value := range f.values(slices.Clip(data)) {
			if found++; f.text && !utf8.Valid(f.bare(value)) {
				return unsuited("a text is not UTF-8")
			}
		}
	}
	if found != count {
		return unsuited("a page has another number of values than its header says")
	}
	return d.checkSize(into)
}

func (d *decoder) checkSize(v *vector) error {
	if len(v.data) > d.mostBytes {
		return unsuited("a column's values are too large to hold")
	}
	return nil
}

func (d *decoder) readDictionary(f *field, count int) error {
	if f.Type.V == format.Boolean {
		return unsuited("booleans have a dictionary")
	}
	if err := d.checkPlain(&vector{}, f, d.page, count); err != nil {
		return err
	}
	d.words, d.starts = append(d.words[:0], d.page...), append(d.starts[:0], 0)
	for value := range f.values(d.words) {
		d.starts = append(d.starts, d.starts[len(d.starts)-1]+len(value))
	}
	return nil
}

func (d *decoder) addIndexed(into *vector, encoded []byte, count int) error {
	err := checkRuns(encoded[1:], int(encoded[0]), count)
	if err != nil {
		return err
	}
	if d.indexes, err = (&rle.Encoding{BitWidth: int(encoded[0])}).DecodeInt32(d.indexes, encoded[1:]); err != nil {
		return err
	}
	data, words, starts := into.data, d.words, d.starts
	for _, i := range slices.Clip(d.indexes)[:count] {
		if data = append(data, words[starts[i]:starts[i+1]]...); len(data) > d.mostBytes {
			break
		}
	}
	into.data = data
	return d.checkSize(into)
}

// checkRuns refuses runs of far more than count values, since the library makes room for whatever they claim.
func checkRuns(runs []byte, width, count int) error {
	const mostPadding = 4096 // DuckDB fills its last run up to 256 values
	for left := uint64(max(count, 0) + mostPadding); len(runs) > 0; {
		header, size := binary.Uvarint(runs)
		values, length := min(header>>1, left+1), (width+7)/8
		if packed := header&1 == 1; packed {
			values, length = 8*values, int(values)*width
		}
		if size <= 0 || values == 0 || values > left || size+length > len(runs) {
			return unsuited("a page has a run that does not fit it")
		}
		runs, left = runs[size+length:], left-values
	}
	return nil
}

// guarded makes any failure to decode an [ErrUnsuited].
func guarded(work func() error) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = unsuited("a file is damaged: %v", failure)
		}
	}()
	if err = work(); err != nil && !errors.Is(err, ErrUnsuited) {
		err = unsuited("%v", err)
	}
	return err
}
