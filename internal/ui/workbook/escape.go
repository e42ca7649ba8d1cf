package workbook

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"
)

// escapes writes as _xHHHH_ the characters that XML cannot hold, and the underscore of text that looks like such an escape.
//
// The library would replace the former with U+FFFD, and it escapes any escape that it is given.
// So it is given a marker in the place of each, which becomes the escape as the sheet is compressed.
type escapes struct {
	// marked has the character that each marker stands for, in the order of the sheet.
	marked []rune
}

// marker is one byte that XML allows, and that no markup has.
const marker = '\x7f'

// Without the closing underscore, which the escape of a following character would supply.
var escapeStart = regexp.MustCompile(`^_x[[:xdigit:]]{4}`)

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
	return sheetPart{part, a.escapes}, err
}

type sheetPart struct {
	out     io.Writer
	escapes *escapes
}

func (s sheetPart) Write(xml []byte) (int, error) {
	for rest := xml; ; {
		before, after, found := bytes.Cut(rest, []byte{marker})
		if _, err := s.out.Write(before); err != nil {
			return 0, err
		}
		if !found {
			return len(xml), nil
		}
		if _, err := fmt.Fprintf(s.out, "_x%04X_", s.escapes.marked[0]); err != nil {
			return 0, err
		}
		s.escapes.marked = s.escapes.marked[1:]
		rest = after
	}
}
