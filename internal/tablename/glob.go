package tablename

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// IsGlob reports whether text has a wildcard: * for any characters, or ? for one.
func IsGlob(text string) bool { return strings.ContainsAny(text, "*?") }

// Glob returns a test for one part of a name.
func Glob(pattern string) func(name string) bool {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(engine.FoldName(pattern), "?"))
	expression := regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")
	return func(name string) bool { return expression.MatchString(engine.FoldName(name)) }
}

// Match returns the candidates that a name or a glob chooses, and whether it was taken as a glob.
// A table that has just that name comes first. A glob without a schema, or with * for it, matches in all.
func Match(candidates []catalog.Table, text string) (found []catalog.Table, byGlob bool, err error) {
	found, err = Named(candidates, text)
	if err == nil || !IsGlob(text) {
		return found, false, err
	}
	if found, err = Matching(candidates, text); err != nil {
		return nil, false, err
	}
	if len(found) == 0 {
		return nil, true, problem.New("no table matches %s", text).Hint("`lakectl tables` lists them").Kind(problem.ErrNotFound)
	}
	return found, true, nil
}

// Matching returns the candidates that a glob chooses, which may be none.
func Matching(candidates []catalog.Table, glob string) (found []catalog.Table, _ error) {
	schema, name, err := splitAmong(candidates, glob)
	if err != nil {
		return nil, err
	}
	inSchema, named := schemaGlob(schema), Glob(name)
	for _, table := range candidates {
		if inSchema(table.Schema) && named(table.Name) {
			found = append(found, table)
		}
	}
	return found, nil
}

// schemaGlob returns a test for a schema, part by part.
func schemaGlob(pattern catalog.SchemaPath) func(catalog.SchemaPath) bool {
	var tests []func(string) bool
	for _, part := range pattern.Parts() {
		tests = append(tests, Glob(part))
	}
	passes := func(test func(string) bool, part string) bool { return test(part) }
	return func(schema catalog.SchemaPath) bool {
		return pattern == "" || pattern == `"*"` || slices.EqualFunc(tests, schema.Parts(), passes)
	}
}
