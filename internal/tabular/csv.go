package tabular

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// MaxRecordSize is the most bytes that one row may have.
const MaxRecordSize = 32 << 20

// maxCells leaves room beyond the columns for the empty cells of a spreadsheet's full width.
const maxCells = 1 << 15

// csvReader exists because encoding/csv cannot tell "" from nothing, rewrites
// line ends inside values, and does not take a lone carriage return for one.
type csvReader struct {
	text      *bufio.Reader
	source    *source
	delimiter byte
	// padded means that a space follows each delimiter.
	padded bool
	line   int

	buffer []byte
	ends   []int
	cells  []cell
}

// next returns io.EOF after the last record. The cells are valid until the next call.
func (r *csvReader) next() (record, error) {
	if _, err := r.text.Peek(1); err != nil {
		return record{}, err
	}
	r.line++
	start := r.line
	r.buffer, r.ends, r.cells = r.buffer[:0], r.ends[:0], r.cells[:0]
	if r.splitPlain() {
		return record{start, r.cells}, nil
	}
	for more := true; more; {
		if len(r.cells) > maxCells {
			return record{}, r.source.problemAt(start, "the row has more than %d values", maxCells).
				Hint("check the file's line ends, and --delimiter")
		}
		if r.padded && len(r.cells) > 0 {
			r.accept(' ')
		}
		kind := unquoted
		from := len(r.buffer)
		if !r.source.literalQuotes && r.accept('"') {
			kind = quoted
			if err := r.readQuoted(start); err != nil {
				return record{}, err
			}
			from = len(r.buffer)
		}
		var err error
		if more, err = r.readUnquoted(start); err != nil {
			return record{}, err
		}
		if kind == quoted {
			if len(bytes.TrimSpace(r.buffer[from:])) > 0 {
				return record{}, r.source.problemAt(r.line, "text follows the closing quote of a value").
					Hint(`write a quote inside a quoted value twice, as in "5"" nail"; or say --quoted=false if the file quotes no value`)
			}
			r.buffer = r.buffer[:from]
		} else if len(r.buffer) == from {
			kind = null
		}
		r.ends = append(r.ends, len(r.buffer))
		r.cells = append(r.cells, cell{kind: kind})
	}
	all := string(r.buffer)
	from := 0
	for i, end := range r.ends {
		r.cells[i].text = all[from:end]
		from = end
	}
	return record{start, r.cells}, nil
}

// splitPlain is the quick way through a line that is all in the buffer and has no quotes, as most are.
func (r *csvReader) splitPlain() bool {
	window, _ := r.text.Peek(r.text.Buffered())
	// A file without line feeds must not cost a search of the whole buffer for each row.
	end := bytes.IndexByte(window[:min(len(window), 4096)], '\n')
	if end < 0 || r.padded {
		return false
	}
	line := bytes.TrimSuffix(window[:end], []byte("\r"))
	if bytes.IndexByte(line, '"') >= 0 || bytes.IndexByte(line, '\r') >= 0 {
		return false
	}
	for text := range strings.SplitSeq(string(line), string(rune(r.delimiter))) {
		if text == "" {
			r.cells = append(r.cells, cell{})
		} else {
			r.cells = append(r.cells, cell{text: text, kind: unquoted})
		}
	}
	_, _ = r.text.Discard(end + 1)
	return true
}

func (r *csvReader) accept(b byte) bool {
	next, err := r.text.ReadByte()
	if err == nil && next != b {
		_ = r.text.UnreadByte()
	}
	return err == nil && next == b
}

// readUntil collects bytes up to the first of three, which it consumes and returns.
func (r *csvReader) readUntil(a, b, c byte, line int) (byte, error) {
	for len(r.buffer)+len(r.cells) <= MaxRecordSize {
		window, err := r.text.Peek(max(1, r.text.Buffered()))
		if err != nil {
			return 0, err
		}
		for i, found := range window {
			if found == a || found == b || found == c {
				r.buffer = append(r.buffer, window[:i]...)
				_, err = r.text.Discard(i + 1)
				return found, err
			}
		}
		r.buffer = append(r.buffer, window...)
		_, _ = r.text.Discard(len(window))
	}
	return 0, r.source.problemAt(line, "the row is longer than %d MiB", MaxRecordSize>>20).Hint("look for a quote that is never closed")
}

