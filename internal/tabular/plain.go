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

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// safeDigits is how many a DOUBLE always gives back.
const safeDigits = 15

func plainNumber(text string) (s shape, ok bool) {
	rest := text
	if text[0] == '-' || text[0] == '+' {
		rest = text[1:]
	}
	whole, rest := cutDigits(rest)
	fraction := ""
	if rest != "" && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
		if fraction == "" {
			return s, false
		}
	}
	power, ok := plainExponent(rest)
	isPhoneNumber := text[0] == '+' && fraction == "" && rest == "" && len(whole) > 6
	if whole == "" || !ok || (text[0] == '+' && !isPhoneNumber) {
		return s, false
	}
	s = shape{traits: isNumber, digits: len(whole) + power}
	if fraction != "" || rest != "" || text[0] == '-' {
		s.measureFraction(whole, fraction, power, text[0] == '-')
	}
	s.set(fractional, rest != "" || fraction != "")
	s.set(identifier, isPhoneNumber || (len(whole) > 1 && whole[0] == '0'))
	mayBeThousands := len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0' && rest == ""
	s.set(ambiguous, mayBeThousands)
	s.set(firstChoiceOnly, fraction != "" && !mayBeThousands)
	s.set(serial, len(whole) == 5 && '1' <= text[0] && text[0] <= '6' && rest == "")
	if len(whole)+len(fraction) > safeDigits || rest != "" {
		s.set(exceedsDouble, !fitsDouble(text, strings.Trim(whole+fraction, "0")))
		_, err := strconv.ParseInt(text, 10, 64)
		s.set(exceedsInt64, !s.has(fractional) && err != nil)
	}
	return s, true
}

func (s *shape) set(trait traits, holds bool) {
	if holds {
		s.traits |= trait
	}
}

func (s *shape) measureFraction(whole, fraction string, power int, negative bool) {
	places := len(strings.TrimRight(fraction, "0"))
	if places == 0 {
		places = len(strings.TrimRight(whole, "0")) - len(whole)
	}
	isZero := places == -len(whole)
	if !isZero {
		s.scale = max(0, places-power)
	}
	const floatScale = 37
	s.set(nearNegativeZero, negative && (isZero || s.scale > floatScale))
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
