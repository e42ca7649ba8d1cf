package tabular

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
)

const (
	jsonSpace = " \t\r\n"
	// maxNesting is how deep a row's arrays and objects may lie.
	maxNesting = 200
	readAhead  = 2 * MaxRecordSize
)

// looksLikeJSON is not fooled by a header such as [id],[name].
var looksLikeJSON = regexp.MustCompile(`^(\{\s*["}]|\[\s*[{\]])`).MatchString

// jsonReader yields the objects of an array, or of a file of one object after another.
type jsonReader struct {
	source  *source
	decoder *json.Decoder
	// limit keeps the decoder from holding more than a row may have.
	limit *io.LimitedReader
	// lineCounter is the same text again, read only as far as lines have been counted.
	lineCounter *bufio.Reader
	counted     int64
	line        int
}

func (r *jsonReader) lineAt(offset int64) int {
	for r.counted < offset {
		chunk, _ := r.lineCounter.Peek(int(min(offset-r.counted, bufferSize)))
		if len(chunk) == 0 {
			break
		}
		r.line += bytes.Count(chunk, []byte("\n"))
		r.counted += int64(len(chunk))
		_, _ = r.lineCounter.Discard(len(chunk))
	}
	return r.line
}

// explain finds the line of a syntax error. The decoder's own offset does not count what its tokens took.
func (r *jsonReader) explain(err error) error {
	rest, _ := io.ReadAll(r.decoder.Buffered())
	offset := r.decoder.InputOffset() + int64(len(rest)-len(bytes.TrimLeft(rest, jsonSpace)))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return r.source.problemAt(r.lineAt(offset), "the JSON ends too early").Hint("check that the file is complete")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(rest)).Decode(new(any))); ok {
		offset = r.decoder.InputOffset() + syntax.Offset - 1
	}
	return r.source.problemAt(r.lineAt(offset), "this is not valid JSON: %v", err).
		Hint("mend the file; JSON has no comments, NaN or trailing commas")
}

func (r *jsonReader) each(inArray bool, visit func(object string, line int) error) error {
	var raw json.RawMessage
	for r.decoder.More() {
		err := r.decoder.Decode(&raw)
		if r.limit.N == 0 || len(raw) > MaxRecordSize {
			return r.source.problemAt(r.lineAt(r.decoder.InputOffset()), "the row is longer than %d MiB", MaxRecordSize>>20).
				Hint("load an array of objects, or one object a line")
		}
		if err != nil {
			return r.explain(err)
		}
		r.limit.N = readAhead
		line := r.lineAt(r.decoder.InputOffset() - int64(len(raw)))
		if raw[0] != '{' {
			return r.source.problemAt(line, "a row must be an object, not %s", Excerpt(string(raw))).
				Hint("load an array of objects, or one object a line")
		}
		if why := whyUnloadable(raw); why != "" {
			return r.source.problemAt(line, "%s", why).Hint("mend the row")
		}
		if err := visit(string(raw), line); err != nil {
			return err
		}
	}
	if r.limit.N == 0 {
		return r.source.problemAt(r.lineAt(r.decoder.InputOffset()), "more than %d MiB of spaces follow", MaxRecordSize>>20).
			Hint("mend the file")
	}
	_, err := r.decoder.Token()
	if inArray && err == nil {
		return r.each(false, visit)
	}
	if inArray || !errors.Is(err, io.EOF) {
		return r.explain(err)
	}
	return nil
}

// whyUnloadable says why a valid value cannot be loaded as it is, or returns "".
func whyUnloadable(raw []byte) string {
	depth, inString := 0, false
	for i := 0; i < len(raw); i++ {
		switch b := raw[i]; {
		case b == '"':
			inString = !inString
		case b == '\\' && raw[i+1] == 'u' && surrogate.Match(raw[i:i+6]):
			if !surrogatePair.Match(raw[i:min(i+12, len(raw))]) {
				return fmt.Sprintf("%s is half of a character", raw[i:i+6])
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
			return fmt.Sprintf("the row is nested more than %d deep", maxNesting)
		}
	}
	return ""
}

var (
	surrogate     = regexp.MustCompile(`(?i)^\\ud[89a-f]`)
	surrogatePair = regexp.MustCompile(`(?i)^\\ud[89ab]..\\ud[c-f]`)
)

func (t *Table) eachJSON(s *source, visit func(record) error) error {
	file, text, err := s.openText()
	if err != nil {
		return err
	}
	defer file.Close()
	again, lineCounter, err := s.openText()
	if err != nil {
		return err
	}
	defer again.Close()
	start, _ := text.Peek(bufferSize)
	inArray := bytes.HasPrefix(bytes.TrimLeft(start, jsonSpace), []byte("["))
	limit := &io.LimitedReader{R: text, N: readAhead}
	reader := &jsonReader{source: s, decoder: json.NewDecoder(limit), limit: limit, lineCounter: lineCounter, line: 1}
	if inArray {
		_, _ = reader.decoder.Token()
	}
	positions := map[string]int{}
	var cells []cell
	return reader.each(inArray, func(object string, line int) error {
		clear(cells)
		for key, raw := range members(object) {
			i, known := positions[key]
			if !known {
				if i, err = t.jsonField(s, key, line); err != nil {
					return err
				}
				positions[key] = i
				cells = append(cells, make([]cell, len(s.fields)-len(cells))...)
			}
			if cells[i].raw != "" {
				return s.problemAt(line, "the key %s is there twice", Excerpt(key)).Hint("rename one; the case of a name does not count")
			}
			cells[i] = jsonCell(raw)
		}
		return visit(record{line, cells})
	})
}

func (t *Table) jsonField(s *source, key string, line int) (int, error) {
	key = strings.TrimSpace(key)
	if key == "" {
		return 0, s.problemAt(line, "a key is empty").Hint("give it a name")
	}
	column, err := t.column(key)
	if err != nil {
		return 0, err
	}
	if s.field(column) == nil {
		s.fields = append(s.fields, &field{column: column})
	}
	return slices.Index(s.fields, s.field(column)), nil
}

func jsonCell(raw string) cell {
	switch raw[0] {
	case 'n':
		return cell{raw: raw}
	case '"':
		return cell{text: unquote(raw), raw: raw, kind: jsonString}
	case '{', '[':
		return cell{text: raw, raw: raw, kind: jsonNested}
	}
	return cell{text: raw, raw: raw, kind: jsonScalar}
}

func unquote(raw string) string {
	text := raw[1 : len(raw)-1]
	if strings.Contains(text, `\`) {
		_ = json.Unmarshal([]byte(raw), &text) // The decoder has checked it.
	}
	return text
}

// members yields the keys and the untouched values of a valid object, in order. The keys of an array are empty.
func members(raw string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		key, start, depth := "", 1, 0
		for i := 1; i < len(raw); i++ {
			switch b := raw[i]; {
			case b == '"':
				for i++; raw[i] != '"'; i++ {
					if raw[i] == '\\' {
						i++
					}
				}
			case b == '{' || b == '[':
				depth++
			case depth > 0 && (b == '}' || b == ']'):
				depth--
			case depth == 0 && b == ':':
				key = unquote(strings.Trim(raw[start:i], jsonSpace))
				start = i + 1
			case depth == 0 && (b == ',' || i == len(raw)-1):
				if value := strings.Trim(raw[start:i], jsonSpace); value != "" && !yield(key, value) {
					return
				}
				start = i + 1
			}
		}
	}
}
