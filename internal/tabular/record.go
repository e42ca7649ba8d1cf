package tabular

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxRecordSize is the most bytes that one row may have.
const maxRecordSize = 32 << 20

// longestRegular is the most bytes of a row that DuckDB is to read in place.
const longestRegular = 1 << 20

type cellKind uint8

const (
	null cellKind = iota
	// The values of CSV may be of any type.
	unquoted
	quoted
	// The others have a type of their own. A jsonString may still be a date, as JSON has no other way to write one.
	jsonString
	sheetText
	scalar
	nested
)

type cell struct {
	text string
	json string
	kind cellKind
	// onlyDigits is set where the splitter has seen that in passing.
	onlyDigits bool
}

// startsWithASCII is false of a space too.
func (c *cell) startsWithASCII() bool {
	return c.text != "" && ' ' < c.text[0] && c.text[0] < utf8.RuneSelf
}

func (c *cell) blank() bool { return !c.startsWithASCII() && strings.TrimSpace(c.text) == "" }

// record is one row. Its cells are by position in the file's fields, and may be fewer.
type record struct {
	line  int
	text  string
	cells []cell
	fault Fault
	// doubtful means that the fault leaves open where the row ends, and so what the next rows are.
	doubtful bool
	// irregular means that DuckDB's reader may see another row here.
	irregular bool
	// isOneLine is set where the splitter has seen that the text has one line feed, at its end.
	isOneLine bool
	// isOrdinary means that the text has no backslash, and no brace before a capital.
	isOrdinary bool
	// These are as in [contents].
	hasLineEnds, hasMisleadingQuote bool
}

func (r *record) bad() bool { return r.fault.Reason != "" }

// newCell adds a null one, to be filled in place. Copying a whole cell there took a quarter of a scan.
func (r *record) newCell() *cell {
	r.cells = slices.Grow(r.cells, 1)[:len(r.cells)+1]
	c := &r.cells[len(r.cells)-1]
	c.text, c.json, c.kind, c.onlyDigits = "", "", null, false
	return c
}

// filled counts the cells that hold something.
func (r *record) filled() (n int) {
	for _, c := range r.cells {
		if !c.blank() {
			n++
		}
	}
	return n
}

func hasValue(cells []cell) bool { return firstValue(cells) != "" }

// firstValue is the text of the first cell that is not blank.
func firstValue(cells []cell) string {
	for i := range cells {
		if !cells[i].blank() {
			return cells[i].text
		}
	}
	return ""
}

// A splitter fills in the record that a text starts with, and returns its size. It returns 0 if it needs more text.
type splitter func(text string, atEOF bool, r *record) int

// eachRecord visits a text's records, and counts its lines. A record's cells are valid until the visit ends.
func (s *source) eachRecord(ctx context.Context, from io.Reader, split splitter, visit func(*record) error) error {
	buffer := make([]byte, 64<<10)
	var r record
	var text string
	s.lines = 0
	for atEOF := false; !atEOF; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// A long row doubles the text, so that it is not split again for every chunk.
		if len(text) > len(buffer) {
			buffer = make([]byte, len(text))
		}
		n, err := io.ReadFull(from, buffer)
		atEOF = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !atEOF {
			return err
		}
		if text, err = s.splitChunk(text+string(buffer[:n]), atEOF, split, &r, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) splitChunk(text string, atEOF bool, split splitter, r *record, visit func(*record) error) (rest string, err error) {
	// One look at the whole chunk spares most rows their own.
	mayBeInvalid := s.checkText(text[:strings.LastIndexByte(text, '\n')+1], 0) != nil
	isOrdinary := strings.IndexByte(text, '\\') < 0 && !mayHaveBraces(text)
	for text != "" {
		*r = record{line: s.lines + 1, cells: r.cells[:0], isOrdinary: isOrdinary}
		size := split(text, atEOF, r)
		if size > maxRecordSize || (size == 0 && len(text) > maxRecordSize) {
			return "", s.problemAt(r.line, "the row is longer than %d MiB", maxRecordSize>>20).
				Hint("look for a quote that is never closed; JSON must be an array of objects, or one object a line")
		}
		if size == 0 {
			break
		}
		r.text, text = text[:size], text[size:]
		r.irregular = r.irregular || size > longestRegular
		if mayBeInvalid || r.text[size-1] != '\n' {
			if err := s.checkText(r.text, s.lines+1); err != nil {
				return "", err
			}
		}
		if r.isOneLine || (s.layout != nil && r.text[size-1] == '\r') {
			s.lines++
		}
		if !r.isOneLine {
			s.lines += strings.Count(r.text, "\n")
		}
		if err := visit(r); err != nil {
			return "", err
		}
	}
	return text, nil
}

// nextLine returns where the line after that of an offset starts. A lone carriage return ends a line.
func nextLine(text string, from int) int {
	end := from
	for end < len(text) && text[end] != '\n' && text[end] != '\r' {
		end = nextSpecial(text, end+1, '"')
	}
	if strings.HasPrefix(text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(text))
}
