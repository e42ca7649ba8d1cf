package tabular

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Class is a family of types whose values are read in one way.
type Class int

// The classes. Values of class Other are left for DuckDB to read.
const (
	Infer Class = iota
	Text
	Boolean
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
	Type  string
	// Digits is how many may stand before the point of a number that surely fits.
	Digits int
	// Scale is how many digits may follow the point of a Number, or of the seconds.
	Scale int
	// Zoned allows a Timestamp an offset from UTC.
	Zoned bool
	// Stated means that the user chose the type for these files, and so accepts that 007 is 7.
	Stated bool

	// respelledAs is Type taken apart, if JSON goes through a [respeller].
	respelledAs *sqltext.Type
}

var targets = map[string]Target{
	"":             {Class: Infer},
	"VARCHAR":      {Class: Text},
	"BOOLEAN":      {Class: Boolean},
	"JSON":         {Class: JSON},
	"TINYINT":      {Class: Number, Digits: 2},
	"SMALLINT":     {Class: Number, Digits: 4},
	"INTEGER":      {Class: Number, Digits: 9},
	"BIGINT":       {Class: Number, Digits: 19}, // unless a value exceedsInt64
	"UTINYINT":     {Class: Number},
	"USMALLINT":    {Class: Number},
	"UINTEGER":     {Class: Number},
	"UBIGINT":      {Class: Number},
	"HUGEINT":      {Class: Float}, // DuckLake stores it as a DOUBLE.
	"UHUGEINT":     {Class: Float},
	"FLOAT":        {Class: Float, Digits: 38},
	"DOUBLE":       {Class: Float, Digits: 308},
	"DATE":         {Class: Date},
	"TIME":         {Class: Time, Scale: 6},
	"TIMESTAMP_S":  {Class: Timestamp},
	"TIMESTAMP_MS": {Class: Timestamp, Scale: 3},
	"TIMESTAMP":    {Class: Timestamp, Scale: 6},
	"TIMESTAMP_NS": {Class: Timestamp, Scale: 9},
	"TIMESTAMPTZ":  {Class: Timestamp, Scale: 6, Zoned: true},
}

// TargetOf returns that of a SQL type. With "" the values settle the type.
func TargetOf(sqlType string) Target {
	target, known := targets[sqlType]
	var precision, scale int
	if _, err := fmt.Sscanf(sqlType+"\n", "DECIMAL(%d,%d)\n", &precision, &scale); err == nil {
		target = Target{Class: Number, Digits: precision - scale, Scale: scale}
	} else if !known {
		target.Class = Other
	}
	target.Type = sqlType
	return target
}

func (c *Column) numeric() bool  { return c.target.Class == Number || c.target.Class == Float }
func (c *Column) temporal() bool { return c.target.Class == Date || c.target.Class == Timestamp }

// Resolve settles each column's type and each file's conventions.
func (t *Table) Resolve(ctx context.Context, conn *engine.Conn, target func(column int) Target) error {
	for i, c := range t.Columns {
		c.target = target(i)
		c.Type = c.target.Type
		if schema := c.jsonSchema(); schema.nested && (c.target.Class == Infer || c.target.Class == Other) {
			c.Type, c.structure = schema.settle(&c.target)
		}
	}
	if err := t.classifyOdd(ctx, conn); err != nil {
		return err
	}
	for _, c := range t.Columns {
		if c.target.Class == Infer {
			c.target = t.infer(c)
			c.Type = c.target.Type
		}
	}
	if err := t.resolveConventions(); err != nil {
		return err
	}
	for _, c := range t.Columns {
		if c.Type == "" {
			c.target = TargetOf(c.numbers().sqlType())
			c.Type = c.target.Type
		}
	}
	return nil
}

