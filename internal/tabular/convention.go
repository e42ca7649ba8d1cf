package tabular

import "strings"

// conventions are those that some values have shown.
type conventions struct {
	separators decimalSeparators
	orders     dateOrders
}

// dialect is the delimiter, or 0 for JSON. Files that differ in it come from different writers, and tell nothing of each other.
func (s *source) dialect() byte {
	if s.layout == nil {
		return 0
	}
	return s.layout.delimiter
}

// resolveConventions gives a column its conventions in each file: as stated, else as its own
// values show, else as all columns in files of its dialect agree.
func (t *Table) resolveConventions(column int, required map[byte]conventions) (err error) {
	c := t.Columns[column]
	for _, s := range t.sources {
		f := s.field(column)
		if f == nil {
			continue
		}
		switch {
		case c.numeric():
			f.separators, err = t.resolveSeparator(s, c, f.profile.separators, required[s.dialect()].separators)
		case c.temporal():
			f.order, err = t.resolveDateOrder(s, c, f.profile.orders, required[s.dialect()].orders)
		case c.target.Class == Text && f.profile.hasEmpty && !s.hasUnquoted:
			t.note(`%s quotes every value, and "" was read as empty text (--null '' reads it as missing)`, s.Name)
		}
		if err != nil {
			return err
		}
	}
	if c.numeric() {
		return t.checkAmounts(c)
	}
	return nil
}

// firstRequired is the choice that the column's first unambiguous value made, or 0.
func (e *evidence) firstRequired() uint8 {
	switch required := e.required(); {
	case required != bothChoices:
		return required
	case e.only[0].line < e.only[1].line:
		return 1
	}
	return 2
}

func (t *Table) resolveSeparator(s *source, c *Column, e evidence, required decimalSeparators) (decimalSeparators, error) {
	separator := decimalSeparators(e.firstRequired())
	semicolons := s.layout != nil && s.layout.delimiter == ';'
	hasCurrency := c.amounts.currency != 0 // Money seldom has three decimals.
	switch {
	case t.options.Decimal == '.':
		return point, nil
	case t.options.Decimal == ',':
		return comma, nil
	case separator != 0:
	case e.ambiguous.line == 0:
		separator = point
	case required == point, required == comma && (semicolons || strings.Contains(e.ambiguous.text, ",")):
		separator = required
	case required&comma == 0 && !semicolons && !hasCurrency && strings.Contains(e.ambiguous.text, "."):
		separator = point
	default:
		return 0, s.problemAt(e.ambiguous.line, "%s in column %s could have a fraction or thousands", Excerpt(e.ambiguous.text), c.Name).
			Hint("name the decimal mark with --decimal . or --decimal ,")
	}
	if separator == comma {
		t.note("column %s was read with a decimal comma", c.Name)
	}
	return separator, nil
}

func (t *Table) resolveDateOrder(s *source, c *Column, e evidence, required dateOrders) (dateOrders, error) {
	order := dateOrders(e.firstRequired())
	switch {
	case t.options.DateOrder == "dmy":
		return dayFirst, nil
	case t.options.DateOrder == "mdy":
		return monthFirst, nil
	case order != 0:
	case e.ambiguous.line == 0:
		return dayFirst, nil
	case required == dayFirst || required == monthFirst:
		order = required
	default:
		return 0, s.problemAt(e.ambiguous.line, "%s in column %s could have the day or the month first", Excerpt(e.ambiguous.text), c.Name).
			Hint("say which with --date-order dmy or --date-order mdy")
	}
	t.note("column %s was read with the %s first", c.Name, map[dateOrders]string{dayFirst: "day", monthFirst: "month"}[order])
	return order, nil
}
