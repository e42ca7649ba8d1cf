package ducklake

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Change is one thing that a snapshot did.
type Change struct {
	// Kind is one of [ChangeKinds].
	Kind string `json:"kind"`
	// Object is the name that the table, view, macro or schema had then.
	Object string `json:"object"`
	// Rows were inserted or deleted. It is nil where the catalog cannot tell.
	Rows *int64 `json:"rows"`
	// Updated is how many of those rows are known to be updates. A table's delete and its insert both count them.
	Updated int64 `json:"rows_updated,omitempty"`
	// Details say how a table's definition changed.
	Details []string `json:"details"`
	// Matches means that its table is among those of [SnapshotFilter.Tables].
	Matches bool `json:"-"`

	table catalog.Optional
	// recordedRows are those that the commit itself says it deleted.
	recordedRows int64
}

// ChangeKinds lists the kinds of change, in the order in which a snapshot's are given.
func ChangeKinds() []string {
	return []string{
		"dropped_view", "dropped_macro", "dropped_table", "dropped_schema",
		"created_schema", "created_table", "created_view", "created_macro",
		"renamed_table", "altered_table", "altered_view", "deleted", "inserted", "flushed", "compacted", "repaired", "erased",
	}
}

// updated can be asked for as a kind, though no change has it.
const updated = "updated"

func expandKinds(given []string) ([]string, error) {
	verbs := []string{"insert", "delete", "update", "create", "drop", "alter", "rename", "flush", "compact", "repair", "erase"}
	var kinds []string
	for _, word := range given {
		word = strings.ToLower(word)
		before := len(kinds)
		for _, kind := range append(ChangeKinds(), updated) {
			past, _, _ := strings.Cut(kind, "_")
			if word == kind || word == past || slices.Contains(verbs, word) && strings.HasPrefix(kind, word) {
				kinds = append(kinds, kind)
			}
		}
		if len(kinds) == before {
			return nil, problem.Usage("%q is not a kind of change", word).Hint("use one of %s", strings.Join(verbs, ", "))
		}
	}
	return kinds, nil
}

// names turns the ids in a snapshot's changes into the names of their time.
type names struct {
	history *definition.History
	// others names schemas, views and macros. Macros take their ids from the same counter.
	others map[int64][]catalog.Table
	// byNaming finds a table by its name and the snapshot that gave it.
	byNaming map[naming]int64
}

type naming struct {
	snapshot int64
	name     string
}

func loadNames(ctx context.Context, tx *catalog.Tx) (*names, error) {
	history, err := definition.Load(ctx, tx)
	if err != nil {
		return nil, err
	}
	n := &names{history: history, others: map[int64][]catalog.Table{}, byNaming: map[naming]int64{}}
	for id, versions := range history.Versions() {
		for _, v := range versions {
			n.byNaming[naming{v.Begin, v.String()}] = id
		}
	}
	others, err := tx.Views().Names(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		n.others[other.ID] = append(n.others[other.ID], other)
	}
	dropped, err := state.DroppedNames(ctx, tx)
	for _, object := range dropped {
		if len(n.others[object.ID])+len(history.Versions()[object.ID]) == 0 {
			n.others[object.ID] = []catalog.Table{object}
		}
	}
	return n, err
}

// match returns the ids of the tables that have had one of the names.
func (n *names) match(patterns []string) (map[int64]bool, error) {
	versions := n.history.AllVersions()
	ids := map[int64]bool{}
	for _, pattern := range patterns {
		found, _, err := tablename.Match(versions, pattern)
		if err != nil {
			return nil, err
		}
		for _, table := range found {
			ids[table.ID] = true
		}
	}
	return ids, nil
}

func (n *names) nameAt(id, snapshot int64) string {
	var best *catalog.Table
	for _, v := range slices.Concat(n.history.Versions()[id], n.others[id]) {
		if best == nil || v.Begin <= snapshot && (v.Begin > best.Begin || best.Begin > snapshot) {
			best = &v
		}
	}
	if best == nil {
		return "(name expired)"
	}
	return best.String()
}

