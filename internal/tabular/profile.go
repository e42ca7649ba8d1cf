package tabular

import (
	"cmp"
	"net/netip"
	"strings"
)

// occurrence is the first value of some kind. Its line is 0 until there is one.
type occurrence struct {
	line int
	text string
}

func (s *occurrence) keepFirst(line int, text string) {
	if s.line == 0 {
		*s = occurrence{line, strings.Clone(text)}
	}
}

// evidence gathers what values say about a convention with two choices, such as the decimal separator.
type evidence struct {
	// only holds the first value that allows only the first choice, and only the second.
	only      [2]occurrence
	ambiguous occurrence
}

// bothChoices is the set of the first choice, 1, and the second, 2.
const bothChoices = 3

func (e *evidence) add(allowed uint8, ambiguous bool, line int, text string) {
	if ambiguous {
		e.ambiguous.keepFirst(line, text)
	} else if allowed < bothChoices {
		e.only[allowed-1].keepFirst(line, text)
	}
}

// required is the set of the choices that some value requires.
func (e *evidence) required() (set uint8) {
	for i, s := range e.only {
		if s.line != 0 {
			set |= 1 << i
		}
	}
	return set
}

// profile is what the values of one column in one file could be.
type profile struct {
	values, booleans, numbers, dates, clocks int64
	// other is the first value that is none of those.
	other    occurrence
	hasEmpty bool

	separators evidence
	sizes      [2]numberSize
	identifier occurrence
	// addresses counts the numbers that could be IP addresses, such as 10.100.200.123.
	addresses int64

	// serials are the numbers that could be a spreadsheet's dates.
	serials     int64
	serial      occurrence
	serialTimed bool

	orders                    evidence
	timed, zoned, naive, nano bool
}

func (p *profile) add(c cell, line int, statedOrder string) accountingFormat {
	text := strings.TrimSpace(c.text)
	if text == "" {
		p.hasEmpty = p.hasEmpty || c.text == ""
		return accountingFormat{}
	}
	p.values++
	if n, d := parseAmount(text); n.separators != 0 {
		p.addNumber(&n, c.kind, line, text)
		return d
	}
	if m, ok := parseDate(text, statedOrder); ok {
		p.addDate(&m, line, text)
		return accountingFormat{}
	}
	switch {
	case isTimeOfDay(text):
		p.clocks++
	case c.kind != jsonString && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		p.booleans++
	default:
		p.other.keepFirst(line, text)
	}
	return accountingFormat{}
}

// isTimeOfDay asks for seconds, since 12:30 alone could be a score or a duration.
func isTimeOfDay(text string) bool {
	c, ok := parseClock(text)
	return ok && c.zone == "" && len(c.fraction) <= 6 && strings.Count(text, ":") == 2
}

func (p *profile) addDate(m *dateTime, line int, text string) {
	p.dates++
	p.orders.add(uint8(m.orders), m.ambiguous(), line, text)
	p.timed = p.timed || m.hasClock
	p.nano = p.nano || len(m.clock.fraction) > 6
	p.zoned = p.zoned || m.clock.zone != ""
	p.naive = p.naive || m.clock.zone == ""
}

func (p *profile) addNumber(n *numberReadings, kind cellKind, line int, text string) {
	if p.serials == p.numbers {
		if _, fraction, ok := cutSerial(text); ok {
			p.serials++
			p.serialTimed = p.serialTimed || fraction != ""
			p.serial.keepFirst(line, text)
		}
	}
	p.numbers++
	if n.separators == comma && strings.Count(text, ".") == 3 {
		if _, err := netip.ParseAddr(text); err == nil {
			p.addresses++
		}
	}
	if kind == jsonScalar {
		p.sizes[0].add(n.byPoint)
		p.sizes[1].add(n.byPoint)
		return
	}
	p.separators.add(uint8(n.separators), n.ambiguous(), line, text)
	for i, separator := range [...]decimalSeparators{point, comma} {
		if n.separators&separator != 0 {
			p.sizes[i].add(n.as(separator))
			if n.as(separator).isIdentifier() || kind == jsonString {
				p.identifier.keepFirst(line, text)
			}
		}
	}
}

// merge adds what another file shows of the same column, as far as the choice of its class goes.
func (p *profile) merge(o *profile) {
	p.values += o.values
	p.booleans += o.booleans
	p.numbers += o.numbers
	p.dates += o.dates
	p.clocks += o.clocks
	p.serials += o.serials
	p.addresses += o.addresses
	p.timed = p.timed || o.timed
	p.zoned = p.zoned || o.zoned
	p.naive = p.naive || o.naive
	p.nano = p.nano || o.nano
	p.other = cmp.Or(p.other, o.other)
	p.serial = cmp.Or(p.serial, o.serial)
	p.serialTimed = p.serialTimed || o.serialTimed
}
