package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/laketest"
)

// commands are lakectl's turns. Each ends with [life.verify], or changes nothing that it would look at.
var commands = []action{
	{"flush", 8, maintaining("flush")},
	{"compact", 12, (*life).compact},
	{"checkpoint", 10, maintaining("checkpoint", "--grace", "0s", "--allow-recent")},
	{"checkpoint with expiry", 7, func(l *life) bool {
		return l.maintain("checkpoint", "--keep-last", fmt.Sprint(1+l.below(4)),
			"--retain", "0s", "--grace", "0s", "--allow-recent", "--delete-threshold", "0")
	}},
	{"expire", 2, func(l *life) bool {
		snapshot := oneOf(l, l.retained()...)
		return snapshot != l.latestID() && l.maintain("expire", "--snapshot", fmt.Sprint(snapshot), "--allow-recent")
	}},
	{"cleanup", 1, maintaining("cleanup", "--orphans", "--grace", "0s", "--allow-recent", "--allow-many-orphans")},
	{"check --repair", 2, maintaining("check", "--deep", "--repair")},
	{"compact of a damaged file", 4, (*life).compactDamaged},
	{"compact beside a relocation", 6, (*life).compactBesideRelocation},
	{"exec", 8, (*life).exec},
	{"load", 9, (*life).load},
	{"load of text", 5, (*life).loadText},
	{"restore", 12, (*life).restore},
	{"restore --all", 5, (*life).restoreAll},
	{"restore of a part", 6, (*life).restorePart},
	{"blame", 6, (*life).blame},
	{"diff", 6, (*life).diff},
	{"revert", 8, (*life).revert},
	{"erase", 12, (*life).erase},
	{"a table's own history", 8, (*life).shortenHistory},
	{"a retention of rows", 8, (*life).deleteOldRows},
	{"tag", 3, (*life).tag},
	{"import", 8, (*life).importTable},
	{"publish", 7, (*life).publish},
	{"export", 3, (*life).export},
	{"backup", 3, (*life).backUp},
	{"restore of a backup", 12, (*life).recover},
	{"migrate catalog", 2, (*life).moveCatalog},
	{"relocate", 2, (*life).relocate},
}

var maintenanceRefusals = regexp.MustCompile(`Parquet would change a value|has other values in|` +
	`is kept by a tag or a hold|the lake is not sound`)

func maintaining(args ...string) func(*life) bool {
	return func(l *life) bool { return l.maintain(args...) }
}

// maintain runs a command after which every snapshot that is left must be as it was, and each new one like the one before it.
func (l *life) maintain(args ...string) bool {
	r := l.attempt(maintenanceRefusals, args...)
	doubted := slices.ContainsFunc(slices.Collect(maps.Keys(l.findings)), func(f finding) bool { return f.code == "wrong_statistics" })
	if strings.Contains(r.out, "has other values in") && !doubted {
		l.Fatalf("it doubts a file that check finds sound: %s", r)
	}
	l.check(byMaintenance) // before the plain DuckDB's turn drops what format 1.1 says of the new files
	l.catchUp(unchanged)
	l.verifyHistory()
	return true
}

// compact asks for a change of layout in most turns. The smaller sizes cut the few rows that a history has into several files.
func (l *life) compact() bool {
	args := []string{"compact", "--delete-threshold", "0.2"}
	args = append(args, oneOf(l, nil, []string{"--rewrite"}, []string{"--cluster"}, []string{"--rewrite", "--cluster"})...)
	args = append(args, oneOf(l, nil, []string{"--target-size", "4KB"}, []string{"--target-size", "1KB"})...)
	return l.maintain(append(args, oneOf(l, nil, nil, nil, nil, []string{"--where", "id > 20"}, []string{"--quiet-for", "1h"})...)...)
}

// compactDamaged changes the id of a column in a file that has no checksum yet. Putting the file back must mend the table.
func (l *life) compactDamaged() bool {
	t := l.drawTable(l.latest())
	if t == nil || !l.write("INSERT INTO "+ident(t.name)+" "+l.drawRows(t.columns, false)) {
		return false
	}
	var sound []byte
	file := l.newestFile(t)
	if file != "" {
		var err error
		sound, err = os.ReadFile(file)
		l.must(err)
		l.Logf("damaged: %s", file)
		l.must(os.WriteFile(file, bytes.Replace(sound, []byte("\x02id\x25\x22\x35\x02"), []byte("\x02id\x25\x22\x35\x7e"), 1), 0o600))
		l.lakectl("compact")
		l.must(os.WriteFile(file, sound, 0o600))
	}
	l.catchUp(unchanged)
	l.verify(byPlainDuckDB)
	return true
}

