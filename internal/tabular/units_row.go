package tabular

import (
	"regexp"
	"slices"
	"strings"
)

var missingValue = regexp.MustCompile(`(?i)^(#?n/?a|n\.a\.|nan|null|nil|none|unknown|missing|\\N|[-–—?.]*)$`)

// findUnits stops at a second heading, such as a row of units, which would make a row of data and text of its columns.
func (t *Table) findUnits(s *source, rows []record) error {
	if stated := t.options.UnitsRow; stated != nil {
		if *stated {
			s.layout.headingRows++
		}
		return nil
	}
	if len(rows) < 2 || hasNumberOrDate(rows[0]) {
		return nil
	}
	second := rows[0]
	s.checkRow(&second)
	if second.bad() {
		return nil
	}
	for i, c := range second.cells {
		if !t.isMissing(c) && t.holdsOnlyNumbersOrDates(rows[1:], i) {
			return s.problemAt(rows[0].line, "the row looks like units or a second header, with %s above numbers or dates",
				Excerpt(c.text)).
				Hint("leave it out with --units-row, or keep it with --units-row=false")
		}
	}
	return nil
}

func (t *Table) isMissing(c cell) bool {
	text := strings.TrimSpace(c.text)
	return missingValue.MatchString(text) || slices.Contains(t.options.Nulls, text)
}

// holdsOnlyNumbersOrDates reports whether a column has numbers or dates, and nothing else.
func (t *Table) holdsOnlyNumbersOrDates(rows []record, column int) bool {
	found := false
	for _, r := range rows {
		if column >= len(r.cells) || t.isMissing(r.cells[column]) {
			continue
		}
		if !isNumberOrDate(r.cells[column]) {
			return false
		}
		found = true
	}
	return found
}
