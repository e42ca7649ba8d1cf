package tabular

import "strings"

// Class is a family of types whose values are read in one way.
type Class int

// The classes. Values of class Other are left for DuckDB to read.
const (
	Infer Class = iota
	Text
	Number
	Float
	Date
	Timestamp
	Time
	JSON
	Other
)

// Want is what a column's values must become.
type Want struct {
	Class Class
	// Type names the target in messages.
	Type string
	// Scale is how many digits may follow the point of a Number, or of the seconds.
	Scale int
	// Zoned allows a Timestamp an offset from UTC.
	Zoned bool
	// Stated means that the user chose the type for these files, and so accepts that 007 is 7.
	Stated bool
}

// Resolve settles each column's type and each file's conventions.
func (t *Table) Resolve(want func(column int) Want) error {
	for i, c := range t.Columns {
		if c.want = want(i); c.want.Class == Infer {
			c.want = t.classify(i)
		}
		if c.want.Class == Other && c.shape.nested() {
			c.want.Class = JSON
			if c.want.Type, c.Structure = c.shape.describe(); c.want.Type == "JSON" {
				c.Structure = ""
			}
		}
		c.Type = c.want.Type
	}
	var shownMarks, shownOrders uint8
	for _, s := range t.sources {
		for _, f := range s.fields {
			if f != nil && t.Columns[f.column].numeric() {
				shownMarks |= f.profile.marks.shown()
			} else if f != nil && t.Columns[f.column].dated() {
				shownOrders |= f.profile.orders.shown()
			}
		}
	}
	for i, c := range t.Columns {
		if err := t.settle(i, marks(shownMarks), orders(shownOrders)); err != nil {
			return err
		}
		if c.Type == "" {
			t.sizeNumbers(i)
		}
	}
	return nil
}

func (c *Column) numeric() bool { return c.want.Class == Number || c.want.Class == Float }
func (c *Column) dated() bool   { return c.want.Class == Date || c.want.Class == Timestamp }

var asText = Want{Class: Text, Type: "VARCHAR"}

// classify picks the class that takes every value of a column. Text takes all, and loses nothing.
func (t *Table) classify(column int) Want {
	if t.Columns[column].shape.nested() {
		return Want{Class: Other}
	}
	var all profile
	var odd *source
	for _, s := range t.sources {
		f := s.field(column)
		if f == nil {
			continue
		}
		p := &f.profile
		if p.code.line != 0 {
			return asText
		}
		for _, e := range []evidence{p.marks, p.orders} {
			if e.shown() == 3 {
				t.note("%s: column %s is text, because %s in line %d and %s in line %d follow different conventions",
					s.Name, t.Columns[column].Name, Excerpt(e.only[0].text), e.only[0].line, Excerpt(e.only[1].text), e.only[1].line)
				return asText
			}
		}
		if odd == nil && p.other.line != 0 {
			odd, all.other = s, p.other
		}
		all.values, all.booleans, all.numbers = all.values+p.values, all.booleans+p.booleans, all.numbers+p.numbers
		all.dates, all.clocks = all.dates+p.dates, all.clocks+p.clocks
		all.timed, all.zoned, all.naive, all.nano = all.timed || p.timed, all.zoned || p.zoned, all.naive || p.naive, all.nano || p.nano
	}
	if odd != nil && 2*max(all.numbers, all.dates, all.booleans) >= all.values {
		t.note("%s: column %s is text, because line %d has %s (--null reads such a value as missing)",
			odd.Name, t.Columns[column].Name, all.other.line, Excerpt(all.other.text))
	}
	return all.want()
}

func (p *profile) want() Want {
	switch p.values {
	case 0:
	case p.booleans:
		return Want{Class: Other, Type: "BOOLEAN"}
	case p.numbers:
		return Want{Class: Float} // until sizeNumbers knows better
	case p.clocks:
		return Want{Class: Time, Type: "TIME", Scale: 6}
	case p.dates:
		switch {
		case !p.timed:
			return Want{Class: Date, Type: "DATE"}
		case p.zoned && (p.naive || p.nano): // No type holds these.
		case p.zoned:
			return Want{Class: Timestamp, Type: "TIMESTAMPTZ", Scale: 6, Zoned: true}
		case p.nano:
			return Want{Class: Timestamp, Type: "TIMESTAMP_NS", Scale: 9}
		default:
			return Want{Class: Timestamp, Type: "TIMESTAMP", Scale: 6}
		}
	}
	return asText
}

func (t *Table) sizeNumbers(column int) {
	var all magnitude
	for _, s := range t.sources {
		if f := s.field(column); f != nil {
			all.merge(f.profile.magnitudes[f.marks-1])
		}
	}
	c := t.Columns[column]
	switch c.Type = all.sqlType(); {
	case c.Type == "VARCHAR":
		c.want = asText
	case c.Type == "BIGINT" || strings.HasPrefix(c.Type, "DECIMAL"):
		c.want = Want{Class: Number, Type: c.Type, Scale: all.scale}
	default:
		c.want.Type = c.Type
	}
}

// settle gives a column its conventions in each file: as stated, else as its own
// values show, else as all other columns agree.
func (t *Table) settle(column int, shownMarks marks, shownOrders orders) (err error) {
	c := t.Columns[column]
	for _, s := range t.sources {
		switch f := s.field(column); {
		case f != nil && c.numeric():
			f.marks, err = t.settleMark(s, c, f.profile.marks, shownMarks)
		case f != nil && c.dated():
			f.order, err = t.settleOrder(s, c, f.profile.orders, shownOrders)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// own is the choice that the column's first telling value made, or 0.
func (e *evidence) own() uint8 {
	switch shown := e.shown(); {
	case shown != 3:
		return shown
	case e.only[0].line < e.only[1].line:
		return 1
	}
	return 2
}

func (t *Table) settleMark(s *source, c *Column, e evidence, shown marks) (marks, error) {
	mark := marks(e.own())
	semicolons := s.layout != nil && s.layout.delimiter == ';'
	switch {
	case t.options.Decimal == '.':
		return point, nil
	case t.options.Decimal == ',':
		return comma, nil
	case mark != 0:
	case e.ambiguous.line == 0:
		mark = point
	case shown == point, shown == comma && (semicolons || strings.Contains(e.ambiguous.text, ",")):
		mark = shown
	case shown&comma == 0 && !semicolons && strings.Contains(e.ambiguous.text, "."):
		mark = point
	default:
		return 0, s.problemAt(e.ambiguous.line, "%s in column %s could have a fraction or thousands", Excerpt(e.ambiguous.text), c.Name).
			Hint("name the decimal mark with --decimal . or --decimal ,")
	}
	if mark == comma {
		t.note("column %s was read with a decimal comma", c.Name)
	}
	return mark, nil
}

func (t *Table) settleOrder(s *source, c *Column, e evidence, shown orders) (orders, error) {
	order := orders(e.own())
	switch {
	case t.options.DateOrder == "dmy":
		return dayFirst, nil
	case t.options.DateOrder == "mdy":
		return monthFirst, nil
	case order != 0:
	case e.ambiguous.line == 0:
		return dayFirst, nil
	case shown == dayFirst || shown == monthFirst:
		order = shown
	default:
		return 0, s.problemAt(e.ambiguous.line, "%s in column %s could have the day or the month first", Excerpt(e.ambiguous.text), c.Name).
			Hint("say which with --date-order dmy or --date-order mdy")
	}
	t.note("column %s was read with the %s first", c.Name, map[orders]string{dayFirst: "day", monthFirst: "month"}[order])
	return order, nil
}
