// Package tabular reads CSV and JSON as people save them, and writes the rows
// again in one exact form. It sees every value before it settles a column's
// type, and stops where a file can be read in two ways: DuckDB's own readers
// guess from a sample, and a wrong guess is silent.
package tabular

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Options settle what a file leaves open. The zero value of each asks for detection, and that of Encoding for UTF-8.
type Options struct {
	Encoding    string
	Delimiter   byte
	Header      *bool
	UnitsRow    *bool // the row below the header is no data
	Quoted      *bool // values may stand in double quotes
	Skip        *int  // lines above the header
	SkipFooter  *int  // rows below the data
	Decimal     byte
	DateOrder   string // dmy, mdy or ymd
	SerialDates int    // 1900 or 1904, the year from which numbers in date columns count days
	Nulls       []string
	// Names are the columns of a file without a header, as far as they are known.
	Names []string
}

// File is an uncompressed local file.
type File struct {
	Name string // as messages call it
	Path string
	// Format is "csv", "json", or "" to tell by the content.
	Format string
}

// Table is the columns of some files, matched by name.
type Table struct {
	Columns []*Column
	Rows    []int64 // of each file
	// Notes tells of each choice that the user may not expect.
	Notes []string
	// LongestRow is the most bytes that [Table.Write] gave one row.
	LongestRow int

	options Options
	sources []*source
	byName  map[string]int
}

// Column is one column of a [Table]. [Table.Resolve] sets all but its name.
type Column struct {
	Name string
	// Type is the DuckDB type that holds every value exactly.
	Type string
	// Structure is set if the values are written as JSON, for json_transform to make them of Type.
	Structure string

	target     Target
	amounts    amounts
	jsonSchema jsonSchema
}

type source struct {
	File
	encoding encoding.Encoding
	layout   *layout // nil for JSON
	fields   []*field
	// literalQuotes means that a double quote is a character like any other.
	literalQuotes bool
	// hasUnquoted means that the file has a way to write NULL other than "".
	hasUnquoted bool
}

// field is a column within one file, whose conventions are its own.
type field struct {
	column     int
	profile    profile
	separators decimalSeparators
	order      dateOrders
}

type cellKind uint8

const (
	null cellKind = iota
	unquoted
	quoted
	jsonString
	jsonScalar
	jsonNested
)

type cell struct {
	text string
	raw  string // in JSON
	kind cellKind
}

// record is one row. Its cells are by position in the source's fields, and may be fewer.
type record struct {
	line  int
	cells []cell
}

// Scan reads the files through once.
func Scan(ctx context.Context, files []File, options Options) (*Table, error) {
	stated, err := findEncoding(options.Encoding)
	if err != nil {
		return nil, err
	}
	t := &Table{options: options, byName: map[string]int{}}
	for _, file := range files {
		s := &source{File: file, encoding: stated, literalQuotes: options.Quoted != nil && !*options.Quoted}
		if err := t.open(ctx, s); err != nil {
			return nil, err
		}
		var rows int64
		err := t.each(ctx, s, func(r record) error {
			rows++
			t.observe(s, r)
			return nil
		})
		if err != nil {
			return nil, err
		}
		t.sources = append(t.sources, s)
		t.Rows = append(t.Rows, rows)
	}
	return t, nil
}

func (t *Table) observe(s *source, r record) {
	for i, c := range r.cells {
		s.hasUnquoted = s.hasUnquoted || c.kind != quoted
		f := s.fields[i]
		if f == nil || c.kind == null {
			continue
		}
		format := f.profile.add(c, r.line, t.options.DateOrder)
		if format != (accountingFormat{}) {
			t.Columns[f.column].amounts.add(format, s, r.line, c.text)
		}
		if s.layout == nil {
			t.Columns[f.column].jsonSchema.add(c.raw, 0)
		}
	}
}

// MissingColumn returns a column that one of the CSV files lacks, and that file.
func (t *Table) MissingColumn() (column, file string) {
	for _, s := range t.sources {
		for i, c := range t.Columns {
			if s.layout != nil && s.field(i) == nil {
				return c.Name, s.Name
			}
		}
	}
	return "", ""
}

func (s *source) field(column int) *field {
	if i := slices.IndexFunc(s.fields, func(f *field) bool { return f != nil && f.column == column }); i >= 0 {
		return s.fields[i]
	}
	return nil
}

func (t *Table) open(ctx context.Context, s *source) error {
	if err := s.checkText(ctx); err != nil {
		return err
	}
	sample, whole, err := s.readSample()
	if err != nil {
		return err
	}
	start := strings.TrimSpace(sample)
	switch {
	case start == "":
		return problem.New("%s is empty", s.Name).Hint("check the export that wrote it")
	case strings.HasPrefix(start, "```") && t.options.Skip == nil:
		return problem.New("%s is wrapped in a Markdown code fence", s.Name).Hint("remove the lines that begin with ```")
	case s.Format == "json", s.Format == "" && looksLikeJSON(start):
		return nil
	case s.Format == "" && start[0] == '<':
		return problem.New("%s looks like HTML or XML, not like a table", s.Name).Hint("if it is CSV, say --input-format csv")
	}
	return t.findLayout(s, sample, whole)
}

func (t *Table) each(ctx context.Context, s *source, visit func(record) error) error {
	count := 0
	checked := func(r record) error {
		count++
		if count%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		for i, c := range r.cells {
			if len(t.options.Nulls) > 0 && slices.Contains(t.options.Nulls, strings.TrimSpace(c.text)) {
				r.cells[i] = cell{}
			}
		}
		return visit(r)
	}
	if s.layout == nil {
		return t.eachJSON(s, checked)
	}
	return t.eachCSV(s, checked)
}

const maxColumns = 10000

// column finds or adds a column.
func (t *Table) column(name string) (int, error) {
	key := engine.FoldName(name)
	if i, ok := t.byName[key]; ok {
		return i, nil
	}
	i := len(t.Columns)
	if i == maxColumns {
		return 0, problem.New("the files have more than %d columns", maxColumns).Hint("load keys that vary as one nested value")
	}
	t.byName[key] = i
	t.Columns = append(t.Columns, &Column{Name: name})
	return i, nil
}

func (t *Table) note(format string, args ...any) {
	const maxNotes = 30
	if note := fmt.Sprintf(format, args...); len(t.Notes) < maxNotes && !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	} else if len(t.Notes) == maxNotes {
		t.Notes = append(t.Notes, "further notes are left out")
	}
}

func (s *source) problemAt(line int, format string, args ...any) *problem.Error {
	return problem.New("%s, line %d: %s", s.Name, line, fmt.Sprintf(format, args...))
}

// Excerpt quotes a value for a message.
func Excerpt(text string) string {
	const maxRunes = 60
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "…"
	}
	return fmt.Sprintf("%q", text)
}
