// Package where tells which files cannot hold a row that meets a user's condition, by their partition values and statistics.
// What it does not understand rules out no file.
package where

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Predicate is a condition on rows that has been parsed.
type Predicate struct {
	text string
	root condition
	// names are all the parts of the names in it.
	names []string
}

// SQL is the condition in parentheses.
func (p *Predicate) SQL() string { return p.text }

// Names reports whether the condition may refer to a column of a name.
func (p *Predicate) Names(column string) bool {
	return slices.ContainsFunc(p.names, func(name string) bool { return engine.SameName(name, column) })
}

const example = `write one condition on the table's columns, such as "day >= '2026-01-01'"`

// Parse refuses, as wrong usage, all but one expression that names a column and has no subquery.
func Parse(ctx context.Context, conn *engine.Conn, text string) (*Predicate, error) {
	refuse := func(why string) error { return problem.Usage("the condition %q %s", text, why).Hint("%s", example) }
	if !sqltext.IsFragment(text+"\n") || strings.ContainsRune(text, 0) {
		return nil, refuse("is not one SQL expression")
	}
	p := &Predicate{text: "(" + text + "\n)"} // it may end in a comment
	tree, err := parse(ctx, conn, p.text)
	if fault, isFault := errors.AsType[syntaxError](err); isFault {
		return nil, refuse("does not parse: " + string(fault))
	}
	if err != nil {
		return nil, err
	}
	if tree.has("SUBQUERY", "PARAMETER") {
		return nil, refuse("has a subquery or a parameter")
	}
	if conn.Exec(ctx, "DESCRIBE SELECT 1 WHERE "+p.text) == nil {
		return nil, refuse("names no column")
	}
	for _, inner := range tree.descendants() {
		p.names = append(p.names, inner.name()...)
	}
	p.root, err = builder{ctx, conn}.condition(tree, false)
	return p, err
}

// Misfit says why the condition does not apply to a table with these columns, or is "".
func (p *Predicate) Misfit(ctx context.Context, conn *engine.Conn, table catalog.Table, columns []catalog.Column) (string, error) {
	values := make([]string, len(columns))
	for i, column := range columns {
		// DuckDB would fold a plain NULL away, and with it a constant that is not of the column's type.
		values[i] = fmt.Sprintf("unnest([NULL::%s]) AS %s", bindableType(column), engine.Ident(column.Name))
	}
	row := "(SELECT " + strings.Join(values, ", ") + ") AS " + engine.Ident(table.Name)
	err := conn.Exec(ctx, "SELECT 1 FROM "+row+" WHERE "+p.text)
	var sqlType string
	if err == nil {
		err = conn.Get(ctx, "SELECT column_type FROM (DESCRIBE SELECT "+p.text+" FROM "+row+")", &sqlType)
	}
	if err == nil && sqlType != "BOOLEAN" {
		return "it gives a value of the type " + sqlType + ", and not true or false", nil
	}
	if err == nil || !isRefusal(ctx, conn, err) {
		return "", err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return cause, nil
}

// ErrMisfit is the usage error for a table's [Predicate.Misfit].
func ErrMisfit(table catalog.Table, cause string) error {
	return problem.Usage("the condition does not apply to %s: %s", table, cause).Hint("%s", example)
}

// bindableType has a stand-in for a type that the embedded DuckDB lacks.
func bindableType(column catalog.Column) string {
	if column.NeedsNewerDuckDB() {
		return "TIMESTAMPTZ"
	}
	return column.SQLType()
}

// isRefusal reports whether DuckDB has found fault with a statement, and can go on.
func isRefusal(ctx context.Context, conn *engine.Conn, err error) bool {
	return ctx.Err() == nil && !engine.OutOfMemory(err) && !conn.Engine().Broken(ctx)
}
