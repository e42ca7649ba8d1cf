package tabular

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// dress is what a ledger puts round a number.
type dress struct {
	currency rune
	// bookNegative is a minus that is written as (12.50) or 12.50-.
	bookNegative bool
}

// parseAmount reads a number, also in full-width digits, with a currency sign or with a ledger's minus.
func parseAmount(text string) (n numeral, d dress) {
	if n = parseNumber(text); n.marks != 0 || text == "" || text[0] < utf8.RuneSelf && unicode.IsLetter(rune(text[0])) {
		return n, d
	}
	bare, minuses := text, 0
	if text[0] >= utf8.RuneSelf {
		bare = width.Fold.String(text)
	}
	for before := ""; bare != before && minuses < 2; {
		before = bare
		first, head := utf8.DecodeRuneInString(bare)
		last, tail := utf8.DecodeLastRuneInString(bare)
		switch {
		case first == '(' && last == ')':
			bare, minuses, d.bookNegative = bare[head:len(bare)-tail], minuses+1, true
		case first == '-' || first == '−':
			bare, minuses = bare[head:], minuses+1
		case last == '-':
			bare, minuses, d.bookNegative = bare[:len(bare)-tail], minuses+1, true
		case d.currency == 0 && unicode.Is(unicode.Sc, first):
			bare, d.currency = strings.TrimSpace(bare[head:]), first
		case d.currency == 0 && unicode.Is(unicode.Sc, last):
			bare, d.currency = strings.TrimSpace(bare[:len(bare)-tail]), last
		}
	}
	if bare == text || bare == "" || !isDigit(bare[0]) || minuses > 1 {
		return numeral{}, dress{}
	}
	return parseNumber(strings.Repeat("-", minuses) + bare), d
}

// example is a sighting in one of several files.
type example struct {
	sighting
	source *source
}

func (e *example) see(s *source, line int, text string) {
	if e.source == nil {
		e.source = s
		e.sighting.see(line, strings.TrimSpace(text))
	}
}

// amounts is how a column's numbers are dressed, in all files.
type amounts struct {
	currency                        rune
	priced, otherCurrency, negative example
}

func (a *amounts) add(d dress, s *source, line int, text string) {
	if d.bookNegative {
		a.negative.see(s, line, text)
	}
	if a.currency = cmp.Or(a.currency, d.currency); d.currency == 0 {
		return
	}
	if a.priced.see(s, line, text); d.currency != a.currency {
		a.otherCurrency.see(s, line, text)
	}
}

// staysText reports, with a note, whether a new column's numbers would mislead without their dress.
// Whole numbers such as (1) or 2- may be footnotes or grades.
func (t *Table) staysText(c *Column, hasMarks bool) bool {
	switch a := c.amounts; {
	case a.otherCurrency.source != nil:
		t.note("column %s is text, because %s and %s are in different currencies", c.Name, Excerpt(a.priced.text), Excerpt(a.otherCurrency.text))
	case a.negative.source != nil && a.currency == 0 && !hasMarks:
		t.note("%s: column %s is text, because line %d has %s (--type %[2]s=BIGINT reads that as a negative number)",
			a.negative.source.Name, c.Name, a.negative.line, Excerpt(a.negative.text))
	default:
		return false
	}
	return true
}

// settleAmounts tells what a numeric column loses of their dress.
func (t *Table) settleAmounts(c *Column) error {
	a := c.amounts
	if other := a.otherCurrency; other.source != nil {
		return other.source.problemAt(other.line, "%s in column %s is in another currency than %s", Excerpt(other.text), c.Name, Excerpt(a.priced.text)).
			Hint("put the currency in a column of its own, or make this one VARCHAR")
	}
	if a.currency != 0 {
		t.note("column %s was read as numbers, without the sign %c", c.Name, a.currency)
	}
	if a.negative.source != nil {
		t.note("in column %s, values such as %s were read as negative", c.Name, Excerpt(a.negative.text))
	}
	return nil
}
