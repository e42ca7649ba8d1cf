package tabular

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

const (
	// MendValue is the hint for a value that does not fit its column.
	MendValue = "mend the value, or change the column's type"
	nullHint  = "mend the value, or give it to --null if it means that there is none"
)

// conversion spells a column's values as DuckDB does. Its SQL is that of a [reading].
type conversion struct {
	// quick gives the commonest spellings their values at a tenth of the cost, and NULL to the others, which take the steps.
	quick string
	steps reading
	value string
	// refusals are tried in order.
	refusals []refusal
}

type refusal struct{ condition, reason, hint string }

// convert returns a query for the staged rows with every value plain, or "" if they all are.
func (t *Table) convert() string {
	readings := map[int]reading{}
	faults := []string{"fault"}
	var values []string
	for i, c := range t.Columns {
		needed := c.numeric() || c.temporal() || c.target.Class == Time
		if !needed || c.isPlain() {
			values = append(values, fmt.Sprint("c", i))
			continue
		}
		conversion := t.conversionOf(c)
		readings[i] = slices.Concat(
			reading{conversion.quick + " AS quick#", "CASE WHEN quick# IS NULL THEN c# END AS odd#"}, tidySteps, conversion.steps)
		cases := []string{forColumn("WHEN text# IS NULL THEN NULL", i)}
		for _, r := range conversion.refusals {
			reason := Fault{r.reason + ", and column " + c.Name + " is " + c.Type, r.hint}
			cases = append(cases, "WHEN "+forColumn(r.condition, i)+" THEN "+reason.About(fmt.Sprint("c", i)))
		}
		faults = append(faults, "CASE "+strings.Join(cases, " ")+" END")
		values = append(values, forColumn("coalesce(quick#, "+conversion.value+") AS c#", i))
	}
	if len(readings) == 0 {
		return ""
	}
	return "SELECT file, line, " + JoinFaults(faults...) + " AS fault, text, " + strings.Join(values, ", ") +
		" FROM " + selectSteps(t.staged.rows, readings)
}

func (t *Table) conversionOf(c *Column) conversion {
	var second []int64
	for file, s := range t.sources {
		if slices.ContainsFunc(s.fields, func(f *field) bool { return f != nil && f.column == c && f.secondChoice }) {
			second = append(second, int64(file))
		}
	}
	secondChoice := fmt.Sprint(len(second) > 0)
	if len(second) > 0 && len(second) < len(c.fields) {
		secondChoice = "(" + engine.Among("file", second) + ")"
	}
	switch {
	case c.numeric():
		return convertNumber(c.target, secondChoice)
	case c.temporal():
		return t.convertDate(c.target, secondChoice)
	}
	return conversion{
		quick:    "NULL::VARCHAR",
		steps:    slices.Concat(reading{"CASE WHEN " + matches("text#", anyClock) + " THEN text# END AS clock#"}, clockSteps),
		value:    "time#",
		refusals: []refusal{{fmt.Sprint("time# IS NULL OR places# > ", c.target.Scale), "is not a time of day", nullHint}},
	}
}

