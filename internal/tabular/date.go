package tabular

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// dateOrders is a set of ways to read a date that starts with two small numbers.
type dateOrders uint8

const (
	dayFirst dateOrders = 1 << iota
	monthFirst
	bothOrders = dayFirst | monthFirst
)

type date struct{ year, month, day int }

func (d date) valid() bool {
	return d.year > 0 && d.month >= 1 && d.month <= 12 && d.day >= 1 &&
		(d.day <= 28 || time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC).Day() == d.day)
}

func (d date) appendTo(out []byte) []byte {
	out = appendPairs(out, 0, d.year/100)
	return appendPairs(out, '-', d.year%100, d.month, d.day)
}

// appendPairs writes numbers of two digits each, several times as fast as package time would.
func appendPairs(out []byte, separator byte, numbers ...int) []byte {
	for i, n := range numbers {
		if i > 0 {
			out = append(out, separator)
		}
		out = append(out, byte('0'+n/10), byte('0'+n%10))
	}
	return out
}

// dateTime is a date under one order or under both, perhaps with a time.
type dateTime struct {
	orders         dateOrders
	byDay, byMonth date
	clock          clock
	hasClock       bool
}

func (m dateTime) as(order dateOrders) date {
	if order == monthFirst {
		return m.byMonth
	}
	return m.byDay
}

func (m dateTime) ambiguous() bool { return m.orders == bothOrders && m.byDay != m.byMonth }

type clock struct {
	hour, minute, second int
	fraction             string // without trailing zeros
	zone                 string // an offset, as +01:00
}

func (c clock) appendTo(out []byte) []byte {
	out = appendPairs(out, ':', c.hour, c.minute, c.second)
	if c.fraction != "" {
		out = append(append(out, '.'), c.fraction...)
	}
	return append(out, c.zone...)
}

var (
	dayMonthName = regexp.MustCompile(`^(\d{1,2})(?:st|nd|rd|th|\.)?[ /-]?([A-Za-z]{3,9})\.?,?[ /-]?(\d{4}|\d\d)`)
	monthNameDay = regexp.MustCompile(`^([A-Za-z]{3,9})\.? (\d{1,2})(?:st|nd|rd|th)?,? (\d{4})`)
	zoneOffset   = regexp.MustCompile(`^([+-](?:0\d|1[0-4]))(?::?([0-5]\d))?$`)
)

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// parseDate reads a year of two digits only when the user has stated the order.
func parseDate(text, statedOrder string) (m dateTime, ok bool) {
	const shortest, longest = len("1/2/03"), 60
	if len(text) < shortest || len(text) > longest {
		return m, false
	}
	rest, ok := m.readNumeric(text, statedOrder)
	if !ok {
		rest, ok = m.readNamed(text, statedOrder != "")
	}
	if !ok {
		return m, false
	}
	if m.byDay.valid() {
		m.orders |= dayFirst
	}
	if m.byMonth.valid() {
		m.orders |= monthFirst
	}
	m.hasClock = rest != ""
	if m.hasClock {
		after := strings.TrimLeft(rest, "T, ")
		m.clock, ok = parseClock(after)
		if after == rest {
			return m, false
		}
	}
	return m, ok && m.orders != 0
}

func (m *dateTime) readNumeric(text, statedOrder string) (rest string, ok bool) {
	a, rest := cutDigits(text)
	if a == "" || rest == "" || rest[0] != '-' && rest[0] != '/' && rest[0] != '.' {
		return "", false
	}
	separator := rest[:1]
	b, rest := cutDigits(rest[1:])
	rest, ok = strings.CutPrefix(rest, separator)
	if !ok || len(b) > 2 {
		return "", false
	}
	c, rest := cutDigits(rest)
	switch {
	case len(c) <= 2 && (len(a) == 4 || len(a) == 2 && statedOrder == "ymd"):
		m.byDay = date{fullYear(a), atoi(b), atoi(c)}
		m.byMonth = m.byDay
	case len(a) <= 2 && (len(c) == 4 || len(c) == 2 && statedOrder != ""):
		m.byDay = date{fullYear(c), atoi(b), atoi(a)}
		m.byMonth = date{fullYear(c), atoi(a), atoi(b)}
	default:
		return "", false
	}
	return rest, true
}

func (m *dateTime) readNamed(text string, shortYears bool) (rest string, ok bool) {
	// Most text is turned away here, as the patterns are slow.
	endsInYearOrTime := isDigit(text[len(text)-1]) || strings.Contains(text, ":")
	if !endsInYearOrTime {
		return "", false
	}
	if len(text) > len("14Mar2026") && !strings.ContainsAny(text, " -/.") {
		return "", false
	}
	match := dayMonthName.FindStringSubmatch(text)
	if match == nil {
		match = monthNameDay.FindStringSubmatch(text)
		if match == nil {
			return "", false
		}
		match[1], match[2] = match[2], match[1]
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); strings.EqualFold(match[2], name[:min(len(name), len(match[2]))]) {
			m.byDay = date{fullYear(match[3]), int(month), atoi(match[1])}
			m.byMonth = m.byDay
			return text[len(match[0]):], len(match[3]) == 4 || shortYears
		}
	}
	return "", false
}

// fullYear puts a year of two digits between 1969 and 2068, as POSIX does.
func fullYear(digits string) int {
	switch year := atoi(digits); {
	case len(digits) > 2:
		return year
	case year >= 69:
		return 1900 + year
	default:
		return 2000 + year
	}
}

func parseClock(text string) (c clock, ok bool) {
	hour, text := cutDigits(text)
	if hour == "" || len(hour) > 2 || !strings.HasPrefix(text, ":") {
		return c, false
	}
	minute, text := cutDigits(text[1:])
	second := "00"
	if strings.HasPrefix(text, ":") {
		second, text = cutDigits(text[1:])
		if strings.HasPrefix(text, ".") {
			c.fraction, text = cutDigits(text[1:])
		}
	}
	c.hour = atoi(hour)
	c.minute = atoi(minute)
	c.second = atoi(second)
	c.fraction = strings.TrimRight(c.fraction, "0")
	ok = len(minute) == 2 && len(second) == 2 && c.hour < 24 && c.minute < 60 && c.second < 60 && len(c.fraction) <= 9
	text = strings.ToUpper(strings.TrimLeft(text, " \u202f"))
	if strings.HasPrefix(text, "AM") || strings.HasPrefix(text, "PM") {
		ok = ok && c.hour >= 1 && c.hour <= 12
		c.hour %= 12
		if text[0] == 'P' {
			c.hour += 12
		}
		text = strings.TrimSpace(text[2:])
	}
	switch text {
	case "":
	case "Z", "UTC", "GMT":
		c.zone = "+00:00"
	default:
		match := zoneOffset.FindStringSubmatch(text)
		if match == nil {
			return c, false
		}
		c.zone = match[1] + ":" + (match[2] + "00")[:2]
	}
	return c, ok
}
