package retention

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/internal/units"
)

// Entry is what holds for one table. maintenance.TableRetention says what each field means.
type Entry struct {
	Table          string     `json:"table"`
	State          string     `json:"state"`
	History        *string    `json:"history"`
	HistoryFrom    string     `json:"history_from"`
	Rows           *string    `json:"rows"`
	RowsColumn     *string    `json:"rows_column"`
	RowsFrom       *string    `json:"rows_from"`
	OldestSnapshot *int64     `json:"oldest_snapshot_id"`
	OldestTime     *time.Time `json:"oldest_time"`
}

// The values of an entry's State, and those of its sources that are no glob.
const (
	Present   = "present"
	Dropped   = "dropped"
	Unmatched = "unmatched"

	FromLake  = "lake"
	FromTable = "table"
)

// List has every present table, then the dropped ones with a rule whose name no table has taken, and then the globs that hold for none.
func (r *Rules) List(ctx context.Context, tx *catalog.Tx) ([]Entry, error) {
	var tables []catalog.Table
	named := map[string]bool{}
	for _, version := range slices.Backward(r.versions) {
		if !version.End.Valid {
			named[version.FoldedName()] = true
			tables = append(tables, version)
		}
	}
	replaced := map[int64]bool{}
	for _, version := range slices.Backward(r.versions) {
		replaced[version.ID] = replaced[version.ID] || named[version.FoldedName()]
	}
	for _, version := range slices.Backward(r.versions) {
		if r.last[version.ID] == version && !replaced[version.ID] && !named[version.FoldedName()] && r.Keep(version.ID).Own {
			named[version.FoldedName()] = true
			tables = append(tables, version)
		}
	}
	entries, err := r.Describe(ctx, tx, tables)
	for _, rule := range r.globs {
		holdsFor := func(t catalog.Table) bool {
			inForce, has := r.Of(t.ID, rule.Kind)
			return has && samePattern(inForce, rule)
		}
		if slices.ContainsFunc(tables, holdsFor) {
			continue
		}
		at := slices.IndexFunc(entries, func(e Entry) bool { return e.State == Unmatched && e.Table == rule.Pattern })
		if at < 0 {
			at = len(entries)
			entries = append(entries, Entry{Table: rule.Pattern, State: Unmatched, History: lakesHistory(tx), HistoryFrom: FromLake})
		}
		entries[at].apply(rule)
	}
	return entries, err
}

// Describe returns the entries of some tables, the present ones first.
func (r *Rules) Describe(ctx context.Context, tx *catalog.Tx, tables []catalog.Table) ([]Entry, error) {
	history, err := tx.Snapshots().History(ctx)
	if err != nil {
		return nil, err
	}
	horizons, err := tx.Snapshots().Horizons(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(tables))
	var oldest []int64
	for i, table := range tables {
		entries[i] = r.entry(tx, table)
		if first := r.oldest(table, history, horizons); !table.End.Valid || first < table.End.V {
			entries[i].OldestSnapshot = &first
			oldest = append(oldest, first)
		}
	}
	points, err := tx.Snapshots().WithIDs(ctx, oldest)
	times := map[int64]time.Time{}
	for _, point := range points {
		times[point.ID] = point.Time
	}
	for i, entry := range entries {
		if entry.OldestSnapshot != nil {
			entries[i].OldestTime = new(times[*entry.OldestSnapshot])
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.Table, b.Table)) })
	return entries, err
}

func (r *Rules) entry(tx *catalog.Tx, table catalog.Table) Entry {
	entry := Entry{Table: table.String(), State: Present, History: lakesHistory(tx), HistoryFrom: FromLake}
	lake := lakesPeriod(tx)
	if rule, has := r.Of(table.ID, state.HistoryRule); has && r.Keep(table.ID).Within(lake) != lake {
		entry.apply(rule)
	}
	if table.End.Valid {
		entry.State = Dropped
	} else if rule, has := r.Of(table.ID, state.RowsRule); has {
		entry.apply(rule)
	}
	return entry
}

// lakesPeriod is nil if the lake keeps all. A checkpoint tells of an unusable one.
func lakesPeriod(tx *catalog.Tx) *time.Duration {
	if retention, err := tx.Settings().Policy().Retention(); err == nil && retention.Lake != nil {
		return retention.Longest
	}
	return nil
}

func lakesHistory(tx *catalog.Tx) *string {
	if period := lakesPeriod(tx); period != nil {
		return new(Spell(*period))
	}
	return nil
}

func (e *Entry) apply(rule state.Rule) {
	source := FromTable
	if tablename.IsGlob(rule.Pattern) && !engine.SameName(rule.Pattern, e.Table) || e.State == Unmatched {
		source = rule.Pattern
	}
	if rule.Kind == state.HistoryRule {
		e.History, e.HistoryFrom = new(Spell(rule.Period)), source
	} else {
		e.Rows, e.RowsColumn, e.RowsFrom = new(Spell(rule.Period)), &rule.Column, &source
	}
}

// Spell is [units.FormatDuration], with years too.
func Spell(period time.Duration) string {
	const year = 365 * units.Day
	if period > 0 && period%year == 0 {
		return units.Plural(int64(period/year), "year")
	}
	return units.FormatDuration(period)
}

// oldest is the first snapshot from which on a table can be read without a break, those that it has replaced included.
func (r *Rules) oldest(table catalog.Table, lake catalog.History, horizons map[int64]catalog.Horizon) int64 {
	first := r.versions[slices.IndexFunc(r.versions, func(v catalog.Table) bool { return v.ID == table.ID })]
	oldest := first.Begin
	for _, gap := range lake.Without(horizons[table.ID].Gaps).Gaps {
		if !table.End.Valid || gap.First < table.End.V {
			oldest = max(oldest, gap.Last+1)
		}
	}
	for _, other := range r.versions {
		if other.End == catalog.Some(table.Begin) && other.ID != table.ID && oldest <= table.Begin && other.HasNameOf(table) {
			return min(oldest, r.oldest(other, lake, horizons))
		}
	}
	return oldest
}
