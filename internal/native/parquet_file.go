package native

import (
	"crypto/cipher"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/footer"
)

const (
	plainMagic, encryptedMagic = "PAR1", "PARE"
	trailerSize                = 8 // the footer's length and the magic
	// tailSize is how much of a file's end is read at once, in the hope that it has the footer.
	tailSize = 8 << 10
)

// parquetFile reads one file after another, and keeps its buffers from one to the next.
type parquetFile struct {
	maxBytes int

	file *os.File
	part []byte

	// The rest is set by readFooter.
	size    int64
	footers format.FooterDecoder
	meta    *format.FileMetaData
	cipher  cipher.AEAD
}

// open is followed by close.
func (p *parquetFile) open(path string) (err error) {
	// The flag means nothing to a file, and spares the four calls by which Go would set and clear it.
	p.file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err
}

func (p *parquetFile) close() { _ = p.file.Close() } // it was only read

func (p *parquetFile) readFooter(key string) (err error) {
	if p.size, err = p.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	length := min(p.size, tailSize)
	tail, err := p.read(p.size-length, length)
	if err != nil {
		return err
	}
	if magic := magicFor(key); length < trailerSize || string(tail[len(tail)-len(magic):]) != magic {
		return errors.New("a file is not Parquet, or not encrypted as the catalog says")
	}
	footerSize, encoded := int64(littleEndian.Uint32(tail[length-trailerSize:])), tail[:length-trailerSize]
	if before := int64(len(encoded)) - footerSize; before >= 0 {
		encoded = encoded[before:]
	} else if encoded, err = p.read(p.size-trailerSize-footerSize, footerSize); err != nil {
		return err
	}
	if p.cipher, encoded, err = footer.Decrypt(encoded, key); err != nil {
		return err
	}
	p.meta, _, err = p.footers.Decode(encoded)
	return err
}

func magicFor(key string) string {
	if key == "" {
		return plainMagic
	}
	return encryptedMagic
}

var errOutsideFile = errors.New("a part of a file is too large, or lies outside it")

// read returns bytes that last until the next are read.
func (p *parquetFile) read(offset, length int64) (_ []byte, err error) {
	p.part, err = p.appendPart(p.part[:0], offset, length)
	return slices.Clip(p.part), err
}

func (p *parquetFile) appendPart(to []byte, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > int64(p.maxBytes) {
		return to, errOutsideFile
	}
	_, err := p.file.ReadAt(extend[byte](&to, int(length)), offset)
	if errors.Is(err, io.EOF) {
		err = errOutsideFile
	}
	return to, err
}

// hasKnownWriter reports whether the footer lists all of the pages' encodings, and whether chunks and Bloom filters may be copied.
func (p *parquetFile) hasKnownWriter() bool {
	return strings.HasPrefix(p.meta.CreatedBy, "DuckDB ") || p.meta.CreatedBy == createdBy
}

func startOf(meta *format.ColumnMetaData) int64 {
	if meta.DictionaryPageOffset > 0 {
		return min(meta.DictionaryPageOffset, meta.DataPageOffset)
	}
	return meta.DataPageOffset
}
