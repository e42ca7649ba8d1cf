package tabular

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/units"
)

var totalLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|somme|итого|合计|合計):?$`)

// eachInTable visits the rows between the heading and the footer. It runs as many rows behind as the footer has.
func (t *Table) eachInTable(s *source, within span, records func(func(*record) error) error, visit func(*record) error) error {
	emit := func(r *record) error {
		s.checkRow(r)
		return visit(r)
	}
	heading := 0
	if within.from == 0 {
		heading = s.layout.headingRows
	}
	var held []record
	if t.options.SkipFooter != nil {
		held = make([]record, *t.options.SkipFooter)
		s.irregular = s.irregular || len(held) > 0
	}
	var rows, lastLine, gap int
	var lastLabel string
	err := records(func(r *record) error {
		label := firstValue(r.cells)
		switch {
		case !r.bad() && label == "" && (heading > 0 || !s.isEmptyText(r)):
			// DuckDB leaves out only a line that has nothing, and not even that in a file of one column.
			if heading == 0 && len(r.cells) > 0 && (len(s.fields) == 1 || len(r.cells) > 1) {
				s.emptyRows++
			}
			s.irregular = s.irregular || len(s.fields) == 1 || len(r.cells) != 1 || r.cells[0].kind != null
			// Its threads fail where one of them finds no row in its share of the file.
			gap += len(r.text)
			s.irregular = s.irregular || gap > longestRegular
			return nil
		case heading > 0 && !r.bad():
			heading--
			s.irregular = s.irregular || len(r.cells) != len(s.fields)
			return nil
		}
		rows, gap = rows+1, 0
		lastLine, lastLabel = r.line, label
		if len(held) > 0 {
			oldest := &held[rows%len(held)]
			*r, *oldest = *oldest, *r
		}
		if rows <= len(held) {
			return nil
		}
		return emit(r)
	})
	endsSeveral := within.to == wholeFile.to && (rows > 1 || within.from > 0)
	if err == nil && t.options.SkipFooter == nil && endsSeveral && totalLabel.MatchString(strings.TrimSpace(lastLabel)) {
		return s.problemAt(lastLine, "the last row looks like a total, not like data").
			Hint("leave it out with --skip-footer 1, or keep it with --skip-footer 0")
	}
	return err
}

// isEmptyText is true of "" in a file of one column, which has no other way to write it.
func (s *source) isEmptyText(r *record) bool {
	return len(s.fields) == 1 && len(r.cells) == 1 && r.cells[0].kind == quoted
}

// checkRow checks a row against the header, and drops blank cells beyond it.
func (s *source) checkRow(r *record) {
	if r.bad() {
		return
	}
	width, start := len(s.fields), s.layout.skip+1
	named := width
	for named > 0 && s.fields[named-1] == nil {
		named--
	}
	if len(r.cells) < named || (len(r.cells) > width && !s.isPadded(r)) {
		r.fault = Fault{
			fmt.Sprintf("the row has %s, and should have %d", units.Plural(len(r.cells), "value"), width),
			"mend the row, or use --skip, --skip-footer or --delimiter if the file is read wrongly",
		}
		return
	}
	r.irregular = r.irregular || len(r.cells) != width
	r.cells = r.cells[:min(width, len(r.cells))]
	for i, f := range s.fields[:len(r.cells)] {
		if f == nil && !r.cells[i].blank() {
			r.fault = Fault{
				fmt.Sprintf("value %d, %s, is in a column that has no name in %s %d", i+1, Excerpt(r.cells[i].text), s.Unit(), start),
				fmt.Sprintf("name the column, or give --skip %d if the names are on the next line", start),
			}
			return
		}
	}
	if s.layout.isHeader(r.cells) {
		r.fault = Fault{"the header is repeated", "give load the files themselves, not joined into one"}
	}
}

// isPadded reports whether a row's cells beyond the header mean nothing.
// In a row of CSV that is longer than most, a stray delimiter has more likely pushed an empty last value there.
func (s *source) isPadded(r *record) bool {
	return !hasValue(r.cells[len(s.fields):]) && (s.Format == FormatWorkbook || len(r.cells) <= s.layout.usualWidth)
}

func (l *layout) isHeader(cells []cell) bool {
	// Most rows differ in their first byte.
	if len(l.header) < 2 || (cells[0].startsWithASCII() && cells[0].text[0] != byteAt(l.header[0], 0)) {
		return false
	}
	for i := range cells {
		text := cells[i].text
		if !cells[i].onlyDigits {
			text = strings.TrimSpace(strings.TrimPrefix(text, bom))
		}
		if text != l.header[i] {
			return false
		}
	}
	return true
}
