package workbook

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// numberFormat is what a cell's format says that its number is.
type numberFormat struct{ date, clock, duration bool }

// cellReader gives the cells of a sheet their types, and spells each as a plain value.
type cellReader struct {
	book   *excelize.File
	sheet  string
	system int
	// formats are by style.
	formats map[int]numberFormat
}

func newCellReader(book *excelize.File, sheet string) (*cellReader, error) {
	r := &cellReader{book: book, sheet: sheet, system: 1900, formats: map[int]numberFormat{}}
	properties, err := book.GetWorkbookProps()
	if properties.Date1904 != nil && *properties.Date1904 {
		r.system = 1904
	}
	return r, err
}

func (r *cellReader) read(column, row int, value string) (Cell, error) {
	name, err := excelize.CoordinatesToCellName(column, row)
	if err != nil {
		return Cell{}, err
	}
	kind, err := r.book.GetCellType(r.sheet, name)
	isNumber := kind == excelize.CellTypeUnset || kind == excelize.CellTypeNumber
	switch {
	case err != nil:
		return Cell{}, err
	case value == "" && isNumber:
		return Cell{}, r.checkComputed(name)
	case value == "": // The library gives a merged cell the type of the first.
		first, err := r.book.GetCellValue(r.sheet, name)
		return Cell{IsText: first == ""}, err
	case isNumber:
		return r.readNumber(name, value)
	case kind == excelize.CellTypeBool:
		return Cell{Text: strconv.FormatBool(value == "1" || strings.EqualFold(value, "true"))}, nil
	case kind == excelize.CellTypeDate:
		return Cell{Text: value}, nil
	}
	return Cell{Text: value, IsText: true}, nil
}

// checkComputed finds a formula without its result, as libraries write them. An empty cell that is merged into a formula's has none.
func (r *cellReader) checkComputed(name string) error {
	formula, err := r.book.GetCellFormula(r.sheet, name)
	if err != nil || formula == "" {
		return err
	}
	result, err := r.book.GetCellValue(r.sheet, name)
	if err != nil || result != "" {
		return err
	}
	return fmt.Errorf("cell %s has a formula whose result was not saved", name)
}

func (r *cellReader) readNumber(name, value string) (Cell, error) {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return Cell{}, fmt.Errorf("cell %s should hold a number, and has %.60q", name, value)
	}
	format, err := r.formatOf(name)
	// A spreadsheet shows no date for a number beyond these.
	const lastDay, falseLeapDay = 2958465, 60
	isTime := (format.date || format.clock) && number >= 0 && number < lastDay+1
	switch {
	case format.duration:
		value = spellDuration(time.Duration(math.Round(number*MillisPerDay)) * time.Millisecond)
	case isTime && !format.date && number < 1:
		value = Time(number, r.system).Format("15:04:05.999")
	case isTime:
		if r.system == 1900 && number < falseLeapDay {
			number++
		}
		value = Time(number, r.system).Format("2006-01-02 15:04:05.999")
		if !format.clock {
			value = strings.TrimSuffix(value, " 00:00:00")
		}
	case strings.ContainsAny(value, ".eE"):
		value = spellFloat(number)
	}
	return Cell{Text: value}, err
}

func spellFloat(number float64) string {
	if size := math.Abs(number); size == 0 || (1e-6 <= size && size < 1e15) {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return strconv.FormatFloat(number, 'e', -1, 64)
}

// AsShown rounds a fraction to a spreadsheet's 15 digits, so that its 0.1 + 0.2 fits a DECIMAL.
func AsShown(text string) string {
	const digits = 15
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !strings.Contains(text, ".") {
		return text
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', digits-1, 64), 64) // It was just formatted.
	return spellFloat(rounded)
}

func spellDuration(d time.Duration) string {
	if d < 0 {
		return "-" + spellDuration(-d)
	}
	return fmt.Sprintf("%02d%s", d/time.Hour, time.Time{}.Add(d).Format(":04:05.999"))
}

func (r *cellReader) formatOf(name string) (numberFormat, error) {
	id, err := r.book.GetCellStyle(r.sheet, name)
	if format, known := r.formats[id]; known || id == 0 || err != nil {
		return format, err
	}
	style, err := r.book.GetStyle(id)
	if err != nil {
		return numberFormat{}, err
	}
	r.formats[id] = builtInFormat(style.NumFmt)
	if style.CustomNumFmt != nil {
		r.formats[id] = parseFormat(*style.CustomNumFmt)
	}
	return r.formats[id], nil
}

// builtInFormat knows the ids of ECMA-376, with those of East Asian and Thai locales.
func builtInFormat(id int) numberFormat {
	within := func(first, last int) bool { return first <= id && id <= last }
	return numberFormat{
		date:     within(14, 17) || id == 22 || within(27, 31) || id == 36 || within(50, 58) || within(71, 74) || id == 77 || id == 81,
		clock:    within(18, 22) || within(32, 35) || id == 45 || id == 47 || within(75, 78) || id == 80,
		duration: id == 46 || id == 79,
	}
}

func parseFormat(code string) (format numberFormat) {
	parser := nfp.NumberFormatParser()
	months := false
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			letters := strings.ToLower(token.TValue)
			format.duration = format.duration || token.TType == nfp.TokenTypeElapsedDateTimes
			if token.TType == nfp.TokenTypeDateTimes {
				format.date = format.date || strings.ContainsAny(letters, "yde")
				format.clock = format.clock || strings.ContainsAny(letters, "hs")
				months = months || strings.HasPrefix(letters, "m")
			}
		}
	}
	// An m means minutes beside hours or seconds.
	format.date = format.date || (months && !format.clock)
	return format
}
