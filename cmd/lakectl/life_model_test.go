package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/laketest"
)

type column struct{ name, sqlType string }

// table is what a table holds at one snapshot. It is never changed.
type table struct {
	id           int64
	name         string
	columns      []column
	partitioning string
	// rows are by row id, each its values as text.
	rows   map[string]string
	probes []probe
}

// probe is a filter, and the row ids that it must find.
type probe struct{ condition, want string }

// state is the lake at one snapshot.
type state struct {
	tables map[string]*table
	// views has each one's ids.
	views map[string]string
	// givenUp names the tables that have given the snapshot up for their own retention. They are not among the tables.
	givenUp []string
}

// life is a lake, the plain DuckDB that writes to it and judges it, and the model of it.
type life struct {
	trial
	done   *tally
	faults bool

	place     laketest.Place
	encrypted bool
	judge     *laketest.DuckDB
	attached  bool
	format    string
	// spell is set while the lake has format 1.1.
	spell *laketest.Spell

	snapshots map[int64]state
	nextID    int
	serial    int
	tags      map[string]int64
	// findings are those of the last check.
	findings map[finding]bool
	copies
}

const meta = "__ducklake_metadata_lake."

func newLife(h trial, done *tally, faults bool) *life {
	l := &life{trial: h, done: done, faults: faults, snapshots: map[int64]state{}, tags: map[string]int64{}}
	l.place = laketest.NewPlace(h, l.drawCatalog())
	if faults && l.oneIn(16) {
		l.place = l.place.OnS3(h)
	}
	l.encrypted = l.oneIn(8)
	l.format = l.drawFormat()
	l.Logf("format %s in a %s catalog, data in %s, encrypted: %v", l.format, l.place.Kind, l.place.DataPath, l.encrypted)
	create := []string{"init", "--no-config", "--data-path", l.place.DataPath}
	if l.encrypted {
		create = append(create, "--encrypted")
	}
	l.mustRun(create...)
	l.snapshots[0] = state{}
	l.createTable()
	return l
}

func (l *life) drawCatalog() string {
	kinds := slices.Repeat([]string{laketest.KindDuckDB}, 7)
	return oneOf(l, append(kinds, laketest.KindSQLite, laketest.KindSQLite, laketest.KindPostgres)...)
}

func (l *life) onS3() bool { return strings.HasPrefix(l.place.DataPath, "s3://") }

// path is a new name in the scratch folder.
func (l *life) path(name string) string {
	l.serial++
	return fmt.Sprintf("%s/%d-%s", l.place.Dir, l.serial, name)
}

// plain returns the plain DuckDB with the lake attached. It stays attached while lakectl works, where the catalog allows that.
func (l *life) plain() *laketest.DuckDB {
	if l.judge == nil {
		l.judge = laketest.Plain(l.trial, "ducklake")
	}
	if l.attached {
		return l.judge
	}
	l.toFormat10()
	target, options := l.place.Catalog, ""
	switch l.place.Kind {
	case laketest.KindSQLite:
		l.judge.Load("sqlite_scanner")
		options = " (META_BUSY_TIMEOUT 10000)"
	case laketest.KindPostgres:
		l.judge.Load("postgres_scanner")
		target = "postgres:" + target
	}
	if l.encrypted || l.onS3() {
		l.judge.Load("httpfs")
	}
	l.judge.Exec("ATTACH " + laketest.Quote("ducklake:"+target) + " AS lake" + options + "; USE lake")
	l.attached = true
	return l.judge
}

func (l *life) detach() {
	if l.attached {
		l.judge.Exec("USE memory; DETACH lake")
	}
	l.attached = false
}

func (l *life) latestID() int64 { return slices.Max(l.retained()) }

func (l *life) latest() state { return l.snapshots[l.latestID()] }

func (l *life) retained() []int64 { return slices.Sorted(maps.Keys(l.snapshots)) }

func (s state) names() []string { return slices.Sorted(maps.Keys(s.tables)) }

func (s state) byID(id int64) *table {
	for _, t := range s.tables {
		if t.id == id {
			return t
		}
	}
	return nil
}

// drawTable mostly takes the same table, so that things happen to it one after another. It is nil if there is none.
func (l *life) drawTable(s state) *table {
	tables := slices.SortedFunc(maps.Values(s.tables), func(a, b *table) int { return int(b.id - a.id) })
	if len(tables) == 0 {
		return nil
	}
	return oneOf(l, append(tables[:1:1], tables...)...)
}

// contents is a table's rows without their ids.
func (t *table) contents() []string { return slices.Sorted(maps.Values(t.rows)) }

func at(name string, snapshot int64) string {
	return fmt.Sprintf("lake.main.%s AT (VERSION => %d)", ident(name), snapshot)
}

// A value starts with =, which tells the text NULL from no value.
const asText = "'=' || COLUMNS(*)::VARCHAR"

func (l *life) readRows(from string) (map[string]string, error) {
	all, err := l.plain().TryRows("SELECT rowid, " + asText + " FROM " + from)
	rows := map[string]string{}
	for _, row := range all {
		if _, twice := rows[row[0]]; twice {
			return nil, fmt.Errorf("%s has the row id %s twice", from, row[0])
		}
		rows[row[0]] = strings.Join(row[1:], "\x1f")
	}
	return rows, err
}

func (l *life) readContents(from string) (contents []string) {
	for _, row := range l.plain().Rows("SELECT " + asText + " FROM " + from) {
		contents = append(contents, strings.Join(row, "\x1f"))
	}
	slices.Sort(contents)
	return contents
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // DuckDB's own text for an integer
	return n
}

