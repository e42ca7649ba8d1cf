// Package units reads the durations, sizes and times that people type and that
// DuckLake stores in its options, and spells quantities.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

// Day is 24 hours, whatever the clocks do.
const Day = 24 * time.Hour

// A month is 30 days and a year 365, so that a duration means the same on any date.
var durationUnits = map[string]time.Duration{
	"us": time.Microsecond, "usec": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": Day, "day": Day,
	"w": 7 * Day, "week": 7 * Day, "weekofyear": 7 * Day,
	"mo": 30 * Day, "mon": 30 * Day, "month": 30 * Day, "quarter": 90 * Day,
	"y": 365 * Day, "yr": 365 * Day, "year": 365 * Day,
	"dec": 3650 * Day, "decade": 3650 * Day, "century": 36500 * Day, "centuries": 36500 * Day,
}

var (
	clockTerm = regexp.MustCompile(`^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?`)
	unitTerm  = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)`)
	// To some programs 6M is six months, and to others six minutes.
	capitalM = regexp.MustCompile(`\d\s*M[Ss]?($|[^A-Za-z])`)
)

// ErrAmbiguous means that a duration could be in months or in minutes.
var ErrAmbiguous = errors.New("ambiguous unit")

// ParseDuration reads 36h, 1h30m, 7d, "7 days", "1 week" and DuckDB's interval
// texts, such as "1 month 2 days 01:30:00". It refuses a negative duration and,
// zero aside, a number without a unit. It refuses 6M too.
func ParseDuration(text string) (time.Duration, error) {
	if capitalM.MatchString(text) {
		return 0, errMonthsOrMinutes(text)
	}
	rest := strings.TrimSpace(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "@"))
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		nanoseconds, length := durationTerm(rest)
		if length == 0 {
			return 0, problem.Usage("%q is not a duration", text).Hint("write it as 90m, 36h, 7d or '2 weeks'")
		}
		total += nanoseconds
		rest = strings.TrimLeft(rest[length:], " \t,")
	}
	if total >= math.MaxInt64 {
		return 0, problem.Usage("the duration %q is too long", text).Hint("the longest is 292 years")
	}
	return time.Duration(math.Round(total)), nil
}

// ParsePeriod is [ParseDuration] for where months are as likely as minutes. It refuses 6m too.
func ParsePeriod(text string) (time.Duration, error) {
	if capitalM.MatchString(strings.ToUpper(text)) {
		return 0, errMonthsOrMinutes(text)
	}
	return ParseDuration(text)
}

func errMonthsOrMinutes(text string) error {
	return problem.Usage("the M in %q could mean months or minutes", text).
		Hint("write mo for months, or min for minutes").Because(ErrAmbiguous)
}

// durationTerm reads the term that text starts with. Its length is 0 when there is none.
func durationTerm(text string) (nanoseconds float64, length int) {
	if m := clockTerm.FindStringSubmatch(text); m != nil {
		return (number(m[1])*3600 + number(m[2])*60 + number(m[3])) * float64(time.Second), len(m[0])
	}
	m := unitTerm.FindStringSubmatch(text)
	if m == nil {
		return 0, 0
	}
	unit, ok := durationUnits[m[2]]
	if !ok {
		unit, ok = durationUnits[strings.TrimSuffix(m[2], "s")]
	}
	if !ok {
		return 0, 0
	}
	return number(m[1]) * float64(unit), len(m[0])
}

// number converts digits that a pattern has matched. No digits give 0, too many +Inf.
func number(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64)
	return n
}

// FormatDuration writes d in the largest unit that divides it, such as "7 days"
// or "90 minutes". Both [ParseDuration] and DuckDB read the result.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0 seconds"
	}
	name := "microsecond"
	for _, larger := range []string{"millisecond", "second", "minute", "hour", "day"} {
		if d%durationUnits[larger] == 0 {
			name = larger
		}
	}
	count := int64(d / durationUnits[name])
	if count != 1 {
		name += "s"
	}
	return strconv.FormatInt(count, 10) + " " + name
}
