package retention

import (
	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
)

// follow takes the rules through the renames and replacements after a snapshot.
func (r *Rules) follow(since int64) {
	byTable, byName := map[int64]catalog.Table{}, map[string]catalog.Table{}
	taken := map[naming]bool{}
	for _, version := range r.versions {
		taken[naming{version.FoldedName(), version.Begin}] = true
	}
	for _, version := range r.versions {
		former, renamed := byTable[version.ID]
		predecessor, replaces := byName[version.FoldedName()]
		byTable[version.ID], byName[version.FoldedName()] = version, version
		if version.Begin <= since {
			continue
		}
		for _, kind := range kinds {
			if replaces {
				r.inherit(version, predecessor, kind)
			}
			if renamed {
				r.keepGlob(version, former, kind, taken[naming{former.FoldedName(), version.Begin}])
			}
		}
	}
}

type naming struct {
	name     string
	snapshot int64
}

// inherit gives a table the rule of the one whose name it takes, unless that one only had the name in passing.
func (r *Rules) inherit(version, predecessor catalog.Table, kind state.RuleKind) {
	rule, has := r.own[owner{predecessor.ID, kind}]
	if !has {
		return
	}
	dropped := r.last[predecessor.ID] == predecessor
	handedOver := predecessor.End == catalog.Some(version.Begin)
	if dropped || handedOver || engine.SameName(rule.Pattern, version.String()) {
		r.adopt(version.ID, rule)
	}
}

// keepGlob has a table keep the rule of a glob that its new name does not match.
// One that was made later may have had a scratch name, such as dbt's, so it takes along nothing that would make it keep less.
func (r *Rules) keepGlob(version, former catalog.Table, kind state.RuleKind, replaced bool) {
	rule, had := r.byGlob(former, kind)
	if now, has := r.byGlob(version, kind); !had || has && specificity(now.Pattern) >= specificity(rule.Pattern) {
		return
	}
	rule.AtLeast = former.Begin > rule.Snapshot && !replaced
	if kind == state.HistoryRule || !rule.AtLeast {
		r.adopt(version.ID, rule)
	}
}

// adopt makes a rule a table's own, unless it has one.
func (r *Rules) adopt(table int64, rule state.Rule) {
	key := owner{table, rule.Kind}
	if _, has := r.own[key]; !has {
		rule.Table = catalog.Some(table)
		r.own[key] = rule
	}
}
