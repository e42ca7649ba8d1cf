package workbook

import (
	"math"
	"time"
)

// epochs are day 0 of each date system. That of 1900 makes up for a leap day that the year did not have.
var epochs = map[int]time.Time{
	1900: time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC),
	1904: time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC),
}

const MillisPerDay = 24 * 60 * 60 * 1000

// Time is that of a number of days in a date system. It rounds to the millisecond, which is all that a spreadsheet keeps.
func Time(days float64, system int) time.Time {
	return time.UnixMilli(epochs[system].UnixMilli() + int64(math.Round(days*MillisPerDay))).UTC()
}
