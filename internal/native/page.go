package native

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const plainDictionary = format.PlainDictionary //nolint:staticcheck // DuckDB still writes it

var protocol thrift.CompactProtocol

// readHeader returns the header with which a page starts, and its size.
func readHeader(page []byte) (header format.PageHeader, size int, err error) {
	reader := protocol.NewReaderFromBytes(page)
	err = thrift.NewDecoder(reader).Decode(&header)
	return header, reader.BytesRead(), err
}

// checkHeader refuses the kinds of page that [decoder] cannot read.
func checkHeader(f *field, header *format.PageHeader) error {
	if header.CompressedPageSize < 0 {
		return errors.New("a page has a negative size")
	}
	switch header.Type {
	case format.DictionaryPage:
		encoding := header.DictionaryPageHeader.V.Encoding
		if f.Type.V != format.Boolean && (encoding == format.Plain || encoding == plainDictionary) {
			return nil
		}
		return fmt.Errorf("a dictionary of %s has the encoding %s", f.Type.V, encoding)
	case format.DataPage:
		data := &header.DataPageHeader.V
		if data.DefinitionLevelEncoding == format.RLE && (data.Encoding == format.Plain || isIndexed(data.Encoding)) {
			return nil
		}
		return fmt.Errorf("a page has the encoding %s", data.Encoding)
	}
	return fmt.Errorf("a page is of the kind %s", header.Type)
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
