package sqltext

import (
	"slices"
	"strings"
)

// Type is a type as DuckDB spells it, taken apart.
type Type struct {
	// Name is LIST, STRUCT, MAP or UNION, or else the same as Text.
	Name, Text string
	// Field is its name within a struct or union.
	Field    string
	Children []Type
}

// Contains reports whether the type, or any part of it, passes a test.
func (t Type) Contains(test func(Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Children, func(child Type) bool { return child.Contains(test) })
}

// maxTypeDepth is the depth below which a type is left in one piece. DuckDB's own limit is 1,000 for a whole expression.
const maxTypeDepth = 1000

// ParseType reads an array of fixed length as a list.
func ParseType(text string) Type { return parseType(text, 0) }

func parseType(text string, depth int) Type {
	text = strings.TrimSpace(text)
	s := Parse(text)
	last := len(s.Tokens) - 1
	switch {
	case depth == maxTypeDepth:
		return Type{Name: text, Text: text}
	case s.At(last).Is("]") && strings.Contains(text, "["):
		return Type{Name: "LIST", Text: text, Children: []Type{parseType(text[:strings.LastIndexByte(text, '[')], depth+1)}}
	case !s.At(0).Is("STRUCT", "TUPLE", "MAP", "UNION") || !s.At(1).Is("("):
		return Type{Name: text, Text: text}
	}
	t := Type{Name: s.At(0).Text, Text: text}
	if t.Name == "TUPLE" { // DuckDB 2.0's name for a ROW
		t.Name = "STRUCT"
	}
	for _, tokens := range Arguments(s.Tokens) {
		// The fields of a ROW have no names, and some types are of several words.
		field := ""
		if t.Name != "MAP" && len(tokens) > 1 && tokens[1].IsName() && !tokens[1].Is("WITH") {
			field, tokens = tokens[0].Text, tokens[1:]
		}
		child := parseType(text[tokens[0].Start:tokens[len(tokens)-1].End], depth+1)
		child.Field = field
		t.Children = append(t.Children, child)
	}
	return t
}

// Arguments splits NAME(a, b) at its own commas.
func Arguments(tokens []Token) [][]Token {
	var all [][]Token
	for start, i := 2, 2; i < len(tokens); i++ {
		if i > start && (i == len(tokens)-1 || tokens[i].Is(",") && tokens[i].Depth == tokens[0].Depth+1) {
			all = append(all, tokens[start:i])
			start = i + 1
		}
	}
	return all
}
