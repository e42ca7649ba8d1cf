package native

import (
	"errors"
	"fmt"
	"iter"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const plainDictionary = format.PlainDictionary //nolint:staticcheck // DuckDB still writes it

// maxHeaderSize is how much is read to get a page's header alone.
const maxHeaderSize = 4096

var (
	protocol thrift.CompactProtocol

	errPageTooLong = errors.New("a page is longer than its column")
)

// page is a part of a chunk, as it is stored.
type page struct {
	format.PageHeader
	header, body []byte
}

func (p *page) isDictionary() bool { return p.Type == format.DictionaryPage }

// entries counts a data page's values and NULLs.
func (p *page) entries() int {
	if p.Type == format.DataPageV2 {
		return int(p.DataPageHeaderV2.V.NumValues)
	}
	return int(p.DataPageHeader.V.NumValues)
}

// encoding is that of its values.
func (p *page) encoding() format.Encoding {
	switch p.Type {
	case format.DictionaryPage:
		return p.DictionaryPageHeader.V.Encoding
	case format.DataPageV2:
		return p.DataPageHeaderV2.V.Encoding
	}
	return p.DataPageHeader.V.Encoding
}

// pageReader reads one page after another. Each lasts until the next is read.
type pageReader struct {
	page    page
	bytes   thrift.BytesReader
	decoder *thrift.Decoder
}

// readHeader returns a page without its body.
func (r *pageReader) readHeader(start []byte) (*page, error) {
	if r.decoder == nil {
		r.bytes = protocol.NewReaderFromBytes(nil)
		r.decoder = thrift.NewDecoder(r.bytes)
	}
	p := &r.page
	*p = page{}
	r.bytes.ResetBytes(start)
	if err := r.decoder.Decode(&p.PageHeader); err != nil {
		return p, err
	}
	if p.CompressedPageSize < 0 {
		return p, errors.New("a page has a negative size")
	}
	p.header = start[:r.bytes.BytesRead()]
	return p, nil
}

func (r *pageReader) eachPage(pages []byte) iter.Seq2[*page, error] {
	return func(yield func(*page, error) bool) {
		for len(pages) > 0 {
			p, err := r.readHeader(pages)
			end := len(p.header) + int(p.CompressedPageSize)
			if err == nil && end > len(pages) {
				err = errPageTooLong
			}
			if err != nil {
				yield(p, err)
				return
			}
			p.body, pages = pages[len(p.header):end], pages[end:]
			if !yield(p, nil) {
				return
			}
		}
	}
}

// check refuses the kinds of page that [decoder] cannot read.
func (p *page) check(f *field, s *storage) error {
	encoding, known := p.encoding(), false
	switch data := &p.DataPageHeader.V; p.Type {
	case format.DictionaryPage:
		known = f.Type.V != format.Boolean && (encoding == format.Plain || encoding == plainDictionary)
	case format.DataPage:
		definitions := len(s.definitions) == 1 || data.DefinitionLevelEncoding == format.RLE
		repetitions := f.maxRepetition == 0 || data.RepetitionLevelEncoding == format.RLE
		known = definitions && repetitions && f.decodes(s, encoding)
	case format.DataPageV2:
		known = f.decodes(s, encoding)
	}
	if !known {
		return fmt.Errorf("a page of %s is of the kind %s, with the encoding %s", f.Type.V, p.Type, encoding)
	}
	return nil
}

func (f *field) decodes(s *storage, encoding format.Encoding) bool {
	if encoding == format.DeltaBinaryPacked {
		return f.FieldID == RowIDField && s.widen == nil
	}
	if f.Type.V == format.Boolean {
		return encoding == format.Plain || encoding == format.RLE
	}
	return encoding == format.Plain || isIndexed(encoding)
}

func isIndexed(encoding format.Encoding) bool {
	return encoding == plainDictionary || encoding == format.RLEDictionary
}

// recovering turns a panic into an error. A damaged page may cause one, here or in the library.
func recovering(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page cannot be decoded: %v", cause)
		}
	}()
	return work()
}
