// Package catalogs finds tables in Iceberg's catalogs (REST, Glue and SQL), and registers them in a REST one.
package catalogs

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/tablename"
)

// tableCatalog is an Iceberg catalog.
type tableCatalog interface {
	// list returns the tables that the patterns may match, and may return others.
	list(ctx context.Context, patterns []string) ([]Table, error)
}

// tableLoader is a catalog that gives a table by name, for which it demands no right to list.
type tableLoader interface {
	table(ctx context.Context, namespace []string, name string) (_ Table, found bool, _ error)
}

// Table is a table in a catalog.
type Table struct {
	Namespace []string
	Name      string
	// Load returns the current metadata file's path, and its content if the catalog has it at hand.
	Load func(ctx context.Context) (path string, content []byte, err error)
}

func (l Table) String() string { return strings.Join(append(slices.Clone(l.Namespace), l.Name), ".") }

func storedAt(path string) func(context.Context) (string, []byte, error) {
	return func(context.Context) (string, []byte, error) { return path, nil, nil }
}

// Find returns the tables that match any of the patterns, sorted by name. address is "rest:URL", "glue:" or "sql:URI".
func Find(ctx context.Context, env foreign.Env, address string, properties map[string]string, patterns []string) ([]Table, error) {
	c, err := connect(ctx, env, address, properties)
	if err != nil {
		return nil, err
	}
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	listings, err := lookUp(ctx, c, patterns)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listings, func(a, b Table) int { return strings.Compare(a.String(), b.String()) })
	return selectTables(listings, patterns)
}

func connect(ctx context.Context, env foreign.Env, address string, properties map[string]string) (tableCatalog, error) {
	switch kind, rest, _ := strings.Cut(address, ":"); kind {
	case "rest":
		return ConnectREST(ctx, env.Storage, rest, properties)
	case "glue":
		return connectGlue(ctx, env.Storage, rest)
	case "sql":
		return sqlCatalog{env.EngineConfig, rest, properties["name"]}, nil
	}
	return nil, problem.Usage("the Iceberg catalog is of no known kind").Hint("give %s as rest:URL, glue: or sql:URI",
		remedy.IcebergCatalog)
}

// mayHold reports whether a pattern could match a table in or below the namespace.
func mayHold(pattern string, namespace []string) bool {
	fixed, prefix := engine.FoldName(pattern), engine.FoldName(strings.Join(namespace, "."))+"."
	if wild := strings.IndexFunc(fixed, func(r rune) bool { return tablename.IsGlob(string(r)) }); wild >= 0 {
		return strings.HasPrefix(prefix, fixed[:wild]) || strings.HasPrefix(fixed, prefix)
	}
	return strings.HasPrefix(fixed+".", prefix)
}

func anyMayHold(patterns, namespace []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return mayHold(pattern, namespace) })
}

// namespaceOf returns the levels of a pattern that come before any wildcard.
func namespaceOf(pattern string) []string {
	levels := strings.Split(pattern, ".")
	if wild := slices.IndexFunc(levels, tablename.IsGlob); wild >= 0 {
		return levels[:wild]
	}
	return levels
}

// lookUp loads the tables that are named in full, and lists the catalog for the other patterns.
func lookUp(ctx context.Context, c tableCatalog, patterns []string) ([]Table, error) {
	loader, loads := c.(tableLoader)
	var listings []Table
	var rest []string
	var refused error
	for _, pattern := range patterns {
		levels := namespaceOf(pattern)
		if !loads || len(levels) < 2 || strings.Join(levels, ".") != pattern {
			rest = append(rest, pattern)
			continue
		}
		l, found, err := loader.table(ctx, levels[:len(levels)-1], levels[len(levels)-1])
		status := StatusOf(err)
		switch {
		case found:
			listings = append(listings, l)
		case err == nil, status == http.StatusForbidden, slices.Contains(unknownRequest, status):
			// It may be a namespace, or be spelled in another case.
			rest = append(rest, pattern)
			refused = cmp.Or(refused, err)
		default:
			return nil, err
		}
	}
	if rest == nil {
		return listings, nil
	}
	listed, err := c.list(ctx, rest)
	if refused != nil && StatusOf(err) == http.StatusForbidden {
		return nil, refused
	}
	return append(listings, listed...), err
}

// selectTables keeps the tables that a pattern matches, or whose namespace it names. A * also crosses dots.
// Each pattern must select a table.
func selectTables(listings []Table, patterns []string) ([]Table, error) {
	names := make([]string, len(listings))
	for i, l := range listings {
		names[i] = l.String()
	}
	wanted := make([]bool, len(listings))
	for _, pattern := range patterns {
		matches, used := tablename.Glob(pattern), false
		for i, l := range listings {
			if matches(names[i]) || engine.SameName(pattern, strings.Join(l.Namespace, ".")) {
				wanted[i], used = true, true
			}
		}
		if !used {
			return nil, problem.New("the Iceberg catalog has no table that matches %q", pattern).Kind(problem.ErrNotFound).
				Hint("name tables as NAMESPACE.TABLE; %s with '*' lists them all", remedy.DryRun).Suggest(pattern, names)
		}
	}
	var selected []Table
	for i, l := range listings {
		if wanted[i] {
			selected = append(selected, l)
		}
	}
	return selected, nil
}
