// Package tabular reads CSV, JSON and workbooks as people save them. It sees every value before it settles a column's
// type, and stops where a file can be read in two ways: DuckDB's own readers guess from a sample, and a wrong guess is silent.
//
// [Scan] splits the rows, and recognises plain values, which are spelled as DuckDB spells them. If all are plain, DuckDB
// reads the files where they lie. Otherwise the rows are staged in a copy, and SQL classifies, checks and converts the rest.
package tabular

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular/workbook"
	"github.com/lakectl/lakectl/internal/units"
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
	Sheet       string
	// Names are the columns of a file without a header, as far as they are known.
	Names []string
	// KeepText keeps each row's text, so that bad rows can be set aside.
	KeepText bool
	// TempDir is a folder for the staged rows.
	TempDir string
}

// The formats of a [File].
const (
	FormatCSV      = "csv"
	FormatJSON     = "json"
	FormatWorkbook = "xlsx"
)

// File is an uncompressed local file.
type File struct {
	Name string // as messages call it
	Path string
	// Format may be "" for text, whose content then tells.
	Format string
}

// Table is the columns of some files, matched by name.
type Table struct {
	Columns []*Column
	Rows    []int64 // of each file, with the bad ones
	// Notes tells of each choice that the user may not expect.
	Notes []string

	options Options
	sources []*source
	byName  map[string]*Column
	staged  *staged
}

// Column is one column of a [Table]. [Table.Resolve] sets its type, and [Table.Query] what follows that.
type Column struct {
	Name string
	// Type is the DuckDB type that holds every value exactly.
	Type string
	// Value is SQL over the query's rows. It is of ValueType, or else text that only a cast to Type has yet to accept.
	Value, ValueType string
	// FromJSON means that Value was made of JSON arrays or objects.
	FromJSON bool

	index  int
	target Target
	// structure is set if json_transform makes the values of Type.
	structure string
	fields    []*field
}

type source struct {
	File
	encoding encoding.Encoding
	// decoded means that the text differs from the file's bytes by more than a byte order mark.
	decoded bool
	layout  *layout // nil for JSON
	sheet   *workbook.Sheet
	// provisional means that a bad row voids the scan, so that JSON can go into its schema in the pass that checks it.
	provisional bool
	contents
}

// contents is what a scan finds in a file, or in a span of it.
type contents struct {
	// fields has nil for a column of CSV without a name.
	fields []*field
	rows   int64
	lines  int
	// emptyRows are left out, and might have been meant as rows of NULL.
	emptyRows int
	// lineEnd is that of the first row of CSV.
	lineEnd string
	// firstFault is that of the first bad row.
	firstFault error
	// irregular means that DuckDB's reader would not give the same rows.
	irregular bool
	// hasLineEnds means that a value of CSV has one, which could mislead DuckDB's threads as to where a row starts.
	hasLineEnds bool
	// hasMisleadingQuote means that an opening quote could pass for a closing one, and so a wrong guess go unnoticed.
	hasMisleadingQuote bool
	// hasDoubtful means that it has a [record.doubtful] row.
	hasDoubtful bool
	// hasUnquoted means that the file has a way to write NULL other than "".
	hasUnquoted bool
}

// field is a column within one file, whose conventions are its own.
type field struct {
	// key is the name with its spaces, and quotedKey as JSON spells it.
	name, key, quotedKey string
	source               *source
	column               *Column
	profile
	jsonSchema jsonSchema
	// secondChoice means a decimal comma, or the month first.
	secondChoice bool
}

// Scan reads the files through once.
func Scan(ctx context.Context, files []File, options Options) (*Table, error) {
	stated, err := findEncoding(options.Encoding)
	if err != nil {
		return nil, err
	}
	t := &Table{options: options, byName: map[string]*Column{}}
	for _, file := range files {
		s := &source{File: file, encoding: stated}
		if err := t.open(ctx, s); err != nil {
			return nil, err
		}
		if err := t.scan(ctx, s); err != nil {
			return nil, err
		}
		if err := t.addColumns(s); err != nil {
			return nil, err
		}
		if s.emptyRows > 0 {
			t.note("%s: left out %s", s.Name, units.Plural(s.emptyRows, "empty row"))
		}
		t.sources = append(t.sources, s)
		t.Rows = append(t.Rows, s.rows)
	}
	if first := t.sources[0]; len(t.Columns) == 0 && first.firstFault != nil {
		return nil, first.firstFault
	}
	return t, nil
}

const maxColumns = 10000

func errTooManyColumns() error {
	return problem.New("the files have more than %d columns", maxColumns).Hint("load keys that vary as one nested value")
}

func (t *Table) addColumns(s *source) error {
	for _, f := range s.fields {
		if f == nil || (s.layout == nil && !f.seen) { // Only a bad row has such a key.
			continue
		}
		key := engine.FoldName(f.name)
		if t.byName[key] == nil {
			t.byName[key] = &Column{Name: f.name, index: len(t.Columns)}
			t.Columns = append(t.Columns, t.byName[key])
		}
		f.source, f.column = s, t.byName[key]
		f.column.fields = append(f.column.fields, f)
	}
	if len(t.Columns) > maxColumns {
		return errTooManyColumns()
	}
	return nil
}

// MissingColumn returns a column that a file with a header lacks, and that file.
func (t *Table) MissingColumn() (column, file string) {
	for _, c := range t.Columns {
		if len(c.fields) == len(t.sources) {
			continue
		}
		for _, s := range t.sources {
			if s.layout != nil && !slices.ContainsFunc(c.fields, func(f *field) bool { return f.source == s }) {
				return c.Name, s.Name
			}
		}
	}
	return "", ""
}

func (t *Table) note(format string, args ...any) {
	const maxNotes = 30
	if note := fmt.Sprintf(format, args...); len(t.Notes) < maxNotes && !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	} else if len(t.Notes) == maxNotes {
		t.Notes = append(t.Notes, "further notes are left out")
	}
}

// Unit is what messages call a file's lines.
func (f File) Unit() string {
	if f.Format == FormatWorkbook {
		return "row"
	}
	return "line"
}

func (s *source) problemAt(line int, format string, args ...any) *problem.Error {
	return problem.New("%s, %s %d: %s", s.Name, s.Unit(), line, fmt.Sprintf(format, args...))
}
