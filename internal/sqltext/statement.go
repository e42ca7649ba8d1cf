package sqltext

import (
	"slices"
	"strings"
)

// Statement is one statement, from its first token to its last.
type Statement struct {
	Text   string
	Line   int // on which it starts in the script
	Tokens []Token
}

// Parse scans one statement, or a part of one.
func Parse(text string) Statement { return Statement{Text: text, Tokens: Scan(text)} }

// IsFragment reports whether some SQL is not empty, and stays within the parentheses that it is put in.
func IsFragment(sql string) bool {
	tokens := Scan("(" + sql + ")")
	last := len(tokens) - 1
	escapes := func(t Token) bool { return t.Depth < 1 || t.Is(";") }
	return last >= 2 && tokens[last].Is(")") && tokens[last].Depth == 0 && !slices.ContainsFunc(tokens[1:last], escapes)
}

// WithText returns another statement on the same line.
func (s Statement) WithText(text string) Statement {
	return Statement{Text: text, Line: s.Line, Tokens: Scan(text)}
}

// Split returns a script's statements, leaving out empty ones.
func Split(script string) []Statement {
	var statements []Statement
	tokens, line, counted := Scan(script), 1, 0
	for len(tokens) > 0 {
		end := slices.IndexFunc(tokens, func(t Token) bool { return t.Is(";") })
		if end < 0 {
			end = len(tokens)
		}
		if end > 0 {
			own := tokens[:end]
			start := own[0].Start
			line += strings.Count(script[counted:start], "\n")
			counted = start
			statements = append(statements, Statement{Text: script[start:own[end-1].End], Line: line, Tokens: own})
			for i := range own {
				own[i].Start -= start
				own[i].End -= start
			}
		}
		tokens = tokens[min(end+1, len(tokens)):]
	}
	return statements
}

// At returns a token by its position, or one that matches nothing when there is none.
func (s Statement) At(i int) Token {
	if i < 0 || i >= len(s.Tokens) {
		return Token{Kind: Symbol, Start: len(s.Text), End: len(s.Text)}
	}
	return s.Tokens[i]
}

// Verb is the keyword that says what the statement does, in upper case. It looks past WITH.
func (s Statement) Verb() string {
	if s.At(0).Is("WITH") {
		for i, token := range s.Tokens {
			if token.Depth == 0 && s.At(i-1).Is(")") && token.Is("SELECT", "FROM", "INSERT", "UPDATE", "DELETE", "MERGE") {
				return strings.ToUpper(token.Text)
			}
		}
	}
	return strings.ToUpper(s.At(0).Text)
}

// IsQuery reports whether the statement could stand in parentheses after FROM.
func (s Statement) IsQuery() bool {
	return slices.Contains([]string{"SELECT", "FROM", "WITH", "VALUES", "TABLE", "(", "DESCRIBE", "DESC", "SHOW", "SUMMARIZE",
		"PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER"}, s.Verb())
}

// Pivots reports whether the statement has a PIVOT, which DuckDB takes for several statements.
func (s Statement) Pivots() bool {
	return slices.ContainsFunc(s.Tokens, func(t Token) bool { return t.Is("PIVOT", "PIVOT_WIDER") })
}

// Find returns the position of the first run of these keywords or symbols, or -1.
func (s Statement) Find(words ...string) int {
	for i := range s.Tokens {
		if s.Matches(i, words...) {
			return i
		}
	}
	return -1
}

// Matches reports whether these keywords or symbols start at a position.
func (s Statement) Matches(i int, words ...string) bool {
	for j, word := range words {
		if !s.At(i + j).Is(word) {
			return false
		}
	}
	return true
}

// Calls returns the first of the functions that the statement calls, in lower case, or "".
func (s Statement) Calls(functions ...string) string {
	for i, token := range s.Tokens {
		if !token.IsName() || !s.At(i+1).Is("(") {
			continue
		}
		name := strings.ToLower(token.Text)
		if slices.Contains(functions, name) && !s.namesTable(i) {
			return name
		}
	}
	return ""
}

// namesTable tells a name before a list of columns from a call.
func (s Statement) namesTable(i int) bool {
	for s.At(i - 1).Is(".") {
		i -= 2
	}
	return s.At(i-1).Is("TABLE", "VIEW", "INTO", "EXISTS", "COPY", "WITH", "AS")
}

// Strings returns the text of each string constant.
func (s Statement) Strings() []string {
	var texts []string
	for _, token := range s.Tokens {
		if token.Kind == String {
			texts = append(texts, token.Text)
		}
	}
	return texts
}

// Inner returns the statement that EXPLAIN ANALYZE runs or that PREPARE names, or else s itself.
func (s Statement) Inner() Statement {
	start := 0
	switch {
	case s.At(0).Is("PREPARE"):
		start = 1 + slices.IndexFunc(s.Tokens, func(t Token) bool { return t.Depth == 0 && t.Is("AS") })
	case s.At(0).Is("EXPLAIN"):
		start = 2
		if s.At(1).Is("(") {
			start = s.Closing(1) + 1
		}
		if !slices.ContainsFunc(s.Tokens[:min(start, len(s.Tokens))], func(t Token) bool { return t.Is("ANALYZE", "ANALYSE") }) {
			return s
		}
		if s.At(start).Is("VERBOSE") {
			start++
		}
	}
	if start == 0 || start >= len(s.Tokens) {
		return s
	}
	return s.WithText(s.Text[s.Tokens[start].Start:])
}

// Name reads a dotted name at a position. It returns the last part and the position after it.
func (s Statement) Name(i int) (string, int) {
	for s.At(i + 1).Is(".") {
		i += 2
	}
	return s.At(i).Text, i + 1
}

// Closing returns the position of the parenthesis that closes the one at i, or the end.
func (s Statement) Closing(i int) int {
	depth := s.At(i).Depth
	i++
	for i < len(s.Tokens) && s.Tokens[i].Depth > depth {
		i++
	}
	return i
}
