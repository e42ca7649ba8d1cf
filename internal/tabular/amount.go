package tabular

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// accountingFormat is what a spreadsheet's accounting format puts round a number.
type accountingFormat struct {
	currency rune
	// accountingMinus is a minus that is written as (12.50) or 12.50-.
	accountingMinus bool
}

// parseAmount reads a number, also in full-width digits, with a currency sign or with an accounting minus.
func parseAmount(text string) (n numberReadings, format accountingFormat) {
	n = parseNumber(text)
	if n.separators != 0 || text == "" {
		return n, format
	}
	isASCII := text[0] < utf8.RuneSelf
	if isASCII && unicode.IsLetter(rune(text[0])) {
		return n, format
	}
	rest := text
	if !isASCII {
		rest = width.Fold.String(text)
	}
	minuses := 0
	for before := ""; rest != before && minuses < 2; {
		before = rest
		first, head := utf8.DecodeRuneInString(rest)
		last, tail := utf8.DecodeLastRuneInString(rest)
		switch {
		case first == '(' && last == ')':
			rest = rest[head : len(rest)-tail]
			minuses++
			format.accountingMinus = true
		case first == '-' || first == '−':
			rest = rest[head:]
			minuses++
		case last == '-':
			rest = rest[:len(rest)-tail]
			minuses++
			format.accountingMinus = true
		case format.currency == 0 && unicode.Is(unicode.Sc, first):
			rest = strings.TrimSpace(rest[head:])
			format.currency = first
		case format.currency == 0 && unicode.Is(unicode.Sc, last):
			rest = strings.TrimSpace(rest[:len(rest)-tail])
			format.currency = last
		}
	}
	if rest == text || rest == "" || !isDigit(rest[0]) || minuses > 1 {
		return numberReadings{}, accountingFormat{}
	}
	return parseNumber(strings.Repeat("-", minuses) + rest), format
}

// fileOccurrence is an occurrence in one of several files.
type fileOccurrence struct {
	occurrence
	source *source
}

func (e *fileOccurrence) keepFirst(s *source, line int, text string) {
	if e.source == nil {
		e.source = s
		e.occurrence.keepFirst(line, strings.TrimSpace(text))
	}
}

// amounts is the accounting formats of a column's numbers, in all files.
type amounts struct {
	currency                               rune
	firstCurrency, otherCurrency, negative fileOccurrence
}

func (a *amounts) add(d accountingFormat, s *source, line int, text string) {
	if d.accountingMinus {
		a.negative.keepFirst(s, line, text)
	}
	a.currency = cmp.Or(a.currency, d.currency)
	if d.currency == 0 {
		return
	}
	a.firstCurrency.keepFirst(s, line, text)
	if d.currency != a.currency {
		a.otherCurrency.keepFirst(s, line, text)
	}
}

// amountsStayText reports, with a note, whether a new column's numbers would mislead without their currency signs or brackets.
// Whole numbers such as (1) or 2- may be footnotes or grades.
func (t *Table) amountsStayText(c *Column, hasSeparators bool) bool {
	switch a := c.amounts; {
	case a.otherCurrency.source != nil:
		t.note("column %s is text, because %s and %s are in different currencies",
			c.Name, Excerpt(a.firstCurrency.text), Excerpt(a.otherCurrency.text))
	case a.negative.source != nil && a.currency == 0 && !hasSeparators:
		t.note("%s: column %s is text, because line %d has %s (--type %[2]s=BIGINT reads that as a negative number)",
			a.negative.source.Name, c.Name, a.negative.line, Excerpt(a.negative.text))
	default:
		return false
	}
	return true
}

// checkAmounts tells what a numeric column loses of its accounting formats, and refuses two currencies.
func (t *Table) checkAmounts(c *Column) error {
	a := c.amounts
	if other := a.otherCurrency; other.source != nil {
		return other.source.problemAt(other.line, "%s in column %s is in another currency than %s",
			Excerpt(other.text), c.Name, Excerpt(a.firstCurrency.text)).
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
