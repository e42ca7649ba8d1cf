package tabular

import (
	"encoding/json"
	"strings"
)

// eachMember visits the keys and the untouched values of an object, or the values of an array.
// It reports whether the punctuation between them is right, and does not look into them.
func eachMember(text string, visit func(quotedKey, value string)) bool {
	closing := text[0] + '}' - '{' // as ] follows [
	at := skipSpace(text, 1)
	for more := byteAt(text, at) != closing; more; {
		quotedKey := ""
		if closing == '}' {
			end := valueEnd(text, at)
			quotedKey = text[at:end]
			at = skipSpace(text, end)
			if byteAt(quotedKey, 0) != '"' || byteAt(text, at) != ':' {
				return false
			}
			at = skipSpace(text, at+1)
		}
		end := valueEnd(text, at)
		if end == at {
			return false
		}
		visit(quotedKey, text[at:end])
		at = skipSpace(text, end)
		more = byteAt(text, at) == ','
		if more {
			at = skipSpace(text, at+1)
		}
	}
	return byteAt(text, at) == closing && skipSpace(text, at+1) == len(text)
}

func byteAt(text string, at int) byte {
	if at < len(text) {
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

// valueEnd finds the end of the value that starts at an offset. It returns that offset if the value has none.
func valueEnd(text string, start int) int {
	depth := 0
	for at := start; at < len(text); at++ {
		switch b := text[at]; {
		case b == '"':
			at = closingJSONQuote(text, at)
			if depth == 0 && at < len(text) {
				return at + 1
			}
		case b == '{' || b == '[':
			depth++
		case depth == 0 && (b == ',' || b == '}' || b == ']' || b <= ' '):
			return at
		case b == '}' || b == ']':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
	}
	return start
}

// closingJSONQuote returns the length of the text if there is none.
func closingJSONQuote(text string, opening int) int {
	if size := strings.IndexByte(text[opening+1:], '"'); size >= 0 && text[opening+size] != '\\' {
		return opening + 1 + size
	}
	for at := opening + 1; at < len(text); at++ {
		if text[at] == '"' {
			return at
		}
		if text[at] == '\\' {
			at++
		}
	}
	return len(text)
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // An invalid one makes its row bad.
	return text
}
