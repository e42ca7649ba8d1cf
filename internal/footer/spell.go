package footer

import (
	"bytes"
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/valuetext"
)

// Even rare bounds are spelled. The extension's rewrite passes an unknown one on to the
// table, its next insert takes that for an empty table's, and from then on filters lose rows.

// LongestBound is where DuckDB cuts the bounds of text.
const LongestBound = 256

// Shorten widens bounds until they are no longer than [LongestBound].
// Text stays UTF-8. It returns nil for both if there are no such bounds.
func Shorten(low, high []byte, text bool) (lower, higher []byte) {
	cut := func(value []byte) []byte {
		end := min(len(value), LongestBound)
		for text && end > 0 && end < len(value) && !utf8.RuneStart(value[end]) {
			end--
		}
		return value[:end]
	}
	if len(high) <= LongestBound {
		return cut(low), high
	}
	for prefix := cut(high); len(prefix) > 0; {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		next := last + 1 // UTF-8 keeps the order of runes
		if last != utf8.RuneError && utf8.ValidRune(next) && len(prefix)+utf8.RuneLen(next) <= LongestBound {
			return cut(low), utf8.AppendRune(bytes.Clone(prefix), next)
		}
	}
	return nil, nil
}

// floatText spells even a float as a double, so that the bound holds when the column is promoted.
func floatText(raw []byte) sql.NullString {
	switch v := Float(raw); {
	case v == 0: // Parquet has a lower bound of zero take the sign that few values have.
		return valuetext.Of("0")
	case math.IsInf(v, 1):
		return valuetext.Of("inf")
	case math.IsInf(v, -1):
		return valuetext.Of("-inf")
	default:
		return valuetext.Of(strconv.FormatFloat(v, 'g', -1, 64))
	}
}

func timeText(micros int64) sql.NullString {
	day := (24 * time.Hour).Microseconds()
	if micros == day {
		return valuetext.Of("24:00:00")
	}
	return sql.NullString{String: valuetext.Time(time.UnixMicro(micros), "time"), Valid: micros >= 0 && micros < day}
}

func momentText(n node, columnType string, v int64) sql.NullString {
	t, infinity := time.UnixMicro(v), int64(math.MaxInt64)
	switch {
	case columnType == "date":
		t, infinity = time.Unix(v*24*60*60, 0), math.MaxInt32
	case columnType == "timestamp_ns":
		t = time.Unix(0, v)
	case n.unit() == time.Nanosecond: // cut to microseconds on reading
		return sql.NullString{}
	case n.unit() == time.Millisecond:
		t = time.UnixMilli(v)
	}
	const farthestYear = 290_000 // that every type can spell
	year, text := t.UTC().Year(), valuetext.Time(t, columnType)
	switch {
	case v == infinity:
		text = "infinity"
	case v == -infinity:
		text = "-infinity"
	case year < -farthestYear || year > farthestYear:
		return sql.NullString{}
	case year < 1:
		date, clock, timed := strings.Cut(text, " ")
		text = fmt.Sprintf("%04d%s (BC)", 1-year, date[len(date)-len("-01-02"):])
		if timed {
			text += " " + clock
		}
	}
	return valuetext.Of(text)
}
