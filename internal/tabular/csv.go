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
	at := 0
	if !hasQuotes && !d.padded && end < maxCells {
		r.addUnquoted(text[:end], d.delimiter)
		at = end + 1
	}
	for ; at <= end && !r.bad(); at++ {
		if d.padded && at > 0 && at < end && text[at] == ' ' {
			at++
		}
		var c cell
		if hasQuotes && at < end && text[at] == '"' {
			closing := closingQuote(text, at)
			if closing < 0 && !atEOF {
				return 0
			}
			if closing < 0 {
				r.fault = Fault{"a quote is never closed", "check that the file is complete, or say --quoted=false if it quotes no value"}
				r.doubtful = secondLine < len(text)
				return secondLine
			}
			c = cell{text: strings.ReplaceAll(text[at+1:closing], `""`, `"`), kind: quoted}
			at = closing + 1
			if at > end {
				end, next = lineAt(text, at)
				r.hasLineEnds = true
			}
		}
		rest := text[at:end]
		if size := strings.IndexByte(rest, d.delimiter); size >= 0 {
			rest = rest[:size]
		}
		at += len(rest)
		r.addCell(c, rest, hasQuotes)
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

// addUnquoted is the quick way through a line without quotes, as most are.
func (r *record) addUnquoted(line string, delimiter byte) {
	for start := 0; start <= len(line); {
		end := start
		for end < len(line) && line[end]-'0' <= 9 && line[end] != delimiter {
			end++
		}
		afterDigits := end
		// Most values are too short to repay a call of IndexByte.
		for end < len(line) && line[end] != delimiter {
			end++
		}
		c := r.newCell()
		if end > start {
			c.text, c.kind, c.onlyDigits = line[start:end], unquoted, end == afterDigits
		}
		start = end + 1
	}
}

// addCell adds a quoted value that some text follows, or else that text.
func (r *record) addCell(c cell, rest string, hasQuotes bool) {
	switch {
	case len(r.cells) > maxCells:
		r.fault = Fault{fmt.Sprintf("the row has more than %d values", maxCells), "check the file's line ends, and --delimiter"}
	case rest == "":
	case c.kind != quoted:
		c = cell{text: rest, kind: unquoted}
		r.irregular = r.irregular || (hasQuotes && strings.IndexByte(rest, '"') >= 0)
	case strings.TrimSpace(rest) == "":
		r.irregular = true
	default:
		r.fault = Fault{
			"text follows the closing quote of a value",
			`write a quote inside a quoted value twice, as in "5"" nail"; or say --quoted=false if the file quotes no value`,
		}
	}
	r.cells = append(r.cells, c)
}

func closingQuote(text string, opening int) int {
	for at := opening + 1; ; at += 2 {
		found := strings.IndexByte(text[at:], '"')
		if found < 0 {
			return -1
		}
		at += found
		if !strings.HasPrefix(text[at:], `""`) {
			return at
		}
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
