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
	firstEnd, secondLine := lineAt(text, 0)
	end, next := firstEnd, secondLine
	hasQuotes := !d.literalQuotes && strings.IndexByte(text[:end], '"') >= 0
	for at := 0; at <= end && !r.bad(); at++ {
		if d.padded && at > 0 && at < end && text[at] == ' ' {
			at++
		}
		c := r.newCell()
		if hasQuotes && at < end && text[at] == '"' {
			closing, hasDoubled := closingQuote(text, at)
			if closing < 0 && !atEOF {
				return 0
			}
			if closing < 0 {
				r.cells = r.cells[:len(r.cells)-1]
				r.fault = Fault{"a quote is never closed", "check that the file is complete, or say --quoted=false if it quotes no value"}
				r.doubtful = secondLine < len(text)
				return secondLine
			}
			c.setQuoted(text[at+1:closing], hasDoubled)
			r.hasMisleadingQuote = r.hasMisleadingQuote || d.startsAsAfterAValue(c.text)
			at = closing + 1
			if at > end {
				end, next = lineAt(text, at)
				r.hasLineEnds = true
			}
		}
		start, afterDigits := at, d.skipDigits(text, at)
		at = d.nextDelimiter(text[:end], afterDigits)
		switch rest := text[start:at]; {
		case len(r.cells) > maxCells:
			r.fault = Fault{fmt.Sprintf("the row has more than %d values", maxCells), "check the file's line ends, and --delimiter"}
		case rest == "":
		case c.kind == quoted:
			r.checkAfterQuote(rest)
		default:
			c.text, c.kind, c.onlyDigits = rest, unquoted, at == afterDigits
			r.irregular = r.irregular || (hasQuotes && !c.onlyDigits && strings.IndexByte(rest, '"') >= 0)
		}
	}
	if next == len(text) && !atEOF {
		return 0
	}
	if r.bad() && end > firstEnd {
		r.doubtful = true
		return secondLine
	}
	return next
}

// startsAsAfterAValue reports whether a text starts, after any quotes, with a delimiter or a line end.
func (d dialect) startsAsAfterAValue(text string) bool {
	for byteAt(text, 0) == '"' {
		text = text[1:]
	}
	first := byteAt(text, 0)
	return first == d.delimiter || first == '\n' || first == '\r'
}

func (c *cell) setQuoted(text string, hasDoubled bool) {
	c.text, c.kind = text, quoted
	if hasDoubled {
		c.text = strings.ReplaceAll(text, `""`, `"`)
	}
}

// skipDigits passes over none if the delimiter is one.
func (d dialect) skipDigits(text string, at int) int {
	if d.delimiter-'0' <= 9 {
		return at
	}
	return skipDigits(text, at)
}

// nextDelimiter returns the line's end if there is none.
func (d dialect) nextDelimiter(line string, at int) int {
	if at == len(line) || line[at] == d.delimiter {
		return at
	}
	if size := strings.IndexByte(line[at:], d.delimiter); size >= 0 {
		return at + size
	}
	return len(line)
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

// closingQuote is negative if there is none. It also reports whether the value holds a quote, which is written twice.
func closingQuote(text string, opening int) (closing int, hasDoubled bool) {
	for at := opening + 1; ; at += 2 {
		found := strings.IndexByte(text[at:], '"')
		if found < 0 {
			return -1, hasDoubled
		}
		at += found
		if byteAt(text, at+1) != '"' {
			return at, hasDoubled
		}
		hasDoubled = true
	}
}

// splitAfter passes over some lines first, which need not be CSV.
func (d dialect) splitAfter(lines int) splitter {
	return func(text string, atEOF bool, r *record) int {
		if r.line > lines {
			return d.split(text, atEOF, r)
		}
		_, next := lineAt(text, 0)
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
		s.irregular = s.irregular || r.irregular || lineEnd == "\r" || (lineEnd != s.lineEnd && lineEnd != "")
		return visit(r)
	})
}

func cutLineEnd(text string) (line, end string) {
	line = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	return line, text[len(line):]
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
