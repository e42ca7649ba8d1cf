package tabular

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// A plain value is spelled as DuckDB spells it, so that its reader or a cast takes it as it is. Plain
// values are recognised here and not in SQL, which takes longer over that than DuckDB does over a whole load.

// plainShape describes a plain value.
func plainShape(c *cell) (s shape, ok bool) {
	text := c.text
	switch {
	case text == "" || c.kind == nested:
		return s, false
	case text[0] > '9':
		return shape{traits: isBoolean}, len(text) <= len("false") && isBooleanWord(text)
	case len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-':
		return plainDate(text)
	case len(text) >= len(time.TimeOnly) && text[2] == ':':
		scale, rest, ok := plainClock(text)
		return shape{traits: isClock, scale: scale}, ok && rest == "" && scale <= 6
	}
	s, ok = plainNumber(text)
	if c.kind == scalar { // Its point is not a writer's choice.
		s.traits &^= firstChoiceOnly | ambiguous
	}
	return s, ok
}

func isBooleanWord(text string) bool {
	switch text {
	case "true", "false", "TRUE", "FALSE", "True", "False":
		return true
	}
	return false
}

// safeDigits is how many a DOUBLE always gives back.
const safeDigits = 15

func plainNumber(text string) (s shape, ok bool) {
	rest := text
	if text[0] == '-' || text[0] == '+' {
		rest = text[1:]
	}
	whole, rest := cutDigits(rest)
	if whole == "" {
		return s, false
	}
	s = wholeShape(whole)
	if text[0] == '-' {
		s.traits &^= serial
	}
	switch {
	case text[0] == '+': // plain only as a telephone's number
		return shape{traits: isNumber | identifier}, rest == "" && len(whole) > 6
	case rest == "" && text[0] != '-' && len(whole) <= safeDigits:
		return s, true
	}
	fraction := ""
	if rest != "" && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
		if fraction == "" {
			return s, false
		}
		mayBeThousands := len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0' && rest == ""
		s.set(ambiguous|fractional, mayBeThousands)
		s.set(firstChoiceOnly|fractional, !mayBeThousands)
	}
	power, ok := plainExponent(rest)
	if rest != "" {
		s.traits = s.traits&^serial | fractional | hasExponent
	}
	s.digits += power
	s.measure(text, whole, fraction, power)
	return s, ok
}

// wholeShape is a number's, as far as the digits before its point tell.
func wholeShape(whole string) shape {
	return shape{traits: wholeTraits[min(len(whole), len(wholeTraits)-1)][whole[0]%16], digits: len(whole)}
}

// wholeTraits goes by the number of digits and the first one. On mixed numbers, branches would often be guessed wrong.
var wholeTraits = func() (table [7][16]traits) {
	for digits := range table {
		for first := range table[digits] {
			s := shape{traits: isNumber}
			s.set(identifier, digits > 1 && first == 0)
			s.set(serial, digits == 5 && 1 <= first && first <= 6)
			table[digits][first] = s.traits
		}
	}
	return table
}()

func (s *shape) set(trait traits, holds bool) {
	if holds {
		s.traits |= trait
	}
}

func withoutZeros(digits string) int {
	n := len(digits)
	for n > 0 && digits[n-1] == '0' {
		n--
	}
	return n
}

// measure finds a number's scale, and which types would change it.
func (s *shape) measure(text, whole, fraction string, power int) {
	places := withoutZeros(fraction)
	if places == 0 {
		places = withoutZeros(whole) - len(whole)
	}
	isZero := places == -len(whole)
	if !isZero {
		s.scale = max(0, places-power)
	}
	const floatScale = 37
	s.set(nearNegativeZero, text[0] == '-' && (isZero || s.scale > floatScale))
	if len(whole)+len(fraction) <= safeDigits && power == 0 {
		return
	}
	if power != 0 || !isNearDouble(whole, fraction) {
		s.set(exceedsDouble, !fitsDouble(text, strings.Trim(whole+fraction, "0")))
	}
	if !s.has(fractional) {
		_, err := strconv.ParseInt(text, 10, 64)
		s.set(exceedsInt64, err != nil)
	}
}

