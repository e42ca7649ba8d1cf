// Package sqltext splits users' SQL into statements and tokens, which DuckDB's
// API cannot do without running them.
package sqltext

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is what a token is.
type Kind int

// The kinds of token.
const (
	Word   Kind = iota // a keyword, a bare name or a number
	Quoted             // a name in double quotes
	String
	Symbol // one character
)

// Token is a piece of SQL. Text is without its quotes.
type Token struct {
	Kind       Kind
	Text       string
	Start, End int // in the text that was scanned
	Depth      int // parentheses around it; a parenthesis is outside itself
}

// Is reports whether the token is one of the keywords or symbols, in any case.
func (t Token) Is(words ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, word := range words {
		if strings.EqualFold(t.Text, word) {
			return true
		}
	}
	return false
}

// IsName reports whether the token could name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

var dollarQuote = regexp.MustCompile(`^\$([\pL_][\pL\pN_]*)?\$`)

// Scan returns the tokens of sql, without comments. An unclosed quote runs to the end, for DuckDB to report.
func Scan(sql string) []Token {
	var tokens []Token
	depth := 0
	for at := 0; at < len(sql); {
		token, length, skip := next(sql[at:])
		token.Start, token.End = at, at+length
		at += length
		if skip {
			continue
		}
		if token.Is(")") {
			depth--
		}
		token.Depth = depth
		if token.Is("(") {
			depth++
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func next(rest string) (token Token, length int, skip bool) {
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case unicode.IsSpace(r) || r == '\ufeff':
		return Token{}, size, true
	case strings.HasPrefix(rest, "--"):
		if end := strings.IndexAny(rest, "\r\n"); end >= 0 {
			return Token{}, end, true
		}
		return Token{}, len(rest), true
	case strings.HasPrefix(rest, "/*"):
		length, closed := blockComment(rest)
		return Token{Kind: Symbol, Text: "/*"}, length, closed
	case r == '\'' || r == '"':
		token, length = quoted(rest, false)
		return token, length, false
	case (r == 'e' || r == 'E') && strings.HasPrefix(rest[1:], "'"):
		token, length = quoted(rest[1:], true)
		return token, length + 1, false
	case r == '$' && dollarQuote.MatchString(rest):
		tag := dollarQuote.FindString(rest)
		text, _, _ := strings.Cut(rest[len(tag):], tag)
		return Token{Kind: String, Text: text}, min(len(rest), len(text)+2*len(tag)), false
	case inWord(r):
		if length = strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) }); length < 0 {
			length = len(rest)
		}
		return Token{Kind: Word, Text: rest[:length]}, length, false
	}
	return Token{Kind: Symbol, Text: rest[:size]}, size, false
}

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && !unicode.IsSpace(r)
}

func blockComment(rest string) (length int, closed bool) {
	depth := 0
	for i := 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(rest), false
}

func quoted(rest string, backslashes bool) (Token, int) {
	quote, kind := rest[0], String
	if quote == '"' {
		kind = Quoted
	}
	end := 1
	for ; end < len(rest); end++ {
		if backslashes && rest[end] == '\\' || rest[end] == quote && end+1 < len(rest) && rest[end+1] == quote {
			end++
		} else if rest[end] == quote {
			break
		}
	}
	text := strings.ReplaceAll(rest[1:min(end, len(rest))], rest[:1]+rest[:1], rest[:1])
	return Token{Kind: kind, Text: text}, min(end+1, len(rest))
}
