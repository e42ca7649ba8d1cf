package tabular

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// orders is a set of ways to read a date that starts with two small numbers.
type orders uint8

const (
	dayFirst orders = 1 << iota
	monthFirst
	bothOrders = dayFirst | monthFirst
)

type day struct{ year, month, day int }

func (d day) valid() bool {
	return d.year > 0 && d.month >= 1 && d.month <= 12 && d.day >= 1 &&
		(d.day <= 28 || time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC).Day() == d.day)
}

func (d day) appendTo(out []byte) []byte {
	return appendPairs(appendPairs(out, 0, d.year/100), '-', d.year%100, d.month, d.day)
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

// moment is a date under one order or under both, perhaps with a time.
type moment struct {
	orders         orders
	byDay, byMonth day
	clock          clock
	hasClock       bool
}

func (m moment) as(order orders) day {
	if order == monthFirst {
		return m.byMonth
	}
	return m.byDay
}

func (m moment) ambiguous() bool { return m.orders == bothOrders && m.byDay != m.byMonth }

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
func parseDate(text, statedOrder string) (m moment, ok bool) {
	const shortest, longest = len("1/2/03"), 60
	if len(text) < shortest || len(text) > longest {
		return m, false
	}
	rest, ok := m.readNumeric(text, statedOrder)
	if !ok {
		if rest, ok = m.readNamed(text, statedOrder != ""); !ok {
			return m, false
		}
	}
	if m.byDay.valid() {
		m.orders |= dayFirst
	}
	if m.byMonth.valid() {
		m.orders |= monthFirst
	}
	if m.hasClock = rest != ""; m.hasClock {
		after := strings.TrimLeft(rest, "T, ")
		if m.clock, ok = parseClock(after); after == rest {
			return m, false
		}
	}
	return m, ok && m.orders != 0
}

func (m *moment) readNumeric(text, statedOrder string) (rest string, ok bool) {
	a, rest := cutDigits(text)
	if a == "" || rest == "" || rest[0] != '-' && rest[0] != '/' && rest[0] != '.' {
		return "", false
	}
	separator := rest[:1]
	b, rest := cutDigits(rest[1:])
	if rest, ok = strings.CutPrefix(rest, separator); !ok || len(b) > 2 {
		return "", false
	}
	c, rest := cutDigits(rest)
	switch {
	case len(c) <= 2 && (len(a) == 4 || len(a) == 2 && statedOrder == "ymd"):
		m.byDay = day{fullYear(a), atoi(b), atoi(c)}
		m.byMonth = m.byDay
	case len(a) <= 2 && (len(c) == 4 || len(c) == 2 && statedOrder != ""):
		m.byDay, m.byMonth = day{fullYear(c), atoi(b), atoi(a)}, day{fullYear(c), atoi(a), atoi(b)}
	default:
		return "", false
	}
	return rest, true
}

func (m *moment) readNamed(text string, shortYears bool) (rest string, ok bool) {
	// Most text is turned away here, as the patterns are slow.
	if !isDigit(text[len(text)-1]) && !strings.Contains(text, ":") || len(text) > len("14Mar2026") && !strings.ContainsAny(text, " -/.") {
		return "", false
	}
	match := dayMonthName.FindStringSubmatch(text)
	if match == nil {
		if match = monthNameDay.FindStringSubmatch(text); match == nil {
			return "", false
		}
		match[1], match[2] = match[2], match[1]
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); strings.EqualFold(match[2], name[:min(len(name), len(match[2]))]) {
			m.byDay = day{fullYear(match[3]), int(month), atoi(match[1])}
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
		if second, text = cutDigits(text[1:]); strings.HasPrefix(text, ".") {
			c.fraction, text = cutDigits(text[1:])
		}
	}
	c.hour, c.minute, c.second, c.fraction = atoi(hour), atoi(minute), atoi(second), strings.TrimRight(c.fraction, "0")
	ok = len(minute) == 2 && len(second) == 2 && c.hour < 24 && c.minute < 60 && c.second < 60 && len(c.fraction) <= 9
	text = strings.ToUpper(strings.TrimLeft(text, " \u202f"))
	if strings.HasPrefix(text, "AM") || strings.HasPrefix(text, "PM") {
		ok = ok && c.hour >= 1 && c.hour <= 12
		if c.hour %= 12; text[0] == 'P' {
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