// isNearDouble is a quick [fitsDouble] for the long fractions that programs write, and is false in doubt.
// It reports whether some DOUBLE lies less than half a unit of the last digit from the number.
func isNearDouble(whole, fraction string) bool {
	const exactPowers, most = 22, 1e17
	units := appendDigits(appendDigits(0, whole, most), fraction, most)
	if units >= most || units == 0 || len(fraction) > exactPowers {
		return false
	}
	scale, rounded := math.Pow10(len(fraction)), float64(int64(units))
	guess := rounded / scale
	distance := math.FMA(-guess, scale, rounded) + float64(int64(units)-int64(rounded))
	if math.Abs(distance) < 0.499 {
		return true
	}
	// The guess may be the neighbour of the nearest.
	neighbour := math.Nextafter(guess, distance*math.MaxFloat64)
	return math.Abs(distance-(neighbour-guess)*scale) < 0.499
}

func plainExponent(text string) (power int, ok bool) {
	if text == "" {
		return 0, true
	}
	if text[0]|' ' != 'e' || len(text) > len("e+000") {
		return 0, false
	}
	power, err := strconv.Atoi(text[1:])
	return power, err == nil && -400 < power && power < 400
}

// fitsDouble reports whether a DOUBLE gives a number's digits back.
func fitsDouble(number, digits string) bool {
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || digits == "" {
		return err == nil
	}
	for _, precision := range [...]int{-1, len(digits) - 1} {
		mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(value), 'e', precision, 64), "e")
		if mantissa[0] == digits[0] && strings.TrimPrefix(mantissa[1:], ".") == digits[1:] {
			return true
		}
	}
	return false
}

// pairWithin reports whether a text has two digits at an offset, with a value from least to most.
func pairWithin(text string, at int, least, most byte) bool {
	tens, ones := text[at]-'0', text[at+1]-'0'
	return tens <= 9 && ones <= 9 && least <= tens*10+ones && tens*10+ones <= most
}

func plainDate(text string) (s shape, ok bool) {
	day, rest := text[:len(time.DateOnly)], text[len(time.DateOnly):]
	if !pairWithin(day, 0, 1, 99) || !pairWithin(day, 2, 0, 99) || !pairWithin(day, 5, 1, 12) || !pairWithin(day, 8, 1, 28) {
		parsed, err := time.Parse(time.DateOnly, day)
		if err != nil || parsed.Year() < 1 {
			return s, false
		}
	}
	s.traits = isDate
	if rest == "" {
		return s, true
	}
	if len(rest) <= len(time.TimeOnly) || (rest[0] != ' ' && rest[0] != 'T') {
		return s, false
	}
	s.scale, rest, ok = plainClock(rest[1:])
	s.traits |= timed
	s.set(zoned, rest != "")
	hasMinutes := len(rest) == len("+01:00") && rest[3] == ':' && pairWithin(rest, 4, 0, 59)
	isOffset := (hasMinutes || len(rest) == len("+01")) && (rest[0] == '+' || rest[0] == '-') && pairWithin(rest, 1, 0, 14)
	return s, ok && (rest == "" || rest == "Z" || isOffset)
}

func plainClock(text string) (scale int, rest string, ok bool) {
	ok = text[2] == ':' && text[5] == ':' && pairWithin(text, 0, 0, 23) && pairWithin(text, 3, 0, 59) && pairWithin(text, 6, 0, 59)
	rest = text[len(time.TimeOnly):]
	if rest == "" || rest[0] != '.' {
		return 0, rest, ok
	}
	fraction, rest := cutDigits(rest[1:])
	return len(strings.TrimRight(fraction, "0")), rest, ok && fraction != "" && len(fraction) <= 9
}
