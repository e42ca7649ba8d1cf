package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
)

// OfFiles returns the statistics that the catalog has for each of the data files.
func (s Stats) OfFiles(ctx context.Context, files []int64) (map[int64][]ColumnStats, error) {
	all := map[int64][]ColumnStats{}
	if len(files) == 0 {
		return all, nil
	}
	query := `
		SELECT data_file_id::BIGINT, column_id::BIGINT, column_size_bytes::BIGINT, value_count::BIGINT, null_count::BIGINT,
		       min_value, max_value, contains_nan::BOOLEAN, extra_stats,
		       ` + s.tx.format.Column("ducklake_file_column_stats", "min_is_exact") + `::BOOLEAN,
		       ` + s.tx.format.Column("ducklake_file_column_stats", "max_is_exact") + `::BOOLEAN
		FROM ` + s.rowsOf(files)
	return all, s.sql.Select(ctx, query, func(row engine.Row) error {
		var file int64
		var c ColumnStats
		err := row.Scan(&file, &c.ColumnID, &c.Size, &c.Values, &c.Nulls, &c.Min, &c.Max, &c.HasNaN, &c.Extra, &c.MinExact, &c.MaxExact)
		all[file] = append(all[file], c)
		return err
	})
}

// rowsOf is a FROM item with the files' rows of ducklake_file_column_stats. SQLite gives every column as text.
func (s Stats) rowsOf(files []int64) string {
	table := s.sql.NativeTable("ducklake_file_column_stats")
	return s.sql.Native("SELECT * FROM " + table + " WHERE " + s.sql.AmongIDs("data_file_id", files))
}

// CompareBounds orders two values of a column type, as statistics spell them.
// known is false if either is NULL or cannot be read, or if filters do not go by the type's bounds.
func CompareBounds(columnType string, a, b sql.NullString) (order int, known bool) {
	if !a.Valid || !b.Valid {
		return 0, false
	}
	switch kind := strings.ToLower(columnType); {
	case kind == "varchar" || kind == "json":
		return strings.Compare(a.String, b.String), true
	case kind == "uuid":
		return strings.Compare(strings.ToLower(a.String), strings.ToLower(b.String)), true
	case kind == "boolean":
		return compareAs(a.String, b.String, parseBoolean, cmp.Compare)
	case kind == "float32":
		return compareAs(a.String, b.String, parseFloat(32), cmp.Compare)
	// Parquet holds the 128-bit integers as doubles.
	case kind == "float64" || kind == "int128" || kind == "uint128":
		return compareAs(a.String, b.String, parseFloat(64), cmp.Compare)
	case exactNumber.MatchString(kind):
		return compareAs(a.String, b.String, parseExact, (*big.Rat).Cmp)
	case isMoment(kind):
		return compareAs(a.String, b.String, parseMoment(kind == "timestamptz"), time.Time.Compare)
	case kind == "time":
		return compareAs("1970-01-01 "+a.String, "1970-01-01 "+b.String, parseMoment(false), time.Time.Compare)
	}
	return 0, false
}

var exactNumber = regexp.MustCompile(`^(u?int\d|decimal)`)

func isMoment(kind string) bool { return kind == "date" || strings.HasPrefix(kind, "timestamp") }

func compareAs[T any](a, b string, parse func(string) (T, bool), compare func(T, T) int) (int, bool) {
	x, okX := parse(a)
	y, okY := parse(b)
	if !okX || !okY {
		return 0, false
	}
	return compare(x, y), true
}

func parseBoolean(text string) (int, bool) {
	value, err := strconv.ParseBool(text)
	if value {
		return 1, true
	}
	return 0, err == nil
}

func parseFloat(bits int) func(string) (float64, bool) {
	return func(text string) (float64, bool) {
		value, err := strconv.ParseFloat(text, bits)
		return value, err == nil && !math.IsNaN(value)
	}
}

func parseExact(text string) (*big.Rat, bool) {
	// An exponent could ask for any amount of memory.
	if strings.ContainsAny(text, "eEpP") {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

var momentText = regexp.MustCompile(
	`^(\d{4,7})-(\d\d)-(\d\d)( \(BC\))?(?:[ T](\d\d):(\d\d):(\d\d)(?:\.(\d{1,9}))?)?(?:([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$`)

// MomentOfBound reads the bound of a date, a timestamp or a time. One with a zone comes in UTC.
func MomentOfBound(columnType, bound string) (time.Time, bool) {
	if strings.EqualFold(columnType, "time") {
		bound = "1970-01-01 " + bound
	}
	return parseMoment(strings.EqualFold(columnType, "timestamptz"))(bound)
}

// parseMoment reads DuckDB's text for a date or a timestamp, whose years go far beyond what time.Parse takes.
func parseMoment(needsZone bool) func(string) (time.Time, bool) {
	const beyondAllYears = 10_000_000
	return func(text string) (time.Time, bool) {
		switch text {
		case "infinity":
			return time.Date(beyondAllYears, 1, 1, 0, 0, 0, 0, time.UTC), true
		case "-infinity":
			return time.Date(-beyondAllYears, 1, 1, 0, 0, 0, 0, time.UTC), true
		}
		match := momentText.FindStringSubmatch(text)
		if match == nil || needsZone && match[9] == "" {
			return time.Time{}, false
		}
		number := func(digits string) int {
			n, _ := strconv.Atoi(digits) // an absent part is zero
			return n
		}
		year := number(match[1])
		offset := 3600*number(match[10]) + 60*number(match[11]) + number(match[12])
		if match[4] != "" {
			year = 1 - year
		}
		if match[9] == "-" {
			offset = -offset
		}
		nanoseconds := number((match[8] + "000000000")[:9])
		return time.Date(year, time.Month(number(match[2])), number(match[3]),
			number(match[5]), number(match[6]), number(match[7])-offset, nanoseconds, time.UTC), true
	}
}
