package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
)

// An undo, a rebuild, or a delete and an insert give a row a new id. Only its values then tell that it is the same.

// byRowID is the key that asks for no other.
const byRowID = "rowid"

// addSameKeys adds the rows that have had the key of a version that has been found.
func (f *Found) addSameKeys(ctx context.Context, key []string) error {
	const mostKeys = 10_000
	if !f.matchers[0].hasAll(key) && len(key) == 1 && engine.SameName(key[0], byRowID) {
		return nil
	}
	for _, name := range key {
		if !f.matchers[0].hasAll([]string{name}) {
			return problem.Usage("%s has no column %s", f.matchers[0], catalog.DisplayName(name)).Hint("`lakectl describe` lists them")
		}
	}
	conditions, err := f.valuesOf(ctx, key, "true", mostKeys+1)
	if err != nil {
		return err
	}
	if len(conditions) > mostKeys {
		return problem.Usage("the rows have more than %d keys", mostKeys).Hint("erase them in parts, or name the key in the condition")
	}
	// A NULL is nobody's key.
	conditions = slices.DeleteFunc(conditions, func(c equalities) bool { return slices.Contains(c.values, "NULL") })
	return f.eachMatcherOf(ctx, conditions, func(m matcher) error { return f.addMatches(ctx, m) })
}

// refuseTwins stops if a row that would stay has had just the values of a version that is found only by its row's id.
func (f *Found) refuseTwins(ctx context.Context) error {
	const mostTried = 100
	var common []string
	for _, column := range f.matchers[0].present {
		lacks := func(m matcher) bool { return m.HasRows() && !m.hasAll([]string{column.Name}) }
		if len(column.Children) == 0 && !slices.ContainsFunc(f.matchers, lacks) {
			common = append(common, column.Name)
		}
	}
	if len(common) == 0 {
		return nil
	}
	conditions, err := f.valuesOf(ctx, common, "NOT matches", mostTried)
	if err != nil {
		return err
	}
	return f.eachMatcherOf(ctx, conditions, func(m matcher) error {
		hasTwin, err := f.anyMatch(ctx, m, m.exceptFound())
		if err != nil || !hasTwin {
			return err
		}
		return problem.Usage("another row of %s has had the same values as a matching one, as after an undo or a rebuild", m).
			Hint("to erase it too, name the columns that tell which row is which with %s; to leave it, name %s there", remedy.Key, byRowID)
	})
}

func (s *Subject) hasAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return indexOfName(s.present, name) < 0 })
}

// equalities are some columns' names, and for each a value as SQL.
type equalities struct{ names, values []string }

// valuesOf returns, of each subject, up to so many different values that some of its found versions have in some columns.
func (f *Found) valuesOf(ctx context.Context, names []string, chosen string, limit int) (all []equalities, _ error) {
	for _, m := range f.matchers {
		if !m.hasAll(names) {
			continue
		}
		var columns []catalog.Column
		var stored []string
		for _, name := range names {
			column := m.present[indexOfName(m.present, name)]
			columns, stored = append(columns, column), append(stored, datafile.Name(column))
		}
		table, err := f.gather(ctx, m.Subject, "(FROM "+m.versions()+" WHERE "+chosen+")", strings.Join(stored, ", "))
		if err != nil {
			return nil, err
		}
		query := fmt.Sprintf("SELECT DISTINCT %s::VARCHAR FROM %s ORDER BY ALL LIMIT %d", strings.Join(stored, "::VARCHAR, "), table, limit)
		rows, err := texts(ctx, f.conn, query, len(names))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			values := slices.Repeat([]string{"NULL"}, len(row))
			for i, text := range row {
				if text != nil {
					values[i] = "CAST(" + engine.Literal(*text) + " AS " + columns[i].SQLType() + ")"
				}
			}
			if !slices.ContainsFunc(all, func(known equalities) bool { return slices.Equal(known.values, values) }) {
				all = append(all, equalities{names, values})
			}
		}
	}
	return all, nil
}

// eachMatcherOf visits the subjects, each with a condition that any of some equalities meets. It passes over one that this does not fit.
func (f *Found) eachMatcherOf(ctx context.Context, anyOf []equalities, visit func(matcher) error) error {
	const atOnce = 200
	for some := range slices.Chunk(anyOf, atOnce) {
		var conditions []string
		for _, e := range some {
			conditions = append(conditions, e.condition())
		}
		predicate, err := where.Parse(ctx, f.conn, strings.Join(conditions, " OR "))
		if err != nil {
			return err
		}
		for _, known := range f.matchers {
			m, err := newMatcher(ctx, f.conn, known.Subject, predicate)
			if err == nil && m.misfit == "" {
				err = visit(m)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e equalities) condition() string {
	terms := make([]string, len(e.names))
	for i, name := range e.names {
		terms[i] = engine.Ident(name) + " = " + e.values[i]
		if e.values[i] == "NULL" {
			terms[i] = engine.Ident(name) + " IS NULL"
		}
	}
	return strings.Join(terms, " AND ")
}
