// Package workbook reads a sheet of an .xlsx file, and spells each cell by its own type.
package workbook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/lakectl/lakectl/internal/problem"
)

const (
	// maxSize limits the unpacked XML, since the library tells a cell's type only of a sheet that is all in memory.
	maxSize = 256 << 20
	// maxRange limits the rectangle around a sheet's cells.
	maxRange = 16 << 20
)

// Cell is empty, or text, or else a number, a boolean, a date or a time as DuckDB spells it.
type Cell struct {
	Text   string
	IsText bool
}

// Sheet has rows of one width, from the first on. Those that were skipped have no cells.
type Sheet struct {
	Rows [][]Cell
	// Notes tell of what was left out.
	Notes []string
}

type reader struct {
	Sheet
	book *excelize.File
	// file is what messages call it.
	file string
}

// Read reads the named sheet, or with "" the only one that is neither hidden nor empty. It passes over some rows first.
func Read(ctx context.Context, path, shownAs, sheet string, skip int) (_ *Sheet, err error) {
	r := &reader{file: shownAs}
	r.book, err = excelize.OpenFile(path, excelize.Options{RawCellValue: true, UnzipSizeLimit: maxSize, UnzipXMLSizeLimit: maxSize})
	if err != nil {
		return nil, r.errUnreadable(err)
	}
	defer r.book.Close()
	if sheet, err = r.chooseSheet(sheet); err != nil {
		return nil, err
	}
	if err := r.read(ctx, sheet, skip); err != nil {
		return nil, err
	}
	return new(r.Sheet), nil // a copy, which does not keep the book in memory
}

func (r *reader) errUnreadable(err error) error {
	return problem.New("cannot read %s as a workbook: %v", r.file, err).
		Hint("check that it is a whole .xlsx file of at most %d MiB unpacked, or save the sheet as CSV", maxSize>>20).Because(err)
}

func (r *reader) chooseSheet(given string) (string, error) {
	all := r.book.GetSheetList()
	if given != "" {
		i := slices.IndexFunc(all, func(name string) bool { return strings.EqualFold(name, given) })
		if i < 0 {
			return "", problem.New("%s has no sheet %q", r.file, given).Kind(problem.ErrNotFound).
				Hint("give --sheet one of %s", quoted(all))
		}
		return all[i], nil
	}
	var used []string
	for _, name := range all {
		visible, err := r.book.GetSheetVisible(name)
		if err != nil {
			return "", r.errUnreadable(err)
		}
		if !visible {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: the hidden sheet %q was left out (--sheet reads it)", r.file, name))
		} else if r.hasCells(name) {
			used = append(used, name)
		}
	}
	switch len(used) {
	case 0:
		return "", problem.New("%s is empty", r.file).Hint("check the export that wrote it")
	case 1:
		return used[0], nil
	}
	return "", problem.New("%s has the sheets %s", r.file, quoted(used)).Hint("choose one with --sheet")
}

func quoted(names []string) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(spelled, ", ")
}

// hasCells is true in doubt, so that reading the sheet gives the reason.
func (r *reader) hasCells(sheet string) bool {
	rows, err := r.book.Rows(sheet)
	if err != nil {
		return true
	}
	defer rows.Close()
	for rows.Next() {
		if values, err := rows.Columns(); err != nil || len(values) > 0 {
			return true
		}
	}
	return rows.Error() != nil
}

func (r *reader) read(ctx context.Context, sheet string, skip int) error {
	// This parses the whole sheet, and so finds the damage that GetRows would take for its end.
	merged, err := r.book.GetMergeCells(sheet, true)
	if err != nil {
		return r.errUnreadable(err)
	}
	if len(merged) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has merged cells, such as %s; only the first of each has the value", r.file,
			merged[0][0]))
	}
	values, err := r.book.GetRows(sheet)
	if err != nil {
		return r.errUnreadable(err)
	}
	cells, err := newCellReader(r.book, sheet)
	if err != nil {
		return r.errUnreadable(err)
	}
	skip = min(skip, len(values))
	left, width := usedColumns(values[skip:])
	if size := width * (len(values) - skip); size > maxRange {
		return problem.New("the cells of %s lie in a range of %d, and the limit is %d", r.file, size, maxRange).
			Hint("remove stray cells far from the table, or save the sheet as CSV")
	}
	r.Rows = make([][]Cell, len(values))
	for i := skip; i < len(values) && ctx.Err() == nil; i++ {
		r.Rows[i] = make([]Cell, width)
		// GetRows leaves out empty text at the end of a row.
		row := append(values[i], make([]string, max(0, left+width-len(values[i])))...) //nolint:gocritic // values[i] is not used again
		for column := 0; column < len(row) && len(values[i]) > 0; column++ {
			cell, err := cells.read(column+1, i+1, row[column])
			if err != nil {
				return problem.New("%s: %v", r.file, err).Hint("open the workbook in a spreadsheet program, and save it again").Because(err)
			}
			if column >= left && width > 0 {
				r.Rows[i][column-left] = cell
			}
		}
	}
	return context.Cause(ctx)
}

// usedColumns returns the range that has cells, as a table need not start in column A.
func usedColumns(rows [][]string) (left, width int) {
	left, right := excelize.MaxColumns, 0
	for _, row := range rows {
		right = max(right, len(row))
		if first := slices.IndexFunc(row, func(value string) bool { return value != "" }); first >= 0 {
			left = min(left, first)
		}
	}
	return left, max(0, right-left)
}
