package guard

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Leaf is SQL for a row's values in one Parquet column: a plain column, or the innermost part of a nested one.
type Leaf struct {
	Value, Type string
	// InList means that Value is a list of values of Type.
	InList bool
}

// Leaves takes a value of a SQL type apart.
func Leaves(value, sqlType string) []Leaf {
	return Leaf{Value: value}.leaves(sqltext.ParseType(sqlType))
}

func (l Leaf) leaves(t sqltext.Type) []Leaf {
	if len(t.Children) == 0 {
		l.Type = t.Text
		return []Leaf{l}
	}
	var all []Leaf
	for i, child := range t.Children {
		var part Leaf
		switch t.Name {
		case "LIST":
			part = l.elements()
		case "MAP":
			side := "map_keys"
			if i > 0 {
				side = "map_values"
			}
			part = l.Map(func(value string) string { return side + "(" + value + ")" }).elements()
		default:
			part = l.Map(func(value string) string { return "struct_extract(" + value + ", " + engine.Literal(child.Field) + ")" })
		}
		all = append(all, part.leaves(child)...)
	}
	return all
}

func (l Leaf) elements() Leaf {
	if l.InList {
		l.Value = "flatten(" + l.Value + ")"
	}
	l.InList = true
	return l
}

// Map applies an expression to each value.
func (l Leaf) Map(expression func(value string) string) Leaf {
	if l.InList {
		l.Value = "list_transform(" + l.Value + ", lambda lakectl_item: " + expression("lakectl_item") + ")"
	} else {
		l.Value = expression(l.Value)
	}
	return l
}

// Any is a condition that one of the row's values meets a condition. It is never NULL.
func (l Leaf) Any(condition func(value string) string) string {
	return "coalesce(" + l.Map(condition).Greatest() + ", false)"
}

// Greatest is SQL for the row's greatest value.
func (l Leaf) Greatest() string { return l.reduce("list_max") }

// Least is SQL for the row's least value.
func (l Leaf) Least() string { return l.reduce("list_min") }

func (l Leaf) reduce(function string) string {
	if l.InList {
		return function + "(" + l.Value + ")"
	}
	return "(" + l.Value + ")"
}

// HoldsText reports whether a value may spell out any word.
func (l Leaf) HoldsText() bool {
	return l.Type == "VARCHAR" || l.Type == "JSON" || l.Type == "BLOB" || l.Type == "VARIANT"
}

// LostInParquet is a condition that Parquet cannot hold one of the values, or "" if it holds all. It keeps intervals as
// unsigned milliseconds, times of day in UTC, and the widest integers as doubles. Inlined rows keep such values.
func (l Leaf) LostInParquet() string {
	var lost func(value string) string
	switch l.Type {
	case "INTERVAL":
		lost = func(value string) string {
			return "(regexp_matches(" + value + `::VARCHAR, '-|\.\d{4}') OR hour(` + value + ") >= 1193)"
		}
	case "TIMETZ", "TIME WITH TIME ZONE":
		lost = func(value string) string { return "(NOT ends_with(" + value + "::VARCHAR, '+00'))" }
	case "TIME_NS": // The extension cannot write the type at all.
		return "true"
	case "HUGEINT", "UHUGEINT":
		lost = func(value string) string {
			return "(TRY_CAST(" + value + "::DOUBLE AS " + l.Type + ") IS DISTINCT FROM " + value + ")"
		}
	default:
		return ""
	}
	return l.Any(lost)
}

// IsFloat reports whether its zeros have a sign.
func (l Leaf) IsFloat() bool { return l.Type == "FLOAT" || l.Type == "DOUBLE" }

// IsInterval reports whether it holds months, days and a time, which compare by their sum.
func (l Leaf) IsInterval() bool { return l.Type == "INTERVAL" }

// Separation keeps values apart that are equal and yet differ: 0.0 and -0.0, or 30 days and 1 month.
// DuckDB's Parquet writer may turn all of them in a row group into the first, so they need files of their own.
type Separation struct {
	// Needed is a condition on all rows, for [Holds], that they have such values.
	Needed string
	// By are conditions on a row. Of two such values, one at least meets one of them.
	By []string
	// InOneRow is a condition that a row by itself has both zeros, or "".
	InOneRow string
}

// KeepApart returns the separation for the rows of a FROM item. It is empty for a type whose equal values are the same.
func (l Leaf) KeepApart(rows string) Separation {
	switch {
	case l.IsFloat():
		negative := l.Any(func(value string) string { return "(" + value + " = 0 AND signbit(" + value + "))" })
		positive := l.Any(func(value string) string { return "(" + value + " = 0 AND NOT signbit(" + value + "))" })
		return Separation{
			Needed:   "(bool_or(" + negative + ") AND bool_or(" + positive + "))",
			By:       []string{negative},
			InOneRow: "(" + negative + " AND " + positive + ")",
		}
	case l.IsInterval():
		values := l.Value
		if l.InList {
			values = "unnest(" + values + ")"
		}
		items := "(SELECT " + values + " AS item FROM " + rows + ")"
		monthOfDays := l.Any(func(value string) string { return "(day(" + value + ") >= 30)" })
		dayOfHours := l.Any(func(value string) string { return "(hour(" + value + ") >= 24)" })
		return Separation{
			Needed: "(SELECT count(DISTINCT item) <> count(DISTINCT item::VARCHAR) FROM " + items + ")",
			By:     []string{monthOfDays, dayOfHours},
		}
	}
	return Separation{}
}

// PartKey is SQL for a text that two rows share if they meet the same of the conditions.
func PartKey(conditions []string) string {
	digits := []string{"''"}
	for _, condition := range conditions {
		digits = append(digits, condition+"::INTEGER")
	}
	return "concat(" + strings.Join(digits, ", ") + ")"
}

// Holds evaluates conditions on all the rows of a FROM item, in one query.
func Holds(ctx context.Context, conn *engine.Conn, rows string, conditions []string) ([]bool, error) {
	if len(conditions) == 0 {
		return nil, nil
	}
	all := "SELECT [" + strings.Join(conditions, ", ") + "] AS found FROM " + rows + " GROUP BY ()"
	return engine.Column[bool](ctx, conn, "SELECT unnest(found) IS TRUE FROM ("+all+")")
}
