package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/tabular"
)

// The plan's rows have the input's columns under their names and with the table's types, and these beside them.
const (
	ownPrefix   = "lakectl:"
	fileColumn  = `"lakectl:file"`
	lineColumn  = `"lakectl:line"`
	textColumn  = `"lakectl:text"`
	faultColumn = `"lakectl:fault"`
)

// rowSet is some of the input, whose values have one type in each column.
type rowSet struct {
	// from is a FROM item with the columns file, line, fault and text, and those that the columns' values need.
	from    string
	columns []Column
	// mayBeBad is false if no row has a fault.
	mayBeBad bool
}

func (s rowSet) misfits() (faults []string) {
	for _, c := range s.columns {
		if condition := c.misfit(); condition != "" {
			fault := tabular.Fault{Reason: fmt.Sprintf("does not fit column %s, which is %s", c.Name, c.Type), Hint: tabular.MendValue}
			faults = append(faults, "CASE WHEN "+condition+" THEN "+fault.About(c.value)+" END")
		}
	}
	return faults
}

func (p *Plan) union(query func(rowSet) string) string {
	queries := make([]string, len(p.sets))
	for i, set := range p.sets {
		queries[i] = query(set)
	}
	return "(" + strings.Join(queries, " UNION ALL ") + ")"
}

// rows is a FROM item for those that are to be loaded.
func (p *Plan) rows() string {
	if p.Rejected > 0 {
		return "(FROM " + p.judgedRows() + " WHERE " + faultColumn + " IS NULL)"
	}
	return p.union(func(s rowSet) string {
		values := join(s.columns, ", ", func(c Column) string { return c.cast() + " AS " + c.ident() })
		return "SELECT file AS " + fileColumn + ", line AS " + lineColumn + ", " + values + " FROM " + s.from
	})
}

// judgedRows has all rows, with their faults and their text. A row whose values do not fit has none.
func (p *Plan) judgedRows() string {
	typed := p.union(func(s rowSet) string {
		values := join(s.columns, ", ", func(c Column) string {
			return "CASE WHEN faults IS NULL THEN " + c.cast() + " END AS " + c.ident()
		})
		faults := tabular.JoinFaults(append([]string{"fault"}, s.misfits()...)...)
		return fmt.Sprintf("SELECT file AS %s, line AS %s, text AS %s, faults AS %s, %s FROM (SELECT *, %s AS faults FROM %s)",
			fileColumn, lineColumn, textColumn, faultColumn, values, faults, s.from)
	})
	rules := p.rules()
	if len(rules) == 0 {
		return typed
	}
	return fmt.Sprintf("(SELECT * REPLACE (coalesce(%s, %s) AS %[1]s) FROM %[3]s)", faultColumn, tabular.JoinFaults(rules...), typed)
}

// rules are SQL for the faults that a row may have although its values fit.
func (p *Plan) rules() (faults []string) {
	add := func(condition, reason, hint string) {
		faults = append(faults, "CASE WHEN "+condition+" THEN "+tabular.Fault{Reason: reason, Hint: hint}.SQL()+" END")
	}
	for _, c := range p.read {
		isMissing := c.ident() + " IS NULL"
		switch {
		case c.text != nil && !p.text.MayBeMissing(c.text):
			continue
		case slices.Contains(p.keys, c) || c == p.latestBy:
		case !c.required:
			continue
		case p.request.DeleteWhen != "": // Such a row often has only its key.
			isMissing += " AND " + isNotTrue(p.request.DeleteWhen)
		}
		add(isMissing, "column "+c.Name+" has no value, and needs one", "mend the row")
	}
	if p.request.Where != "" {
		add(isNotTrue(p.request.Where), "the row is outside --where", "check that the file is the right one, or widen --where")
	}
	return faults
}

func isTrue(condition string) string    { return "((" + condition + ") IS TRUE)" }
func isNotTrue(condition string) string { return "(NOT " + isTrue(condition) + ")" }

func (p *Plan) mayHaveBadRows() bool {
	return len(p.rules()) > 0 || slices.ContainsFunc(p.sets, func(s rowSet) bool { return s.mayBeBad || len(s.misfits()) > 0 })
}

func (c Column) ident() string { return engine.Ident(c.Name) }

func join(columns []Column, separator string, spell func(Column) string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column)
	}
	return strings.Join(parts, separator)
}
