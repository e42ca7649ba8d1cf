package where

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/engine"
)

// condition is what a row must meet, without NOT. It is one test, any of some conditions, or else all of some, which may be none.
type condition struct {
	test     *test
	any, all []condition
}

// test is on one column, which a table may not have.
type test struct {
	column []string
	// mayPass is SQL over a row of boundsTable. Only false rules the file out.
	mayPass string
	// exact, in its place, is SQL over the column itself. It is tried on files in which that has one value.
	exact string
	// equals is the value that the column must have, if that is the test.
	equals string
}

type builder struct {
	ctx  context.Context //nolint:containedctx // it lives for one call
	conn *engine.Conn
}

// condition is for the rows of which an expression is true, or if negated then false.
func (b builder) condition(n node, negated bool) (condition, error) {
	comparison := func(kind string, left, right node) node {
		return node{"class": "COMPARISON", "type": kind, "left": map[string]any(left), "right": map[string]any(right)}
	}
	switch kind, children := n.text("type"), n.children(); kind {
	case "OPERATOR_NOT":
		return b.condition(children[0], !negated)
	case "CONJUNCTION_AND":
		return b.joined(children, negated, negated)
	case "CONJUNCTION_OR":
		return b.joined(children, negated, !negated)
	case "COMPARE_BETWEEN":
		from := comparison("COMPARE_GREATERTHANOREQUALTO", n.child("input"), n.child("lower"))
		to := comparison("COMPARE_LESSTHANOREQUALTO", n.child("input"), n.child("upper"))
		return b.joined([]node{from, to}, negated, negated)
	case "COMPARE_IN", "COMPARE_NOT_IN":
		var equalities []node
		for _, value := range children[1:] {
			equalities = append(equalities, comparison("COMPARE_EQUAL", children[0], value))
		}
		negated = negated != (kind == "COMPARE_NOT_IN")
		return b.joined(equalities, negated, !negated)
	}
	return b.atom(n, negated)
}

func (b builder) joined(nodes []node, negated, anyWillDo bool) (_ condition, err error) {
	parts := make([]condition, len(nodes))
	for i, n := range nodes {
		if parts[i], err = b.condition(n, negated); err != nil {
			return condition{}, err
		}
	}
	if anyWillDo {
		return condition{any: parts}, nil
	}
	return condition{all: parts}, nil
}

// atom returns every test that follows from an expression without AND, OR and NOT.
func (b builder) atom(n node, negated bool) (condition, error) {
	tests, err := b.rangeTests(n, negated)
	if err != nil {
		return condition{}, err
	}
	exact, err := n.spell(b.ctx, b.conn)
	if err != nil {
		return condition{}, err
	}
	if negated {
		exact = "NOT " + exact
	}
	names := map[string][]string{}
	for _, inner := range n.descendants() {
		if name := inner.name(); name != nil {
			names[engine.Ident(name...)] = name
		}
	}
	for name := range maps.Values(names) {
		tests = append(tests, test{column: name, exact: exact})
	}
	var c condition
	for _, t := range tests {
		c.all = append(c.all, condition{test: &t})
	}
	return c, nil
}

// operators has, for each comparison, its operator, that of its negation, and those two with the sides exchanged.
var operators = map[string][4]string{
	"COMPARE_EQUAL":                {"=", "<>", "=", "<>"},
	"COMPARE_NOTEQUAL":             {"<>", "=", "<>", "="},
	"COMPARE_LESSTHAN":             {"<", ">=", ">", "<="},
	"COMPARE_LESSTHANOREQUALTO":    {"<=", ">", ">=", "<"},
	"COMPARE_GREATERTHAN":          {">", "<=", "<", ">="},
	"COMPARE_GREATERTHANOREQUALTO": {">=", "<", "<=", ">"},
}

