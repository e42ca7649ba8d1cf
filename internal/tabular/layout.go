package tabular

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// layout is where the table of a CSV file or a sheet is.
type layout struct {
	dialect
	skip   int      // lines above the table
	header []string // nil if there is none
	// headingRows counts the header and a row of units.
	headingRows int
	// usualWidth is the cells that most rows of CSV have, or 0 if there is no such number. Some programs end each row with a delimiter.
	usualWidth int
}

func (t *Table) findLayout(s *source, found sample) error {
	rows := found.rows
	hasHeader := t.options.Header == nil || *t.options.Header
	if titleRows := found.titleRows(); titleRows > 0 && t.options.Skip == nil && hasHeader {
		t.note("%s: the table starts at %s %d, and what is above was left out, from %s on (--skip sets this)",
			s.Name, s.Unit(), rows[titleRows].line, Excerpt(rows[0].cells[0].text))
		rows = rows[titleRows:]
	}
	s.layout = &layout{dialect: found.dialect, skip: rows[0].line - 1}
	if !hasHeader {
		s.layout.usualWidth = widthOfMost(rows)
		return s.nameFields(rows[0].line, numbered(t.options.Names, len(rows[0].cells)))
	}
	if t.options.Header == nil && looksLikeData(rows) {
		return s.problemAt(rows[0].line, "the first row looks like data, not like the names of columns").
			Hint("say --header if these are names, --header=false if the file has none, or --delimiter if it is split wrongly")
	}
	for _, c := range rows[0].cells {
		s.layout.header = append(s.layout.header, strings.Join(strings.Fields(c.text), " "))
	}
	if err := s.nameFields(rows[0].line, s.layout.header); err != nil {
		return err
	}
	s.layout.headingRows, s.layout.usualWidth = 1, widthOfMost(rows[1:])
	return t.findUnits(s, rows[1:])
}

func widthOfMost(rows []record) int {
	counts := map[int]int{}
	for _, r := range rows {
		counts[len(r.cells)]++
		if counts[len(r.cells)] > len(rows)/2 {
			return len(r.cells)
		}
	}
	return 0
}

func numbered(known []string, width int) []string {
	if len(known) > 0 {
		return known
	}
	names := make([]string, width)
	for i := range names {
		names[i] = fmt.Sprint("column", i+1)
	}
	return names
}

// titleRows counts the rows above the header. It errs towards none, as a row
// wrongly kept is reported, and a row wrongly dropped is lost.
func (f sample) titleRows() int {
	for i, r := range f.rows[:len(f.rows)-1] {
		filled := r.filled()
		next := f.rows[i+1]
		if filled > 2 || filled >= f.width || r.cells[0].blank() {
			break
		}
		if len(next.cells) != f.width || next.filled() <= filled || hasNumberOrDate(next) {
			continue
		}
		setApart := next.line > r.line+1
		headsValues := i+2 < len(f.rows) && hasNumberOrDate(f.rows[i+2])
		if setApart || headsValues || filled == 1 && next.filled() > 2 {
			return i + 1
		}
	}
	return 0
}

func isNumberOrDate(c cell) bool { return c.kind != sheetText && spellsNumberOrDate(c.text) }

func hasNumberOrDate(r record) bool { return slices.ContainsFunc(r.cells, isNumberOrDate) }

// looksLikeData reports whether the first row has numbers or dates, and no word where the second has one of those.
func looksLikeData(rows []record) bool {
	for i, c := range rows[0].cells {
		if len(rows) > 1 && i < len(rows[1].cells) && isNumberOrDate(rows[1].cells[i]) && !isNumberOrDate(c) && !c.blank() {
			return false
		}
	}
	return hasNumberOrDate(rows[0])
}

// nameFields makes a field of each name, and nil of a blank one, whose values must be blank too.
func (s *source) nameFields(line int, names []string) error {
	taken := map[string]bool{}
	for i, name := range names {
		if name == "" && i == 0 && len(names) > 1 && names[1] != "" { // the index of a data frame
			name = "column1"
		}
		if name == "" {
			s.fields = append(s.fields, nil)
			continue
		}
		if taken[engine.FoldName(name)] {
			return s.problemAt(line, "two columns are named %s", Excerpt(name)).
				Hint("rename one, or give --skip %d if the names are on the next line", line)
		}
		taken[engine.FoldName(name)] = true
		s.fields = append(s.fields, &field{name: name})
	}
	if len(taken) > maxColumns {
		return errTooManyColumns()
	}
	return nil
}
