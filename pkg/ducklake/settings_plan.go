package ducklake

import (
	"context"
	"reflect"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
)

// SettingReport is a change to one option in one scope. Options are not versioned, so it makes no snapshot.
type SettingReport struct {
	Key    string `json:"key"`
	Scope  string `json:"scope"`  // lake, schema or table
	Object string `json:"object"` // the schema's or table's name
	// Previous and Value are what the scope itself holds, or nil for nothing.
	Previous *string `json:"previous"`
	Value    *string `json:"value"`
	// Warning, if any, is the harm that the new value can do.
	Warning string `json:"-"`
}

type settingPlan struct {
	report SettingReport
	lake   *Lake
	key    catalog.OptionKey
	scope  Scope
	level  level
	// previous and stored are the report's two values as the catalog spells them.
	previous, stored *string
	once             problem.Once
}

// PlanSetting checks a new value for an option, or with nil its removal. Other clients see the change when they next attach.
func (l *Lake) PlanSetting(ctx context.Context, scope Scope, key string, value *string) (Plan[SettingReport], error) {
	k, err := catalog.FindOptionKey(key)
	switch {
	case err != nil:
		return nil, err
	case k.IsFixed():
		return nil, problem.Usage("the option %s cannot be changed", k.Name).Hint("it is fixed when the lake is created")
	case k.LakeWide && scope != Scope{} && value != nil:
		return nil, problem.Usage("%s applies to the whole lake, and DuckLake ignores it on a table or schema", k.Name).
			Hint("leave out %s", remedy.Scope)
	case k.OfColumns() && scope.Table == "" && value != nil:
		return nil, problem.Usage("%s names the columns of one table", k.Name).Hint("name that with %s", remedy.ScopeTable)
	}
	plan := &settingPlan{report: SettingReport{Key: k.Name}, lake: l, key: k, scope: scope}
	if value != nil {
		stored, err := k.Stored(*value)
		if err != nil {
			return nil, err
		}
		plan.stored = &stored
		plan.report.Warning = k.Warning(stored, session.Of(l).Catalog.Settings.Format())
	}
	if err := l.read(ctx, func(tx *catalog.Tx) error { return plan.resolve(ctx, tx, value) }); err != nil {
		return nil, err
	}
	plan.report.Scope, plan.report.Object = plan.level.source, plan.level.name
	return plan, nil
}

// resolve finds the scope, what it holds, and any columns that the new value names.
func (p *settingPlan) resolve(ctx context.Context, tx *catalog.Tx, value *string) error {
	chain, _, err := levels(ctx, tx, p.scope)
	if err != nil {
		return err
	}
	p.level = chain[0]
	if previous, isSet := p.level.value(tx.Settings(), p.key.Name); isSet {
		p.previous = &previous
		p.report.Previous = new(string)
		if *p.report.Previous, err = shown(ctx, tx, p.key, p.level, previous); err != nil {
			return err
		}
	}
	if value == nil {
		return nil
	}
	if p.key.OfColumns() {
		if *p.stored, err = storeColumns(ctx, tx, p.level, *value); err != nil {
			return err
		}
	}
	p.report.Value = new(string)
	*p.report.Value, err = shown(ctx, tx, p.key, p.level, *p.stored)
	return err
}

func (p *settingPlan) Preview(context.Context) (*SettingReport, error) { return new(p.report), nil }

func (p *settingPlan) Apply(ctx context.Context) (*SettingReport, error) {
	return new(p.report), p.apply(ctx)
}

func (p *settingPlan) apply(ctx context.Context) error {
	if err := p.once.Use(); err != nil {
		return err
	}
	c := session.Of(p.lake).Catalog
	if err := c.DetachLake(ctx); err != nil {
		return err
	}
	err := c.WriteLocked(ctx, func(tx *catalog.Tx) error {
		if err := p.checkScope(ctx, tx); err != nil {
			return err
		}
		if reflect.DeepEqual(p.previous, p.stored) {
			return catalog.ErrUnchanged
		}
		if !p.key.CanBeSuspended() {
			return p.write(ctx, tx)
		}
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

// checkScope sees that the name still means the table or schema that was planned on.
func (p *settingPlan) checkScope(ctx context.Context, tx *catalog.Tx) error {
	if p.level == lakeLevel {
		return nil
	}
	chain, _, err := levels(ctx, tx, p.scope)
	if err != nil || chain[0] == p.level {
		return err
	}
	return problem.New("the %s %s has been replaced since the plan was made", p.level.source, p.level.name).
		Hint("plan again").Kind(ErrConflict)
}

func (p *settingPlan) write(ctx context.Context, tx *catalog.Tx) error {
	option := p.level.option(p.key.Name)
	if p.stored == nil {
		return tx.Options().Unset(ctx, option)
	}
	option.Value = *p.stored
	return tx.Options().Set(ctx, option)
}
