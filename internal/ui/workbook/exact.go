package workbook

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"
)

// The library changes two kinds of value: it cuts a number to 15 digits, and replaces a character that XML cannot hold with U+FFFD.
// So it is given stand-ins, and [sheetPart] puts the values in their place as the sheet is compressed.

// numberStandIn is the number's bits, as an integer, which the library writes in full.
func numberStandIn(number float64) uint64 { return math.Float64bits(number) }

// marker stands in for a character that is written as _xHHHH_. It is one byte that XML allows, and that no markup has.
const marker = '\x7f'

// escapes has the character that each marker stands for, in the order of the sheet.
type escapes struct{ marked []rune }

// escapeStart lacks the closing underscore, which the escape of a following character would supply.
var escapeStart = regexp.MustCompile(`^_x[[:xdigit:]]{4}`)

// mark returns the stand-in for a text.
func (e *escapes) mark(text string) string {
	var out strings.Builder
	copied := 0
	for i, r := range text {
		isControl := r < ' ' && r != '\t' && r != '\n' && r != '\r'
		looksEscaped := r == '_' && escapeStart.MatchString(text[i:])
		if !isControl && !looksEscaped && r != marker && r != 0xfffe && r != 0xffff {
			continue
		}
		e.marked = append(e.marked, r)
		out.WriteString(text[copied:i])
		out.WriteByte(marker)
		copied = i + len(string(r))
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

type archive struct {
	*zip.Writer
	escapes *escapes
}

func (e *escapes) newArchive(out io.Writer) excelize.ZipWriter {
	return archive{zip.NewWriter(out), e}
}

func (a archive) Create(name string) (io.Writer, error) {
	part, err := a.Writer.Create(name)
	if !strings.HasPrefix(name, "xl/worksheets/") {
		return part, err
	}
	return &sheetPart{out: part, escapes: a.escapes}, err
}

// sheetPart replaces the stand-ins in a sheet's XML.
type sheetPart struct {
	out     io.Writer
	escapes *escapes
	// pending follows the last ">" so far. The XML ends with one, and text has none.
	pending []byte
	// inValue means that the last tag was <v>.
	inValue bool
	done    []byte
}

func (s *sheetPart) Write(xml []byte) (int, error) {
	s.pending = append(s.pending, xml...)
	s.done = s.done[:0]
	rest := s.pending
	for end := bytes.IndexByte(rest, '>'); end >= 0; end = bytes.IndexByte(rest, '>') {
		s.replace(rest[:end+1])
		rest = rest[end+1:]
	}
	s.pending = append(s.pending[:0], rest...)
	_, err := s.out.Write(s.done)
	return len(xml), err
}

// replace takes a tag and the content before it.
func (s *sheetPart) replace(piece []byte) {
	const closing = "</v>"
	// A single digit is a boolean, or zero.
	if digits := len(piece) - len(closing); s.inValue && digits > 1 {
		bits, _ := strconv.ParseUint(string(piece[:digits]), 10, 64) // Every number is a stand-in.
		s.done = appendNumber(s.done, math.Float64frombits(bits))
		piece = piece[digits:]
	}
	s.inValue = string(piece) == "<v>"
	for {
		before, after, found := bytes.Cut(piece, []byte{marker})
		s.done = append(s.done, before...)
		if !found {
			return
		}
		s.done = fmt.Appendf(s.done, "_x%04X_", s.escapes.marked[0])
		s.escapes.marked = s.escapes.marked[1:]
		piece = after
	}
}

// appendNumber writes the fewest digits that give the same number back.
func appendNumber(out []byte, number float64) []byte {
	notation := byte('f')
	if size := math.Abs(number); size >= 1e15 || size != 0 && size < 1e-9 {
		notation = 'E'
	}
	return strconv.AppendFloat(out, number, notation, -1, 64)
}
