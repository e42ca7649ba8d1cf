package tabular

import (
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// A reading is SQL that takes a value apart, step by step. Each step is a list of expressions, which
// may use the names that earlier steps gave. In every name, # stands for the column's number.
type reading []string

// selectSteps puts the readings of some columns, by their numbers, on top of a FROM item. DuckDB drops what nothing uses.
func selectSteps(from string, readings map[int]reading) string {
	for step := 0; ; step++ {
		var lists []string
		for column, steps := range readings {
			if step < len(steps) {
				lists = append(lists, forColumn(steps[step], column))
			}
		}
		if len(lists) == 0 {
			return from
		}
		from = "(SELECT *, " + strings.Join(lists, ", ") + " FROM " + from + ")"
	}
}

func forColumn(sql string, column int) string {
	return strings.ReplaceAll(sql, "#", fmt.Sprint(column))
}

func matches(text, pattern string) string {
	return "regexp_full_match(" + text + ", " + engine.Literal(pattern) + ")"
}

// trimmed is SQL for a text without the spaces around it, or NULL if it has nothing else.
func trimmed(text string) string {
	return fmt.Sprintf(`CASE WHEN ascii(%s) BETWEEN 33 AND 126 AND ascii(right(%[1]s, 1)) BETWEEN 33 AND 126 THEN %[1]s
		ELSE nullif(regexp_replace(%[1]s, '^%[2]s+|%[2]s+$', '', 'g'), '') END`, text, space)
}

// tidySteps read odd#. They give text#, which is trimmed, and has ASCII's digits and signs for those of full width.
var tidySteps = reading{
	trimmed("odd#") + " AS trimmed#",
	`CASE WHEN strlen(trimmed#) = length(trimmed#) THEN trimmed#
		ELSE translate(trimmed#, '０１２３４５６７８９．，－＋（）／：＄', '0123456789.,-+()/:$') END AS text#`,
}

// numberSteps read text# with a decimal comma if comma# holds. Where is_number# does, they give number# as DuckDB spells it, and its facts.
var numberSteps = reading{
	`CASE WHEN NOT is_number# THEN NULL
		WHEN ` + matches("text#", `[-+]?[\d.,]+`) + `
			THEN if(comma#, replace(replace(text#, '.', ''), ',', '.'), replace(text#, ',', ''))
		WHEN NOT regexp_matches(text#, '\d') THEN replace(text#, '−', '-')
		ELSE if(regexp_matches(text#, '^\D*[-−(]|-\D*$'), '-', '') || replace(regexp_replace(
			regexp_extract(if(comma#, replace(text#, '.', ''), replace(text#, ',', '')), '[.,]?\d(?:.*\d)?'),
			'[^\deE+.,-]', '', 'g'), ',', '.')
		END AS number#`,
	`NOT regexp_matches(number#, '\d') AS special#,
		regexp_matches(number#, '^[+-]?0\d|^\+\d{7,}$') AS identifier#,
		string_split(lower(ltrim(number#, '+-')), 'e') AS halves#`,
	`coalesce(halves#[2]::INTEGER, 0) AS power#,
		strpos(halves#[1] || '.', '.') - 1 AS whole#,
		rtrim(replace(halves#[1], '.', ''), '0') AS digits#`,
	`if(special# OR digits# = '', 0, greatest(0, strlen(digits#) - whole# - power#)) AS scale#,
		special# OR contains(number#, '.') OR len(halves#) > 1 AS fractional#,
		CASE WHEN special# OR digits# = '' OR (strlen(digits#) <= ` + fmt.Sprint(safeDigits) + ` AND abs(whole# + power#) < 300) THEN false
		ELSE coalesce(ltrim(digits#, '0') NOT IN (
			` + significant("TRY_CAST(number# AS DOUBLE)::VARCHAR") + `,
			` + significant("printf('%.' || least(strlen(ltrim(digits#, '0')) - 1, 700) || 'e', TRY_CAST(number# AS DOUBLE))") + `), true)
		END AS exceeds_double#`,
}

func significant(number string) string {
	return `trim(regexp_replace(` + number + `, '[-.]|e.*', '', 'g'), '0')`
}

// clockSteps read clock#, which matches a clock's pattern or is NULL. They give time# as DuckDB spells it, its places#, and zone#.
var clockSteps = reading{
	`regexp_extract(clock#, '^[\d:.]+') AS numerals#, upper(clock#) AS upper#`,
	`string_split(replace(numerals#, '.', ':'), ':') AS clock_parts#,
		CASE WHEN numerals# = clock# THEN ''
			WHEN regexp_matches(upper#, '(?:Z|UTC|GMT|[+-]00:?(?:00)?)$') THEN '+00'
			ELSE regexp_extract(clock#, '[+-].*') END AS zone#`,
	`CASE WHEN contains(upper#, 'PM') THEN clock_parts#[1]::INTEGER % 12 + 12
			WHEN contains(upper#, 'AM') THEN clock_parts#[1]::INTEGER % 12
			ELSE clock_parts#[1]::INTEGER END AS hour#,
		rtrim(coalesce(clock_parts#[4], ''), '0') AS fraction#`,
	`hour# || ':' || clock_parts#[2] || ':' || coalesce(clock_parts#[3], '00') || if(fraction# = '', '', '.' || fraction#) AS time#,
		strlen(fraction#) AS places#`,
}

// dateSteps read date#. They give by_day# and by_month#, which are dates or NULL, and clock# if a time of day follows.
func dateSteps(statedOrder string) reading {
	shortYears := statedOrder != ""
	yearFirst := "strlen(parts#[1]) = 4"
	if statedOrder == "ymd" {
		yearFirst += " OR (strlen(parts#[1]) = 2 AND strlen(parts#[3]) <= 2)"
	}
	month := func(name string) string {
		return "(strpos('jan feb mar apr may jun jul aug sep oct nov dec', lower(" + name + "[:3])) // 4 + 1)::VARCHAR"
	}
	// A year of two digits lies between 1969 and 2068, as in POSIX.
	date := func(month, day string) string {
		return `TRY_CAST(CASE WHEN strlen(year#) > 2 THEN nullif(year#, '0000') WHEN year# >= '69' THEN '19' || year#
			WHEN strlen(year#) = 2 THEN '20' || year# END || '-' || ` + month + ` || '-' || ` + day + ` AS DATE)`
	}
	return reading{
		`CASE WHEN ` + matches("date#", datePattern(shortYears)) + ` THEN
			CASE WHEN contains(date#, ':') THEN regexp_extract(date#, '\d\d?:.*') ELSE '' END END AS after_day#`,
		`nullif(after_day#, '') AS clock#,
			CASE WHEN after_day# = '' THEN date# ELSE rtrim(left(date#, -length(after_day#)), 'T, ') END AS day#`,
		`lower(day#) <> upper(day#) AS named#`,
		`CASE WHEN named# THEN regexp_extract_all(regexp_replace(day#, '(\d)(?:st|nd|rd|th)', '\1'), '\d+|[A-Za-z]+')
			ELSE string_split(replace(replace(day#, '/', '-'), '.', '-'), '-') END AS parts#`,
		`CASE WHEN named# AND parts#[1] >= 'A' THEN [parts#[3], ` + month("parts#[1]") + `, parts#[2]]
			WHEN named# THEN [parts#[3], ` + month("parts#[2]") + `, parts#[1]]
			WHEN ` + yearFirst + ` THEN parts# END AS ordered#`,
		`coalesce(ordered#[1], parts#[3]) AS year#`,
		date("coalesce(ordered#[2], parts#[2])", "coalesce(ordered#[3], parts#[1])") + " AS by_day#, " +
			date("coalesce(ordered#[2], parts#[1])", "coalesce(ordered#[3], parts#[2])") + " AS by_month#",
	}
}
