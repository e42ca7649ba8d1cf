package tabular

import (
	"encoding/json"
	"strings"
)

// These functions split JSON and check it in one pass. A validator's own pass took half as long as DuckDB's whole load.
// Each returns the offset after what starts at the given one, or invalid.

const invalid = -1

// eachMember visits the keys and values of an object, or the values of an array. visit returns the end of the value.
func eachMember(text string, at int, visit func(quotedKey string, at int) int) int {
	closing := text[at] + '}' - '{' // as ] follows [
	at = skipSpace(text, at+1)
	if byteAt(text, at) == closing {
		return at + 1
	}
	for {
		quotedKey := ""
		if closing == '}' {
			end := stringEnd(text, at)
			if end == invalid {
				return invalid
			}
			quotedKey, at = text[at:end], skipSpace(text, end)
			if byteAt(text, at) != ':' {
				return invalid
			}
			at = skipSpace(text, at+1)
		}
		at = visit(quotedKey, at)
		if at == invalid {
			return invalid
		}
		at = skipSpace(text, at)
		switch byteAt(text, at) {
		case closing:
			return at + 1
		case ',':
			at = skipSpace(text, at+1)
		default:
			return invalid
		}
	}
}

// valueEnd has no limit to its depth, so the text must be short or known to be shallow.
func valueEnd(text string, at int) int {
	switch byteAt(text, at) {
	case '"':
		return stringEnd(text, at)
	case '{', '[':
		return eachMember(text, at, func(_ string, at int) int { return valueEnd(text, at) })
	case 't':
		return wordEnd(text, at, "true")
	case 'f':
		return wordEnd(text, at, "false")
	case 'n':
		return wordEnd(text, at, "null")
	}
	return numberEnd(text, at)
}

func wordEnd(text string, at int, word string) int {
	if strings.HasPrefix(text[at:], word) {
		return at + len(word)
	}
	return invalid
}

func stringEnd(text string, opening int) int {
	if byteAt(text, opening) != '"' {
		return invalid
	}
	at := nextSpecial(text, opening+1, '\\')
	if byteAt(text, at) == '"' {
		return at + 1
	}
	return escapedEnd(text, opening)
}

// escapedEnd leaves it to the library to judge a string that has other bytes.
func escapedEnd(text string, opening int) int {
	at := opening + 1
	for ; at < len(text) && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	if at < len(text) && json.Valid([]byte(text[opening:at+1])) {
		return at + 1
	}
	return invalid
}

func numberEnd(text string, at int) int { return exponentEnd(text, mantissaEnd(text, at)) }

func mantissaEnd(text string, at int) int {
	if byteAt(text, at) == '-' {
		at++
	}
	if byteAt(text, at) == '0' {
		at++
	} else {
		at = digitsEnd(text, at)
	}
	if byteAt(text, at) == '.' {
		at = digitsEnd(text, at+1)
	}
	return at
}

// exponentEnd stays where it is if there is none.
func exponentEnd(text string, at int) int {
	if byteAt(text, at)|' ' != 'e' {
		return at
	}
	if sign := byteAt(text, at+1); sign == '+' || sign == '-' {
		at++
	}
	return digitsEnd(text, at+1)
}

func digitsEnd(text string, at int) int {
	if end := skipDigits(text, at); end > at {
		return end
	}
	return invalid
}

// byteAt gives 0 outside the text, and so at invalid.
func byteAt(text string, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func skipSpace(text string, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\r' || text[at] == '\t') {
		at++
	}
	return at
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // It has been checked.
	return text
}
