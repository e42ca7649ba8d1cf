package ducklake

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Scope is what one of the lake's own options applies to: a table, a schema, or with neither the whole lake.
type Scope struct{ Schema, Table string }

// Setting is one of the lake's own options, as it is in force.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"` // "" when there is none
	// Source is where the value comes from: default, lake, schema or table. Object names that schema or table.
	Source      string `json:"source"`
	Object      string `json:"object"`
	Default     string `json:"default"`
	Description string `json:"description"`
}

// level is one scope that can hold options.
type level struct {
	scope        catalog.Scope
	id           int64
	source, name string
}

func (v level) option(key string) catalog.Option {
	return catalog.Option{Key: key, Scope: v.scope, ScopeID: v.id}
}

func (v level) value(settings catalog.Settings, key string) (string, bool) {
	for _, option := range settings.Options {
		if option.Key == key && option.Scope == v.scope && option.ScopeID == v.id {
			return option.Value, true
		}
	}
	return "", false
}

var lakeLevel = level{source: "lake"}

// levels returns what a scope takes its options from, narrowest first, and all the schemas and tables of the lake.
func levels(ctx context.Context, tx *catalog.Tx, scope Scope) (chain, all []level, err error) {
	schemas, err := tx.Schemas().Live(ctx)
	if err != nil {
		return nil, nil, err
	}
	tables, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return nil, nil, err
	}
	schemaName := namedSchema(schemas, scope.Schema)
	if scope.Table != "" {
		if scope.Schema != "" {
			scope.Table = scope.Schema + "." + scope.Table
		}
		table, err := tablename.Find(ctx, tx, scope.Table, catalog.Present)
		if err != nil {
			return nil, nil, err
		}
		chain = []level{{catalog.TableScope, table.ID, "table", table.String()}}
		schemaName = table.Schema
	}
	var names []string
	for _, schema := range schemas {
		all = append(all, level{catalog.SchemaScope, schema.ID, "schema", schema.Name.String()})
		names = append(names, schema.Name.String())
	}
	i := slices.IndexFunc(schemas, func(schema catalog.Schema) bool { return schema.Name.Same(schemaName) })
	if i >= 0 {
		chain = append(chain, all[i])
	} else if schemaName != "" {
		return nil, nil, problem.New("there is no schema %s", scope.Schema).
			Hint("the lake has %s", strings.Join(names, ", ")).Kind(ErrNotFound)
	}
	for _, table := range tables {
		all = append(all, level{catalog.TableScope, table.ID, "table", table.String()})
	}
	return append(chain, lakeLevel), all, nil
}

// namedSchema reads dots as those of a path. If no schema has that path, they are part of one name.
func namedSchema(schemas []catalog.Schema, text string) catalog.SchemaPath {
	if text == "" {
		return ""
	}
	parts := engine.SplitIdent(text)
	path := catalog.SchemaOf(parts...)
	if slices.ContainsFunc(schemas, func(schema catalog.Schema) bool { return schema.Name.Same(path) }) {
		return path
	}
	return catalog.SchemaOf(strings.Join(parts, "."))
}

func inForce(ctx context.Context, tx *catalog.Tx, k catalog.OptionKey, chain []level) (s Setting, err error) {
	s = Setting{Key: k.Name, Value: k.Default, Source: "default", Default: k.Default, Description: k.Description}
	for _, v := range chain {
		value, isSet := v.value(tx.Settings(), k.Name)
		if isSet && (!k.LakeWide || v == lakeLevel) {
			s.Source, s.Object = v.source, v.name
			s.Value, err = shown(ctx, tx, k, v, value)
			break
		}
	}
	return s, err
}

// Settings returns the options in force in a scope, or with a key only that one. For the
// whole lake and no key, each option is followed by the values that schemas and tables have of their own.
func (l *Lake) Settings(ctx context.Context, scope Scope, key string) (settings []Setting, err error) {
	keys := catalog.OptionKeys()
	if key != "" {
		only, err := catalog.FindOptionKey(key)
		if err != nil {
			return nil, err
		}
		keys = []catalog.OptionKey{only}
	}
	err = l.read(ctx, func(tx *catalog.Tx) error {
		chain, all, err := levels(ctx, tx, scope)
		if err != nil {
			return err
		}
		if key != "" || scope != (Scope{}) {
			all = nil
		}
		settings = nil
		for _, k := range keys {
			setting, err := inForce(ctx, tx, k, chain)
			if err != nil {
				return err
			}
			settings = append(settings, setting)
			for _, v := range all {
				own, err := inForce(ctx, tx, k, []level{v})
				if err != nil {
					return err
				}
				if own.Source != "default" {
					settings = append(settings, own)
				}
			}
		}
		return nil
	})
	return settings, err
}
