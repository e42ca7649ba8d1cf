package maintenance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/retention"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// TableRetention is what holds for one table.
type TableRetention struct {
	Table string `json:"table"`
	// State is present or dropped, or unmatched for a glob that holds for no table now.
	State string `json:"state"`
	// History is how far back it keeps its snapshots, or nil for ever. HistoryFrom is lake, table, or a glob.
	History     *string `json:"history"`
	HistoryFrom string  `json:"history_from"`
	// Rows is the age at which a row is deleted, by RowsColumn. RowsFrom is table, or a glob. All are nil without such a rule.
	Rows       *string `json:"rows"`
	RowsColumn *string `json:"rows_column"`
	RowsFrom   *string `json:"rows_from"`
	// OldestSnapshot is the first from which on it can be read without a break. A tag may keep an earlier one.
	OldestSnapshot *int64     `json:"oldest_snapshot_id"`
	OldestTime     *time.Time `json:"oldest_time"`
}

func tableRetentions(entries []retention.Entry) []TableRetention {
	all := make([]TableRetention, len(entries))
	for i, entry := range entries {
		all[i] = TableRetention(entry)
	}
	return all
}

// Retentions returns what holds for each table.
func Retentions(ctx context.Context, lake *ducklake.Lake) ([]TableRetention, error) {
	c := session.Of(lake).Catalog
	if err := c.Reload(ctx); err != nil {
		return nil, err
	}
	return catalog.Get(ctx, c, func(tx *catalog.Tx) ([]TableRetention, error) {
		rules, err := retention.ReadWithTables(ctx, tx)
		if err != nil {
			return nil, err
		}
		entries, err := rules.List(ctx, tx)
		return tableRetentions(entries), err
	})
}

// RetentionChange sets or unsets the rules of a table, or of a glob. What it does not name stays as it is.
type RetentionChange struct {
	// Table is a name or a glob. A glob also holds for tables that are made later.
	Table string
	// History is how far back one can travel in the table.
	History *time.Duration
	// Rows is the age at which a checkpoint deletes a row, by the date or timestamp in RowsColumn.
	Rows       *time.Duration
	RowsColumn string

	UnsetHistory, UnsetRows bool
}

// RetentionChanged is what holds for the named tables after a [RetentionChange].
type RetentionChanged struct {
	Tables []TableRetention `json:"tables"`
	// Notes are for people, and their wording may change.
	Notes []string `json:"notes"`
}

// PlanRetention checks a change of rules. Applying it removes nothing: the next checkpoint does.
func PlanRetention(ctx context.Context, lake *ducklake.Lake, change RetentionChange) (ducklake.Plan[RetentionChanged], error) {
	change.History, change.Rows = copyOf(change.History), copyOf(change.Rows)
	sets, unsets := change.History != nil || change.Rows != nil, change.UnsetHistory || change.UnsetRows
	switch {
	case sets == unsets:
		return nil, problem.Usage("a change of retention must either set or unset something").Hint("name the history, the rows, or both")
	case change.History != nil && *change.History < 0, change.Rows != nil && *change.Rows < 0:
		return nil, problem.Usage("a duration is negative").Hint("give zero or more")
	}
	p := &retentionPlan{session: session.Of(lake), change: change}
	if err := p.session.Catalog.Reload(ctx); err != nil {
		return nil, err
	}
	if _, err := p.Preview(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

type retentionPlan struct {
	session *session.Session
	change  RetentionChange
	once    problem.Once
}

func (p *retentionPlan) Preview(ctx context.Context) (*RetentionChanged, error) {
	return catalog.Get(ctx, p.session.Catalog, func(tx *catalog.Tx) (*RetentionChanged, error) {
		changed, _, err := p.edit(ctx, tx)
		return changed, err
	})
}

func (p *retentionPlan) Apply(ctx context.Context) (changed *RetentionChanged, err error) {
	if err := p.once.Use(); err != nil {
		return nil, err
	}
	err = p.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) (err error) {
		var rules *retention.Rules
		if changed, rules, err = p.edit(ctx, tx); err != nil {
			return err
		}
		return rules.Save(ctx, tx)
	})
	return changed, err
}

// edit returns the rules as the change leaves them.
func (p *retentionPlan) edit(ctx context.Context, tx *catalog.Tx) (*RetentionChanged, *retention.Rules, error) {
	rules, err := retention.ReadWithTables(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	before, err := retention.ReadWithTables(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	target, err := rules.Find(p.change.Table)
	if err != nil {
		return nil, nil, err
	}
	changed := &RetentionChanged{Notes: []string{}}
	var set []state.Rule
	var unset []state.RuleKind
	if p.change.History != nil {
		set = append(set, state.Rule{Kind: state.HistoryRule, Period: *p.change.History})
	}
	if p.change.Rows != nil {
		if changed.Notes, err = checkAgeColumn(ctx, tx, target, p.change.RowsColumn); err != nil {
			return nil, nil, err
		}
		set = append(set, state.Rule{Kind: state.RowsRule, Period: *p.change.Rows, Column: p.change.RowsColumn})
	}
	if p.change.UnsetHistory {
		unset = append(unset, state.HistoryRule)
	}
	if p.change.UnsetRows {
		unset = append(unset, state.RowsRule)
	}
	for _, rule := range set {
		err = errors.Join(err, rules.Set(target, rule))
	}
	if len(unset) > 0 {
		err = rules.Unset(target, unset)
	}
	if err != nil {
		return nil, nil, err
	}
	entries, err := rules.Describe(ctx, tx, rules.Changed(target, before))
	changed.Tables = tableRetentions(entries)
	return changed, rules, err
}

// checkAgeColumn lets a glob take in tables without the column, if one has it. It returns a note on each of those.
func checkAgeColumn(ctx context.Context, tx *catalog.Tx, target retention.Target, name string) ([]string, error) {
	columns, err := tx.Tables().Columns(ctx, catalog.TableIDs(target.Tables)...)
	if err != nil {
		return nil, err
	}
	notes := []string{}
	for _, table := range target.Tables {
		_, err := retention.AgeColumn(table, columns[table.ID], name, catalog.Present)
		if err == nil {
			continue
		}
		notes = append(notes, fmt.Sprintf("%s has no column %s, so it keeps its rows.", table, catalog.DisplayName(name)))
		if !errors.Is(err, problem.ErrNotFound) || len(notes) == len(target.Tables) {
			return nil, problem.Usage("%v", err).Hint("%s", problem.HintOf(err))
		}
	}
	return notes, nil
}
