package tabular

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

const sampleRows = 200

// layout is where a CSV file's table is, and how its values are separated.
type layout struct {
	delimiter byte
	padded    bool
	skip      int      // lines above the table
	header    []string // nil if there is none
	// headingRows counts the header and a row of units.
	headingRows int
}

var (
	separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?[\r\n]`)
	totalLabel    = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|somme|итого|合计|合計):?$`)
)

func isTotal(r record) bool {
	first := slices.IndexFunc(r.cells, func(c cell) bool { return !c.blank() })
	return totalLabel.MatchString(strings.TrimSpace(r.cells[first].text))
}

// delimiterTrial is the start of a file as one delimiter splits it.
type delimiterTrial struct {
	delimiter   byte
	rows        []record // without the empty ones
	width       int      // the commonest
	rowsOfWidth int      // rows of that width
	err         error
}

func tryDelimiter(s *source, sample string, whole bool, delimiter byte, skip int) delimiterTrial {
	reader := &csvReader{text: bufio.NewReader(strings.NewReader(sample)), source: s, delimiter: delimiter, padded: true}
	reader.skipLines(skip)
	result := delimiterTrial{delimiter: delimiter}
	widths := map[int]int{}
	for len(result.rows) < sampleRows {
		r, err := reader.next()
		if err != nil {
			if !errors.Is(err, io.EOF) && (whole || len(result.rows) == 0) {
				result.err = err
			}
			break
		}
		if r.empty() {
			continue
		}
		result.rows = append(result.rows, r.clone())
		width := len(r.cells)
		widths[width]++
		commoner := widths[width] > result.rowsOfWidth
		tiesWithUnsplit := widths[width] == result.rowsOfWidth && result.width == 1
		if commoner || tiesWithUnsplit {
			result.width, result.rowsOfWidth = width, widths[width]
		}
	}
	// Titles may outnumber a short table, and a broken row may leave only a few whole ones.
	if result.width == 1 {
		for _, r := range result.rows {
			width := len(r.cells)
			isFirst := r.line == result.rows[0].line
			isLast := r.line == result.rows[len(result.rows)-1].line
			if width > 1 && (isFirst || (isLast && widths[width] > 1)) {
				result.width, result.rowsOfWidth = width, widths[width]
				break
			}
		}
	}
	return result
}

// chooseDelimiter takes the one under which most rows are equally wide, and of those the widest.
func chooseDelimiter(s *source, sample string, whole bool, candidates string, skip int) (delimiterTrial, error) {
	var best, tied delimiterTrial
	for i := range len(candidates) {
		next := tryDelimiter(s, sample, whole, candidates[i], skip)
		better := next.rowsOfWidth > best.rowsOfWidth || next.rowsOfWidth == best.rowsOfWidth && next.width > best.width
		switch {
		case i == 0, next.width > 1 && (better || best.width <= 1):
			best = next
			tied = delimiterTrial{}
		case next.width > 1 && next.width == best.width && next.rowsOfWidth == best.rowsOfWidth:
			tied = next
		}
	}
	if tied.width > 0 {
		return best, problem.New("the values of %s could be separated by %q or by %q", s.Name, best.delimiter, tied.delimiter).
			Hint("say which with --delimiter")
	}
	if len(best.rows) == 0 && best.err == nil {
		best.err = problem.New("%s has no rows to read", s.Name).Hint("check the file, and --skip if you gave it")
	}
	if len(best.rows) == 0 {
		return best, best.err
	}
	return best, nil
}