// readUnquoted reads to the end of a value, and reports whether another follows in the same row.
func (r *csvReader) readUnquoted(line int) (more bool, err error) {
	end, err := r.readUntil(r.delimiter, '\n', '\r', line)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if end == '\r' {
		r.accept('\n')
	}
	return end == r.delimiter, err
}

func (r *csvReader) readQuoted(line int) error {
	for {
		found, err := r.readUntil('"', '\n', '"', line)
		switch {
		case errors.Is(err, io.EOF):
			return r.source.problemAt(line, "a quote is never closed").
				Hint("check that the file is complete, or say --quoted=false if it quotes no value")
		case err != nil:
			return err
		case found == '\n':
			r.line++
		case !r.accept('"'):
			return nil
		}
		r.buffer = append(r.buffer, found)
	}
}

// skipLines passes over lines that need not be CSV.
func (r *csvReader) skipLines(n int) {
	for ; r.line < n; r.line++ {
		r.buffer = r.buffer[:0]
		end, err := r.readUntil('\n', '\r', '\n', r.line)
		if err != nil {
			return
		}
		if end == '\r' {
			r.accept('\n')
		}
	}
}

func (c cell) blank() bool { return strings.TrimSpace(c.text) == "" }

// filled counts the cells that hold something.
func (r record) filled() (n int) {
	for _, c := range r.cells {
		if !c.blank() {
			n++
		}
	}
	return n
}

func (r record) empty() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.blank() })
}

// splitsIntoRows reports whether each line of a row with tabs would be a whole row, if quotes were mere text.
func (r record) splitsIntoRows() bool {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = c.text
	}
	lines := strings.Split(strings.Join(texts, "\t"), "\n")
	hasOtherWidth := func(line string) bool { return strings.Count(line, "\t") != len(r.cells)-1 }
	return len(r.cells) > 1 && !slices.ContainsFunc(lines, hasOtherWidth)
}

func (r record) clone() record { return record{r.line, slices.Clone(r.cells)} }

// eachCSV visits the rows of data. It runs some rows behind the reader, to know a footer when it sees one.
func (t *Table) eachCSV(s *source, visit func(record) error) error {
	file, text, err := s.openText()
	if err != nil {
		return err
	}
	defer file.Close()
	reader := &csvReader{text: text, source: s, delimiter: s.layout.delimiter, padded: s.layout.padded}
	reader.skipLines(s.layout.skip)
	emit := func(r record) error {
		if err := s.checkRow(&r); err != nil {
			return err
		}
		return visit(r)
	}
	footer := 1
	if t.options.SkipFooter != nil {
		footer = *t.options.SkipFooter
	}
	var held []record
	rows := 0
	heading := s.layout.headingRows
	for {
		r, err := reader.next()
		switch {
		case errors.Is(err, io.EOF) && (t.options.SkipFooter != nil || rows == 0):
			return nil
		case errors.Is(err, io.EOF) && rows > 1 && isTotal(held[0]):
			return s.problemAt(held[0].line, "the last row looks like a total, not like data").
				Hint("leave it out with --skip-footer 1, or keep it with --skip-footer 0")
		case errors.Is(err, io.EOF):
			return emit(held[0])
		case err != nil:
			return err
		case r.empty():
		case t.options.Quoted == nil && reader.line > r.line && s.layout.delimiter == '\t' && r.splitsIntoRows():
			return s.problemAt(r.line, "a quote may open a value that goes on to line %d, or be part of the text", reader.line).
				Hint("say --quoted if values stand in quotes, or --quoted=false if each line is a row")
		case heading > 0:
			heading--
		default:
			rows++
			if len(held) < footer {
				held = append(held, r.clone())
				continue
			}
			if footer > 0 { // The reader gets the oldest row's cells to fill next.
				oldest := held[0]
				copy(held, held[1:])
				held[len(held)-1] = r
				r, reader.cells = oldest, oldest.cells
			}
			if err := emit(r); err != nil {
				return err
			}
		}
	}
}
