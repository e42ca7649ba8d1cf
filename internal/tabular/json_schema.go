package tabular

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Beyond these, a value is kept as JSON and not made a struct.
const (
	maxFields = 200
	maxDepth  = 16
)

// jsonSchema is what the JSON values in one position have in common.
type jsonSchema struct {
	// first is how they start: '{', '[', '"', 't' for a boolean, '0' for a number, or 0 before any is seen.
	first byte
	// nested means that some are arrays or objects. Once they are mixed, numbers takes in those at any depth.
	nested, mixed bool
	numbers       shape
	element       *jsonSchema
	names         []string
	fields        []*jsonSchema
	// quotedKey is how a field's name was last spelled.
	quotedKey string
	// objects counts those seen here, and lastObject is the one of its parent's that last had this field.
	objects, lastObject int64
}

// add takes the value at an offset, and returns what [valueEnd] would.
func (s *jsonSchema) add(text string, at, depth int) (end int) {
	first := byteAt(text, at)
	switch {
	case first == 'n', first == 0: // The rest of a row may follow on another line.
		return valueEnd(text, at)
	case first == 'f':
		first = 't'
	case first <= '9' && first != '"':
		first = '0'
	}
	s.mixed = s.mixed || s.first != 0 && s.first != first || depth > maxDepth
	s.first = first
	s.nested = s.nested || first == '[' || first == '{'
	switch {
	case s.mixed:
		return s.addNumbers(text, at)
	case first == '[':
		if s.element == nil {
			s.element = &jsonSchema{}
		}
		return eachMember(text, at, func(_ string, at int) int { return s.element.add(text, at, depth+1) })
	case first == '{':
		return s.addObject(text, at, depth)
	case first == '0' && depth > 0: // The profile has the others.
		return s.addNumbers(text, at)
	}
	return valueEnd(text, at)
}

// addNumbers is [jsonSchema.add] for a value of which only the numbers matter.
func (s *jsonSchema) addNumbers(text string, at int) (end int) {
	first := byteAt(text, at)
	if first == '[' || first == '{' {
		return eachMember(text, at, func(_ string, at int) int { return s.addNumbers(text, at) })
	}
	if first > '9' || first == '"' {
		return valueEnd(text, at)
	}
	mantissa := mantissaEnd(text, at)
	end = exponentEnd(text, mantissa)
	// Among mixed values, only a number that a DOUBLE may change has a bearing.
	isHarmless := s.mixed && end == mantissa && end-at <= safeDigits && first != '-'
	if end != invalid && !isHarmless {
		s.numbers.widen(jsonNumber(text[at:end]))
	}
	return end
}

func (s *jsonSchema) addObject(text string, at, depth int) (end int) {
	s.objects++
	i := 0
	return eachMember(text, at, func(quotedKey string, at int) int {
		// Most objects have their keys in one order.
		if i >= len(s.names) || s.fields[i].quotedKey != quotedKey {
			i = s.position(unquote(quotedKey))
			if i < 0 {
				i = 0
				return s.addNumbers(text, at)
			}
			if s.fields[i].quotedKey != quotedKey {
				s.fields[i].quotedKey = strings.Clone(quotedKey)
			}
		}
		field := s.fields[i]
		i++
		// A struct would keep only one value of a key that is there twice.
		s.mixed = s.mixed || field.lastObject == s.objects
		field.lastObject = s.objects
		return field.add(text, at, depth+1)
	})
}

// position finds or adds a field. It returns -1 if no struct could have it.
func (s *jsonSchema) position(name string) int {
	if i := slices.Index(s.names, name); i >= 0 {
		return i
	}
	clashes := slices.ContainsFunc(s.names, func(other string) bool { return engine.SameName(name, other) })
	s.mixed = s.mixed || clashes || name == "" || strings.ContainsRune(name, 0) || len(s.names) == maxFields
	if s.mixed {
		return -1
	}
	s.names, s.fields = append(s.names, strings.Clone(name)), append(s.fields, &jsonSchema{})
	return len(s.names) - 1
}

