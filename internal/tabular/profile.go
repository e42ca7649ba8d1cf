package tabular

import (
	"cmp"
	"slices"
	"strings"
)

// traits is a set of facts about a value.
type traits uint32

const (
	// Each value has one of these. An odd one is not plain, and SQL has yet to say what it is.
	isBlank traits = 1 << iota
	isBoolean
	isNumber
	isDate
	isClock
	isText
	isOdd

	// A convention has two choices: the point or the comma before a fraction, and the day or the month first.
	firstChoiceOnly
	secondChoiceOnly
	// ambiguous is true of 1.234, of 1,234 and of 03/04/2026.
	ambiguous

	fractional
	// hasExponent is set only for a plain value.
	hasExponent
	// identifier means that the spelling carries meaning that a number would lose: 007, or +4930123456.
	identifier
	// special is NaN or an infinity.
	special
	exceedsInt64
	exceedsDouble
	// longFraction is true of a number of JSON that is both fractional and exceedsDouble.
	longFraction
	// nearNegativeZero is true of -0.0, and of what a FLOAT may round to that.
	nearNegativeZero
	// hasComma tells 1,234 from 1.234.
	hasComma
	// accountingMinus is a minus that is written as (12.50) or 12.50-.
	accountingMinus
	// address is true of a number that could be an IP address, such as 10.100.200.123.
	address
	// serial is true of a number that could be a spreadsheet's date.
	serial

	timed
	zoned
)

// shape is a value's traits and size. scale counts the digits after the point, of a number or of the seconds.
type shape struct {
	traits        traits
	digits, scale int
}

func (s *shape) widen(other shape) {
	s.traits |= other.traits
	s.digits = max(s.digits, other.digits)
	s.scale = max(s.scale, other.scale)
}

func (s shape) has(anyOf traits) bool { return s.traits&anyOf != 0 }

// group is the values of a field that have the same traits and currency sign.
type group struct {
	shape
	currency string
	count    int64
	// line and text are those of the first. A group that was not found has no line.
	line   int
	text   string
	source *source
}

// groups are in the order of their first values.
type groups []group

func (all groups) first(anyOf traits) group {
	if i := slices.IndexFunc(all, func(g group) bool { return g.has(anyOf) }); i >= 0 {
		return all[i]
	}
	return group{}
}

func (all groups) count(anyOf traits) (n int64) {
	for _, g := range all {
		if g.has(anyOf) {
			n += g.count
		}
	}
	return n
}

// allAre reports whether every value that is not blank has a trait.
func (all groups) allAre(trait traits) bool {
	return !slices.ContainsFunc(all, func(g group) bool { return !g.has(trait | isBlank) })
}

func (all groups) union() (s shape) {
	for _, g := range all {
		s.widen(g.shape)
	}
	return s
}

// profile is what the values of one column in one file could be.
type profile struct {
	groups
	// recent says, by a hash of their traits, where groups may be.
	recent [64]uint16
	// ofDigits has, by its length and its first digit, one more than the place of a short whole number's group.
	ofDigits [safeDigits + 1][16]uint16
	// kinds has a bit for each cellKind among the values.
	kinds uint8
	// firstString is the first that JSON or a sheet gives as text.
	firstString group
	// seen means that a good row of JSON has the key.
	seen, hasEmpty, hasBraces bool
	// scalars has the traits of the booleans and numbers that JSON or a sheet gives as such.
	scalars traits
	// hasOdd means that SQL has given some of the groups.
	hasOdd bool
	// texts and odds count the values that a pattern has told apart.
	texts, odds int
}

func (p *profile) hasKind(kind cellKind) bool { return p.kinds&(1<<kind) != 0 }

// countAgain is [profile.add] for the commonest value, a whole number like one before. It reports whether the cell is one.
func (p *profile) countAgain(c *cell) bool {
	if !c.onlyDigits || len(c.text) > safeDigits {
		return false
	}
	place := p.ofDigits[len(c.text)][c.text[0]%16]
	if place > 0 {
		p.groups[place-1].count++
	}
	return place > 0
}

