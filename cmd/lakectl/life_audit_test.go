package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
)

// rowChange is a line of blame, or of a table's diff.
type rowChange struct {
	Snapshot   int64 `json:"snapshot_id"`
	Author     string
	Attributed bool
	RowID      int64
	Type       string `json:"change_type"`
	Changed    []string
	Old, New   *struct{ ID json.Number }
}

func (l *life) rowChanges(args ...string) (changes []rowChange) {
	l.must(json.Unmarshal([]byte(l.mustRun(append(args, "--json")...).out), &changes))
	return changes
}

// idOf is a row's first value, whatever type the column has been promoted to.
func idOf(row string) float64 {
	text, _, _ := strings.Cut(row, "\x1f")
	id, _ := strconv.ParseFloat(strings.TrimPrefix(text, "="), 64) // DuckDB's own text for a number
	return id
}

func (t *table) changedColumns(was, is string) []string {
	names := []string{}
	before, after := strings.Split(was, "\x1f"), strings.Split(is, "\x1f")
	for i, c := range t.columns {
		if before[i] != after[i] {
			names = append(names, c.name)
		}
	}
	return names
}

// steadyRun returns the newest retained snapshots at all of which a table had its present name and columns.
func (l *life) steadyRun(t *table) (run []int64) {
	for _, snapshot := range slices.Backward(l.retained()) {
		then := l.snapshots[snapshot].tables[t.name]
		if then == nil || then.id != t.id || !slices.Equal(then.columns, t.columns) {
			break
		}
		run = slices.Insert(run, 0, snapshot)
	}
	return run
}

// blame must show, of the rows that it finds, just what differs from each retained snapshot to the next.
func (l *life) blame() bool {
	t := l.drawTable(l.latest())
	if t == nil || len(l.steadyRun(t)) < 2 {
		return false
	}
	run, remainder := l.steadyRun(t), l.below(2)
	var got, want []string
	found := map[string]bool{}
	for _, c := range l.rowChanges("blame", ident(t.name), "--where", fmt.Sprint("id % 2 = ", remainder)) {
		if c.Snapshot <= run[0] {
			continue
		}
		found[fmt.Sprint(c.RowID)] = true
		got = append(got, fmt.Sprint(c.Snapshot, c.RowID, " ", c.Type, c.Changed))
		if _, follows := l.snapshots[c.Snapshot-1]; c.Author == "lakectl" && c.Type != "delete" || follows && !c.Attributed {
			l.Fatalf("blame has the wrong author: %+v", c)
		}
	}
	for i, snapshot := range run[1:] {
		before, after := l.snapshots[run[i]].tables[t.name].rows, l.snapshots[snapshot].tables[t.name].rows
		all := maps.Clone(before)
		maps.Copy(all, after)
		for id, row := range all {
			was, had := before[id]
			is, has := after[id]
			if was == is || !found[id] && int(idOf(row))%2 != remainder {
				continue
			}
			change := "insert[]"
			if had && has {
				change = fmt.Sprint("update", t.changedColumns(was, is))
			} else if had {
				change = "delete[]"
			}
			want = append(want, fmt.Sprint(snapshot, " ", id, " ", change))
		}
	}
	l.expectLines("blame", got, want)
	return true
}

func (l *life) expectLines(what string, got, want []string) {
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		l.Fatalf("%s differs from the model:\n got %q\nwant %q", what, got, want)
	}
}

// keptColumns reports whether a table has had the same columns at every retained snapshot from one on.
func (l *life) keptColumns(t *table, since int64) bool {
	return !slices.ContainsFunc(l.retained(), func(snapshot int64) bool {
		then := l.snapshots[snapshot].byID(t.id)
		return snapshot >= since && then != nil && !slices.Equal(then.columns, t.columns)
	})
}

// diff compares a name's rows then and now, whether or not the same table holds them.
func (l *life) diff() bool {
	snapshot, past := l.drawPast()
	old := l.drawTable(past)
	if old == nil {
		return false
	}
	t := l.latest().tables[old.name]
	if t == nil || !slices.Equal(old.columns, t.columns) || !l.keptColumns(old, snapshot) {
		return false
	}
	went, came := without(old.contents(), t.contents()), without(t.contents(), old.contents())
	l.verifyLakeDiff(snapshot, t, len(came), len(went))
	l.verifyRowDiff(snapshot, t, came, went)
	return true
}

