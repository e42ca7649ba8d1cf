// Package sqltext splits users' SQL into statements and tokens, which DuckDB's
// API cannot do without running them.
package sqltext

import (
	"regexp"
	"strconv"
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
		if len(t.Text) == len(word) && strings.EqualFold(t.Text, word) { // of equal length, so that only ASCII folds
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
	depth, pieces := 0, map[int][]string{}
	for at := 0; at < len(sql); {
		token, length, skip := next(sql[at:])
		token.Start, token.End = at, at+length
		at += length
		if skip {
			continue
		}
		// A string goes on in one that begins on a later line.
		last := len(tokens) - 1
		if token.Kind == String && last >= 0 && continues(sql, tokens[last], token) {
			pieces[last] = append(pieces[last], token.Text)
			tokens[last].End = token.End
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
	for i, rest := range pieces {
		tokens[i].Text += strings.Join(rest, "")
	}
	return tokens
}

func continues(sql string, before, next Token) bool {
	return before.Kind == String && strings.ContainsAny(sql[before.End:next.Start], "\r\n")
}

func next(rest string) (token Token, length int, skip bool) {
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case isSpace(r):
		return Token{}, size, true
	case strings.HasPrefix(rest, "--"):
		end := strings.IndexAny(rest, "\r\n")
		if end >= 0 {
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
		length = strings.IndexFunc(rest, func(r rune) bool { return !inWord(r) })
		if length < 0 {
			length = len(rest)
		}
		return Token{Kind: Word, Text: rest[:length]}, length, false
	}
	return Token{Kind: Symbol, Text: rest[:size]}, size, false
}

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && !isSpace(r)
}

// isSpace goes by DuckDB's list, which has the spaces without a width too.
func isSpace(r rune) bool {
	return strings.ContainsRune(" \t\n\r\f\v\u00a0\u202f\u205f\u2060\u3000\ufeff", r) || r >= 0x2000 && r <= 0x200f
}

func blockComment(rest string) (length int, closed bool) {
	depth := 0
	for i := 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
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
	if backslashes {
		text = escape.ReplaceAllStringFunc(text, unescape)
	}
	return Token{Kind: kind, Text: text}, min(end+1, len(rest))
}

var escape = regexp.MustCompile(`(?s)\\(x[[:xdigit:]]{1,2}|[0-7]{1,3}|.)`)

func unescape(sequence string) string {
	digits, base := sequence[1:], 8
	if strings.HasPrefix(digits, "x") {
		digits, base = digits[1:], 16
	}
	code, err := strconv.ParseUint(digits, base, 16)
	if err == nil {
		return string([]byte{byte(code)})
	}
	control := strings.Index("bfnrt", sequence[1:])
	if control >= 0 {
		return "\b\f\n\r\t"[control : control+1]
	}
	return sequence[1:]
}