func (p *profile) add(c *cell, r *record) {
	p.kinds |= 1 << c.kind
	if p.firstString.line == 0 && (c.kind == jsonString || c.kind == sheetText) && !c.blank() {
		p.firstString = group{line: r.line, text: strings.Clone(c.text)}
	}
	s, isPlain := plainShape(c)
	if c.kind == scalar {
		p.addScalar(s, isPlain)
	}
	if !isPlain {
		s.traits = p.guess(c)
		p.hasBraces = p.hasBraces || (!r.isOrdinary && c.hasBraces())
	}
	recent := &p.recent[uint32(s.traits)*0x9e3779b1>>26]
	if int(*recent) >= len(p.groups) || p.groups[*recent].traits != s.traits {
		*recent = uint16(p.groupOf(s.traits, c, r.line))
	}
	g := &p.groups[*recent]
	g.count++
	g.widen(s)
	if c.onlyDigits && len(c.text) <= safeDigits {
		p.ofDigits[len(c.text)][c.text[0]%16] = *recent + 1
	}
}

// groupOf finds or adds the group of a cell.
func (p *profile) groupOf(all traits, c *cell, line int) int {
	if i := slices.IndexFunc(p.groups, func(g group) bool { return g.traits == all }); i >= 0 {
		return i
	}
	p.groups = append(p.groups, group{shape: shape{traits: all}, line: line, text: strings.Clone(strings.TrimSpace(c.text))})
	return len(p.groups) - 1
}

func (p *profile) addScalar(s shape, isPlain bool) {
	p.scalars |= s.traits
	if !isPlain || (s.has(fractional) && s.has(exceedsDouble)) {
		p.scalars |= fractional | longFraction
	}
}

// guess tells text from what may be a number or a time. The pattern is slow, and one sure text
// settles a new column, so it sees only the first values. The others go with the majority.
func (p *profile) guess(c *cell) traits {
	const mostTried = 100
	switch {
	case c.blank():
		p.hasEmpty = p.hasEmpty || c.text == ""
		return isBlank
	case c.kind == nested, p.texts+p.odds == mostTried && p.texts > p.odds:
		return isText
	case p.texts+p.odds == mostTried:
		return isOdd
	case maySpellValue(c.text):
		p.odds++
		return isOdd
	}
	p.texts++
	return isText
}

// hasBraces reports whether a value may hold a word in capitals between braces.
func (c *cell) hasBraces() bool {
	return hasBraces(c.text) || (c.kind == nested && strings.Contains(c.text, `\u00`))
}

// hasBraces reports whether an opening brace stands before a capital.
func hasBraces(text string) bool {
	for {
		brace := strings.IndexByte(text, '{')
		if brace < 0 {
			return false
		}
		text = text[brace+1:]
		if text != "" && 'A' <= text[0] && text[0] <= 'Z' {
			return true
		}
	}
}

// merge adds the profile of a span that follows some lines.
func (p *profile) merge(next profile, lines int) {
	for _, g := range next.groups {
		g.line += lines
		p.groups = append(p.groups, g)
	}
	if next.firstString.line != 0 {
		next.firstString.line += lines
	}
	p.firstString = cmp.Or(p.firstString, next.firstString)
	p.kinds |= next.kinds
	p.scalars |= next.scalars
	p.seen = p.seen || next.seen
	p.hasEmpty = p.hasEmpty || next.hasEmpty
	p.hasBraces = p.hasBraces || next.hasBraces
}

// groups returns those of all files.
func (c *Column) groups() (all groups) {
	for _, f := range c.fields {
		for _, g := range f.groups {
			g.source = f.source
			all = append(all, g)
		}
	}
	return all
}

func (c *Column) anyField(test func(*field) bool) bool { return slices.ContainsFunc(c.fields, test) }

// MayHaveBraces is false if no value holds a word in capitals between braces.
func (c *Column) MayHaveBraces() bool { return c.anyField(func(f *field) bool { return f.hasBraces }) }

// MayHaveNegativeZero is false if no value, at any depth, becomes -0.0 as a FLOAT or a DOUBLE.
func (c *Column) MayHaveNegativeZero() bool {
	if c.structure != "" {
		return c.jsonSchema().allNumbers().has(nearNegativeZero) || c.target.Type != c.Type
	}
	return !c.numeric() || !c.isPlain() || c.groups().union().has(nearNegativeZero)
}

// MayBeMissing is false if every row has a value in a column.
func (t *Table) MayBeMissing(c *Column) bool {
	var rows int64
	for _, count := range t.Rows {
		rows += count
	}
	return c.groups().count(^isBlank) < rows
}