func (t *Table) findLayout(s *source, sample string, whole bool) error {
	candidates, skip := ",;\t|", 0
	if match := separatorLine.FindStringSubmatch(sample); match != nil {
		candidates, skip = match[1], 1
	}
	if t.options.Delimiter != 0 {
		candidates = string([]byte{t.options.Delimiter})
	}
	if t.options.Skip != nil {
		skip = *t.options.Skip
	}
	found, err := chooseDelimiter(s, sample, whole, candidates, skip)
	if err != nil {
		return err
	}
	rows := found.rows
	hasHeader := t.options.Header == nil || *t.options.Header
	if titleRows := found.titleRows(); titleRows > 0 && t.options.Skip == nil && hasHeader {
		t.note("%s: the table starts at line %d, and what is above was left out, from %s on (--skip sets this)",
			s.Name, rows[titleRows].line, Excerpt(rows[0].cells[0].text))
		rows = rows[titleRows:]
	}
	s.layout = &layout{delimiter: found.delimiter, skip: rows[0].line - 1}
	s.layout.padded = isPadded(s, sample, len(rows[0].cells))
	if !hasHeader {
		return t.nameFields(s, rows[0].line, numbered(t.options.Names, len(rows[0].cells)))
	}
	if t.options.Header == nil && looksLikeData(rows) {
		return s.problemAt(rows[0].line, "the first row looks like data, not like the names of columns").
			Hint("say --header if these are names, --header=false if the file has none, or --delimiter if it is split wrongly")
	}
	for _, c := range rows[0].cells {
		s.layout.header = append(s.layout.header, strings.Join(strings.Fields(c.text), " "))
	}
	if err := t.nameFields(s, rows[0].line, s.layout.header); err != nil {
		return err
	}
	s.layout.headingRows = 1
	return t.findUnits(s, rows[1:])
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

// isPadded reports whether a space follows every delimiter of the table's first row.
func isPadded(s *source, sample string, width int) bool {
	reader := &csvReader{text: bufio.NewReader(strings.NewReader(sample)), source: s, delimiter: s.layout.delimiter}
	reader.skipLines(s.layout.skip)
	r, err := reader.next()
	if err != nil || width <= 1 {
		return false
	}
	return !slices.ContainsFunc(r.cells[1:], func(c cell) bool { return c.kind != unquoted || c.text[0] != ' ' })
}

// titleRows counts the rows above the header. It errs towards none, as a row
// wrongly kept is reported, and a row wrongly dropped is lost.
func (f delimiterTrial) titleRows() int {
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

func isNumberOrDate(c cell) bool {
	text := strings.TrimSpace(c.text)
	_, isDate := parseDate(text, "")
	n, _ := parseAmount(text)
	return isDate || n.separators != 0
}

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
func (t *Table) nameFields(s *source, line int, names []string) error {
	for i, name := range names {
		if name == "" && i == 0 && len(names) > 1 && names[1] != "" { // the index of a data frame
			name = "column1"
		}
		if name == "" {
			s.fields = append(s.fields, nil)
			continue
		}
		column, err := t.column(name)
		if err != nil {
			return err
		}
		if s.field(column) != nil {
			return s.problemAt(line, "two columns are named %s", Excerpt(name)).
				Hint("rename one, or give --skip %d if the names are on the next line", line)
		}
		s.fields = append(s.fields, &field{column: column})
	}
	return nil
}

// checkRow checks a row against the header, and drops blank cells beyond it.
func (s *source) checkRow(r *record) error {
	width := len(s.fields)
	named := width
	for named > 0 && s.fields[named-1] == nil {
		named--
	}
	tooShort := len(r.cells) < named
	tooLong := len(r.cells) > width && !(record{cells: r.cells[width:]}).empty()
	if tooShort || tooLong {
		return s.problemAt(r.line, "the row has %s, and the table that starts at line %d has %s",
			units.Plural(len(r.cells), "value"), s.layout.skip+1, units.Plural(width, "column")).
			Hint("mend the row, or use --skip, --skip-footer or --delimiter if the file is read wrongly")
	}
	r.cells = r.cells[:min(width, len(r.cells))]
	repeats := len(s.layout.header) > 1
	for i, c := range r.cells {
		if s.fields[i] == nil && !c.blank() {
			return s.problemAt(r.line, "value %d, %s, is in a column that has no name in line %d",
				i+1, Excerpt(c.text), s.layout.skip+1).
				Hint("name the column, or give --skip %d if the names are on the next line", s.layout.skip+1)
		}
		repeats = repeats && strings.TrimSpace(strings.TrimPrefix(c.text, bom)) == s.layout.header[i]
	}
	if repeats {
		return s.problemAt(r.line, "the header is repeated").Hint("give load the files themselves, not joined into one")
	}
	return nil
}