func (l *life) verifyLakeDiff(snapshot int64, t *table, added, removed int) {
	var report struct{ Changes []objectDifference }
	l.must(json.Unmarshal([]byte(l.lakectl("diff", fmt.Sprint(snapshot), "--json").out), &report))
	var got [2]int64
	for _, d := range report.Changes {
		if d.Object == catalog.DisplayName("main", t.name) {
			got = [2]int64{*d.RowsAdded, *d.RowsRemoved}
		}
	}
	if got != [2]int64{int64(added), int64(removed)} {
		l.Fatalf("diff counts %v rows of %s, and the model %d and %d", got, t.name, added, removed)
	}
}

func (l *life) verifyRowDiff(snapshot int64, t *table, came, went []string) {
	var got, want []string
	updates := map[float64]string{}
	for _, c := range l.rowChanges("diff", fmt.Sprint(snapshot), "--table", ident(t.name), "--key", "id") {
		if c.Old != nil {
			got = append(got, fmt.Sprint("-", idOf(c.Old.ID.String())))
		}
		if c.New != nil {
			got = append(got, fmt.Sprint("+", idOf(c.New.ID.String())))
			updates[idOf(c.New.ID.String())] = fmt.Sprint(c.Type, c.Changed)
		}
	}
	withID := func(rows []string, id float64) []string {
		return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return idOf(row) != id })
	}
	for _, row := range went {
		want = append(want, fmt.Sprint("-", idOf(row)))
	}
	for _, row := range came {
		id := idOf(row)
		want = append(want, fmt.Sprint("+", id))
		before := withID(went, id)
		isPair := len(before) == 1 && len(withID(came, id)) == 1 && strings.HasPrefix(row, "=")
		if isPair && updates[id] != fmt.Sprint("update", t.changedColumns(before[0], row)) {
			l.Fatalf("the row %v went from %q to %q, and diff has %s", id, before[0], row, updates[id])
		}
	}
	l.expectLines("diff", got, want)
}

var partRefusals = regexp.MustCompile(restoreRefusals.String() + `|uses what is not there`)

// restorePart takes back a glob's tables, a view or the schema. [life.change] sees that the other tables stay as they are.
func (l *life) restorePart() bool {
	snapshot, past := l.drawPast()
	if !past.isWhole() {
		return false
	}
	want, views := map[string]*[]string{}, l.latest().views
	args := oneOf(l, []string{"?ber"}, []string{"*"}, []string{"base"}, []string{"--schema", "main"})
	for name, t := range past.tables {
		if args[0] != "base" && (args[0] != "?ber" || strings.HasSuffix(name, "ber")) {
			want[name] = new(t.contents())
		}
	}
	if _, hadView := past.views["base"]; len(want) == 0 && (args[0] != "base" || !hadView) {
		return false
	}
	for _, name := range l.latest().names() {
		if args[0] == "--schema" && want[name] == nil {
			want[name] = nil
		}
	}
	args = append([]string{"restore", "--to", fmt.Sprint(snapshot)}, args...)
	if l.change(partRefusals, throughTheExtension, func() map[string]*[]string { return want }, args...) {
		l.verifyPart(args[3], snapshot, views)
	}
	return true
}

func (l *life) verifyPart(part string, snapshot int64, viewsBefore map[string]string) {
	past, now := l.snapshots[snapshot].views, l.latest().views
	switch {
	case part == "--schema" || part == "*" && len(past) == 2:
		if !maps.Equal(now, past) {
			l.Fatalf("the views show %v, and showed %v", now, past)
		}
	case part == "base":
		definitions := l.plain().Rows(fmt.Sprintf(`
			SELECT DISTINCT sql FROM %sducklake_view
			WHERE view_name = 'base' AND (end_snapshot IS NULL OR begin_snapshot <= %d AND end_snapshot > %[2]d)`, meta, snapshot))
		if _, restored := now["base"]; !restored || len(definitions) != 1 {
			l.Fatalf("the view was not restored: %v", definitions)
		}
	case part == "?ber" && len(now) != len(viewsBefore):
		l.Fatalf("the views were %v, and are %v", viewsBefore, now)
	}
}
