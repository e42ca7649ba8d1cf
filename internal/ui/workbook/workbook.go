// Package workbook writes a query's rows as an Excel workbook of one sheet.
package workbook

import (
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
)

const (
	sheetName      = "Sheet1"
	maxColumnWidth = 60
	otherFormat    = "or use --format csv"
)

// Writer is a [resultset.Sink]. Nothing is written until [Writer.Save], so a failed query leaves no part of a workbook.
type Writer struct {
	file    *excelize.File
	sheet   *excelize.StreamWriter
	escapes escapes
	// styles has the id of each number format in use.
	styles  map[string]int
	columns []column
	cells   []any
	// rows counts the row of names too.
	rows int
}

// New starts a workbook. A large sheet waits in tempDir, or else in the system's temporary folder, until [Writer.Close].
func New(tempDir string) (*Writer, error) {
	w := &Writer{file: excelize.NewFile(excelize.Options{TmpDir: tempDir}), styles: map[string]int{}}
	w.file.SetZipWriter(w.escapes.newArchive)
	var err error
	w.sheet, err = w.file.NewStreamWriter(sheetName)
	return w, err
}

// JSON is false, since cells are made from DuckDB's text.
func (*Writer) JSON() bool { return false }

// Columns writes the row of names, which stays in view when the sheet is scrolled.
func (w *Writer) Columns(columns []resultset.Column) error {
	if len(columns) > excelize.MaxColumns {
		return problem.New("the result has %d columns, and a sheet holds %d", len(columns), excelize.MaxColumns).
			Hint("select fewer columns, %s", otherFormat)
	}
	bold, err := w.file.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}, CustomNumFmt: new(textFormat)})
	if err != nil {
		return err
	}
	for i, c := range columns {
		if n := length(c.Name); n > excelize.TotalCellChars {
			return problem.New("the name of column %d has %d characters, and a cell holds %d", i+1, n, excelize.TotalCellChars).
				Hint("give it a shorter name with AS")
		}
		w.columns = append(w.columns, columnOf(c))
		w.cells = append(w.cells, excelize.Cell{StyleID: bold, Value: w.escapes.mark(c.Name)})
	}
	if err := w.setWidths(); err != nil {
		return err
	}
	if err := w.sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	return w.writeRow()
}

// setWidths keeps dates and numbers from being shown as ####. Neighbours of one width share an entry, which the library is slow to add.
func (w *Writer) setWidths() error {
	width := func(i int) int {
		return min(max(w.columns[i].width, utf8.RuneCountInString(w.columns[i].name))+2, maxColumnWidth)
	}
	first := 0
	for i := range w.columns {
		if i+1 < len(w.columns) && width(i+1) == width(i) {
			continue
		}
		if err := w.sheet.SetColWidth(first+1, i+1, float64(width(i))); err != nil {
			return err
		}
		first = i + 1
	}
	return nil
}

// Row adds a row, or fails if the sheet cannot hold all of it.
func (w *Writer) Row(values []resultset.Value) error {
	if w.rows == excelize.TotalRows {
		return problem.New("the result has more than the %d rows that a sheet holds below its names", excelize.TotalRows-1).
			Hint("select fewer rows, %s", otherFormat)
	}
	for i, value := range values {
		var err error
		if w.cells[i], err = w.cell(w.columns[i], value); err != nil {
			return err
		}
	}
	return w.writeRow()
}

func (w *Writer) cell(c column, value resultset.Value) (any, error) {
	if value.Null {
		return nil, nil //nolint:nilnil // To the library, nil is an empty cell.
	}
	content, format := c.convert(value.Text)
	switch typed := content.(type) {
	case float64:
		content = numberStandIn(typed)
	case nil:
		// The library would cut a longer text without a word.
		if n := length(value.Text); n > excelize.TotalCellChars {
			const message = "column %q has %d characters in row %d, and a cell holds %d"
			return nil, problem.New(message, c.name, n, w.rows, excelize.TotalCellChars).
				Hint("shorten it in the query, %s", otherFormat)
		}
		content, format = w.escapes.mark(value.Text), textFormat
	}
	style, err := w.style(format)
	return excelize.Cell{StyleID: style, Value: content}, err
}

func (w *Writer) style(format string) (int, error) {
	id, known := w.styles[format]
	if known || format == generalFormat {
		return id, nil
	}
	id, err := w.file.NewStyle(&excelize.Style{CustomNumFmt: new(format)})
	w.styles[format] = id
	return id, err
}

func (w *Writer) writeRow() error {
	w.rows++
	if err := w.sheet.SetRow("A"+strconv.Itoa(w.rows), w.cells); err != nil {
		return fmt.Errorf("write the sheet to the temporary folder: %w", err)
	}
	return nil
}

// Save compresses the workbook in memory, and then writes it to out.
func (w *Writer) Save(out io.Writer) error {
	if err := w.sheet.Flush(); err != nil {
		return fmt.Errorf("write the sheet to the temporary folder: %w", err)
	}
	return w.file.Write(out)
}

// Close removes the temporary file.
func (w *Writer) Close() error { return w.file.Close() }

// length counts as a spreadsheet does, in units of UTF-16.
func length(text string) int {
	n := 0
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}
