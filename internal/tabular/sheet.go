package tabular

import (
	"context"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/tabular/workbook"
)

func (t *Table) openWorkbook(ctx context.Context, s *source) (err error) {
	s.irregular = true
	skip := 0
	if t.options.Skip != nil {
		skip = *t.options.Skip
	}
	if s.sheet, err = workbook.Read(ctx, s.Path, s.Name, t.options.Sheet, skip); err != nil {
		return err
	}
	for _, note := range s.sheet.Notes {
		t.note("%s", note)
	}
	var found sample
	_ = s.eachInSheet(skip, func(r *record) error {
		if hasValue(r.cells) {
			found.rows, found.width = append(found.rows, record{line: r.line, cells: slices.Clone(r.cells)}), len(r.cells)
		}
		return found.errIfFull()
	})
	if len(found.rows) == 0 {
		return s.errNoRows()
	}
	return t.findLayout(s, found)
}

func (s *source) eachInSheet(skip int, visit func(*record) error) error {
	var r record
	var text strings.Builder
	asCSV := csv.NewWriter(&text)
	for i := skip; i < len(s.sheet.Rows); i++ {
		r = record{line: i + 1, cells: r.cells[:0]}
		var values []string
		for _, c := range s.sheet.Rows[i] {
			kind := scalar
			if c.IsText {
				kind = sheetText
			} else if c.Text == "" {
				kind = null
			}
			r.cells, values = append(r.cells, cell{text: c.Text, kind: kind}), append(values, c.Text)
		}
		text.Reset()
		_ = asCSV.WriteAll([][]string{values}) // A builder never fails.
		r.text = text.String()
		if err := visit(&r); err != nil {
			return err
		}
	}
	return nil
}
