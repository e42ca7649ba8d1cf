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

// Target is what a column's values must become.
type Target struct {
	Class Class
	// Type names the target in messages.
	Type string
	// Scale is how many digits may follow the point of a Number, or of the seconds.
	Scale int
	// Zoned allows a Timestamp an offset from UTC.
	Zoned bool
	// Stated means that the user chose the type for these files, and so accepts that 007 is 7.
	Stated bool

	// quotesLongNumbers has those of a JSON value written as text.
	quotesLongNumbers bool
}

// Resolve settles each column's type and each file's conventions.
func (t *Table) Resolve(target func(column int) Target) error {
	for i, c := range t.Columns {
		c.target = target(i)
		if c.target.Class == Infer {
			c.target = t.classify(i)
		}
		if c.target.Class == Other && c.jsonSchema.nested() {
			c.target, c.Structure = c.jsonSchema.target(c.target)
		}
		c.Type = c.target.Type
	}
	required := map[byte]conventions{}
	for _, s := range t.sources {
		seen := required[s.dialect()]
		for _, f := range s.fields {
			if f != nil && t.Columns[f.column].numeric() {
				seen.separators |= decimalSeparators(f.profile.separators.required())
			} else if f != nil && t.Columns[f.column].temporal() {
				seen.orders |= dateOrders(f.profile.orders.required())
			}
		}
		required[s.dialect()] = seen
	}
	for i, c := range t.Columns {
		if err := t.resolveConventions(i, required); err != nil {
			return err
		}
		if c.Type == "" {
			t.sizeNumbers(i)
		}
	}
	return nil
}

func (c *Column) numeric() bool  { return c.target.Class == Number || c.target.Class == Float }
func (c *Column) temporal() bool { return c.target.Class == Date || c.target.Class == Timestamp }

var asText = Target{Class: Text, Type: "VARCHAR"}

// classify picks the class that takes every value of a column. Text takes all, and loses nothing.
func (t *Table) classify(column int) Target {
	if t.Columns[column].jsonSchema.nested() {
		return Target{Class: Other}
	}
	var all profile
	var firstWithText *source
	hasSeparators := false
	for _, s := range t.sources {
		f := s.field(column)
		if f == nil {
			continue
		}
		p := &f.profile
		if p.identifier.line != 0 {
			return asText
		}
		for _, e := range []evidence{p.separators, p.orders} {
			if e.required() == bothChoices {
				t.note("%s: column %s is text, because %s in line %d and %s in line %d follow different conventions",
					s.Name, t.Columns[column].Name, Excerpt(e.only[0].text), e.only[0].line, Excerpt(e.only[1].text), e.only[1].line)
				return asText
			}
		}
		if firstWithText == nil && p.other.line != 0 {
			firstWithText = s
		}
		all.merge(p)
		hasSeparators = hasSeparators || p.separators != evidence{}
	}
	if firstWithText != nil && 2*max(all.numbers, all.dates, all.booleans) >= all.values {
		t.note("%s: column %s is text, because line %d has %s (--null reads such a value as missing)",
			firstWithText.Name, t.Columns[column].Name, all.other.line, Excerpt(all.other.text))
	}
	switch c := t.Columns[column]; {
	case all.numbers == all.values && t.amountsStayText(c, hasSeparators), all.addresses == all.values && t.options.Decimal != ',':
		return asText
	case all.serials > 0 && all.serials == all.values && dateColumnName.MatchString(c.Name):
		return t.serialTarget(c, &all)
	}
	return all.target()
}

func (p *profile) target() Target {
	switch p.values {
	case 0:
	case p.booleans:
		return Target{Class: Other, Type: "BOOLEAN"}
	case p.numbers:
		return Target{Class: Float} // until sizeNumbers knows better
	case p.clocks:
		return Target{Class: Time, Type: "TIME", Scale: 6}
	case p.dates:
		switch {
		case !p.timed:
			return Target{Class: Date, Type: "DATE"}
		case p.zoned && (p.naive || p.nano): // No type holds these.
		case p.zoned:
			return Target{Class: Timestamp, Type: "TIMESTAMPTZ", Scale: 6, Zoned: true}
		case p.nano:
			return Target{Class: Timestamp, Type: "TIMESTAMP_NS", Scale: 9}
		default:
			return Target{Class: Timestamp, Type: "TIMESTAMP", Scale: 6}
		}
	}
	return asText
}

func (t *Table) sizeNumbers(column int) {
	var all numberSize
	for _, s := range t.sources {
		if f := s.field(column); f != nil {
			all.merge(f.profile.sizes[f.separators-1])
		}
	}
	c := t.Columns[column]
	c.Type = all.sqlType()
	switch {
	case c.Type == "VARCHAR":
		c.target = asText
	case c.Type == "BIGINT" || strings.HasPrefix(c.Type, "DECIMAL"):
		c.target = Target{Class: Number, Type: c.Type, Scale: all.scale}
	default:
		c.target.Type = c.Type
	}
}