// compactBesideRelocation moves the data path between two transactions of a compaction.
func (l *life) compactBesideRelocation() bool {
	if l.place.Kind == laketest.KindDuckDB || l.onS3() {
		return false
	}
	left := 1 + l.below(5)
	l.watched(func(line string) {
		if !strings.HasPrefix(line, "sql: BEGIN") {
			return
		}
		left--
		if left == 0 {
			l.lakectl("relocate", l.path("data"), "--copy")
		}
	}, "checkpoint", "--skip", "cleanup")
	l.detach() // it would look for the past in the former data path
	l.catchUp(unchanged)
	l.verify(byMaintenance)
	return true
}

var writeRefusals = regexp.MustCompile(`which the DuckLake extension would replace|Parquet cannot hold|would garble|` +
	`both 0.0 and -0.0|cannot write a TIME_NS|partition by a BLOB|too long for the name of a folder`)

// change runs a command that must leave the tables as want says, or else refuse and leave all as it was.
func (l *life) change(refusals *regexp.Regexp, mayFind []string, want func() map[string]*[]string, args ...string) bool {
	before := l.latest()
	r := l.attempt(refusals, args...)
	added := l.catchUp(l.observed)
	done := r.code == 0 || (r.faulted && len(added) > 0)
	if done {
		l.expectTables(before, want())
	} else {
		l.expectTables(before, nil)
	}
	l.verify(mayFind)
	return done
}

func only(name string, contents []string) func() map[string]*[]string {
	return func() map[string]*[]string { return map[string]*[]string{name: &contents} }
}

func (l *life) exec() bool {
	t := l.drawTable(l.latest())
	if t == nil {
		return false
	}
	sql := l.drawChange(t, oneOf(l, "insert", "delete", "update"))
	want, err := l.scratch(t, sql)
	if err != nil {
		return false
	}
	l.change(writeRefusals, throughTheExtension, only(t.name, want), "exec", strings.ReplaceAll(sql, "@", ident(t.name)))
	return true
}

func (l *life) load() bool {
	t := l.drawTable(l.latest())
	if t == nil {
		return false
	}
	mode, file := oneOf(l, "upsert", "upsert", "append", "replace"), l.path("rows.parquet")
	l.plain().Exec("COPY (" + l.drawRows(t.columns, mode == "upsert") + ") TO " + laketest.Quote(file))
	sql, args := "INSERT INTO @ FROM "+laketest.Quote(file), []string{"load", ident(t.name), file, "--mode", mode}
	switch mode {
	case "upsert":
		// A revert can leave an id in two rows, and an upsert updates both.
		sql = "CREATE OR REPLACE TABLE memory.loaded AS SELECT new.* FROM " + laketest.Quote(file) +
			" new LEFT JOIN @ old ON new.id = old.id; " +
			"DELETE FROM @ WHERE id IN (SELECT id FROM memory.loaded); INSERT INTO @ FROM memory.loaded"
		args = append(args, "--key", "id")
	case "replace":
		sql = "DELETE FROM @; " + sql
	}
	want, err := l.scratch(t, sql)
	if err != nil {
		return false
	}
	l.change(writeRefusals, throughTheExtension, only(t.name, want), args...)
	return true
}

// loadText makes a table of a CSV file with odd names and values.
func (l *life) loadText() bool {
	name, file := oneOf(l, tableNames...), l.path("rows.csv")
	if l.latest().tables[name] != nil {
		return false
	}
	header := oneOf(l, append([]string{"at_{SNAPSHOT_ID}", "at_{SNAPSHOT_ID}"}, columnNames...)...)
	rows := "SELECT id, coalesce(nullif(nullif(text, ''), 'NULL'), 'none') AS " + ident(header) +
		" FROM (" + l.drawRows([]column{{"id", "BIGINT"}, {"text", "VARCHAR"}}, false) + ")"
	l.plain().Exec("COPY (" + rows + ") TO " + laketest.Quote(file))
	loaded := l.change(writeRefusals, throughTheExtension, only(name, l.readContents("("+rows+")")),
		"load", ident(name), file, "--header", "--delimiter", ",")
	if loaded && l.latest().tables[name].columns[1].name != header {
		l.Fatalf("the columns are %v", l.latest().tables[name].columns)
	}
	return true
}

// drawPast is a snapshot at which the lake had a table, and mostly differed from now.
func (l *life) drawPast() (int64, state) {
	retained := l.retained()
	snapshot := oneOf(l, retained[:max(len(retained)-1, 1)]...)
	return snapshot, l.snapshots[snapshot]
}