// infer picks the class that takes every value of a column. Text takes all, and loses nothing.
func (t *Table) infer(c *Column) Target {
	all := c.groups()
	union := all.union()
	switch {
	case union.traits&^isBlank == 0, union.has(identifier), t.staysText(c, all):
	case all.allAre(isBoolean):
		return TargetOf("BOOLEAN")
	case all.allAre(isClock):
		return TargetOf("TIME")
	case all.allAre(serial) && dateColumnName.MatchString(c.Name) && t.readsSerials(c, all.first(serial)):
		return TargetOf(map[bool]string{false: "DATE", true: "TIMESTAMP"}[union.scale > 0])
	case all.allAre(isNumber):
		return Target{Class: Float} // The conventions settle its type.
	case !all.allAre(isDate):
	case !union.has(timed):
		return TargetOf("DATE")
	case !union.has(zoned) && union.scale > 6:
		return TargetOf("TIMESTAMP_NS")
	case !union.has(zoned):
		return TargetOf("TIMESTAMP")
	case all.allAre(zoned) && union.scale <= 6:
		return TargetOf("TIMESTAMPTZ")
	default:
		t.note("column %s is text, because only some of its times have an offset, or those have nanoseconds "+
			"(--type %[1]s=TIMESTAMPTZ reads them)", c.Name)
	}
	return TargetOf("VARCHAR")
}

// staysText reports whether a new column must be text although some of its values could be something else. A note tells why.
func (t *Table) staysText(c *Column, all groups) bool {
	union := all.union()
	mostAlike := max(all.count(isNumber|isOdd), all.count(isDate|isOdd), all.count(isBoolean))
	noteText := func(s *source, g group, remedy string) {
		if 2*mostAlike >= all.count(^isBlank) {
			t.note("%s: column %s is text, because %s %d has %s%s", s.Name, c.Name, s.Unit(), g.line, Excerpt(g.text), remedy)
		}
	}
	if text := all.first(isText); text.line != 0 {
		noteText(text.source, text, " (--null reads such a value as missing)")
		return true
	}
	for _, f := range c.fields {
		if f.firstString.line != 0 && (f.hasKind(sheetText) || union.has(isNumber|isBoolean)) {
			if f.hasKind(scalar) {
				noteText(f.source, f.firstString, " as text (--type gives the column another type)")
			}
			return true
		}
		first, second := f.first(firstChoiceOnly), f.first(secondChoiceOnly)
		if first.line != 0 && second.line != 0 {
			t.note("%s: column %s is text, because %s in line %d and %s in line %d follow different conventions",
				f.source.Name, c.Name, Excerpt(first.text), first.line, Excerpt(second.text), second.line)
			return true
		}
	}
	return all.allAre(isNumber) && (t.amountsStayText(c, all) || (all.allAre(address) && t.options.Decimal != ','))
}

// numbers is the size of a column's numbers, as each file's convention reads them.
func (c *Column) numbers() (size shape) {
	for _, f := range c.fields {
		for _, g := range f.groups {
			if g.has(ambiguous) && g.has(hasComma) != f.secondChoice {
				g.shape = shape{traits: isNumber, digits: g.digits + 3}
			}
			size.widen(g.shape)
		}
	}
	if !slices.ContainsFunc(c.groups(), func(g group) bool { return !g.has(special | isBlank) }) {
		return shape{}
	}
	return size
}

// sqlType holds numbers of this size exactly. It is never HUGEINT, which DuckLake stores as a DOUBLE.
func (s shape) sqlType() string {
	const maxDecimalDigits = 38
	switch {
	case !s.has(isNumber), !s.has(fractional) && s.has(exceedsInt64):
		return "VARCHAR"
	case !s.has(fractional):
		return "BIGINT"
	case !s.has(exceedsDouble):
		return "DOUBLE"
	case s.digits+s.scale <= maxDecimalDigits && !s.has(special):
		return fmt.Sprintf("DECIMAL(%d,%d)", maxDecimalDigits, s.scale)
	}
	return "VARCHAR"
}
