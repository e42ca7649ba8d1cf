package tabular

import (
	"cmp"
	"io"
	"regexp"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
)

const sampleRows = 200

var separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[\r\n]`)

// sample is the start of a table.
type sample struct {
	dialect
	rows        []record // without the empty and the bad ones
	width       int      // the commonest
	rowsOfWidth int      // rows of that width
	// broken is the first row that has something, if it is a bad one.
	broken error
}

// errIfFull ends the visit of a table's rows once the sample has enough.
func (f *sample) errIfFull() error {
	if len(f.rows) == sampleRows {
		return io.EOF
	}
	return nil
}

// try splits the start of a file as one dialect would.
func (s *source) try(d dialect, text string, whole bool, skip int) sample {
	result := sample{dialect: d}
	widths := map[int]int{}
	trial := source{File: s.File, layout: &layout{}}
	// The text has been checked, and a visit ends the trial early by an error.
	_, _ = trial.splitChunk(text, whole, d.splitAfter(skip), &record{}, func(r *record) error {
		if r.bad() && len(result.rows) == 0 {
			result.broken = s.faultAt(r.line, r.fault)
		}
		if r.bad() || !hasValue(r.cells) {
			return result.broken
		}
		result.rows = append(result.rows, record{line: r.line, cells: slices.Clone(r.cells)})
		width := len(r.cells)
		widths[width]++
		commoner := widths[width] > result.rowsOfWidth
		tiesWithUnsplit := widths[width] == result.rowsOfWidth && result.width == 1
		if commoner || tiesWithUnsplit {
			result.width, result.rowsOfWidth = width, widths[width]
		}
		return result.errIfFull()
	})
	if result.width != 1 {
		return result
	}
	// Titles may outnumber a short table, and a broken row may leave only a few whole ones.
	first, last := len(result.rows[0].cells), len(result.rows[len(result.rows)-1].cells)
	if first > 1 {
		result.width, result.rowsOfWidth = first, widths[first]
	} else if last > 1 && widths[last] > 1 {
		result.width, result.rowsOfWidth = last, widths[last]
	}
	return result
}

// chooseDelimiter takes the one under which most rows are equally wide, and of those the widest.
func (s *source) chooseDelimiter(trials []sample) (sample, error) {
	var best, tied sample
	for i, next := range trials {
		better := next.rowsOfWidth > best.rowsOfWidth || next.rowsOfWidth == best.rowsOfWidth && next.width > best.width
		switch {
		case i == 0, next.width > 1 && (better || best.width <= 1):
			best = next
			tied = sample{}
		case next.width > 1 && next.width == best.width && next.rowsOfWidth == best.rowsOfWidth:
			tied = next
		}
	}
	if tied.width > 0 {
		return best, problem.New("the values of %s could be separated by %q or by %q", s.Name, best.delimiter, tied.delimiter).
			Hint("say which with --delimiter")
	}
	if len(best.rows) == 0 {
		return best, cmp.Or(best.broken, s.errNoRows())
	}
	return best, nil
}

func (s *source) errNoRows() error {
	return problem.New("%s has no rows to read", s.Name).Hint("check the file, and --skip if you gave it")
}

func (t *Table) findDialect(s *source, text string, whole bool) error {
	delimiters, skip := []byte(",;\t|"), 0
	if match := separatorLine.FindStringSubmatch(text); match != nil {
		delimiters, skip = []byte(match[1]), 1
	}
	if t.options.Delimiter != 0 {
		delimiters = []byte{t.options.Delimiter}
	}
	if t.options.Skip != nil {
		skip = *t.options.Skip
	}
	literalQuotes := t.options.Quoted != nil && !*t.options.Quoted
	var trials []sample
	for _, delimiter := range delimiters {
		trials = append(trials, s.try(dialect{delimiter, true, literalQuotes}, text, whole, skip))
	}
	found, err := s.chooseDelimiter(trials)
	if err != nil {
		return err
	}
	if err := t.findLayout(s, found); err != nil {
		return err
	}
	// The file is padded if a space follows every delimiter of the table's first row.
	s.layout.padded = false
	tight := s.try(s.layout.dialect, text, whole, s.layout.skip).rows
	lacksSpace := func(c cell) bool { return c.kind != unquoted || c.text[0] != ' ' }
	s.layout.padded = len(tight) > 0 && len(tight[0].cells) > 1 && !slices.ContainsFunc(tight[0].cells[1:], lacksSpace)
	s.irregular = s.irregular || s.layout.padded || s.layout.skip > 0 || s.layout.headingRows > 1 || slices.Contains(s.fields, nil)
	return nil
}
