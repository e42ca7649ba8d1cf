package tabular

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// decimalSeparators is a set of the characters that may stand before a fraction.
type decimalSeparators uint8

const (
	point decimalSeparators = 1 << iota
	comma
	bothSeparators = point | comma
)

// numberReadings is text that is a number under one decimal separator or under both.
type numberReadings struct {
	separators       decimalSeparators
	byPoint, byComma number
}

func (n *numberReadings) as(decimal decimalSeparators) number {
	if decimal == comma {
		return n.byComma
	}
	return n.byPoint
}

// ambiguous is true of 1,234 and 1.234.
func (n *numberReadings) ambiguous() bool {
	return n.separators == bothSeparators && n.byPoint != n.byComma
}

type number struct {
	sign            string
	whole, fraction string
	exponent        string // with its letter
	special         bool   // NaN or infinity, spelled in whole
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func parseNumber(text string) (n numberReadings) {
	var ok bool
	n.byPoint, ok = parseWith(text, '.', ",")
	if ok {
		n.separators = point
	}
	if strings.IndexByte(text, '.') < 0 && strings.IndexByte(text, ',') < 0 {
		if ok {
			n.separators, n.byComma = bothSeparators, n.byPoint
		}
		return n
	}
	n.byComma, ok = parseWith(text, ',', ".")
	if ok {
		n.separators |= comma
	}
	return n
}

func parseWith(text string, decimal byte, thousands string) (n number, ok bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		n.sign, text = text[:1], text[1:]
	} else if rest, typographic := strings.CutPrefix(text, "−"); typographic {
		n.sign, text = "-", rest
	}
	if text == "" || !isDigit(text[0]) && text[0] != decimal {
		n.whole, n.special = text, true
		return n, strings.EqualFold(text, "nan") || strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
	}
	n.whole, text = cutDigits(text)
	if len(n.whole) > 0 && len(n.whole) <= 3 && n.whole[0] != '0' && len(text) > 3 {
		n.whole, text = cutGroups(n.whole, text, decimal, thousands)
	}
	if text != "" && text[0] == decimal {
		n.fraction, text = cutDigits(text[1:])
		if n.fraction == "" {
			return n, false
		}
	}
	if len(text) < 2 || len(text) > len("e+0000") || (text[0] != 'e' && text[0] != 'E') {
		return n, text == ""
	}
	n.exponent = text
	power, err := strconv.Atoi(text[1:])
	return n, err == nil && -400 < power && power < 400
}

// cutGroups takes further groups of three digits. Plain spaces group only a number
// with a fraction, since 555 123 456 is more likely a telephone's.
func cutGroups(whole, text string, decimal byte, thousands string) (digits, rest string) {
	for _, separator := range [...]string{thousands, "\u00a0", "\u202f", "'", "’", " "} {
		if !strings.HasPrefix(text, separator) || separator == " " && strings.IndexByte(text, decimal) < 0 {
			continue
		}
		for strings.HasPrefix(text, separator) {
			group, rest := cutDigits(text[len(separator):])
			if len(group) != 3 {
				break
			}
			whole += group
			text = rest
		}
		break
	}
	return whole, text
}

// isIdentifier reports whether the spelling carries meaning that a number would lose: 007, or +4930123456.
func (n number) isIdentifier() bool {
	leadingZero := len(n.whole) > 1 && n.whole[0] == '0'
	phoneNumber := n.sign == "+" && n.fraction == "" && len(n.whole) > 6
	return !n.special && (leadingZero || phoneNumber)
}

func (n number) appendTo(out []byte) []byte {
	out = append(append(out, n.sign...), n.whole...)
	if n.fraction != "" {
		out = append(append(out, '.'), n.fraction...)
	}
	return append(out, n.exponent...)
}

func (n number) power() int {
	if n.exponent == "" {
		return 0
	}
	power, _ := strconv.Atoi(n.exponent[1:])
	return power
}

// scale is how many places after the point it takes to keep the number exact.
func (n number) scale() int {
	if n.exponent == "" {
		return len(strings.TrimRight(n.fraction, "0"))
	}
	digits := strings.TrimRight(n.whole+n.fraction, "0")
	if digits == "" {
		return 0
	}
	return max(0, len(digits)-len(n.whole)-n.power())
}

// fitsDouble reports whether a DOUBLE gives the same digits back.
func (n number) fitsDouble() bool {
	const safeDigits = 15
	if n.special || len(n.whole)+len(n.fraction) <= safeDigits && n.exponent == "" {
		return true
	}
	value, err := strconv.ParseFloat(string(n.appendTo(nil)), 64)
	digits := strings.Trim(n.whole+n.fraction, "0")
	if err != nil || digits == "" {
		return err == nil
	}
	for _, precision := range [...]int{-1, len(digits) - 1} {
		mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(value), 'e', precision, 64), "e")
		if strings.Replace(mantissa, ".", "", 1) == digits {
			return true
		}
	}
	return false
}

// numberSize is what it takes to hold some numbers exactly.
type numberSize struct {
	digits, scale                           int
	fractional, exceedsInt64, exceedsDouble bool
	special, finite                         bool
}

func (m *numberSize) add(n number) {
	if n.special {
		m.special, m.fractional = true, true
		return
	}
	m.finite = true
	m.digits = max(m.digits, len(n.whole)+n.power())
	m.scale = max(m.scale, n.scale())
	m.fractional = m.fractional || n.fraction != "" || n.exponent != ""
	m.exceedsDouble = m.exceedsDouble || !n.fitsDouble()
	if len(n.whole) > 18 {
		_, err := strconv.ParseInt(n.sign+n.whole, 10, 64)
		m.exceedsInt64 = m.exceedsInt64 || err != nil
	}
}

func (m *numberSize) merge(o numberSize) {
	m.digits = max(m.digits, o.digits)
	m.scale = max(m.scale, o.scale)
	m.fractional = m.fractional || o.fractional
	m.exceedsInt64 = m.exceedsInt64 || o.exceedsInt64
	m.exceedsDouble = m.exceedsDouble || o.exceedsDouble
	m.special = m.special || o.special
	m.finite = m.finite || o.finite
}

// sqlType is never HUGEINT, which DuckLake stores as a DOUBLE.
func (m *numberSize) sqlType() string {
	const maxDecimalDigits = 38
	switch {
	case !m.finite, !m.fractional && m.exceedsInt64:
		return "VARCHAR"
	case !m.fractional:
		return "BIGINT"
	case !m.exceedsDouble:
		return "DOUBLE"
	case m.digits+m.scale <= maxDecimalDigits && !m.special:
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDecimalDigits, m.scale)
	}
	return "VARCHAR"
}
