package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/check"
)

// filterFindings are check's words for what makes a plain DuckDB's filters miss rows.
var filterFindings = []string{"wrong_buckets", "wrong_statistics", "narrow_statistics", "bloom_filter", "promoted_column"}

// What each kind of turn may give check to find. Any other new finding is a fault of the turn, or a false alarm.
var (
	byPlainDuckDB = append([]string{"unprotected", "unflushable_rows", "missing_schema_version"}, filterFindings...)
	byMaintenance []string
	// The extension writes the files of these commands, with DuckDB's Bloom filters and its own bounds.
	throughTheExtension = []string{"bloom_filter", "narrow_statistics"}
	byAnImport          = []string{"external_files"}
)

// distrustBounds is what a plain DuckDB needs to read the past, to which the extension applies today's bounds and their type.
const distrustBounds = "SET disabled_optimizers = 'statistics_propagation'"

// verify holds the lake against the model: every retained snapshot's rows, row ids and filters, the feed, and a deep check.
func (l *life) verify(mayFind []string) {
	l.check(mayFind)
	l.verifyHistory()
}

func (l *life) verifyHistory() {
	l.verifyTags()
	asked := false
	for _, snapshot := range slices.Backward(l.retained()) {
		if snapshot != l.latestID() {
			l.plain().Exec(distrustBounds)
		}
		l.verifyGivenUp(snapshot)
		for _, name := range l.snapshots[snapshot].names() {
			t := l.snapshots[snapshot].tables[name]
			l.verifyRows(t, snapshot)
			missed := l.verifyFilters(t, snapshot)
			// lakectl's own query must be right even where a plain DuckDB's is not.
			if len(missed) > 0 && !asked {
				l.verifyQuery(t, snapshot, missed[0])
				asked = true
			}
		}
	}
	l.plain().Exec("RESET disabled_optimizers")
	if t := l.drawTable(l.latest()); t != nil {
		l.verifyFeed(t)
	}
}

func (l *life) verifyTags() {
	for name, snapshot := range l.tags {
		if _, kept := l.snapshots[snapshot]; !kept {
			l.Fatalf("snapshot %d expired in spite of its tag %s", snapshot, name)
		}
	}
}

// verifyPresent is enough after a plain DuckDB's turn, whose rows the model has just read. The rest follows with the next command.
func (l *life) verifyPresent(mayFind []string) {
	l.check(mayFind)
	for _, name := range l.latest().names() {
		t := l.latest().tables[name]
		if missed := l.verifyFilters(t, l.latestID()); len(missed) > 0 {
			l.verifyQuery(t, l.latestID(), missed[0])
		}
	}
}

func (l *life) check(mayFind []string) {
	result := l.lakectl("check", "--deep", "--json")
	var report check.Report
	if err := json.Unmarshal([]byte(result.out), &report); err != nil || !report.Deep {
		l.Fatalf("check failed: %s", result)
	}
	found := map[finding]bool{}
	for _, f := range report.Findings {
		keys := l.keysOf(f)
		known := slices.ContainsFunc(keys, func(key finding) bool { return l.findings[key] || found[key] })
		if !known && !slices.Contains(mayFind, f.Code) {
			l.Fatalf("check has a new finding: %+v", f)
		}
		if !known {
			l.done.add("finding " + f.Code)
		}
		for _, key := range keys {
			found[key] = true
		}
	}
	l.findings = found
}

// finding goes by the table's id, and so outlasts a rename.
type finding struct {
	code  string
	table int64
}

// keysOf has one for each table that has had the name.
func (l *life) keysOf(f check.Finding) (keys []finding) {
	for _, s := range l.snapshots {
		for _, t := range s.tables {
			if catalog.DisplayName("main", t.name) == f.Table {
				keys = append(keys, finding{f.Code, t.id})
			}
		}
	}
	if keys == nil {
		return []finding{{code: f.Code}}
	}
	return keys
}

// suspect reports whether check has said that filters on a table may miss rows.
func (l *life) suspect(t *table) bool {
	return slices.ContainsFunc(filterFindings, func(code string) bool { return l.findings[finding{code, t.id}] })
}

func (l *life) verifyRows(t *table, snapshot int64) {
	rows, err := l.readRows(at(t.name, snapshot))
	l.must(err)
	if !maps.Equal(rows, t.rows) {
		l.Fatalf("%s has changed:\n got %q\nwant %q", at(t.name, snapshot), rows, t.rows)
	}
}