func (b builder) rangeTests(n node, negated bool) (tests []test, _ error) {
	kind, children := n.text("type"), n.children()
	switch {
	case kind == "OPERATOR_IS_NULL" || kind == "OPERATOR_IS_NOT_NULL":
		if (kind == "OPERATOR_IS_NULL") != negated {
			return []test{{column: children[0].name(), mayPass: hasNull}}, nil
		}
		return []test{{column: children[0].name(), mayPass: hasValue}}, nil
	case n.text("function_name") == "~~" && len(children) == 2 && !negated: // LIKE
		pattern := children[1].constantText() + "%"
		prefix := pattern[:strings.IndexAny(pattern, "%_")]
		start := monotonic(children[0].name(), fmt.Sprintf("left(%%s, %d)", utf8.RuneCountInString(prefix)))
		return []test{start.compared("=", engine.Literal(prefix))}, nil
	case operators[kind][0] == "":
		return nil, nil
	}
	operator := operators[kind]
	if negated {
		operator = [4]string{0: operator[1], 2: operator[3]}
	}
	// Which side is the constant shows only against a table: current_date is spelled as a column is.
	sides := [2]node{n.child("left"), n.child("right")}
	for i, side := range sides {
		t := termOf(side)
		if t.column == nil {
			continue
		}
		value, err := sides[1-i].spell(b.ctx, b.conn)
		if err != nil {
			return nil, err
		}
		tests = append(tests, t.compared(operator[2*i], value))
	}
	return tests, nil
}

// term is a function of one column, with SQL for its least and greatest value in a file.
type term struct {
	column    []string
	low, high string
}

func (t term) compared(operator, value string) test {
	// Each side is unknown without its bound, unless the file has only NULLs.
	var may string
	switch operator {
	case "<", "<=":
		may = t.low + operator + value
	case ">", ">=":
		may = t.high + operator + value
	case "=":
		may = fmt.Sprintf("%s <= %s AND %s >= %[2]s", t.low, value, t.high)
	default:
		may = fmt.Sprintf("%s <> %s OR %s <> %[2]s", t.low, value, t.high)
	}
	compared := test{column: t.column, mayPass: hasValue + " AND (" + may + ")"}
	if operator == "=" && t.low == low {
		compared.equals = value
	}
	return compared
}

// monotonic is for a function that never falls as its argument rises, given as a format.
func monotonic(column []string, function string) term {
	return term{column, fmt.Sprintf(function, low), fmt.Sprintf(function, high)}
}

// calendarUnits are the partition transforms of times. Each starts again within the one before.
var calendarUnits = []string{"year", "month", "day", "hour"}

// termOf has no column unless bounds or partition values show the range of the expression.
func termOf(n node) term {
	if n.name() != nil {
		return monotonic(n.name(), "%s")
	}
	if n.text("class") == "CAST" && n.child("cast_type").text("id") == "DATE" {
		// Only a time has a date_trunc. The dates in texts need not be in the order of the texts.
		return monotonic(n.child("child").name(), "date_trunc('day', %s)::DATE")
	}
	function, arguments := strings.ToLower(n.text("function_name")), n.children()
	if function == "date_part" && len(arguments) == 2 {
		function, arguments = strings.ToLower(arguments[0].constantText()), arguments[1:]
	}
	if function == "date_trunc" && len(arguments) == 2 && !strings.Contains(arguments[0].constantText(), "%") {
		return monotonic(arguments[1].name(), "date_trunc("+engine.Literal(arguments[0].constantText())+", %s)")
	}
	at := slices.Index(calendarUnits, function)
	if at < 0 || len(arguments) != 1 {
		return term{}
	}
	rises := "true"
	if at > 0 {
		rises = fmt.Sprintf("date_trunc('%s', %s) = date_trunc('%[1]s', %[3]s)", calendarUnits[at-1], low, high)
	}
	return monotonic(arguments[0].name(), fmt.Sprintf("coalesce(%s, if(%s, %s(%%s), NULL))", unitColumn(function), rises, function))
}
