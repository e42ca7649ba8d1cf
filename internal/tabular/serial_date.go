package tabular

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A spreadsheet keeps a date as a number of days, and saves that number where a cell has lost its format.

// serialEpochs are day 0 of each system. That of 1900 makes up for a leap day that the year did not have.
var serialEpochs = map[int]time.Time{
	1900: time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC),
	1904: time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC),
}

const dateWords = `date|day|time|datetime|timestamp|dt|at|on|due|created|updated|dob|birthday|birthdate|fecha`

var dateColumnName = regexp.MustCompile(`(?i:(^|[^a-z])(` + dateWords + `)($|[^a-z])|datum$)|[a-z](Date|Day|Time|At)$`)

// cutSerial takes only five digits, from 1927 to 2091, so that neither a year nor 20260314 passes for a number of days.
func cutSerial(text string) (days, fraction string, ok bool) {
	days, rest := cutDigits(text)
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		fraction, rest = cutDigits(rest[1:])
	}
	return days, strings.TrimRight(fraction, "0"), rest == "" && len(days) == 5 && '1' <= days[0] && days[0] <= '6'
}

// parseSerial rounds to the millisecond, which is all that a spreadsheet keeps.
func parseSerial(text string, system int) (m dateTime, ok bool) {
	days, fraction, ok := cutSerial(text)
	if !ok {
		return m, false
	}
	share, _ := strconv.ParseFloat("0."+fraction, 64) // digits always parse
	sinceMidnight := time.Duration(share * float64(24*time.Hour)).Round(time.Millisecond)
	at := serialEpochs[system].AddDate(0, 0, atoi(days)).Add(sinceMidnight)
	day := date{at.Year(), int(at.Month()), at.Day()}
	m = dateTime{orders: bothOrders, byDay: day, byMonth: day, hasClock: fraction != ""}
	m.clock, ok = parseClock(at.Format("15:04:05.999"))
	return m, ok
}

// serialTarget is for a new column whose name and numbers are those of dates. It stays a number unless the user says otherwise.
func (t *Table) serialTarget(c *Column, all *profile) Target {
	system := cmp.Or(t.options.SerialDates, 1900)
	m, _ := parseSerial(all.serial.text, system)
	if t.options.SerialDates == 0 {
		t.note("column %s is a number, but a spreadsheet would show %s as %s (--serial-dates 1900 reads it so)",
			c.Name, all.serial.text, m.byDay.appendTo(nil))
		return all.target()
	}
	t.note("column %s was read as days since %d, so that %s is %s", c.Name, system, all.serial.text, m.byDay.appendTo(nil))
	return (&profile{values: 1, dates: 1, timed: all.serialTimed}).target()
}
