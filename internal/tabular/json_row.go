package tabular

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// member is a key of a row. lead is all that stands between the value before it and its own.
type member struct {
	lead, quotedKey string
	position        int
}

// fill puts each member of an object at the position of its field. It reports whether the text is a valid object.
func (j *jsonSplitter) fill(r *record, object string) bool {
	end := j.addAsInLastRow(r, object)
	if end == invalid && object[0] == '{' {
		r.cells, r.fault = r.cells[:0], Fault{}
		end = j.addMembers(r, object)
	}
	j.isRow = end != invalid && skipSpace(object, end) == len(object)
	if j.isRow && !r.bad() {
		r.fault = unloadable(object, r.isOrdinary)
	}
	return j.isRow
}

// addAsInLastRow is the quick way through an object. It returns its end, or invalid if it has other keys or is not valid.
func (j *jsonSplitter) addAsInLastRow(r *record, object string) int {
	at := 0
	for i := range j.members {
		m := &j.members[i]
		if at == invalid || !strings.HasPrefix(object[at:], m.lead) {
			return invalid
		}
		at = j.addMember(r, m, object, skipSpace(object, at+len(m.lead)))
	}
	if len(j.members) == 0 || byteAt(object, at) != '}' {
		return invalid
	}
	return at + 1
}

func (j *jsonSplitter) addMembers(r *record, object string) int {
	s, i, lastEnd := j.source, -1, 0
	j.members = j.members[:0]
	return eachMember(object, 0, func(quotedKey string, at int) int {
		i++ // Most rows have their keys in one order.
		if i >= len(s.fields) || s.fields[i].quotedKey != quotedKey {
			i = s.position(quotedKey, j.positions)
		}
		j.members = append(j.members, member{object[lastEnd:at], quotedKey, i})
		lastEnd = j.addMember(r, &j.members[len(j.members)-1], object, at)
		return lastEnd
	})
}

// addMember returns the end of the value at an offset.
func (j *jsonSplitter) addMember(r *record, m *member, object string, at int) (end int) {
	f := j.source.fields[m.position]
	if j.source.provisional {
		end = f.jsonSchema.add(object, at, 0)
	} else {
		end = valueEnd(object, at)
	}
	if end != invalid {
		r.setMember(m.position, f, m.quotedKey, object[at:end])
	}
	return end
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
		c.setJSON(value, r.isOrdinary)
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
func unloadable(value string, isOrdinary bool) Fault {
	mayBeDeep := len(value) > 2*maxNesting && strings.Count(value, "{")+strings.Count(value, "[") > maxNesting
	if !mayBeDeep && (isOrdinary || strings.IndexByte(value, '\\') < 0) {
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

func (c *cell) setJSON(value string, isOrdinary bool) {
	c.text, c.json, c.kind = value, value, scalar
	switch value[0] {
	case 'n':
		c.text, c.kind = "", null
	case '"':
		c.text, c.kind = value[1:len(value)-1], jsonString
		if !isOrdinary {
			c.text = unquote(value)
		}
	case '{', '[':
		c.kind = nested
	default:
		c.onlyDigits = skipDigits(value, 0) == len(value)
	}
}
