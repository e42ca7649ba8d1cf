package tabular

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// needsClassifying reports whether the values that are not plain bear on a column's type or conventions.
func (c *Column) needsClassifying() bool {
	all := c.groups().union()
	if c.target.Class == Infer {
		return all.has(isOdd) && !all.has(isText|identifier)
	}
	return (c.numeric() || c.temporal()) && all.has(isOdd|isText)
}

// classifyOdd has SQL find the traits of the values that are not plain, in the columns where that matters.
func (t *Table) classifyOdd(ctx context.Context, conn *engine.Conn) error {
	var columns []*Column
	for _, c := range t.Columns {
		if c.needsClassifying() {
			columns = append(columns, c)
		}
	}
	if len(columns) == 0 {
		return nil
	}
	if err := t.stage(ctx, columns); err != nil {
		return err
	}
	type place struct{ file, column int }
	found := map[place]groups{}
	err := conn.Select(ctx, t.groupsQuery(), func(row engine.Row) error {
		var at place
		var g group
		err := row.Scan(&at.file, &at.column, &g.traits, &g.currency, &g.count, &g.line, &g.text, &g.digits, &g.scale)
		found[at] = append(found[at], g)
		return err
	})
	for file, s := range t.sources {
		for _, f := range s.fields {
			if f == nil || !slices.Contains(columns, f.column) {
				continue
			}
			f.groups = slices.DeleteFunc(f.groups, func(g group) bool { return g.has(isOdd | isText) })
			f.groups = append(f.groups, found[place{file, f.column.index}]...)
			slices.SortStableFunc(f.groups, func(a, b group) int { return cmp.Compare(a.line, b.line) })
			f.hasOdd = len(found[place{file, f.column.index}]) > 0
		}
	}
	return err
}

func (t *Table) groupsQuery() string {
	steps := slices.Concat(
		tidySteps,
		reading{
			matches("text#", pointAmount) + " AS by_point#, " + matches("text#", commaAmount) + " AS by_comma#",
			`by_point# OR by_comma# AS is_number#,
				by_comma# AND (NOT by_point# OR contains(text#, ',')) AS comma#,
				CASE WHEN NOT (by_point# OR by_comma#) THEN text# END AS date#`,
		},
		numberSteps,
		dateSteps(t.options.DateOrder),
		clockSteps,
	)
	ofNumber := sumOf(map[traits]string{
		firstChoiceOnly:  "NOT by_comma#",
		secondChoiceOnly: "NOT by_point#",
		ambiguous:        "by_point# AND by_comma# AND contains(number#, '.')",
		hasComma:         "comma#",
		fractional:       "fractional#",
		identifier:       "identifier#",
		special:          "special#",
		exceedsInt64:     "NOT fractional# AND whole# > 18 AND TRY_CAST(number# AS BIGINT) IS NULL",
		exceedsDouble:    "exceeds_double#",
		accountingMinus:  `regexp_matches(text#, '\(|\d-\D*$|\D-$')`,
		address:          "NOT by_point# AND " + matches("text#", addressPattern),
		serial:           "whole# = 5 AND " + matches("text#", serialPattern),
	})
	ofDate := sumOf(map[traits]string{
		firstChoiceOnly:  "by_month# IS NULL",
		secondChoiceOnly: "by_day# IS NULL",
		ambiguous:        "by_day# <> by_month#",
		timed:            "clock# IS NOT NULL",
		zoned:            "zone# <> ''",
	})
	query := fmt.Sprintf(`
		SELECT file, position,
		       CASE WHEN is_number# THEN %d + %s
		            WHEN coalesce(by_day#, by_month#) IS NOT NULL THEN %d + %s
		            WHEN %s AND NOT regexp_matches(text#, '\.\d{6}\d*[1-9]') THEN %d
		            WHEN %s THEN %d
		            ELSE %d END,
		       CASE WHEN is_number# THEN regexp_extract(text#, '\p{Sc}') ELSE '' END,
		       sum(times)::BIGINT, min(line), arg_min(trimmed#, line),
		       coalesce(max(whole# + power#), 0), coalesce(max(if(is_number#, scale#, places#)), 0)`,
		isNumber, ofNumber, isDate, ofDate, matches("text#", sureClock), isClock, matches("text#", booleanPattern), isBoolean, isText)
	return forColumn(query, 0) + " FROM " + selectSteps(t.staged.odd, map[int]reading{0: steps}) + " GROUP BY ALL"
}

// sumOf is SQL for the set of those traits whose conditions hold.
func sumOf(conditions map[traits]string) string {
	var terms []string
	for trait, condition := range conditions {
		terms = append(terms, fmt.Sprintf("if(%s, %d, 0)", condition, trait))
	}
	return strings.Join(terms, " + ")
}
