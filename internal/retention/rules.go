// Package retention says which of the stored rules holds for a table, as it is renamed and replaced.
package retention

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// followedKey names the last snapshot whose renames and replacements the stored rules reflect.
const followedKey = "retention_followed_to"

var kinds = []state.RuleKind{state.HistoryRule, state.RowsRule}

// Rules are a lake's, as of one transaction.
type Rules struct {
	own map[owner]state.Rule
	// globs has the most specific first, and matches the versions that each chooses.
	globs   []state.Rule
	matches map[string]map[catalog.Table]bool

	// versions are by age, and last has each table's newest.
	versions []catalog.Table
	last     map[int64]catalog.Table
	latest   int64
}

type owner struct {
	table int64
	kind  state.RuleKind
}

// Read returns the rules. In a lake that has none it reads nothing more, and the result knows no table.
func Read(ctx context.Context, tx *catalog.Tx) (*Rules, error) {
	stored, err := state.Rules(ctx, tx)
	if err != nil || len(stored) == 0 {
		return &Rules{}, err
	}
	return ReadWithTables(ctx, tx)
}

// ReadWithTables is [Read] for a caller that needs the tables in any case.
func ReadWithTables(ctx context.Context, tx *catalog.Tx) (*Rules, error) {
	stored, err := state.Rules(ctx, tx)
	if err != nil {
		return nil, err
	}
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return nil, err
	}
	versions, err := tx.Tables().Versions(ctx)
	if err != nil {
		return nil, err
	}
	followed, err := tx.State().Value(ctx, followedKey)
	if err != nil {
		return nil, err
	}
	since, err := strconv.ParseInt(cmp.Or(followed, "0"), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("read %s in lakectl_state: %w", followedKey, err)
	}
	return newRules(stored, versions, since, latest.ID)
}

func newRules(stored []state.Rule, versions []catalog.Table, followed, latest int64) (*Rules, error) {
	r := &Rules{own: map[owner]state.Rule{}, matches: map[string]map[catalog.Table]bool{}, latest: latest}
	r.versions = slices.SortedStableFunc(slices.Values(versions), func(a, b catalog.Table) int { return cmp.Compare(a.Begin, b.Begin) })
	r.last = catalog.LastVersions(versions)
	for _, rule := range stored {
		if !slices.Contains(kinds, rule.Kind) {
			return nil, problem.New("the lake has a rule of retention of the unknown kind %q", rule.Kind).Hint("install a newer lakectl")
		}
		if err := r.put(rule); err != nil {
			return nil, err
		}
	}
	r.follow(followed)
	return r, nil
}

// put replaces the rule of the same kind that the same table or glob has.
func (r *Rules) put(rule state.Rule) error {
	if rule.Table.Valid {
		r.own[owner{rule.Table.V, rule.Kind}] = rule
		return nil
	}
	matching, err := tablename.Matching(r.versions, rule.Pattern)
	if err != nil {
		return err
	}
	r.matches[rule.Pattern] = map[catalog.Table]bool{}
	for _, version := range matching {
		r.matches[rule.Pattern][version] = true
	}
	r.globs = append(slices.DeleteFunc(r.globs, func(other state.Rule) bool { return samePattern(rule, other) }), rule)
	// Of two that are as specific, the one that keeps more is safer.
	slices.SortStableFunc(r.globs, func(a, b state.Rule) int {
		return cmp.Or(cmp.Compare(specificity(b.Pattern), specificity(a.Pattern)), cmp.Compare(b.Period, a.Period))
	})
	return nil
}

func samePattern(a, b state.Rule) bool {
	return a.Kind == b.Kind && engine.SameName(a.Pattern, b.Pattern)
}

// specificity counts the characters that a name must have.
func specificity(glob string) int {
	return len(strings.NewReplacer("*", "", `"`, "", ".", "").Replace(glob))
}

// IsEmpty reports whether the lake has no rule.
func (r *Rules) IsEmpty() bool { return len(r.own)+len(r.globs) == 0 }

// Of returns the rule that holds for a table, dropped or not: its own, or else that of a glob.
func (r *Rules) Of(table int64, kind state.RuleKind) (state.Rule, bool) {
	if rule, has := r.own[owner{table, kind}]; has {
		return rule, true
	}
	return r.byGlob(r.last[table], kind)
}

func (r *Rules) byGlob(version catalog.Table, kind state.RuleKind) (state.Rule, bool) {
	for _, rule := range r.globs {
		if rule.Kind == kind && r.matches[rule.Pattern][version] {
			return rule, true
		}
	}
	return state.Rule{}, false
}

// Longest is the most history that any table asks for, or 0.
func (r *Rules) Longest() (longest time.Duration) {
	for table := range r.last {
		rule, _ := r.Of(table, state.HistoryRule)
		longest = max(longest, rule.Period)
	}
	return longest
}

// Save stores the rules as they are now. It must precede an expiry, which takes away the names that they were followed by.
func (r *Rules) Save(ctx context.Context, tx *catalog.Tx) error {
	all := slices.Clone(r.globs)
	for rule := range maps.Values(r.own) {
		if _, exists := r.last[rule.Table.V]; exists {
			all = append(all, rule)
		}
	}
	if err := tx.State().SetValue(ctx, followedKey, strconv.FormatInt(r.latest, 10)); err != nil {
		return err
	}
	return state.PutRules(ctx, tx, all)
}

// CheckUnchanged refuses to go on if a table has come to keep other history than was planned with.
func (r *Rules) CheckUnchanged(planned *Rules) error {
	for table := range r.last {
		if _, known := planned.last[table]; !known && planned.last != nil {
			continue
		}
		now, has := r.Of(table, state.HistoryRule)
		then, had := planned.Of(table, state.HistoryRule)
		if has != had || now.Period != then.Period {
			return errChanged
		}
	}
	if r.IsEmpty() && planned.Longest() > 0 {
		return errChanged
	}
	return nil
}

var errChanged = problem.New("a table's retention has changed since the plan was made").
	Hint("run the command again").Kind(problem.ErrConflict)