// verifyFilters returns the probes on which a plain DuckDB goes wrong. check must have said that it would.
// The past gets one of its probes at a time, since each costs as much as a scan. The present's count comes from the catalog.
func (l *life) verifyFilters(t *table, snapshot int64) (missed []probe) {
	from, probes := at(t.name, snapshot), t.probes
	queries := []string{"(SELECT count(*) FROM " + from + ")"}
	if snapshot != l.latestID() {
		l.serial++
		probes, queries = probes[l.serial%len(probes):][:1], []string{fmt.Sprint(len(t.rows))}
	}
	for _, p := range probes {
		queries = append(queries, "(SELECT list(rowid ORDER BY rowid) FROM "+from+" WHERE "+p.condition+")")
	}
	answers, err := l.plain().TryRows("SELECT " + strings.Join(queries, ", "))
	if err != nil {
		l.Fatalf("filters on %s fail: %v\n%v", from, err, probes)
	}
	if answers[0][0] != fmt.Sprint(len(t.rows)) {
		l.Fatalf("%s counts %s rows, and has %d", from, answers[0][0], len(t.rows))
	}
	for i, p := range probes {
		if got := answers[0][i+1]; got != p.want {
			if !l.suspect(t) && !missedByDuckDB.MatchString(p.condition) {
				l.Fatalf("%s WHERE %s finds the rows %s, a full scan %s, and check finds only %v",
					from, p.condition, got, p.want, l.findings)
			}
			missed = append(missed, p)
		}
	}
	return missed
}

// missedByDuckDB are filters that a plain DuckDB gets wrong on any lake, so that check has nothing to tell.
var missedByDuckDB = regexp.MustCompile(`\{[A-Z_]+\}|'-0\.0'|e[+-]\d+' AS FLOAT|AS INTERVAL|AS TIME WITH`)

func (l *life) verifyQuery(t *table, snapshot int64, p probe) {
	// Only reading the whole file shows that its bounds are wrong, which is the deep check's work.
	if l.findings[finding{"wrong_statistics", t.id}] {
		return
	}
	query := "SELECT coalesce(list(rowid ORDER BY rowid)::VARCHAR, 'NULL') AS found FROM " + ident(t.name) + " WHERE " + p.condition
	args := []string{"query", query, "--format", "csv"}
	if snapshot != l.latestID() {
		args = append(args, "--at", fmt.Sprint(snapshot))
	}
	if got := l.parseCSV(l.mustRun(args...).out)[0]["found"]; got != p.want {
		l.Fatalf("lakectl finds the rows %s, and a full scan %s", got, p.want)
	}
	l.done.add("filters that only lakectl gets right")
}

func (l *life) parseCSV(text string) (rows []map[string]string) {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	l.must(err)
	for _, record := range records[min(1, len(records)):] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// verifyFeed plays the table's feed over its latest unbroken run of snapshots, and must arrive at each one's rows.
func (l *life) verifyFeed(t *table) {
	last := l.latestID()
	first := last
	for l.snapshots[first-1].byID(t.id) != nil && l.snapshots[first-1].byID(t.id).name == t.name {
		first--
	}
	if first == last {
		return
	}
	feed := l.parseCSV(l.mustRun("changes", ident(t.name), "--from", fmt.Sprint(first), "--format", "csv").out)
	for snapshot := first + 1; snapshot <= last; snapshot++ {
		before, after := l.snapshots[snapshot-1].byID(t.id), l.snapshots[snapshot].byID(t.id)
		went, came := map[string]bool{}, map[string]bool{}
		for _, change := range feed {
			side, rows := came, after.rows
			if change["change_type"] == "delete" || change["change_type"] == "update_preimage" {
				side, rows = went, before.rows
			}
			if number(change["snapshot_id"]) != snapshot {
				continue
			}
			id, _, _ := strings.Cut(rows[change["rowid"]], "\x1f")
			if side[change["rowid"]] || strings.TrimRight(id, "0.") != strings.TrimRight("="+change["id"], "0.") {
				l.Fatalf("the feed has %v twice, or the table has no such row: %q", change, id)
			}
			side[change["rowid"]] = true
		}
		sameColumns := slices.Equal(before.columns, after.columns)
		for _, id := range slices.Concat(slices.Collect(maps.Keys(before.rows)), slices.Collect(maps.Keys(after.rows))) {
			was, had := before.rows[id]
			is, has := after.rows[id]
			differs := had != has || (sameColumns && was != is)
			told := went[id] == had && came[id] == has
			if (differs || went[id] || came[id]) && !told {
				l.Fatalf("at snapshot %d the row %s of %s went from %q to %q, and the feed has %v", snapshot, id, t.name, was, is, feed)
			}
		}
	}
}

// expectTables holds the newest snapshot against what a command had to leave: want by name, with nil for
// a table that is to be gone. Every other table must be as it was before, with its row ids.
func (l *life) expectTables(before state, want map[string]*[]string) {
	now := l.latest()
	for _, name := range slices.Concat(before.names(), now.names(), slices.Sorted(maps.Keys(want))) {
		contents, named := want[name]
		got, old := now.tables[name], before.tables[name]
		switch {
		case !named && (got == nil || old == nil || !maps.Equal(got.rows, old.rows)):
			l.Fatalf("the table %s was not to be touched:\n got %+v\nwant %+v", name, got, old)
		case named && (contents == nil) != (got == nil):
			l.Fatalf("the table %s is %+v, and should be %q", name, got, contents)
		case named && got != nil && !slices.Equal(got.contents(), *contents):
			l.Fatalf("the table %s has other rows:\n got %q\nwant %q", name, got.contents(), *contents)
		}
	}
}
