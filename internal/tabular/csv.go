package tabular

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxCells leaves room beyond the columns for the empty cells of a spreadsheet's full width.
const maxCells = 1 << 15

// dialect is how a file of CSV sets its values apart.
type dialect struct {
	delimiter byte
	// padded means that a space follows each delimiter.
	padded bool
	// literalQuotes means that a double quote is a character like any other.
	literalQuotes bool
}

// split is not left to DuckDB, which gives no row its line, or to encoding/csv, which cannot tell "" from nothing.
func (d dialect) split(text string, atEOF bool, r *record) int {
	at := 0
	for {
		c := r.newCell()
		if byteAt(text, at) == '"' && !d.literalQuotes {
			closing := r.readQuoted(c, text, at)
			if closing < 0 {
				return r.endUnclosed(text, atEOF)
			}
			r.hasMisleadingQuote = r.hasMisleadingQuote || d.startsAsAfterAValue(c.text)
			at = closing + 1
		}
		start, afterDigits := at, d.skipDigits(text, at)
		at = afterDigits
		var hasQuote bool
		for at < len(text) && text[at] != d.delimiter && text[at] != '\n' && text[at] != '\r' {
			hasQuote = hasQuote || text[at] == '"'
			at = nextSpecial(text, at+1, d.delimiter)
		}
		switch rest := text[start:at]; {
		case len(r.cells) > maxCells:
			r.fault = Fault{fmt.Sprintf("the row has more than %d values", maxCells), "check the file's line ends, and --delimiter"}
		case rest == "":
		case c.kind == quoted:
			r.checkAfterQuote(rest)
		default:
			c.text, c.kind, c.onlyDigits = rest, unquoted, at == afterDigits
			r.irregular = r.irregular || (hasQuote && !d.literalQuotes)
		}
		if at == len(text) || text[at] != d.delimiter || r.bad() {
			return r.end(text, at, atEOF)
		}
		at++
		if d.padded && byteAt(text, at) == ' ' {
			at++
		}
	}
}

// end returns the size of a row whose last value ends at an offset. A bad row of several lines is taken for one of a single line.
func (r *record) end(text string, at int, atEOF bool) int {
	next := nextLine(text, at)
	switch {
	case next == len(text) && !atEOF:
		return 0
	case r.bad() && r.hasLineEnds:
		r.doubtful = true
		next = nextLine(text, 0)
	}
	r.isOneLine = !r.hasLineEnds && text[next-1] == '\n'
	return next
}

// endUnclosed is [record.end] for a row whose last value has no closing quote.
func (r *record) endUnclosed(text string, atEOF bool) int {
	if !atEOF {
		return 0
	}
	secondLine := nextLine(text, 0)
	r.cells = r.cells[:len(r.cells)-1]
	r.fault = Fault{"a quote is never closed", "check that the file is complete, or say --quoted=false if it quotes no value"}
	r.doubtful = secondLine < len(text)
	return secondLine
}

// readQuoted fills in a cell, and returns the offset of its closing quote. That is negative if there is none.
func (r *record) readQuoted(c *cell, text string, opening int) int {
	var hasDoubled, hasLineEnd bool
	for at := nextSpecial(text, opening+1, '"'); at < len(text); at = nextSpecial(text, at+1, '"') {
		switch {
		case text[at] != '"':
			hasLineEnd = hasLineEnd || text[at] == '\n' || text[at] == '\r'
		case byteAt(text, at+1) == '"':
			hasDoubled = true
			at++
		default:
			c.text, c.kind = text[opening+1:at], quoted
			if hasDoubled {
				c.text = strings.ReplaceAll(c.text, `""`, `"`)
			}
			r.hasLineEnds = r.hasLineEnds || hasLineEnd
			return at
		}
	}
	return -1
}

// startsAsAfterAValue reports whether a text starts, after any quotes, with a delimiter or a line end.
func (d dialect) startsAsAfterAValue(text string) bool {
	for byteAt(text, 0) == '"' {
		text = text[1:]
	}
	first := byteAt(text, 0)
	return first == d.delimiter || first == '\n' || first == '\r'
}

// skipDigits passes over none if the delimiter is one.
func (d dialect) skipDigits(text string, at int) int {
	if d.delimiter-'0' <= 9 {
		return at
	}
	return skipDigits(text, at)
}

// checkAfterQuote judges the text between a closing quote and the next delimiter.
func (r *record) checkAfterQuote(text string) {
	if strings.TrimSpace(text) == "" {
		r.irregular = true
		return
	}
	r.fault = Fault{
		"text follows the closing quote of a value",
		`write a quote inside a quoted value twice, as in "5"" nail"; or say --quoted=false if the file quotes no value`,
	}
}

// splitAfter passes over some lines first, which need not be CSV.
func (d dialect) splitAfter(lines int) splitter {
	return func(text string, atEOF bool, r *record) int {
		if r.line > lines {
			return d.split(text, atEOF, r)
		}
		next := nextLine(text, 0)
		if next == len(text) && !atEOF {
			return 0
		}
		return next
	}
}

func (t *Table) eachInCSV(ctx context.Context, s *source, within span, text io.Reader, visit func(*record) error) error {
	split := s.layout.split
	if within.from == 0 {
		split = s.layout.splitAfter(s.layout.skip)
	}
	quotesAreOpen := t.options.Quoted == nil && s.layout.delimiter == '\t'
	return s.eachRecord(ctx, text, split, func(r *record) error {
		if quotesAreOpen && !r.bad() && r.splitsIntoRows() {
			return s.problemAt(r.line, "a quote may open a value that goes on to line %d, or be part of the text",
				r.line+strings.Count(strings.TrimSuffix(r.text, "\n"), "\n")).
				Hint("say --quoted if values stand in quotes, or --quoted=false if each line is a row")
		}
		s.hasLineEnds = s.hasLineEnds || r.hasLineEnds
		s.hasMisleadingQuote = s.hasMisleadingQuote || r.hasMisleadingQuote
		_, lineEnd := cutLineEnd(r.text)
		if s.lineEnd == "" {
			s.lineEnd = lineEnd
		}
		// Their lengths tell the other two apart.
		s.irregular = s.irregular || r.irregular || lineEnd == "\r" || (len(lineEnd) != len(s.lineEnd) && lineEnd != "")
		return visit(r)
	})
}

func cutLineEnd(text string) (line, end string) {
	at := len(text)
	if byteAt(text, at-1) == '\n' {
		at--
	}
	if byteAt(text, at-1) == '\r' {
		at--
	}
	return text[:at], text[at:]
}

// splitsIntoRows reports whether a row with tabs has several lines, each of which would be a whole row if quotes were mere text.
func (r *record) splitsIntoRows() bool {
	text := strings.TrimSuffix(r.text, "\n")
	if len(r.cells) < 2 || !strings.Contains(text, "\n") {
		return false
	}
	hasOtherWidth := func(line string) bool { return strings.Count(line, "\t") != len(r.cells)-1 }
	return !slices.ContainsFunc(strings.Split(text, "\n"), hasOtherWidth)
}
