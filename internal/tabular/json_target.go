package tabular

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// JSON for a nested column that exists is read as its own type and then cast, but only where that changes nothing. A struct
// of all rows' keys would pad a map, and a DOUBLE would blur a DECIMAL. Any other is respelled by the column's type.

// suits reports whether values keep their meaning when they are read as the schema's own type, and cast to another.
func (s *jsonSchema) suits(t sqltext.Type) bool {
	switch own, _ := s.describe(); {
	case s.first == 0:
		return true
	case own == "JSON":
		return t.Name == "JSON" && !s.allNumbers().has(longFraction)
	case s.first == '[':
		return t.Name == "LIST" && s.element.suits(t.Children[0])
	case s.first == '{':
		for i, name := range s.names {
			if at := indexOfField(t, name); at < 0 || !s.fields[i].suits(t.Children[at]) {
				return false
			}
		}
		return true
	case own == "DOUBLE":
		return (t.Name == "DOUBLE" || t.Name == "FLOAT") && !s.needsDecimal()
	}
	return len(t.Children) == 0 && t.Name != "JSON" && t.Name != "VARIANT"
}

// indexOfField is -1 unless the type is a struct that has the field.
func indexOfField(t sqltext.Type, name string) int {
	return slices.IndexFunc(t.Children, func(child sqltext.Type) bool { return t.Name == "STRUCT" && engine.SameName(child.Field, name) })
}

// WithLeaves spells a type with other types in place of those that have no parts.
func WithLeaves(t sqltext.Type, other func(leaf string) string) string {
	parts := make([]string, len(t.Children))
	for i, child := range t.Children {
		parts[i] = WithLeaves(child, other)
		if child.Field != "" {
			parts[i] = engine.Ident(child.Field) + " " + parts[i]
		}
	}
	switch {
	case len(parts) == 0:
		return other(t.Name)
	case t.Name == "LIST":
		return parts[0] + "[]"
	}
	return t.Name + "(" + strings.Join(parts, ", ") + ")"
}

// respelledLeaf is the type that a [respeller] gives a leaf's values. Text would become a VARIANT that holds text.
func respelledLeaf(leaf string) string {
	if leaf == "VARIANT" {
		return "JSON"
	}
	return "VARCHAR"
}

// respeller writes valid JSON again, with the text that each leaf of a type is to be cast from.
type respeller struct {
	text []byte
	// misfit says why the type cannot hold the value, or is "".
	misfit string
}

func (r *respeller) add(value string, t sqltext.Type) {
	switch first := value[0]; {
	case first == 'n':
		r.text = append(r.text, value...)
	case t.Name == "VARIANT":
		r.text = append(r.text, quoteLongNumbers(value)...)
	case t.Name == "LIST" && first == '[', (t.Name == "STRUCT" || t.Name == "MAP") && first == '{':
		r.addMembers(value, t)
	case len(t.Children) > 0:
		r.misfit = Excerpt(value) + " is no " + strings.ToLower(t.Name)
	case first == '"' && t.Name != "JSON":
		r.text = append(r.text, value...)
	case TargetOf(t.Name).Class == Float && isBeyondDouble(value):
		r.misfit = Excerpt(value) + " is too large"
	default:
		var compact bytes.Buffer
		_ = json.Compact(&compact, []byte(value)) // It has been checked.
		r.text = append(r.text, quote(compact.String())...)
	}
}

// isBeyondDouble is true of a number that a cast would make infinite.
func isBeyondDouble(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return errors.Is(err, strconv.ErrRange)
}

func (r *respeller) addMembers(value string, t sqltext.Type) {
	r.text = append(r.text, value[0])
	seen, separator := map[string]bool{}, ""
	end := eachMember(value, 0, func(quotedKey string, at int) int {
		r.text = append(r.text, separator...)
		separator = ","
		child, end := t.Children[len(t.Children)-1], valueEnd(value, at)
		if t.Name != "LIST" {
			key := unquote(quotedKey)
			if field := indexOfField(t, key); field >= 0 {
				child, key = t.Children[field], t.Children[field].Field
			} else if t.Name == "STRUCT" {
				r.misfit = "it has no field " + Excerpt(key)
			}
			if seen[key] {
				r.misfit = "the key " + Excerpt(key) + " is there twice"
			}
			seen[key] = true
			r.text = append(append(r.text, quote(key)...), ':')
		}
		if r.misfit == "" {
			r.add(value[at:end], child)
		}
		return end
	})
	r.text = append(r.text, value[end-1])
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // Any text can be.
	return string(quoted)
}
