package ui

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lakectl/lakectl/internal/units"
)

// Bytes is a size: "1.5 MB" on a terminal, a number elsewhere.
type Bytes int64

// Count is a quantity: "12,345" on a terminal, a number elsewhere.
type Count int64

// Share is a fraction of one: "12%" on a terminal, a number elsewhere.
type Share float64

// Exact is a time that a terminal shows by the local clock and not as an age.
type Exact time.Time

// Number is a number's text, written as it is in every format.
type Number string

// Encoded is a value that is JSON already.
type Encoded string

// Either is shown as Text, except in JSON.
type Either struct {
	Text string
	JSON any
}

// Optional is nil for the zero value, so that it shows as NULL.
func Optional[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// deref follows a pointer, and gives nil for a nil one or a zero time.
func deref(value any) any {
	switch v := value.(type) {
	case nil, string, Number, Encoded, error:
		return value
	case time.Time:
		if v.IsZero() {
			return nil
		}
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil
		}
		return deref(v.Elem().Interface())
	}
	return value
}

func isNumber(value any) bool {
	switch value.(type) {
	case Number, Bytes, Count, Share, int, int32, int64, uint64, float64:
		return true
	}
	return false
}

// text gives a value's text, unescaped: comfortable when human, else exact.
func (c *Console) text(value any, human bool) string {
	if human {
		switch v := value.(type) {
		case Bytes:
			return humanize.Bytes(uint64(max(v, 0)))
		case Count:
			return humanize.Comma(int64(v))
		case Share:
			return strconv.FormatFloat(float64(v)*100, 'f', 0, 64) + "%"
		case time.Time:
			return humanize.RelTime(v, c.now(), "ago", "from now")
		case Exact:
			return time.Time(v).Local().Format("2006-01-02 15:04:05 MST")
		}
	}
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case Number:
		return string(v)
	case Either:
		return v.Text
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case Exact:
		return c.text(time.Time(v), false)
	case time.Duration:
		return v.Round(time.Millisecond).String()
	case []string:
		return strings.Join(v, ", ")
	}
	return fmt.Sprint(value)
}

// Plural is [units.Plural], at hand for reports.
func Plural[N int | int64](n N, noun string) string { return units.Plural(n, noun) }