// observe reads a snapshot by full scans. It takes over from before each table that has not changed.
func (l *life) observe(snapshot int64, before state) (state, error) {
	s := state{tables: map[string]*table{}, views: map[string]string{}}
	visible := func(alias string) string {
		return fmt.Sprintf("%[1]s.begin_snapshot <= %[2]d AND coalesce(%[1]s.end_snapshot > %[2]d, true)", alias, snapshot)
	}
	l.plain().Exec(distrustBounds)
	defer func() { _ = l.plain().Try("RESET disabled_optimizers") }() // fails only in a history that is over
	objects := l.plain().Rows(`SELECT table_id, table_name, (SELECT list((transform, column_name) ORDER BY partition_key_index)
			FROM ` + meta + `ducklake_partition_info p JOIN ` + meta + `ducklake_partition_column USING (partition_id, table_id)
			JOIN ` + meta + `ducklake_column c USING (table_id, column_id)
			WHERE table_id = t.table_id AND ` + visible("p") + ` AND ` + visible("c") + `)
		FROM ` + meta + `ducklake_table t WHERE ` + visible("t") + `
		UNION ALL SELECT NULL, view_name, NULL FROM ` + meta + `ducklake_view v WHERE ` + visible("v"))
	for _, object := range objects {
		if object[0] == "NULL" {
			s.views[object[1]] = l.readView(object[1], snapshot)
			continue
		}
		t := &table{id: number(object[0]), name: object[1], partitioning: object[2]}
		if err := l.fill(t, snapshot, before.byID(t.id)); err != nil {
			return s, err
		}
		s.tables[t.name] = t
	}
	return s, nil
}

// readView gives "broken" for a view whose table or column is gone.
func (l *life) readView(name string, snapshot int64) string {
	rows, err := l.plain().TryRows("SELECT list(id ORDER BY id) FROM " + at(name, snapshot))
	if err != nil {
		return "broken"
	}
	return rows[0][0]
}

func (l *life) fill(t *table, snapshot int64, before *table) (err error) {
	from := at(t.name, snapshot)
	if t.rows, err = l.readRows(from); err != nil {
		return err
	}
	for _, row := range l.plain().Rows("DESCRIBE FROM " + from) {
		t.columns = append(t.columns, column{row[0], row[1]})
	}
	if before != nil && slices.Equal(before.columns, t.columns) && maps.Equal(before.rows, t.rows) {
		t.probes = before.probes
		return nil
	}
	t.probes = l.probesOf(t, from, int(snapshot))
	return nil
}

// probesOf makes filters from the table's own values, and has an ordinary table say what they find.
func (l *life) probesOf(t *table, from string, turn int) []probe {
	contents := t.contents()
	conditions := []string{"id IS NULL"}
	for i, c := range t.columns {
		if len(contents) == 0 || slices.Contains([]string{"VARIANT", "GEOMETRY", "JSON"}, c.sqlType) {
			continue
		}
		name := ident(c.name)
		compare := func(operator string, row int) string {
			text, isValue := strings.CutPrefix(strings.Split(contents[row%len(contents)], "\x1f")[i], "=")
			if !isValue {
				return name + " IS NULL"
			}
			return fmt.Sprintf("%s %s CAST(%s AS %s)", name, operator, laketest.Quote(text), c.sqlType)
		}
		second := compare([]string{">", "<=", "="}[turn%3], turn+len(contents)/2)
		if c.sqlType == "DOUBLE" && turn%2 == 0 {
			second = name + " > 1.5::DOUBLE" // which lies between the values of a column that was promoted
		}
		if c.name == "id" {
			conditions, second = nil, compare("=", turn+len(contents)/2)
		}
		conditions = append(conditions, compare("=", turn), second)
	}
	var found []string
	for _, condition := range conditions {
		found = append(found, "list(_row ORDER BY _row) FILTER ("+condition+")")
	}
	l.plain().Exec("CREATE OR REPLACE TABLE memory.probed AS SELECT rowid AS _row, * FROM " + from)
	answers := l.plain().Rows("SELECT " + strings.Join(found, ", ") + " FROM memory.probed")[0]
	probes := make([]probe, len(conditions))
	for i, condition := range conditions {
		probes[i] = probe{condition, answers[i]}
	}
	return probes
}

// catchUp brings the model to the lake's list of snapshots, and returns those that are new.
// It forgets the expired, and reads the new ones with learn.
func (l *life) catchUp(learn func(snapshot int64, before state) state) (added []int64) {
	var ids []int64
	for _, row := range l.plain().Rows("SELECT snapshot_id FROM " + meta + "ducklake_snapshot ORDER BY 1") {
		ids = append(ids, number(row[0]))
	}
	before := l.latest()
	for _, id := range ids {
		if _, known := l.snapshots[id]; !known {
			before = learn(id, before)
			l.snapshots[id], added = before, append(added, id)
		}
	}
	maps.DeleteFunc(l.snapshots, func(id int64, _ state) bool { return !slices.Contains(ids, id) })
	return added
}

// unchanged is how the model learns of a snapshot that must show what the one before it does.
func unchanged(_ int64, before state) state { return before }

// observed is how it learns of one that lakectl made with new rows, which the caller then holds against what it expects.
func (l *life) observed(snapshot int64, before state) state {
	s, err := l.observe(snapshot, before)
	l.must(err)
	return s
}

// scratch copies a table to an ordinary one, runs SQL with @ for that, and returns its contents.
func (l *life) scratch(t *table, sql string) ([]string, error) {
	l.plain().Exec("CREATE OR REPLACE TABLE memory.model AS FROM lake.main." + ident(t.name))
	if err := l.plain().Try(strings.ReplaceAll(sql, "@", "memory.model")); err != nil {
		return nil, err
	}
	return l.readContents("memory.model"), nil
}