func quickNumber(target Target, decimal, thousands string) string {
	pattern := `-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:\` + thousands + `\d{3}){1,4})`
	if target.Class == Float {
		pattern += `(?:\` + decimal + `\d+)?`
	} else if target.Scale > 0 {
		pattern += fmt.Sprintf(`(?:\%s\d{1,%d})?`, decimal, target.Scale)
	}
	return fmt.Sprintf("CASE WHEN %s THEN replace(replace(c#, '%s', ''), ',', '.') END", matches("c#", pattern), thousands)
}

func quickDate(target Target, order string) string {
	const year = `[1-9]\d{3}`
	pattern, clocks := oneOf(year+`-\d\d-\d\d`, `\d\d?\.\d\d?\.`+year, `\d\d?/\d\d?/`+year), []string{""}
	spelled := "DATE"
	if target.Class == Timestamp {
		pattern += `(?: (?:[01]?\d|2[0-3])` + sixty + `(?:` + sixty + `)?)?`
		clocks, spelled = []string{" %H:%M:%S", " %H:%M", ""}, "TIMESTAMP"
	}
	var formats []string
	for _, clock := range clocks {
		formats = append(formats, order+"/%Y"+clock, "%Y-%m-%d"+clock)
	}
	return fmt.Sprintf("CASE WHEN %s THEN try_strptime(replace(c#, '.', '/'), [%s])::%s::VARCHAR END",
		matches("c#", pattern), engine.Literals(formats), spelled)
}

func convertNumber(target Target, comma string) conversion {
	byPoint, byComma := matches("text#", pointAmount), matches("text#", commaAmount)
	c := conversion{
		quick: "CASE WHEN " + comma + " THEN " + quickNumber(target, ",", ".") + " ELSE " + quickNumber(target, ".", ",") + " END",
		steps: slices.Concat(reading{comma + " AS comma#, if(" + comma + ", " + byComma + ", " + byPoint + ") AS is_number#"}, numberSteps),
		value: "number#",
		refusals: []refusal{
			{
				"NOT is_number# AND (" + byPoint + " OR " + byComma + ")",
				"has another decimal mark than expected", "mend the value, or correct --decimal",
			},
			{fmt.Sprintf("NOT is_number# OR (special# AND %t)", target.Class == Number), "is not a number", nullHint},
		},
	}
	if !target.Stated {
		c.refusals = append(c.refusals, refusal{
			"identifier#", "would lose how it starts", "make the column VARCHAR, or accept the loss with --type COLUMN=" + target.Type,
		})
	}
	if target.Class == Number {
		c.refusals = append(c.refusals, refusal{fmt.Sprint("scale# > ", target.Scale), "would be rounded", MendValue})
	} else if !target.Stated {
		c.refusals = append(c.refusals, refusal{"exceeds_double# AND NOT contains(number#, '.')", "would lose digits", MendValue})
	}
	return c
}

func (t *Table) convertDate(target Target, monthFirst string) conversion {
	isSerial := matches("text#", serialPattern)
	date := "text#"
	if t.options.SerialDates != 0 {
		date = "CASE WHEN " + isSerial + " THEN " + serialSQL("text#", t.options.SerialDates) + " ELSE text# END"
	}
	const isInfinite, unread = "lower(text#) IN ('infinity', '-infinity')", "coalesce(by_day#, by_month#) IS NULL"
	day := "if(" + monthFirst + ", by_month#, by_day#)"
	value := day + "::VARCHAR"
	if target.Class == Timestamp {
		value += " || coalesce(' ' || time#" + map[bool]string{true: " || zone#"}[target.Zoned] + ", '')"
	}
	c := conversion{
		quick: "CASE WHEN " + monthFirst + " THEN " + quickDate(target, "%m/%d") + " ELSE " + quickDate(target, "%d/%m") + " END",
		steps: slices.Concat(reading{date + " AS date#"}, dateSteps(t.options.DateOrder), clockSteps),
		value: "CASE WHEN " + unread + " AND " + isInfinite + " THEN text# ELSE " + value + " END",
		refusals: []refusal{
			{
				unread + " AND " + isSerial, "is a number",
				"if a spreadsheet wrote it for a date, say --serial-dates 1900, or 1904 for a workbook with that date system",
			},
			{
				"after_day# IS NULL AND " + matches("text#", datePattern(true)),
				"has a year of two digits", "say --date-order dmy, mdy or ymd to read it as 1969 to 2068",
			},
			{unread + " AND NOT " + isInfinite, "is not a date", nullHint},
			{
				day + " IS NULL AND NOT " + unread,
				"has day and month in another order than expected", "mend the value, or correct --date-order",
			},
		},
	}
	if target.Class == Date {
		c.refusals = append(c.refusals, refusal{"time# <> '0:00:00' OR zone# NOT IN ('', '+00')", "would lose its time of day", MendValue})
	}
	if !target.Zoned {
		c.refusals = append(c.refusals, refusal{"zone# NOT IN ('', '+00')", "would lose its time zone", MendValue})
	}
	if !target.Stated {
		c.refusals = append(c.refusals, refusal{
			fmt.Sprint("places# > ", target.Scale), "would lose part of a second", "accept the loss with --type COLUMN=" + target.Type,
		})
	}
	return c
}
