// Package tablename is the one matcher of the names and globs by which users choose tables. It folds case as DuckDB does.
package tablename

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/secret"
)

// Split reads table, schema.table or lake.schema.table, quoted as in SQL. The schema may be "", or a path of nested schemas.
func Split(text string) (schema catalog.SchemaPath, name string, err error) {
	parts := engine.SplitIdent(text)
	if len(parts) > 2 && engine.SameName(parts[0], catalog.LakeName) {
		parts = parts[1:]
	}
	if slices.Contains(parts, "") || strings.Count(text, `"`)%2 != 0 {
		return "", "", errNoName(text)
	}
	last := len(parts) - 1
	return catalog.SchemaOf(parts[:last]...), parts[last], nil
}

// SplitNew is [Split] for the name of a new table in a lake of a format.
func SplitNew(text string, format catalog.Format) (schema catalog.SchemaPath, name string, err error) {
	schema, name, err = Split(text)
	if schema.IsNested() && !format.NestsSchemas() {
		return "", "", errNoName(text)
	}
	return schema, name, err
}

func errNoName(text string) error {
	return problem.Usage("%q is not a table's name", secret.Mask(text)).
		Hint(`write it as table or schema.table, with "double quotes" around a part that has a dot`)
}

// splitAmong is [Split] for one of the candidates. Their schemas tell whether a path can be meant, and one that starts with lake.
func splitAmong(candidates []catalog.Table, text string) (schema catalog.SchemaPath, name string, err error) {
	schema, name, err = Split(text)
	if err != nil {
		return "", "", err
	}
	parts := engine.SplitIdent(text)
	whole := catalog.SchemaOf(parts[:len(parts)-1]...)
	nests := false
	for _, table := range candidates {
		if table.Schema.Same(whole) {
			return whole, name, nil
		}
		nests = nests || table.Schema.IsNested()
	}
	if schema.IsNested() && !nests {
		return "", "", errNoName(text)
	}
	return schema, name, nil
}

// Named returns the candidates of a name, in any case. A name without a schema
// means the table in main, or else the one in the only schema that has it.
func Named(candidates []catalog.Table, text string) ([]catalog.Table, error) {
	schema, name, err := splitAmong(candidates, text)
	if err != nil {
		return nil, err
	}
	in := func(schema catalog.SchemaPath) []catalog.Table {
		return slices.DeleteFunc(slices.Clone(candidates), func(t catalog.Table) bool {
			return !engine.SameName(t.Name, name) || schema != "" && !t.Schema.Same(schema)
		})
	}
	if inMain := in(catalog.MainSchema); schema == "" && len(inMain) > 0 {
		return inMain, nil
	}
	found := in(schema)
	if len(found) == 0 {
		return nil, Missing(candidates, text)
	}
	for _, other := range found {
		if !other.Schema.Same(found[0].Schema) {
			return nil, problem.Usage("several schemas have a table %s", text).Hint("name one, such as %s or %s", found[0], other)
		}
	}
	return found, nil
}

// Missing is the error for a table that is not among the candidates.
func Missing(candidates []catalog.Table, text string) *problem.Error {
	p := problem.New("there is no table %s", text).Kind(problem.ErrNotFound)
	parts := engine.SplitIdent(text)
	names := make([]string, len(candidates))
	for i, table := range candidates {
		names[i] = table.Name
	}
	if nearest := problem.Nearest(parts[len(parts)-1], names); nearest != "" {
		return p.Hint("did you mean %s?", candidates[slices.Index(names, nearest)])
	}
	return p.Hint("`lakectl tables` lists them")
}

// Find returns the table of a name at a snapshot. Of a table that exists only at other snapshots, the error says when.
func Find(ctx context.Context, tx *catalog.Tx, text string, snapshot int64) (catalog.Table, error) {
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return catalog.Table{}, err
	}
	table, err := FindAmong(versions, text, snapshot)
	if !errors.Is(err, problem.ErrNotFound) {
		return table, err
	}
	views, viewErr := tx.Views().Versions(ctx)
	for _, view := range views {
		if _, other := Named([]catalog.Table{view.Table}, text); other == nil && view.Covers(snapshot) {
			err = problem.New("%s is a view, not a table", view).Hint("`lakectl describe` shows its query").Kind(problem.ErrNotFound)
		}
	}
	return table, errors.Join(err, viewErr)
}

// FindAmong is [Find] in versions already read.
func FindAmong(versions []catalog.Table, text string, snapshot int64) (catalog.Table, error) {
	visible := slices.DeleteFunc(slices.Clone(versions), func(t catalog.Table) bool { return !t.Covers(snapshot) })
	found, err := Named(visible, text)
	if err == nil {
		return found[0], nil
	}
	others, otherErr := Named(versions, text)
	if otherErr != nil {
		return catalog.Table{}, err
	}
	last := others[len(others)-1]
	if last.Begin > snapshot {
		return catalog.Table{}, problem.New("there is no table %s at snapshot %d", last, snapshot).
			Hint("it has had that name since snapshot %d", last.Begin).Kind(problem.ErrNotFound)
	}
	p := problem.New("there is no table %s", last).Kind(problem.ErrNotFound)
	if i := slices.IndexFunc(visible, func(t catalog.Table) bool { return t.ID == last.ID }); i >= 0 {
		return catalog.Table{}, p.Hint("it was renamed to %s", visible[i])
	}
	const hint = "it went in snapshot %d; `lakectl restore %s %s %d` brings it back"
	return catalog.Table{}, p.Hint(hint, last.End.V, last, remedy.RestoreTo, last.End.V-1)
}
