package workbook

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/resultset"
)

// Number formats.
const (
	generalFormat   = ""
	textFormat      = "@"
	dateFormat      = "yyyy-mm-dd"
	timeFormat      = "hh:mm:ss"
	timestampFormat = dateFormat + " " + timeFormat
	milliseconds    = ".000"
)

const (
	// maxDigits is how many digits of a number a spreadsheet keeps.
	maxDigits = 15
	// maxPlaces is how many decimal places a number format may show.
	maxPlaces = 30
	// smallestNormal is the least positive number of a spreadsheet, which reads smaller ones as zero.
	smallestNormal = 0x1p-1022
	// defaultWidth is in characters.
	defaultWidth = 16
)

var (
	// dayZero is what a cell's dates count from.
	dayZero = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	// firstDay follows the 29 February that Excel gives to 1900. Programs disagree about the days before it.
	firstDay = time.Date(1900, time.March, 1, 0, 0, 0, 0, time.UTC)
	// midnight is the day on which time.Parse puts a time without a date.
	midnight = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// converter turns DuckDB's text for a value into a cell's content and number format.
// The content is nil if only text can hold the value exactly.
type converter func(text string) (content any, format string)

type column struct {
	name    string
	convert converter
	width   int
}

func columnOf(c resultset.Column) column {
	convert, width := converter(asText), defaultWidth
	switch c.Type {
	case "BOOLEAN":
		convert = asBoolean
	case "FLOAT", "DOUBLE":
		convert = asFloat
	case "DATE":
		convert = asDate
	case "TIME", "TIME_NS":
		convert = asTime
	case "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS":
		convert, width = asTimestamp, len(timestampFormat+milliseconds)
	case "TIMESTAMP WITH TIME ZONE":
		width = len(timestampFormat + ".000000+00")
	default:
		if c.IsNumber() {
			convert = asDecimal
			width += scaleOf(c.Type)
		}
	}
	return column{name: c.Name, convert: convert, width: width}
}

// scaleOf is the 2 of DECIMAL(9,2), and 0 for an integer type.
func scaleOf(typeName string) int {
	_, text, _ := strings.Cut(strings.TrimSuffix(typeName, ")"), ",")
	scale, _ := strconv.Atoi(text)
	return scale
}

func asText(string) (any, string) { return nil, "" }

func asBoolean(text string) (any, string) { return text == "true", generalFormat }

func asFloat(text string) (any, string) {
	number, err := strconv.ParseFloat(text, 64)
	tooSmall := number != 0 && math.Abs(number) < smallestNormal
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || tooSmall {
		return nil, ""
	}
	return number, generalFormat
}

// asDecimal is for integers too. Their format shows every digit, where the general one would show 1.23E+11.
func asDecimal(text string) (any, string) {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	places := strings.TrimRight(fraction, "0")
	digits := strings.TrimLeft(whole+places, "0")
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || len(digits) > maxDigits {
		return nil, ""
	}
	switch {
	case fraction == "":
		return number, "0"
	case len(places) > maxPlaces:
		return number, generalFormat
	}
	return number, "0." + strings.Repeat("0", min(len(fraction), maxPlaces))
}

func asDate(text string) (any, string) {
	day, err := time.Parse(time.DateOnly, text)
	if err != nil || day.Before(firstDay) {
		return nil, ""
	}
	return daysSince(dayZero, day, dateFormat)
}

func asTimestamp(text string) (any, string) {
	moment, err := time.Parse(time.DateTime, text)
	if err != nil || moment.Before(firstDay) {
		return nil, ""
	}
	return daysSince(dayZero, moment, timestampFormat)
}

func asTime(text string) (any, string) {
	moment, err := time.Parse(time.TimeOnly, text)
	if err != nil {
		return nil, ""
	}
	return daysSince(midnight, moment, timeFormat)
}

// daysSince gives a moment as a cell holds it, which is to the millisecond.
func daysSince(start, moment time.Time, format string) (any, string) {
	if moment.Nanosecond()%int(time.Millisecond) != 0 {
		return nil, ""
	}
	if moment.Nanosecond() != 0 {
		format += milliseconds
	}
	const millisecondsPerDay = 24 * 60 * 60 * 1000
	return float64(moment.UnixMilli()-start.UnixMilli()) / millisecondsPerDay, format
}
