package tabular

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// JSON is split here, since DuckDB's reader drops unknown keys and the digits of long numbers without a word.

// maxNesting is how deep a row's arrays and objects may lie.
const maxNesting = 200

var endsEarly = Fault{"the JSON ends too early", "check that the file is complete"}

// jsonSplitter yields the values of an array, or of a file of one value after another.
type jsonSplitter struct {
	begun, inArray bool
	// last is the last token in the array: '[', ',', or '{' for any value.
	last   byte
	source *source
	// positions has the field of each key met so far.
	positions map[string]int
	// isRow is false of a record that lies between two rows.
	isRow bool
	// members are those of the last row, as the next mostly has them too.
	members []member
}

func (j *jsonSplitter) split(text string, atEOF bool, r *record) int {
	j.isRow = false
	if spaces := skipSpace(text, 0); spaces > 0 {
		return spaces
	}
	if strings.HasPrefix(text, bom) { // where files were joined
		j.source.irregular = true
		return len(bom)
	}
	first := text[0]
	opens := !j.begun && first == '['
	j.begun = true
	switch {
	case opens, j.inArray && first == ',' && j.last == '{':
		j.inArray, j.last = true, first
		return 1
	case j.inArray && first == ']' && j.last != ',':
		j.inArray = false
		return 1
	case j.inArray && j.last == '{':
		r.fault = invalidJSON("a comma is missing between two rows")
		return 1
	}
	// The decoder limits the depth of a longer row.
	const longestQuick = 64 << 10
	if !j.inArray {
		end := strings.IndexByte(text[:min(len(text), longestQuick)], '\n')
		if end > 0 && j.fill(r, text[:end]) {
			r.isOneLine = true
			return end + 1
		}
	}
	*r = record{line: r.line, cells: r.cells[:0]}
	return j.decode(text, atEOF, r)
}

func invalidJSON(cause any) Fault {
	return Fault{fmt.Sprint("this is not valid JSON: ", cause), "mend the file; JSON has no comments, NaN or trailing commas"}
}

func (j *jsonSplitter) decode(text string, atEOF bool, r *record) int {
	var value json.RawMessage
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	syntax, isInvalid := errors.AsType[*json.SyntaxError](err)
	// Outside an array, a bad row ends where a line starts with a brace.
	next := 0
	if err != nil && !j.inArray {
		next = strings.Index(text, "\n{") + 1
	}
	switch {
	case err == nil && (len(value) < len(text) || atEOF):
		object, after := text[:len(value)], skipSpace(text, len(value))
		if !j.fill(r, object) {
			r.fault = Fault{"a row must be an object, not " + Excerpt(object), "load an array of objects, or one object a line"}
		}
		j.isRow, j.last = true, '{'
		endsLine := strings.Contains(text[len(value):after], "\n") || (after == len(text) && atEOF)
		r.irregular = strings.Contains(object, "\n") || !endsLine
		return len(value)
	case isInvalid && j.inArray:
		r.line += strings.Count(text[:syntax.Offset-1], "\n")
		r.fault = invalidJSON(err)
		return 1
	case !atEOF && (!isInvalid || next == 0):
		return 0
	case isInvalid && (next == 0 || int(syntax.Offset) < next):
		r.fault = invalidJSON(err)
	default:
		r.fault = endsEarly
	}
	if next == 0 {
		return len(text)
	}
	return next
}

func (s *source) eachInJSON(ctx context.Context, text io.Reader, visit func(*record) error) error {
	splitter := jsonSplitter{source: s, positions: map[string]int{}}
	err := s.eachRecord(ctx, text, splitter.split, func(r *record) error {
		switch {
		case splitter.isRow:
		case !r.bad():
			return nil
		case splitter.inArray:
			return s.faultAt(r.line, r.fault)
		}
		if len(s.fields) > maxColumns {
			return errTooManyColumns()
		}
		return visit(r)
	})
	if err == nil && splitter.inArray {
		return s.faultAt(s.lines+1, endsEarly)
	}
	return err
}
