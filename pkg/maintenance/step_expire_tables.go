package maintenance

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

// groupTables sorts the tables by the history that they keep. It returns none if there is nothing but the lake's retention.
func (w *expireWork) groupTables(ctx context.Context, tx *catalog.Tx, j *job, wholeLake bool) (_ []retention.Group, err error) {
	readRules := retention.Read
	if !wholeLake && j.expiring.retain != nil {
		readRules = retention.ReadWithTables
	}
	rules, err := readRules(ctx, tx)
	w.committer.Rules = rules
	if err != nil || (rules.IsEmpty() && (wholeLake || j.expiring.retain == nil)) {
		return nil, err
	}
	selected := map[int64]bool{} // true if it is named outright
	if len(j.selection.Names) > 0 {
		tables, named, err := read.Selection{Names: j.selection.Names, Manual: true}.Named(ctx, tx)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			for _, each := range append(rules.Predecessors(table), table) {
				selected[each.ID] = named[table.ID]
			}
		}
	}
	return rules.Groups(func(table int64) (retention.Keep, bool) {
		keep := rules.Keep(table)
		outright, isSelected := selected[table]
		// Only its own name overrides a table's rule, so that no retention that is meant for many can cut a ledger's.
		if isSelected && j.expiring.retain != nil && (outright || !keep.Own) {
			return retention.Keep{Own: !wholeLake, Period: *j.expiring.retain}, true
		}
		return keep, wholeLake || isSelected && keep.Own
	}), nil
}

// tableRules turns groups into what the planner goes by.
func (w *expireWork) tableRules(groups []retention.Group, lake plan.ExpiryRules, now time.Time) []plan.TableRules {
	all := make([]plan.TableRules, len(groups))
	for i, group := range groups {
		own := plan.ExpiryRules{Cutoff: new(now.Add(-group.Period)), InUseSince: lake.InUseSince}
		switch {
		case !group.Own:
			own = lake
		case !group.AtLeast:
		case lake.Cutoff == nil && lake.KeepLast == 0:
			own.Cutoff = nil
		default:
			own.KeepLast = lake.KeepLast
			if lake.Cutoff != nil && lake.Cutoff.Before(*own.Cutoff) {
				own.Cutoff = lake.Cutoff
			}
		}
		newest := slices.Max(slices.Collect(maps.Keys(group.Lives)))
		all[i] = plan.TableRules{Lives: group.Lives, Rules: own, Name: w.committer.Rules.Table(newest).String()}
	}
	return all
}

func (w *expireWork) addTrimmed(section *ExpireReport, trimmed catalog.Trimmed) {
	section.addFreed(trimmed.Freed)
	for id, horizon := range trimmed.Horizons {
		table := w.committer.Rules.Table(id)
		section.Tables = append(section.Tables, TableExpiry{Table: table.String(), Dropped: table.End.Valid, Oldest: horizon.Oldest})
	}
	slices.SortFunc(section.Tables, func(a, b TableExpiry) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Oldest, b.Oldest))
	})
}
