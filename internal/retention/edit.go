package retention

import (
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Target is the tables that a user has named.
type Target struct {
	// Pattern is the glob, or the table's full name.
	Pattern string
	IsGlob  bool
	Tables  []catalog.Table
}

// Find takes a name or a glob. A name that no table has now means the one that was last dropped with it.
func (r *Rules) Find(text string) (Target, error) {
	var present, dropped []catalog.Table
	for _, version := range r.versions {
		switch {
		case !version.End.Valid:
			present = append(present, version)
		case r.last[version.ID] == version:
			dropped = append(dropped, version)
		}
	}
	found, byGlob, err := tablename.Match(present, text)
	if byGlob {
		stored := slices.ContainsFunc(r.globs, func(rule state.Rule) bool { return engine.SameName(rule.Pattern, text) })
		if stored { // It may have outlived its tables.
			err = nil
		}
		return Target{Pattern: text, IsGlob: true, Tables: found}, err
	}
	if err != nil {
		found, _ = tablename.Named(dropped, text)
		if len(found) == 0 {
			_, err = tablename.FindAmong(r.versions, text, catalog.Present)
			return Target{}, err
		}
	}
	table := found[len(found)-1]
	return Target{Pattern: table.String(), Tables: []catalog.Table{table}}, nil
}

// Set gives the target a rule. A glob leaves alone the tables that have one of their own, or of a more specific glob.
func (r *Rules) Set(target Target, rule state.Rule) error {
	rule.Pattern, rule.Snapshot = target.Pattern, r.latest
	if target.IsGlob {
		if err := r.put(rule); err != nil {
			return err
		}
		for key, kept := range r.own {
			if samePattern(kept, rule) {
				kept.Period, kept.Column, kept.Snapshot = rule.Period, rule.Column, rule.Snapshot
				r.own[key] = kept
			}
		}
	}
	for _, table := range r.covered(target, rule.Kind) {
		_, has := r.Of(table.ID, rule.Kind)
		if !target.IsGlob || !has {
			rule.Table = catalog.Some(table.ID)
			r.own[owner{table.ID, rule.Kind}] = rule
		}
	}
	return nil
}

// Changed returns the present tables of a target, and the dropped ones whose history other rules would keep for another time.
func (r *Rules) Changed(target Target, before *Rules) []catalog.Table {
	tables := slices.Clone(target.Tables)
	for _, version := range r.versions {
		isShown := slices.ContainsFunc(tables, func(t catalog.Table) bool { return t.HasNameOf(version) })
		if r.last[version.ID] == version && !isShown && r.Keep(version.ID) != before.Keep(version.ID) {
			tables = append(tables, version)
		}
	}
	return tables
}

// covered is the target's tables. Their history includes that of the tables which they have replaced.
func (r *Rules) covered(target Target, kind state.RuleKind) []catalog.Table {
	tables := slices.Clone(target.Tables)
	if kind == state.HistoryRule {
		for _, table := range target.Tables {
			tables = append(tables, r.Predecessors(table)...)
		}
	}
	return tables
}

// Unset takes the target's rules of some kinds away. It fails if there is none.
func (r *Rules) Unset(target Target, chosen []state.RuleKind) error {
	before := len(r.own) + len(r.globs)
	for _, kind := range chosen {
		if target.IsGlob {
			matches := func(rule state.Rule) bool { return samePattern(rule, state.Rule{Kind: kind, Pattern: target.Pattern}) }
			r.globs = slices.DeleteFunc(r.globs, matches)
			maps.DeleteFunc(r.own, func(_ owner, rule state.Rule) bool { return matches(rule) })
			continue
		}
		for _, table := range slices.Concat(target.Tables, r.Predecessors(target.Tables[0])) {
			delete(r.own, owner{table.ID, kind})
		}
	}
	if len(r.own)+len(r.globs) < before {
		return nil
	}
	refusal := problem.New("%s has no such rule of its own", target.Pattern).Kind(problem.ErrNotFound)
	for _, kind := range chosen {
		if len(target.Tables) == 0 {
			break
		}
		if rule, has := r.Of(target.Tables[0].ID, kind); has {
			return refusal.Hint("the one in force was set for %s: unset that, or set another", engine.ShellWord(rule.Pattern))
		}
	}
	return refusal.Hint("`lakectl retention list` shows what is in force")
}
