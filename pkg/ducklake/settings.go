package ducklake

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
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
	schemas, err := definition.Schemas(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	tables, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return nil, nil, err
	}
	schemaName := strings.Join(engine.SplitIdent(scope.Schema), ".")
	if scope.Table != "" {
		if scope.Schema != "" {
			scope.Table = scope.Schema + "." + scope.Table
		}
		table, err := tablename.Find(ctx, tx, scope.Table, catalog.Present)
		if err != nil {
			return nil, nil, err
		}
		chain, schemaName = []level{{catalog.TableScope, table.ID, "table", table.String()}}, table.Schema
	}
	var names []string
	for _, schema := range schemas {
		if schema.Covers(catalog.Present) {
			all, names = append(all, level{catalog.SchemaScope, schema.ID, "schema", catalog.DisplayName(schema.Name)}), append(names, schema.Name)
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return engine.SameName(name, schemaName) }); i >= 0 {
		chain = append(chain, all[i])
	} else if schemaName != "" {
		return nil, nil, problem.New("there is no schema %s", scope.Schema).Hint("the lake has %s", strings.Join(names, ", ")).Kind(ErrNotFound)
	}
	for _, table := range tables {
		all = append(all, level{catalog.TableScope, table.ID, "table", table.String()})
	}
	return append(chain, lakeLevel), all, nil
}

func (k settingKey) inForce(settings catalog.Settings, chain []level) Setting {
	s := Setting{Key: k.name, Value: k.fallback, Source: "default", Default: k.fallback, Description: k.description}
	for _, v := range chain {
		if value, ok := v.value(settings, k.name); ok && (!k.lakeWide || v == lakeLevel) {
			s.Value, s.Source, s.Object = value, v.source, v.name
			break
		}
	}
	return s
}

// Settings returns the options in force in a scope, or with a key only that one. For the
// whole lake and no key, each option is followed by the values that schemas and tables have of their own.
func (l *Lake) Settings(ctx context.Context, scope Scope, key string) (settings []Setting, err error) {
	keys := settingKeys
	if key != "" {
		only, err := findSettingKey(key)
		if err != nil {
			return nil, err
		}
		keys = []settingKey{only}
	}
	err = l.read(ctx, func(tx *catalog.Tx) error {
		chain, all, err := levels(ctx, tx, scope)
		if key != "" || scope != (Scope{}) {
			all = nil
		}
		settings = nil
		for _, k := range keys {
			settings = append(settings, k.inForce(tx.Settings(), chain))
			for _, v := range all {
				if own := k.inForce(tx.Settings(), []level{v}); own.Source != "default" {
					settings = append(settings, own)
				}
			}
		}
		return err
	})
	return settings, err
}

// SettingPlan is a change to one option in one scope. Options are not versioned, so it makes no snapshot.
type SettingPlan struct {
	Key    string `json:"key"`
	Scope  string `json:"scope"`  // lake, schema or table
	Object string `json:"object"` // the schema's or table's name
	// Previous and Value are what the scope itself holds, or nil for nothing.
	Previous *string `json:"previous"`
	Value    *string `json:"value"`

	lake  *Lake
	level level
}

// PlanSetting checks a new value for an option, or with nil its removal.
func (l *Lake) PlanSetting(ctx context.Context, scope Scope, key string, value *string) (*SettingPlan, error) {
	k, err := findSettingKey(key)
	switch {
	case err != nil:
		return nil, err
	case k.store == nil:
		return nil, problem.Usage("the option %s cannot be changed", k.name).Hint("it is fixed when the lake is created")
	case k.lakeWide && scope != Scope{} && value != nil:
		return nil, problem.Usage("%s applies to the whole lake, and DuckLake ignores it on a table or schema", k.name).Hint("leave out --table and --schema")
	}
	plan := &SettingPlan{Key: k.name, lake: l}
	if value != nil {
		stored, err := k.store(strings.TrimSpace(*value))
		if err != nil {
			return nil, err
		}
		plan.Value = &stored
	}
	err = l.read(ctx, func(tx *catalog.Tx) error {
		chain, _, err := levels(ctx, tx, scope)
		if err != nil {
			return err
		}
		plan.level, plan.Scope, plan.Object = chain[0], chain[0].source, chain[0].name
		if previous, ok := plan.level.value(tx.Settings(), k.name); ok {
			plan.Previous = &previous
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// Apply makes the change. Other clients see it when they next attach.
func (p *SettingPlan) Apply(ctx context.Context) error {
	c := session.Of(p.lake).Catalog
	if err := c.DetachLake(ctx); err != nil {
		return err
	}
	err := c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if reflect.DeepEqual(p.Previous, p.Value) {
			return catalog.ErrUnchanged
		}
		if p.Key != catalog.RetentionKey && p.Key != catalog.GraceKey {
			return p.write(ctx, tx)
		}
		// These two may be suspended, and then their real values stand elsewhere.
		if err := tx.Options().Resume(ctx); err != nil {
			return err
		}
		if err := p.write(ctx, tx); err != nil {
			return err
		}
		return state.Protect(ctx, tx)
	})
	if err != nil {
		return err
	}
	return c.Reload(ctx)
}

func (p *SettingPlan) write(ctx context.Context, tx *catalog.Tx) error {
	option := p.level.option(p.Key)
	if p.Value == nil {
		return tx.Options().Unset(ctx, option)
	}
	option.Value = *p.Value
	return tx.Options().Set(ctx, option)
}
