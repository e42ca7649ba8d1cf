package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

var levelEncoding = rle.Encoding{BitWidth: 1}

// decoder reads column chunks, and keeps its buffers from one to the next. Call it through [recovering].
type decoder struct {
	maxBytes int

	page, levels []byte
	indexes      []int32
	// The dictionary's entry i is dictionary[starts[i]:starts[i+1]].
	dictionary []byte
	starts     []int
}

// decode adds a chunk's values to a vector.
func (d *decoder) decode(into *vector, f *field, meta *format.ColumnMetaData, pages []byte) error {
	d.starts = d.starts[:0]
	before := len(into.levels)
	for len(pages) > 0 {
		header, start, err := readHeader(pages)
		if err != nil {
			return err
		}
		if err := checkHeader(f, &header); err != nil {
			return err
		}
		end := start + int(header.CompressedPageSize)
		if end > len(pages) {
			return errors.New("a page is longer than its column")
		}
		if int64(len(into.levels)-before)+int64(header.DataPageHeader.V.NumValues) > meta.NumValues {
			return errors.New("a column has more values than its footer says")
		}
		if err := d.decompress(meta, &header, pages[start:end]); err != nil {
			return err
		}
		if err := d.decodePage(into, f, &header); err != nil {
			return err
		}
		pages = pages[end:]
	}
	if int64(len(into.levels)-before) != meta.NumValues {
		return errors.New("a column has another number of values than its footer says")
	}
	return nil
}

// decompress puts a page's body in d.page.
func (d *decoder) decompress(meta *format.ColumnMetaData, header *format.PageHeader, body []byte) (err error) {
	if int(header.UncompressedPageSize) > d.maxBytes {
		return errors.New("a page is too large")
	}
	if d.page, err = codecs[meta.Codec].Decode(d.page[:0], body); err != nil {
		return err
	}
	if len(d.page) != int(header.UncompressedPageSize) {
		return errors.New("a page has another size than its header says")
	}
	return nil
}

func (d *decoder) decodePage(into *vector, f *field, header *format.PageHeader) error {
	if header.Type == format.DictionaryPage {
		return d.readDictionary(f, int(header.DictionaryPageHeader.V.NumValues))
	}
	data := &header.DataPageHeader.V
	page := slices.Clip(d.page)
	end := 4 + int(littleEndian.Uint32(page))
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
		return errors.New("a flat column has nested levels")
	}
	into.levels = append(into.levels, levels...)
	switch {
	case count == 0:
		return nil
	case isIndexed(data.Encoding):
		return d.addIndexed(into, page[end:], count)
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
		found = len(data)
		count *= f.width
	} else {
		for value := range f.values(slices.Clip(data)) {
			found++
			if f.text && !utf8.Valid(f.withoutLength(value)) {
				return errors.New("a text is not UTF-8")
			}
		}
	}
	if found != count {
		return errors.New("a page has another number of values than its header says")
	}
	return d.checkSize(into)
}

func (d *decoder) checkSize(v *vector) error {
	if len(v.data) > d.maxBytes {
		return errTooLarge
	}
	return nil
}

func (d *decoder) readDictionary(f *field, count int) error {
	if err := d.checkPlain(&vector{}, f, d.page, count); err != nil {
		return err
	}
	d.dictionary = append(d.dictionary[:0], d.page...)
	d.starts = append(d.starts[:0], 0)
	for value := range f.values(d.dictionary) {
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
	data, dictionary, starts := into.data, d.dictionary, d.starts
	for _, i := range slices.Clip(d.indexes)[:count] {
		data = append(data, dictionary[starts[i]:starts[i+1]]...)
		if len(data) > d.maxBytes {
			break
		}
	}
	into.data = data
	return d.checkSize(into)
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
