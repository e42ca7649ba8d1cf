package tabular

import "slices"

const eitherChoiceOnly = firstChoiceOnly | secondChoiceOnly

// writer stands for the files that have one delimiter, and for one of the two conventions. Other files tell nothing of them.
type writer struct {
	delimiter byte
	kind      traits
}

func (f *field) writer() writer {
	w := writer{kind: isDate}
	if f.column.numeric() {
		w.kind = isNumber
	}
	if f.source.layout != nil {
		w.delimiter = f.source.layout.delimiter
	}
	return w
}

// evidence is the values that bear on the field's convention.
func (f *field) evidence() groups {
	kind := f.writer().kind
	return slices.DeleteFunc(slices.Clone(f.groups), func(g group) bool { return !g.has(kind) })
}

// resolveConventions gives each column its convention in each file: as stated, else as its own
// values show, else as all columns of the same writer agree.
func (t *Table) resolveConventions() error {
	shown := map[writer]traits{}
	for _, c := range t.Columns {
		for _, f := range c.fields {
			if c.numeric() || c.temporal() {
				shown[f.writer()] |= f.evidence().union().traits & eitherChoiceOnly
			}
		}
	}
	for _, c := range t.Columns {
		if err := t.resolveColumn(c, shown); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) resolveColumn(c *Column, shown map[writer]traits) (err error) {
	currency, _ := c.groups().currencies()
	for _, f := range c.fields {
		switch {
		case c.numeric():
			f.secondChoice, err = t.hasDecimalComma(f, shown[f.writer()], currency.currency != "")
		case c.temporal():
			f.secondChoice, err = t.hasMonthFirst(f, shown[f.writer()])
		case c.target.Class == Text && f.hasEmpty && !f.source.hasUnquoted:
			t.note(`%s quotes every value, and "" was read as empty text (--null '' reads it as missing)`, f.source.Name)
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

// statesComma is false of a field that has only JSON's or a sheet's own numbers.
func (t *Table) statesComma(f *field) bool { return t.options.Decimal == ',' && f.kinds != 1<<scalar }

func (t *Table) hasDecimalComma(f *field, shown traits, hasCurrency bool) (comma bool, err error) {
	decisive, unsure := f.evidence().first(eitherChoiceOnly), f.evidence().first(ambiguous)
	semicolons := f.writer().delimiter == ';'
	isSettled := true
	switch {
	case t.options.Decimal != 0:
		return t.statesComma(f), nil
	case decisive.line != 0:
		comma, unsure = decisive.has(secondChoiceOnly), decisive
	case unsure.line == 0, shown == firstChoiceOnly:
	case shown == secondChoiceOnly && (semicolons || unsure.has(hasComma)):
		comma = true
	default: // Money seldom has three decimals.
		isSettled = shown == 0 && !semicolons && !hasCurrency && !unsure.has(hasComma)
	}
	if !isSettled || (comma && f.hasKind(scalar)) {
		return false, f.source.problemAt(unsure.line, "%s in column %s could have a fraction or thousands", Excerpt(unsure.text), f.name).
			Hint("name the decimal mark with --decimal . or --decimal ,")
	}
	if comma {
		t.note("column %s was read with a decimal comma", f.column.Name)
	}
	return comma, nil
}

func (t *Table) hasMonthFirst(f *field, shown traits) (monthFirst bool, err error) {
	decisive, unsure := f.evidence().first(eitherChoiceOnly), f.evidence().first(ambiguous)
	switch {
	case t.options.DateOrder == "dmy" || t.options.DateOrder == "mdy":
		return t.options.DateOrder == "mdy", nil
	case decisive.line != 0:
		monthFirst = decisive.has(secondChoiceOnly)
	case unsure.line == 0:
		return false, nil
	case shown == firstChoiceOnly || shown == secondChoiceOnly:
		monthFirst = shown == secondChoiceOnly
	default:
		return false, f.source.problemAt(unsure.line, "%s in column %s could have the day or the month first", Excerpt(unsure.text),
			f.name).
			Hint("say which with --date-order dmy or --date-order mdy")
	}
	t.note("column %s was read with the %s first", f.column.Name, map[bool]string{false: "day", true: "month"}[monthFirst])
	return monthFirst, nil
}