func (n *names) changes(s catalog.LogEntry) []Change {
	var changes []Change
	for _, recorded := range s.Changes {
		c := n.change(s, recorded)
		if !slices.ContainsFunc(changes, func(other Change) bool {
			return other.Kind == c.Kind && other.Object == c.Object && other.table == c.table
		}) {
			changes = append(changes, c)
		}
	}
	// A creation or a rename already tells of the whole definition.
	changes = slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		return c.Kind == "altered_table" && slices.ContainsFunc(changes, func(other Change) bool {
			return other.table == c.table && (other.Kind == "created_table" || other.Kind == "renamed_table")
		})
	})
	order := ChangeKinds()
	slices.SortStableFunc(changes, func(a, b Change) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return changes
}

func (n *names) change(s catalog.LogEntry, recorded catalog.Change) Change {
	c := Change{Kind: s.KindOf(recorded)}
	c.Object, c.table = n.identify(recorded.Object, s.ID)
	id := c.table.V
	if c.Kind == "deleted" && len(s.Info.Deleted) > 0 {
		then, _ := n.history.At(id, s.ID)
		c.recordedRows = s.Info.Deleted[engine.FoldName(then.Name)]
	}
	if c.table.Valid && (c.Kind == "created_table" || c.Kind == "altered_table") {
		before, existed := n.history.At(id, s.ID-1)
		after, exists := n.history.At(id, s.ID)
		// A rename is recorded as a creation. The columns show that the table is older, even once the old name has expired.
		if c.Kind == "created_table" && len(before.Columns) > 0 {
			c.Kind = "renamed_table"
		}
		if existed && exists {
			c.Details = definition.Diff(before, after)
		}
	}
	return c
}

// identify returns the name and the id of a change's object, of which the catalog records only one.
func (n *names) identify(object string, snapshot int64) (string, catalog.Optional) {
	id, notAnID := strconv.ParseInt(object, 10, 64)
	if notAnID == nil {
		return n.nameAt(id, snapshot), catalog.Some(id)
	}
	name := catalog.DisplayName(engine.SplitIdent(object)...)
	id, found := n.byNaming[naming{snapshot, name}]
	return name, catalog.Optional{V: id, Valid: found}
}

// addRowCounts takes snapshots newest first.
func addRowCounts(ctx context.Context, tx *catalog.Tx, snapshots []Snapshot) error {
	tables := map[int64]bool{}
	for _, s := range snapshots {
		for _, c := range s.Changes {
			if c.Kind == "inserted" || c.Kind == "deleted" {
				tables[c.table.V] = true
			}
		}
	}
	if len(tables) == 0 {
		return nil
	}
	oldest, newest := snapshots[len(snapshots)-1].ID, snapshots[0].ID
	activity, err := inventory.LoadActivity(ctx, tx, oldest, newest, slices.Sorted(maps.Keys(tables))...)
	if err != nil {
		return err
	}
	saved, err := state.RowCounts(ctx, tx, oldest, newest)
	if err != nil {
		return err
	}
	for i := range snapshots {
		snapshots[i].count(activity, saved)
	}
	return nil
}

type savedCounts = map[inventory.TableCommit]state.RowCount

// rowsOf prefers what was counted before maintenance, and last takes what the commit has recorded.
func (s *Snapshot) rowsOf(c Change, activity *inventory.Activity, saved savedCounts) (rows int64, known bool) {
	before, removed := saved[inventory.TableCommit{Table: c.table.V, Snapshot: s.ID}], c.Kind == "deleted"
	switch {
	case removed && before.Removed.Valid:
		return before.Removed.V, true
	case !removed && before.Added.Valid:
		return before.Added.V, true
	}
	rows, known = activity.Rows(c.table.V, s.ID, removed)
	if removed && (!known || s.ExpiredBefore > 0) {
		return c.recordedRows, c.recordedRows > 0
	}
	return rows, known
}

func (s *Snapshot) count(activity *inventory.Activity, saved savedCounts) {
	for i, c := range s.Changes {
		if c.Updated > 0 || c.Kind != "inserted" && c.Kind != "deleted" {
			continue
		}
		rows, known := s.rowsOf(c, activity, saved)
		if known && rows > 0 {
			s.Changes[i].Rows = &rows
		} else if known && rows == 0 && s.mayBeFlush {
			s.Changes[i].Kind = "flushed"
		}
	}
	if s.mayBeFlush && len(s.Changes) > 0 && !slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Kind != "flushed" }) {
		slices.SortStableFunc(s.Changes, func(a, b Change) int { return strings.Compare(a.Object, b.Object) })
		s.Maintenance = true
		s.Changes = slices.CompactFunc(s.Changes, func(a, b Change) bool { return a.table == b.table })
	}
}
