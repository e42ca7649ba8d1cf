package tabular

import "slices"

// currencies returns the first of a column's numbers that has a currency sign, and the first that has another.
func (all groups) currencies() (first, other group) {
	for _, g := range all {
		if first.currency == "" {
			first = g
		} else if g.currency != "" && g.currency != first.currency {
			return first, g
		}
	}
	return first, group{}
}

// amountsStayText reports, with a note, whether a new column's numbers would mislead without their currency signs or brackets.
// Whole numbers such as (1) or 2- may be footnotes or grades.
func (t *Table) amountsStayText(c *Column, all groups) bool {
	first, other := all.currencies()
	negative := all.first(accountingMinus)
	hasSeparators := slices.ContainsFunc(all, func(g group) bool { return g.has(firstChoiceOnly | secondChoiceOnly | ambiguous) })
	switch {
	case other.line != 0:
		t.note("column %s is text, because %s and %s are in different currencies", c.Name, Excerpt(first.text), Excerpt(other.text))
	case negative.line != 0 && first.currency == "" && !hasSeparators:
		t.note("%s: column %s is text, because line %d has %s (--type %[2]s=BIGINT reads that as a negative number)",
			negative.source.Name, c.Name, negative.line, Excerpt(negative.text))
	default:
		return false
	}
	return true
}

// checkAmounts tells what a numeric column loses of its accounting formats, and refuses two currencies.
func (t *Table) checkAmounts(c *Column) error {
	all := c.groups()
	first, other := all.currencies()
	if other.line != 0 {
		return other.source.problemAt(other.line, "%s in column %s is in another currency than %s",
			Excerpt(other.text), c.Name, Excerpt(first.text)).
			Hint("put the currency in a column of its own, or make this one VARCHAR")
	}
	if first.currency != "" {
		t.note("column %s was read as numbers, without the sign %s", c.Name, first.currency)
	}
	if negative := all.first(accountingMinus); negative.line != 0 {
		t.note("in column %s, values such as %s were read as negative", c.Name, Excerpt(negative.text))
	}
	return nil
}
