package ui

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isControl also covers the bidirectional controls, with which a value could pose as another.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// escape spells out control characters and invalid UTF-8.
func escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || isControl(r) }) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case size == 1 && (r == utf8.RuneError || isControl(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case isControl(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

// escapeLines keeps line breaks but indents after them, so no text can pose as a message of its own.
func escapeLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", " "), "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	return strings.Join(lines, "\n  ")
}

// escapeJSON covers the control characters that JSON allows raw inside strings.
func escapeJSON(document string) string {
	raw := func(r rune) bool { return r >= 0x7f && isControl(r) }
	if !strings.ContainsFunc(document, raw) {
		return document
	}
	var b strings.Builder
	for _, r := range document {
		if raw(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
