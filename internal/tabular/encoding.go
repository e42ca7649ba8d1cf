package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	bufferSize   = 256 << 10
	bom          = "\ufeff"
	encodingHint = "name the file's encoding with --encoding, such as windows-1252, windows-1250, utf-16le, shift_jis or gbk"
)

// findEncoding takes the names of the WHATWG Encoding Standard. UTF-8 needs no decoding, and keeps its mistakes for [source.checkText].
func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(strings.Replace(cmp.Or(name, "utf-8"), "latin-", "latin", 1))
	if err != nil {
		return nil, problem.Usage("unknown encoding %q", name).Hint(encodingHint)
	}
	if found == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return found, nil
}

// openText decodes the file as its byte order mark says, or else by its encoding.
func (s *source) openText() (io.Closer, *bufio.Reader, error) {
	file, err := os.Open(s.Path)
	if err != nil {
		return nil, nil, err
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(s.encoding.NewDecoder()))
	return file, bufio.NewReaderSize(decoded, bufferSize), nil
}

// readSample returns the start of the text, and whether that is all of it.
func (s *source) readSample() (sample string, whole bool, err error) {
	file, text, err := s.openText()
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(text, 4*bufferSize))
	return string(start), len(start) < 4*bufferSize, err
}

// checkText finds the first bytes that are no text in the file's encoding.
func (s *source) checkText(ctx context.Context) error {
	decoded, err := s.isDecoded()
	if err != nil {
		return err
	}
	file, text, err := s.openText()
	if err != nil {
		return err
	}
	defer file.Close()
	line := 1
	return eachChunk(ctx, text, func(chunk []byte) error {
		// UTF-16 without a BOM passes for UTF-8, with a NUL beside each letter.
		if first, _, _ := bytes.Cut(chunk, []byte("\n")); line == 1 && bytes.IndexByte(first, 0) >= 0 {
			return problem.New("%s is binary, or text in UTF-16 or UTF-32", s.Name).
				Hint("export it as CSV, JSON or Parquet, or " + encodingHint)
		}
		if bad := firstInvalid(chunk, decoded); bad >= 0 {
			badLine := line + bytes.Count(chunk[:bad], []byte("\n"))
			return s.problemAt(badLine, "this is not valid %s", s.textKind(decoded)).Hint(encodingHint)
		}
		line += bytes.Count(chunk, []byte("\n"))
		return nil
	})
}

func (s *source) textKind(decoded bool) string {
	if decoded {
		return "text in the file's encoding"
	}
	return "UTF-8 text"
}

// isDecoded reports whether the text differs from the file's bytes by more than a UTF-8 BOM.
func (s *source) isDecoded() (bool, error) {
	file, err := os.Open(s.Path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(bom))))
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	return isUTF16 || s.encoding != encoding.Nop && string(start) != bom, err
}

// firstInvalid returns an offset, or -1. A decoder puts U+FFFD for bytes that it does not know, while UTF-8 may hold that character.
func firstInvalid(chunk []byte, decoded bool) int {
	if decoded {
		return bytes.IndexRune(chunk, utf8.RuneError)
	}
	if utf8.Valid(chunk) {
		return -1
	}
	_, valid, _ := encoding.UTF8Validator.Transform(make([]byte, len(chunk)), chunk, true)
	return valid
}

// eachChunk never splits a UTF-8 character between two chunks.
func eachChunk(ctx context.Context, r io.Reader, visit func([]byte) error) error {
	text := bufio.NewReaderSize(r, bufferSize)
	for ctx.Err() == nil {
		chunk, err := text.Peek(bufferSize)
		if errors.Is(err, io.EOF) {
			return visit(chunk)
		}
		if err != nil {
			return err
		}
		end := len(chunk) - 1
		for end > len(chunk)-utf8.UTFMax && !utf8.RuneStart(chunk[end]) {
			end--
		}
		if err := visit(chunk[:end]); err != nil {
			return err
		}
		_, _ = text.Discard(end)
	}
	return ctx.Err()
}
