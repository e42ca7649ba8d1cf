package flatfile

import (
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// RareBounds spells as DuckDB does those bounds of a column that are in doubt in
// another writer's file: JSON, infinities, years outside 1 to 9999 and 24:00. Others may be NULL.
func (w Written) RareBounds(column int) (low, high sql.NullString) {
	f := &w.fields[column]
	var least, greatest []byte
	for _, g := range w.groups {
		stats := &g.Columns[column].MetaData.Statistics
		if stats.NullCount == g.NumRows {
			continue
		}
		if stats.MinValue == nil || stats.MaxValue == nil {
			return low, high
		}
		if least == nil || f.compare(stats.MinValue, least) < 0 {
			least = stats.MinValue
		}
		if greatest == nil || f.compare(stats.MaxValue, greatest) > 0 {
			greatest = stats.MaxValue
		}
	}
	if least != nil {
		low.String, low.Valid = f.spellRare(least)
		high.String, high.Valid = f.spellRare(greatest)
	}
	return low, high
}

func (f *field) spellRare(value []byte) (string, bool) {
	switch {
	case f.text:
		return string(value), true
	case f.isFloat() && asFloat(value) < 0:
		return "-inf", math.IsInf(asFloat(value), 0)
	case f.isFloat():
		return "inf", math.IsInf(asFloat(value), 0)
	case f.ConvertedType.V == deprecated.Date:
		days := int64(int32(little.Uint32(value)))
		return spellMoment(days, math.MaxInt32, time.Unix(days*24*60*60, 0), ""), true
	case f.ConvertedType.V == deprecated.TimeMicros:
		return "24:00:00", int64(little.Uint64(value)) == (24 * time.Hour).Microseconds()
	}
	as, ok := f.LogicalType.Value.(*format.TimestampType)
	if !ok {
		return "", false
	}
	n, clock := int64(little.Uint64(value)), " 15:04:05.999999999"
	if as.IsAdjustedToUTC {
		clock += "-07"
	}
	moment := time.UnixMicro(n)
	switch as.Unit.Value.(type) {
	case *format.MilliSeconds:
		moment = time.UnixMilli(n)
	case *format.NanoSeconds:
		moment = time.Unix(0, n)
	}
	return spellMoment(n, math.MaxInt64, moment, clock), true
}

// spellMoment spells a moment that is stored as n, with its time of day in the layout clock.
func spellMoment(n, infinity int64, moment time.Time, clock string) string {
	switch n {
	case infinity:
		return "infinity"
	case -infinity:
		return "-infinity"
	}
	moment = moment.UTC()
	year, era := moment.Year(), ""
	if year < 1 {
		year, era = 1-year, " (BC)"
	}
	return fmt.Sprintf("%04d%s%s%s", year, moment.Format("-01-02"), era, moment.Format(clock))
}
