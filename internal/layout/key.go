package layout

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// ErrUnsorted means that a table has no sort order.
var ErrUnsorted = errors.New("the table has no sort order")

// Key is a first sort key that never falls as its column rises, so that the column's bounds give its range in a file.
type Key struct {
	// Column may be a field of a struct.
	Column catalog.Column
	// unit, if set, is that to which a date or a timestamp is cut down.
	unit string
}

// Key returns the table's first sort key. The error says, as a clause, why bounds do not show its range.
func (t *Table) Key() (Key, error) {
	if len(t.SortOrder) == 0 {
		return Key{}, ErrUnsorted
	}
	expression := t.SortOrder[0].Expression
	name, unit := unwrap(sqltext.Parse(expression))
	column, found := ColumnNamed(dottedName(name), t.Columns.At(catalog.Present))
	switch {
	case !found || (unit != "" && kindOf(column) != moment):
		return Key{}, fmt.Errorf("the bounds of files do not show the range of the first sort key, %s", expression)
	case unit != "" && column.Contains("timestamptz"):
		return Key{}, fmt.Errorf("the first sort key, %s, depends on each writer's time zone", expression)
	case kindOf(column) == unordered:
		return Key{}, fmt.Errorf("files have no usable bounds for the first sort key, %s, of type %s", expression, column.DeclaredType())
	}
	return Key{Column: column, unit: unit}, nil
}

// unwrap takes year(x), date_trunc('unit', x) or a cast to DATE from around an expression.
func unwrap(s sqltext.Statement) (inner []sqltext.Token, unit string) {
	last := len(s.Tokens) - 1
	calls := func(function string) bool {
		return s.At(0).IsName() && strings.EqualFold(s.At(0).Text, function) && s.At(1).Is("(") && s.Closing(1) == last
	}
	isDate := func(t sqltext.Token) bool { return t.IsName() && strings.EqualFold(t.Text, "date") }
	named := strings.ToLower(s.At(2).Text)
	switch {
	case calls("year"):
		return s.Tokens[2:last], "year"
	case calls("date_trunc") && s.At(2).Kind == sqltext.String && s.At(3).Is(",") && slices.Contains(calendarUnits, named):
		return s.Tokens[4:last], named
	case calls("cast") && s.At(last-2).Is("AS") && isDate(s.At(last-1)):
		return s.Tokens[2 : last-2], "day"
	case s.Matches(last-2, ":", ":") && isDate(s.At(last)):
		return s.Tokens[:last-2], "day"
	}
	return s.Tokens, ""
}

// dottedName returns the parts of a name, or nil for any other expression.
func dottedName(tokens []sqltext.Token) (name []string) {
	tokens = slices.DeleteFunc(slices.Clone(tokens), func(t sqltext.Token) bool { return t.Is("(", ")") })
	for i, token := range tokens {
		switch isLast := i == len(tokens)-1; {
		case i%2 == 0 && token.IsName():
			name = append(name, token.Text)
		case i%2 == 0 || !token.Is(".") || isLast:
			return nil
		}
	}
	return name
}

// ColumnNamed finds a column, or a field of a struct, by the parts of its dotted name.
func ColumnNamed(name []string, columns []catalog.Column) (column catalog.Column, found bool) {
	for _, part := range name {
		at := slices.IndexFunc(columns, func(c catalog.Column) bool { return engine.SameName(c.Name, part) })
		if at < 0 {
			return column, false
		}
		column, columns = columns[at], nil
		if strings.EqualFold(column.Type, "struct") {
			columns = column.Children
		}
	}
	return column, len(name) > 0
}

// kind is how the bounds of a type are read.
type kind int

const (
	unordered kind = iota
	number
	moment
	text
)

func kindOf(column catalog.Column) kind {
	name := strings.ToLower(column.Type)
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case name == "varchar" || name == "uuid":
		return text
	case name == "date" || name == "time" || starts("timestamp"):
		return moment
	case name == "boolean" || starts("uint") || starts("float") || starts("decimal") || (starts("int") && name != "interval"):
		return number
	}
	return unordered
}

// value is one of a key. Values go by their number, and then by their text.
type value struct {
	number float64
	text   string
}

// longestText is less than what writers keep of a bound, so that two which were cut short count as equal.
const longestText = 200

// bounds returns the least and the greatest value of the key in a file.
func (k Key) bounds(file catalog.DataFile) (low, high value, known bool) {
	at := slices.IndexFunc(file.Stats, func(s catalog.ColumnStats) bool { return s.ColumnID == k.Column.ID })
	if at < 0 {
		return low, high, false
	}
	low, hasLow := k.parse(file.Stats[at].Min)
	high, hasHigh := k.parse(file.Stats[at].Max)
	return low, high, hasLow && hasHigh && k.compare(low, high) <= 0
}

func (k Key) parse(bound sql.NullString) (_ value, ok bool) {
	if !bound.Valid {
		return value{}, false
	}
	switch kindOf(k.Column) {
	case text:
		return value{text: bound.String[:min(len(bound.String), longestText)]}, true
	case moment:
		at, ok := catalog.MomentOfBound(k.Column.Type, bound.String)
		if k.unit != "" {
			return value{number: float64(truncate(at, k.unit).Unix())}, ok
		}
		return value{float64(at.Unix()) + float64(at.Nanosecond())/1e9, bound.String}, ok
	}
	n, err := strconv.ParseFloat(booleans.Replace(bound.String), 64)
	const largest = math.MaxFloat64 / 4 // so that the distance between two is finite
	return value{min(max(n, -largest), largest), bound.String}, err == nil && !math.IsNaN(n)
}

var booleans = strings.NewReplacer("false", "0", "true", "1")

func (k Key) compare(a, b value) int {
	if a.number != b.number || a.text == b.text {
		return cmp.Compare(a.number, b.number)
	}
	order, _ := catalog.CompareBounds(k.Column.Type,
		sql.NullString{String: a.text, Valid: true}, sql.NullString{String: b.text, Valid: true})
	return order
}

var calendarUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}

func truncate(t time.Time, unit string) time.Time {
	year, month, day := t.Date()
	switch unit {
	case "year":
		month, day = time.January, 1
	case "quarter":
		month, day = month-(month-1)%3, 1
	case "month":
		day = 1
	case "week":
		day -= (int(t.Weekday()) + 6) % 7
	case "hour":
		return t.Truncate(time.Hour)
	case "minute":
		return t.Truncate(time.Minute)
	case "second":
		return t.Truncate(time.Second)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
