package tabular

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/tabular/workbook"
)

// A spreadsheet keeps a date as a number of days, and saves that number where a cell has lost its format.

const dateWords = `date|day|time|datetime|timestamp|dt|at|on|due|created|updated|dob|birthday|birthdate|fecha`

var dateColumnName = regexp.MustCompile(`(?i:(^|[^a-z])(` + dateWords + `)($|[^a-z])|datum$)|[a-z](Date|Day|Time|At)$`)

// serialSQL is [workbook.Time] in SQL, as text.
func serialSQL(days string, system int) string {
	return fmt.Sprintf("epoch_ms(%d + round(replace(%s, ',', '.')::DOUBLE * %d)::BIGINT)::VARCHAR",
		workbook.Time(0, system).UnixMilli(), days, workbook.MillisPerDay)
}

// readsSerials is for a new column whose name and numbers are those of dates. It stays a number unless the user says otherwise.
func (t *Table) readsSerials(c *Column, first group) bool {
	system := cmp.Or(t.options.SerialDates, 1900)
	digits, _ := cutDigits(first.text)
	days, _ := strconv.ParseFloat(digits, 64) // Digits always parse.
	date := workbook.Time(days, system).Format(time.DateOnly)
	if t.options.SerialDates == 0 {
		t.note("column %s is a number, but a spreadsheet would show %s as %s (--serial-dates 1900 reads it so)", c.Name, first.text, date)
		return false
	}
	t.note("column %s was read as days since %d, so that %s is %s", c.Name, system, first.text, date)
	return true
}
