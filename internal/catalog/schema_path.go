package catalog

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// SchemaPath names a schema, after those that it lies in, as users type it: main, a.b or "a.b". The last two differ.
// It is "" for none.
type SchemaPath string

// MainSchema is the one that a lake begins with.
const MainSchema SchemaPath = "main"

// SchemaOf returns the path that has these names, outermost first.
func SchemaOf(parts ...string) SchemaPath { return SchemaPath(DisplayName(parts...)) }

// SchemaOfFlat undoes [SchemaPath.Flat].
func SchemaOfFlat(name string) SchemaPath {
	if name == "" {
		return ""
	}
	if parts := engine.SplitIdent(name); len(parts) > 1 && engine.Ident(parts...) == name {
		return SchemaOf(parts...)
	}
	return SchemaOf(name)
}

func (p SchemaPath) String() string { return string(p) }

// Parts returns the names, outermost first.
func (p SchemaPath) Parts() []string {
	if p == "" {
		return nil
	}
	return engine.SplitIdent(string(p))
}

// IsNested reports whether the schema lies in another.
func (p SchemaPath) IsNested() bool { return strings.Contains(string(p), ".") && len(p.Parts()) > 1 }

// With returns the parts of the name of something in the schema.
func (p SchemaPath) With(name string) []string { return append(p.Parts(), name) }

// Split returns the schema that this one lies in, and its own name.
func (p SchemaPath) Split() (parent SchemaPath, name string) {
	parts := p.Parts()
	if len(parts) == 0 {
		return "", ""
	}
	last := len(parts) - 1
	return SchemaOf(parts[:last]...), parts[last]
}

// Key is equal for two paths that DuckDB takes for the same.
func (p SchemaPath) Key() string { return engine.FoldName(string(p)) }

// Same reports whether DuckDB takes two paths for the same.
func (p SchemaPath) Same(other SchemaPath) bool { return engine.SameName(string(p), string(other)) }

// Compare orders paths by their names, a schema before those in it.
func (p SchemaPath) Compare(other SchemaPath) int {
	if p == other {
		return 0
	}
	return slices.Compare(p.Parts(), other.Parts())
}

// Flat is one name for the schema, for where schemas do not nest: its own at the top level, and else its quoted path.
func (p SchemaPath) Flat() string {
	parts := p.Parts()
	if len(parts) == 1 {
		return parts[0]
	}
	return engine.Ident(parts...)
}
