package ui

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// fields lays out escaped names and values side by side.
func (s stream) fields(names, values []string) string {
	widths := make([]int, len(names))
	for i, name := range names {
		widths[i] = ansi.StringWidth(name)
	}
	width := slices.Max(widths)
	room := 0
	if s.terminal() {
		width = min(width, s.width/2)
		room = max(1, s.width-width-len(gap))
	}
	var b strings.Builder
	newLine := "\n" + strings.Repeat(" ", width) + gap
	for i, name := range names {
		b.WriteString(s.paint(bold, name))
		switch {
		case values[i] == "":
		case widths[i] > width:
			b.WriteString(newLine)
		default:
			b.WriteString(strings.Repeat(" ", width-widths[i]) + gap)
		}
		b.WriteString(strings.Join(wrap(values[i], room), newLine) + "\n")
	}
	return b.String()
}

// wrap breaks text into lines of at most width columns. Width 0 means no limit.
func wrap(text string, width int) []string {
	if width == 0 || ansi.StringWidth(text) <= width {
		return []string{text}
	}
	return strings.Split(ansi.Hardwrap(ansi.Wrap(text, width, "/"), width, true), "\n")
}

// word keeps a `quoted command` in one piece.
var word = regexp.MustCompile("(?:`[^`]*`|[^ ])+ *")

// Fold breaks one line of prose between words, and indents what follows. A word
// longer than the width stays whole, so that a path can be copied. Width 0 means no limit.
func Fold(line string, width, indent int) string {
	if width == 0 || ansi.StringWidth(line) <= width {
		return line
	}
	var folded strings.Builder
	current, started := line[:len(line)-len(strings.TrimLeft(line, " "))], false
	for _, next := range word.FindAllString(line, -1) {
		if started && ansi.StringWidth(current+strings.TrimRight(next, " ")) > width {
			folded.WriteString(strings.TrimRight(current, " ") + "\n")
			current = strings.Repeat(" ", indent)
		}
		current += next
		started = true
	}
	return folded.String() + current
}

// fold keeps what follows under the start of an indented line or a list item.
func (s stream) fold(line string) string {
	return Fold(line, s.width, len(line)-len(strings.TrimLeft(line, " -")))
}
