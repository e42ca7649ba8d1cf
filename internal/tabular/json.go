package tabular

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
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
}

func (j *jsonSplitter) split(text string, atEOF bool, r *record) int {
	j.isRow = false
	if spaces := skipSpace(text, 0); spaces > 0 {
		return spaces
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

// fill puts each member of an object at the position of its field. It reports whether the text is a valid object.
func (j *jsonSplitter) fill(r *record, object string) bool {
	s, i, end := j.source, -1, invalid
	if object[0] == '{' {
		end = eachMember(object, 0, func(quotedKey string, at int) int {
			i++ // Most rows have their keys in one order.
			if i >= len(s.fields) || s.fields[i].quotedKey != quotedKey {
				i = s.position(quotedKey, j.positions)
			}
			var end int
			if s.provisional {
				end = s.fields[i].jsonSchema.add(object, at, 0)
			} else {
				end = valueEnd(object, at)
			}
			if end != invalid {
				r.setMember(i, s.fields[i], quotedKey, object[at:end])
			}
			return end
		})
	}
	j.isRow = end != invalid && skipSpace(object, end) == len(object)
	if j.isRow && !r.bad() {
		r.fault = unloadable(object)
	}
	return j.isRow
}

func (r *record) setMember(position int, f *field, quotedKey, value string) {
	for len(r.cells) <= position {
		r.newCell()
	}
	switch c := &r.cells[position]; {
	case f.name == "":
		r.fault = Fault{"a key is empty", "give it a name"}
	case c.json != "":
		r.fault = Fault{"the key " + Excerpt(unquote(quotedKey)) + " is there twice", "rename one; the case of a name does not count"}
	default:
		c.setJSON(value)
	}
}

func (s *source) position(quotedKey string, positions map[string]int) int {
	if i, known := positions[quotedKey]; known {
		return i
	}
	quotedKey = strings.Clone(quotedKey)
	key := unquote(quotedKey)
	name := strings.TrimSpace(key)
	i := 0
	for i < len(s.fields) && !engine.SameName(s.fields[i].name, name) {
		i++
	}
	if i == len(s.fields) {
		s.fields = append(s.fields, &field{name: name, key: key, quotedKey: quotedKey})
	}
	s.irregular = s.irregular || s.fields[i].key != key
	positions[quotedKey] = i
	return i
}

var (
	surrogate     = regexp.MustCompile(`(?i)^\\ud[89a-f]`)
	surrogatePair = regexp.MustCompile(`(?i)^\\ud[89ab]..\\ud[c-f]`)
)

// unloadable says why a valid value cannot be loaded as it is, if it cannot.
func unloadable(value string) Fault {
	mayBeDeep := len(value) > 2*maxNesting && strings.Count(value, "{")+strings.Count(value, "[") > maxNesting
	if !mayBeDeep && strings.IndexByte(value, '\\') < 0 {
		return Fault{}
	}
	depth, inString := 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case b == '"':
			inString = !inString
		case b == '\\' && value[i+1] == 'u' && value[i+2]|' ' == 'd' && surrogate.MatchString(value[i:i+6]):
			if !surrogatePair.MatchString(value[i:min(i+12, len(value))]) {
				return Fault{value[i:i+6] + " is half of a character", "mend the row"}
			}
			i += 11
		case b == '\\':
			i++
		case !inString && (b == '{' || b == '['):
			depth++
		case !inString && (b == '}' || b == ']'):
			depth--
		}
		if depth > maxNesting {
			return Fault{fmt.Sprintf("the row is nested more than %d deep", maxNesting), "mend the row"}
		}
	}
	return Fault{}
}

func (c *cell) setJSON(value string) {
	c.text, c.json, c.kind = value, value, scalar
	switch value[0] {
	case 'n':
		c.text, c.kind = "", null
	case '"':
		c.text, c.kind = unquote(value), jsonString
	case '{', '[':
		c.kind = nested
	}
}
