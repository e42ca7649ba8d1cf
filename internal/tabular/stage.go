package tabular

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/tabular/workbook"
)

// staged has FROM items for a copy of the files that leaves DuckDB nothing to guess.
type staged struct {
	// rows has the columns file, line, fault and text, and then c0, c1 and so on.
	rows string
	// odd has the values that are not plain: file, line, the column's position, the value as odd0, and the times that it stands for.
	odd string
}

// csvWriter writes nothing for NULL, and "" for empty text.
type csvWriter struct {
	file    *os.File
	out     *bufio.Writer
	row     []byte
	longest int
}

func (t *Table) createCSV(name string) (*csvWriter, error) {
	file, err := os.Create(filepath.Join(t.options.TempDir, name))
	return &csvWriter{file: file, out: bufio.NewWriterSize(file, sampleSize>>2)}, err
}

func (w *csvWriter) start(file, line int) {
	w.row = append(strconv.AppendInt(w.row[:0], int64(file), 10), ',')
	w.row = strconv.AppendInt(w.row, int64(line), 10)
}

func (w *csvWriter) add(text string, isNull bool) {
	w.row = append(w.row, ',')
	if !isNull {
		w.row = append(w.row, '"')
		w.row = append(w.row, strings.ReplaceAll(text, `"`, `""`)...)
		w.row = append(w.row, '"')
	}
}

// end leaves a failure for close to report.
func (w *csvWriter) end() {
	w.row = append(w.row, '\n')
	w.longest = max(w.longest, len(w.row))
	_, _ = w.out.Write(w.row)
}

func (w *csvWriter) close() error { return errors.Join(w.out.Flush(), w.file.Close()) }

// scan reads the file back. A value with line ends could mislead DuckDB's threads as to where a row starts.
func (w *csvWriter) scan(columns []string, hasLineEnds bool) string {
	return fmt.Sprintf(`read_csv(%s, %s, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n', parallel = %t,
		max_line_size = %d, buffer_size = %[4]d, columns = {'file': 'INTEGER', 'line': 'BIGINT', %s})`,
		engine.Literal(engine.NoGlob(w.file.Name())), exactCSV, !hasLineEnds, max(2*w.longest, 8<<20), strings.Join(columns, ", "))
}

// stage copies the rows, unless that has been done, and sets aside the values of some columns that are not plain.
func (t *Table) stage(ctx context.Context, classified []*Column) error {
	if t.staged != nil {
		return nil
	}
	rows, err := t.createCSV("rows.csv")
	if err != nil {
		return err
	}
	defer rows.file.Close()
	odd, err := t.createCSV("odd.csv")
	if err != nil {
		return err
	}
	defer odd.file.Close()
	st := stager{
		Table: t, rows: rows, odd: oddValues{out: odd}, values: make([]cell, len(t.Columns)), classifies: make([]bool, len(t.Columns)),
	}
	for _, c := range classified {
		st.classifies[c.index] = true
	}
	for file, s := range t.sources {
		if err := t.each(ctx, s, wholeFile, func(r *record) error { return st.write(file, r) }); err != nil {
			return err
		}
	}
	st.odd.flush()
	columns := []string{"'fault': 'VARCHAR'", "'text': 'VARCHAR'"}
	for i := range t.Columns {
		columns = append(columns, fmt.Sprintf("'c%d': 'VARCHAR'", i))
	}
	t.staged = &staged{rows.scan(columns, st.hasLineEnds), odd.scan(oddColumns, st.hasLineEnds)}
	return errors.Join(rows.close(), odd.close())
}

type stager struct {
	*Table
	rows *csvWriter
	odd  oddValues
	// values and classifies are by column.
	values      []cell
	classifies  []bool
	hasLineEnds bool
}

func (st *stager) write(file int, r *record) error {
	s := st.sources[file]
	clear(st.values)
	for i := 0; i < len(r.cells) && !r.bad(); i++ {
		f, c := s.fields[i], &r.cells[i]
		if f == nil || c.kind == null {
			continue
		}
		if f.column == nil {
			return s.problemAt(r.line, "the file has changed since it was first read").Hint("load it when it is complete")
		}
		if st.classifies[f.column.index] {
			st.odd.add(file, r.line, f.column.index, c)
		}
		st.values[f.column.index] = st.spell(f, *c, r)
	}
	text, _ := cutLineEnd(r.text)
	st.rows.start(file, r.line)
	st.rows.add(r.fault.encoded(), !r.bad())
	st.rows.add(text, !st.options.KeepText)
	for _, value := range st.values {
		st.rows.add(value.text, value.kind == null || r.bad())
	}
	st.hasLineEnds = st.hasLineEnds || bytes.IndexByte(st.rows.row, '\n') >= 0 || bytes.IndexByte(st.rows.row, '\r') >= 0
	st.rows.end()
	return nil
}

// spellJSON returns the text that a target is to read, or else the cell's own and why the target cannot hold it.
func spellJSON(c cell, target Target) (text, misfit string) {
	text = cmp.Or(c.json, strings.TrimSpace(c.text))
	switch {
	case c.json == "" && !json.Valid([]byte(text)):
		return text, "it is not JSON"
	case target.respelledAs == nil:
		return text, ""
	}
	var r respeller
	r.add(text, *target.respelledAs)
	if r.misfit != "" {
		return text, r.misfit
	}
	return string(r.text), ""
}

// spell gives a cell the text that its column is to read.
func (st *stager) spell(f *field, c cell, r *record) cell {
	target := f.column.target
	switch {
	case target.Class == JSON && c.json == "" && c.blank():
		return cell{}
	case target.Class == JSON:
		var reason string
		c.text, reason = spellJSON(c, target)
		if reason != "" {
			const misfit = "%s does not fit column %s, which is %s: %s"
			r.fault = Fault{fmt.Sprintf(misfit, Excerpt(c.text), f.column.Name, target.Type, reason), MendValue}
		}
	case c.kind == scalar && f.column.numeric():
		if c.json == "" && target.Class == Number {
			c.text = workbook.AsShown(c.text)
		}
		if st.statesComma(f) {
			c.text = strings.Replace(c.text, ".", ",", 1)
		}
	}
	return c
}