// merge adds the values of another span or file.
func (s *jsonSchema) merge(other *jsonSchema) {
	s.mixed = s.mixed || other.mixed || (s.first != 0 && other.first != 0 && s.first != other.first)
	s.first = cmp.Or(other.first, s.first)
	s.nested = s.nested || other.nested
	s.numbers.widen(other.numbers)
	if other.element != nil {
		s.element = cmp.Or(s.element, &jsonSchema{})
		s.element.merge(other.element)
	}
	for i, name := range other.names {
		if own := s.position(name); own >= 0 {
			s.fields[own].merge(other.fields[i])
		} else {
			s.numbers.widen(other.fields[i].allNumbers())
		}
	}
}

func (c *Column) jsonSchema() *jsonSchema {
	all := &jsonSchema{}
	for _, f := range c.fields {
		all.merge(&f.jsonSchema)
	}
	return all
}

// settle makes a target take nested values. It returns their own type, and a structure for json_transform if one serves.
func (s *jsonSchema) settle(target *Target) (sqlType, structure string) {
	*target = Target{Class: JSON, Type: target.Type}
	if wanted := sqltext.ParseType(target.Type); target.Type != "" && !s.suits(wanted) {
		target.respelledAs = &wanted
		sqlType = WithLeaves(wanted, respelledLeaf)
		return sqlType, quote(sqlType)
	}
	sqlType, structure = s.describe()
	// DuckDB's JSON reader takes any fraction for a DOUBLE.
	if sqlType == "JSON" || (target.Type == "" && s.needsDecimal()) {
		sqlType, structure = "JSON", ""
	}
	target.Type = cmp.Or(target.Type, sqlType)
	return sqlType, structure
}

// needsDecimal reports whether the numbers in any position have fractions, and more digits than a DOUBLE.
func (s *jsonSchema) needsDecimal() bool {
	if s.mixed {
		return s.allNumbers().has(longFraction)
	}
	return (s.numbers.has(fractional) && s.numbers.has(exceedsDouble)) || (s.element != nil && s.element.needsDecimal()) ||
		slices.ContainsFunc(s.fields, (*jsonSchema).needsDecimal)
}

func (s *jsonSchema) allNumbers() shape {
	all := s.numbers
	if s.element != nil {
		all.widen(s.element.allNumbers())
	}
	for _, field := range s.fields {
		all.widen(field.allNumbers())
	}
	return all
}

func jsonNumber(text string) shape {
	s, isPlain := plainNumber(text)
	if !isPlain { // Its exponent is too large.
		s = shape{traits: isNumber | fractional | exceedsDouble | nearNegativeZero}
	}
	s.set(longFraction, s.has(fractional) && s.has(exceedsDouble))
	return s
}

var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

func quoteLongNumbers(raw string) string {
	return stringOrNumber.ReplaceAllStringFunc(raw, func(token string) string {
		if token[0] == '"' || !jsonNumber(token).has(exceedsDouble) {
			return token
		}
		return `"` + token + `"`
	})
}

// describe returns the DuckDB type, and the same as a structure for json_transform.
func (s *jsonSchema) describe() (sqlType, structure string) {
	switch {
	case s.mixed || s.first == '{' && len(s.names) == 0:
		sqlType = "JSON"
	case s.first == '[':
		sqlType, structure = s.element.describe()
		return sqlType + "[]", "[" + structure + "]"
	case s.first == '{':
		var fields, structures []string
		for i, name := range s.names {
			sqlType, structure = s.fields[i].describe()
			fields = append(fields, `"`+strings.ReplaceAll(name, `"`, `""`)+`" `+sqlType)
			structures = append(structures, quote(name)+":"+structure)
		}
		return "STRUCT(" + strings.Join(fields, ", ") + ")", "{" + strings.Join(structures, ",") + "}"
	case s.first == 't':
		sqlType = "BOOLEAN"
	case s.first == '0':
		// DuckDB's JSON reader takes a long integer for a DOUBLE before any cast, but leaves it whole within JSON.
		sqlType = s.numbers.sqlType()
		if sqlType != "BIGINT" && sqlType != "DOUBLE" {
			sqlType = "JSON"
		}
	default:
		sqlType = "VARCHAR"
	}
	return sqlType, `"` + sqlType + `"`
}