var restoreRefusals = regexp.MustCompile(writeRefusals.String() + `|cannot be made again`)

func (l *life) restore() bool {
	snapshot, past := l.drawPast()
	t := l.drawTable(past)
	if t == nil {
		return false
	}
	name, args := t.name, []string{"restore", ident(t.name), "--to", fmt.Sprint(snapshot)}
	if as := oneOf(l, tableNames...); l.latest().tables[as] == nil && l.oneIn(5) {
		name, args = as, append(args, "--as", ident(as))
	}
	if l.change(restoreRefusals, throughTheExtension, only(name, t.contents()), args...) {
		l.expectDefinition(l.latest().tables[name], t)
	}
	return true
}

func (l *life) expectDefinition(got, want *table) {
	if !slices.Equal(got.columns, want.columns) || got.partitioning != want.partitioning {
		l.Fatalf("%s has %v by %s, and had %v by %s", got.name, got.columns, got.partitioning, want.columns, want.partitioning)
	}
}

func (l *life) restoreAll() bool {
	snapshot, past := l.drawPast()
	if !past.isWhole() {
		return false
	}
	want := map[string]*[]string{}
	for _, name := range l.latest().names() {
		want[name] = nil
	}
	for name, t := range past.tables {
		want[name] = new(t.contents())
	}
	restored := func() map[string]*[]string { return want }
	if !l.change(restoreRefusals, throughTheExtension, restored, "restore", "--all", "--to", fmt.Sprint(snapshot)) {
		return true
	}
	for name, t := range past.tables {
		l.expectDefinition(l.latest().tables[name], t)
	}
	if got := l.latest().views; !maps.Equal(got, past.views) {
		l.Fatalf("the views show %v, and showed %v", got, past.views)
	}
	return true
}

var revertRefusals = regexp.MustCompile(writeRefusals.String() + `|later work touched`)

// revert takes back a commit that changed the rows of one table, whose columns are still the same.
func (l *life) revert() bool {
	now := l.drawTable(l.latest())
	if now == nil {
		return false
	}
	var candidates []int64
	for _, snapshot := range l.retained() {
		before, after := l.snapshots[snapshot-1].byID(now.id), l.snapshots[snapshot].byID(now.id)
		if before != nil && after != nil && slices.Equal(before.columns, now.columns) && slices.Equal(after.columns, now.columns) &&
			!maps.Equal(before.rows, after.rows) && l.snapshots[snapshot].changedSince(l.snapshots[snapshot-1]) == 1 &&
			len(l.snapshots[snapshot-1].givenUp) == 0 {
			candidates = append(candidates, snapshot)
		}
	}
	if len(candidates) == 0 {
		return false
	}
	snapshot := oneOf(l, append(candidates, candidates[len(candidates)-1])...)
	before, after := l.snapshots[snapshot-1].byID(now.id).contents(), l.snapshots[snapshot].byID(now.id).contents()
	want := slices.Concat(without(now.contents(), without(after, before)), without(before, after))
	slices.Sort(want)
	refusals := revertRefusals
	if snapshot == l.latestID() {
		refusals = writeRefusals
	}
	l.change(refusals, throughTheExtension, only(now.name, want), "revert", fmt.Sprint(snapshot))
	return true
}

// changedSince counts the tables that came, went or have other rows.
func (s state) changedSince(before state) (changed int) {
	for _, t := range s.tables {
		if old := before.byID(t.id); old == nil || !maps.Equal(old.rows, t.rows) {
			changed++
		}
	}
	for _, old := range before.tables {
		if s.byID(old.id) == nil {
			changed++
		}
	}
	return changed
}

// without takes one of each of the others from the rows.
func without(rows, others []string) []string {
	rows = slices.Clone(rows)
	for _, other := range others {
		if at := slices.Index(rows, other); at >= 0 {
			rows = slices.Delete(rows, at, at+1)
		}
	}
	return rows
}

func (l *life) tag() bool {
	const name = "kept"
	if _, tagged := l.tags[name]; tagged && l.oneIn(2) {
		l.mustRun("tag", "remove", name)
		delete(l.tags, name)
		return true
	}
	l.tags[name] = oneOf(l, l.retained()...)
	l.mustRun("tag", "add", name, fmt.Sprint(l.tags[name]), "--force")
	return l.oneIn(2) || (l.plainCheckpoint() && l.verified(byPlainDuckDB))
}

func (l *life) verified(mayFind []string) bool {
	l.verify(mayFind)
	return true
}
