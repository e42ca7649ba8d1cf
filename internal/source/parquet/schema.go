package parquet

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
)

// untyped is the type of a column in which nothing but NULL has been seen.
const untyped = "null"

// schema is the union of all files so far. It is kept from run to run, as JSON.
type schema struct {
	Columns []column `json:"columns"`
	Keys    []string `json:"keys"` // of key=value folders
	LastID  int64    `json:"last_id"`

	note func(format string, args ...any)
	seen map[int64]bool // the columns of this run's files
}

type column struct {
	ID       int64    `json:"id"`
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Children []column `json:"children,omitempty"`
	// Stored says that files hold the column, so that its type is not a guess from folder names.
	Stored bool `json:"stored,omitempty"`
	// Far says that it has a time beyond those that nanoseconds can count.
	Far bool `json:"far,omitempty"`
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return engine.SameName(c.Name, name) })
}

func (s *schema) newColumn(name string) column {
	s.LastID++
	return column{ID: s.LastID, Name: name, Type: untyped}
}

func (s *schema) merge(columns []column, fields []footer.Field) ([]column, error) {
	for i, f := range fields {
		at := i // files mostly agree
		if at >= len(columns) || columns[at].Name != f.Name {
			if slices.ContainsFunc(fields[:i], func(other footer.Field) bool { return engine.SameName(other.Name, f.Name) }) {
				return nil, fmt.Errorf("it has two columns called %q", f.Name)
			}
			at = indexOf(columns, f.Name)
			if at < 0 {
				at = len(columns)
				columns = append(columns, s.newColumn(f.Name))
			}
		}
		c := &columns[at]
		s.seen[c.ID] = true
		c.Stored = c.Stored || f.Type != untyped
		c.Far = c.Far || isFar(f)
		wider := widen(c.Type, f.Type)
		if wider == "timestamp_ns" && c.Far {
			wider = "timestamp"
		}
		switch {
		case wider == "":
			return nil, fmt.Errorf("its column %q is %s, and theirs is %s", f.Name, f.Type, c.Type)
		case c.Type != f.Type && c.Type != untyped && f.Type != untyped:
			s.note("column %q has different types in different files, and becomes %s", c.Name, wider)
		}
		children := slices.Clone(f.Children)
		for i, name := range map[string][]string{"list": {"element"}, "map": {"key", "value"}}[f.Type] {
			children[i].Name = name
		}
		var err error
		if c.Children, err = s.merge(c.Children, children); err != nil {
			return nil, err
		}
		c.Type = wider
	}
	return columns, nil
}

// divergesFrom reports whether this run's files both have columns that the earlier lack, and lack some of theirs.
func (s *schema) divergesFrom(earlier []column) bool {
	lacks := slices.ContainsFunc(earlier, func(c column) bool {
		return !s.seen[c.ID] && !slices.ContainsFunc(s.Keys, func(key string) bool { return engine.SameName(key, c.Name) })
	})
	return lacks && len(s.Columns) > len(earlier)
}

// isFar reports whether a field's bounds show a time outside the years that a TIMESTAMP_NS covers in full.
func isFar(f footer.Field) bool {
	if f.Stats == nil || f.Type != "timestamp" && f.Type != "date" {
		return false
	}
	return slices.ContainsFunc([]sql.NullString{f.Stats.Min, f.Stats.Max}, func(bound sql.NullString) bool {
		text, _, _ := strings.Cut(bound.String, "-")
		year, err := strconv.Atoi(text)
		return bound.Valid && err == nil && (year < 1678 || year > 2261 || strings.Contains(bound.String, "BC"))
	})
}

// widen returns a type for the values of both, or "". Where none holds all that they might have, the importer checks those that they do.
func widen(a, b string) string {
	pair := []string{footer.Family(a), footer.Family(b)}
	slices.Sort(pair)
	switch both := strings.Join(pair, " "); {
	case a == b || b == untyped:
		return a
	case a == untyped:
		return b
	case both == "integer integer":
		return widenIntegers(a, b)
	case both == "float float", both == "float integer":
		return "float64"
	case both == "decimal decimal":
		var p1, s1, p2, s2 int
		_, _ = fmt.Sscanf(a+b, "decimal(%d,%d)decimal(%d,%d)", &p1, &s1, &p2, &s2)
		if precision := max(p1-s1, p2-s2) + max(s1, s2); precision <= 38 {
			return fmt.Sprintf("decimal(%d,%d)", precision, max(s1, s2))
		}
	case both == "timestamp timestamp_ns", both == "date timestamp", both == "date timestamp_ns", both == "json varchar":
		return pair[1]
	case both == "time time_ns": // an earlier run's name for the same
		return "time"
	}
	return ""
}

func widenIntegers(a, b string) string {
	mixed := a[0] != b[0]
	bits := 0
	for _, kind := range []string{a, b} {
		n, _ := strconv.Atoi(strings.TrimLeft(kind, "uint"))
		if mixed && kind[0] == 'u' {
			n *= 2
		}
		bits = max(bits, n)
	}
	switch {
	case bits > 64:
		return "decimal(20,0)"
	case !mixed && a[0] == 'u':
		return fmt.Sprint("uint", bits)
	}
	return fmt.Sprint("int", bits)
}

func convert(columns []column) []foreign.Column {
	converted := make([]foreign.Column, len(columns))
	for i, c := range columns {
		converted[i] = foreign.Column{ID: c.ID, Name: c.Name, Type: c.Type, Aliases: []string{c.Name}, Children: convert(c.Children)}
		if c.Type == "" || strings.HasPrefix(c.Type, "decimal") && foreign.Decimal(c.Type) == "" {
			converted[i].Unsupported = "type " + c.Type
		} else if c.Type == untyped {
			converted[i].Type = "varchar"
		}
	}
	return converted
}
