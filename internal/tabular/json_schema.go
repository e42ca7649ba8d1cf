package tabular

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Beyond these, a value is kept as JSON and not made a struct.
const (
	maxFields = 200
	maxDepth  = 16
)

// jsonSchema is what the JSON values in one position have in common.
type jsonSchema struct {
	// first is how they start: '{', '[', '"', 't' for a boolean, '0' for a number, or 0 before any is seen.
	first   byte
	mixed   bool
	numbers numberSize
	element *jsonSchema
	names   []string
	fields  map[string]*jsonSchema
	// objects counts those seen here, and lastObject is the one of its parent's that last had this field.
	objects, lastObject int64
}

func (s *jsonSchema) nested() bool { return s.element != nil || s.fields != nil }

func (s *jsonSchema) add(raw string, depth int) {
	first := raw[0]
	switch {
	case first == 'n':
		return
	case first == 'f':
		first = 't'
	case first == '-' || isDigit(first):
		first = '0'
	}
	s.mixed = s.mixed || s.first != 0 && s.first != first || depth > maxDepth
	s.first = first
	switch {
	case first == '0' && depth > 0:
		s.numbers.add(parseNumber(raw).byPoint)
	case first == '[' && depth <= maxDepth:
		if s.element == nil {
			s.element = &jsonSchema{}
		}
		for _, value := range members(raw) {
			s.element.add(value, depth+1)
		}
	case first == '{' && depth <= maxDepth:
		s.addObject(raw, depth)
	}
}

func (s *jsonSchema) addObject(raw string, depth int) {
	if s.fields == nil {
		s.fields = map[string]*jsonSchema{}
	}
	s.objects++
	for name, value := range members(raw) {
		if s.fields[name] == nil {
			for _, other := range s.names {
				s.mixed = s.mixed || engine.SameName(name, other)
			}
			s.mixed = s.mixed || name == "" || len(s.names) == maxFields
			if s.mixed {
				return
			}
			s.names = append(s.names, name)
			s.fields[name] = &jsonSchema{}
		}
		field := s.fields[name]
		// A struct would keep only one value of a key that is there twice.
		s.mixed = s.mixed || field.lastObject == s.objects
		field.lastObject = s.objects
		field.add(value, depth+1)
	}
}

// target says how nested values are written for a column, and gives the structure for json_transform, if one serves.
func (s *jsonSchema) target(column Target) (_ Target, structure string) {
	sqlType, structure := s.describe()
	if sqlType == "JSON" || s.hasLongFraction() {
		// A cast keeps every digit of a number that is written as text.
		return Target{Class: JSON, Type: "JSON", quotesLongNumbers: column.Type != "" && s.hasLongFraction()}, ""
	}
	return Target{Class: JSON, Type: sqlType}, structure
}

// hasLongFraction reports whether DuckDB's JSON reader, which takes any fraction for a DOUBLE, would drop digits.
func (s *jsonSchema) hasLongFraction() bool {
	if s.numbers.fractional && s.numbers.exceedsDouble || s.element != nil && s.element.hasLongFraction() {
		return true
	}
	return slices.ContainsFunc(s.names, func(name string) bool { return s.fields[name].hasLongFraction() })
}

var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

func quoteLongNumbers(raw string) string {
	return stringOrNumber.ReplaceAllStringFunc(raw, func(token string) string {
		if token[0] == '"' || parseNumber(token).byPoint.fitsDouble() {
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
		for _, name := range s.names {
			sqlType, structure = s.fields[name].describe()
			key, _ := json.Marshal(name)
			fields = append(fields, `"`+strings.ReplaceAll(name, `"`, `""`)+`" `+sqlType)
			structures = append(structures, string(key)+":"+structure)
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
