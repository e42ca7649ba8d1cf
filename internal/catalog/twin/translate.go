package twin

import (
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// nestedSchemas has each nested schema that the lake has had, by its path's key.
type nestedSchemas map[string]nestedSchema

type nestedSchema struct {
	path catalog.SchemaPath
	// objects has the folded names of all that it has held.
	objects map[string]bool
}

func newNestedSchemas(schemas []catalog.Schema, objects []catalog.Table) nestedSchemas {
	nested := nestedSchemas{}
	for _, schema := range schemas {
		if schema.Name.IsNested() {
			nested[schema.Name.Key()] = nestedSchema{schema.Name, map[string]bool{}}
		}
	}
	for _, object := range objects {
		if schema, isNested := nested[object.Schema.Key()]; isNested {
			schema.objects[engine.FoldName(object.Name)] = true
		}
	}
	return nested
}

// Translate gives the nested schemas in a user's statement the names that they have in the twin.
func (t *Twin) Translate(s sqltext.Statement) sqltext.Statement {
	if t == nil || len(t.nested) == 0 {
		return s
	}
	return s.WithText(t.nested.translate(s.Text))
}

// replacement is text for the tokens from first to last.
type replacement struct {
	first, last int
	text        string
}

func (n nestedSchemas) translate(sql string) string {
	s := sqltext.Parse(sql)
	var translated strings.Builder
	end := 0
	for i := 0; i < len(s.Tokens); i++ {
		r, found := n.inName(s, i)
		if !found {
			r, found = n.inArgument(s, i)
		}
		if found {
			translated.WriteString(sql[end:s.At(r.first).Start] + r.text)
			end, i = s.At(r.last).End, r.last
		}
	}
	return translated.String() + sql[end:]
}

// inName finds a nested schema in the dotted name that starts at a position.
func (n nestedSchemas) inName(s sqltext.Statement, at int) (replacement, bool) {
	if !s.At(at).IsName() || s.At(at-1).Is(".") || !s.At(at+1).Is(".") {
		return replacement{}, false
	}
	name := dottedName{parts: []string{s.At(at).Text}}
	next := at + 1
	for ; s.At(next).Is(".") && s.At(next+1).IsName(); next += 2 {
		name.parts = append(name.parts, s.At(next+1).Text)
	}
	name.ofSchema = at == 1 && s.At(0).Is("USE") || s.Matches(at-3, "SHOW", "TABLES", "FROM")
	name.ofObject = s.At(at-1).Is("FROM", "JOIN") && !s.At(at-2).Is("DISTINCT") || s.At(next).Is("(") && isLakeFunction(s.At(next-1))
	for _, skipped := range name.starts() {
		if schema, length := n.longest(name, skipped); length > 0 {
			first := at + 2*skipped
			return replacement{first, first + 2*(length-1), engine.Ident(schema.Flat())}, true
		}
	}
	return replacement{}, false
}

// dottedName may also be that of a table's column and its fields.
type dottedName struct {
	parts []string
	// ofSchema and ofObject say what its place in the statement shows it to name.
	ofSchema, ofObject bool
}

// starts returns the parts at which the schema's path may start.
func (d dottedName) starts() []int {
	if engine.SameName(d.parts[0], catalog.LakeName) {
		return []int{1, 0}
	}
	return []int{0}
}

// longest returns the deepest nested schema with which a name goes on after some parts, and how many parts that takes.
func (n nestedSchemas) longest(name dottedName, skipped int) (catalog.SchemaPath, int) {
	parts := name.parts[skipped:]
	for length := len(parts); length > 1; length-- {
		schema, isNested := n[catalog.SchemaOf(parts[:length]...).Key()]
		rest := parts[length:]
		whole := name.ofSchema && len(rest) == 0 || name.ofObject && len(rest) == 1
		if isNested && (whole || len(rest) > 0 && schema.objects[engine.FoldName(rest[0])]) {
			return schema.path, length
		}
	}
	return "", 0
}

// isLakeFunction reports whether a name is that of a function which every schema has, for its own tables.
func isLakeFunction(name sqltext.Token) bool { return name.Is(catalog.ChangeFeedFunctions...) }

// inArgument finds nested schemas in the string that a call at a position runs as SQL.
func (n nestedSchemas) inArgument(s sqltext.Statement, at int) (replacement, bool) {
	if !s.At(at).Is("query", "query_table") || !s.At(at+1).Is("(") || s.At(at+2).Kind != sqltext.String || !s.At(at+3).Is(")") {
		return replacement{}, false
	}
	query := s.At(at + 2).Text
	if s.At(at).Is("query_table") { // It cannot read a name that has quotes within.
		query = "FROM " + query
	}
	translated := n.translate(query)
	return replacement{at, at + 3, "query(" + engine.Literal(translated) + ")"}, translated != query
}
