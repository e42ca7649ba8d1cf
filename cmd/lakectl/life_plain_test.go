package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/laketest"
)

// plainActions are what a plain DuckDB does to the lake.
var plainActions = []action{
	{"plain insert", 26, changing("insert")},
	{"plain delete", 10, changing("delete")},
	{"plain update", 6, changing("update")},
	{"plain partitioning", 14, altering(func(l *life, t *table) string {
		if t.partitioning != "NULL" && l.oneIn(4) {
			return "RESET PARTITIONED BY"
		}
		return "SET PARTITIONED BY (" + l.drawPartitioning(t) + ")"
	})},
	{"plain sort order", 3, altering(func(l *life, t *table) string {
		return "SET SORTED BY (" + ident(oneOf(l, t.columns...).name) + oneOf(l, " ASC", " DESC NULLS FIRST") + ")"
	})},
	{"plain promotion", 8, altering(func(l *life, t *table) string {
		c := oneOf(l, t.columns...)
		if wider := typeOf(c.sqlType).wider; len(wider) > 0 {
			return "ALTER " + ident(c.name) + " TYPE " + oneOf(l, wider...)
		}
		return ""
	})},
	{"plain change of columns", 7, altering((*life).drawColumnChange)},
	{"plain rename", 2, altering(func(l *life, _ *table) string { return "RENAME TO " + ident(oneOf(l, tableNames...)) })},
	{"plain new table", 2, (*life).createTable},
	{"plain drop", 4, func(l *life) bool {
		t := l.drawTable(l.latest())
		return t != nil && l.write("DROP TABLE "+ident(t.name)) && l.createTable()
	}},
	{"plain views", 5, (*life).changeViews},
	{"plain CHECKPOINT", 5, (*life).plainCheckpoint},
	{"a file without field ids", 3, (*life).writeWithoutFieldIDs},
}

// write runs a statement in the plain DuckDB, which may refuse it, and has the model take in the result.
func (l *life) write(sql string) bool {
	l.Logf("plain: %s", sql)
	err := l.plain().Try(sql)
	if err != nil {
		l.Logf("  refused: %v", err)
		l.judge.Close() // an internal error may have invalidated it
		l.judge, l.attached = nil, false
		// It then leaves a SQLite file open for good, and this process would misread what a child does to it.
		if l.place.Kind == laketest.KindSQLite && strings.Contains(err.Error(), "INTERNAL Error") {
			l.faults = false
		}
	}
	if l.inlinesNegativeZero() {
		l.done.add("histories given up, as a plain DuckDB may drop the sign of an inlined zero")
		l.r.Skip("its next checkpoint of the catalog file would change the past")
	}
	if strings.Contains(sql, " TYPE ") {
		l.detach() // it has cached bounds of the old type
	}
	l.catchUp(l.adopted)
	return err == nil
}

func (l *life) inlinesNegativeZero() bool {
	if l.place.Kind != laketest.KindDuckDB {
		return false
	}
	inlined := l.plain().Rows("SELECT table_name FROM __ducklake_metadata_lake.ducklake_inlined_data_tables")
	return slices.ContainsFunc(inlined, func(row []string) bool {
		return l.judge.Text("SELECT 1 FROM __ducklake_metadata_lake."+row[0]+` r WHERE regexp_matches(r::VARCHAR, '-0\.0\b')`) != ""
	})
}

// adopted ends a history in which the extension cannot read what it has itself just written.
func (l *life) adopted(snapshot int64, before state) state {
	s, err := l.observe(snapshot, before)
	if err != nil {
		l.done.add("histories given up, as a plain DuckDB broke its own table")
		l.r.Skip(err)
	}
	return s
}

func changing(kind string) func(*life) bool {
	return func(l *life) bool {
		t := l.drawTable(l.latest())
		return t != nil && l.write(strings.ReplaceAll(l.drawChange(t, kind), "@", ident(t.name)))
	}
}

func altering(draw func(*life, *table) string) func(*life) bool {
	return func(l *life) bool {
		t := l.drawTable(l.latest())
		if t == nil {
			return false
		}
		change := draw(l, t)
		return change != "" && l.write("ALTER TABLE "+ident(t.name)+" "+change)
	}
}

func (l *life) drawColumnChange(t *table) string {
	old, name := t.columns[len(t.columns)-1], oneOf(l, columnNames...)
	switch choice := l.below(4); {
	case old.name != "id" && choice == 0:
		return "DROP COLUMN " + ident(old.name)
	case strings.HasPrefix(old.sqlType, "STRUCT"):
		return oneOf(l, "ADD COLUMN "+ident(old.name)+".more INTEGER", "DROP COLUMN "+ident(old.name)+".a")
	case hasColumn(t.columns, name):
		return ""
	case old.name != "id" && choice == 1:
		return "RENAME " + ident(old.name) + " TO " + ident(name)
	}
	return "ADD COLUMN " + ident(name) + " " + oneOf(l, "INTEGER DEFAULT 7", "VARCHAR DEFAULT 'it''s'", "DOUBLE", "INTEGER[]")
}

func (l *life) createTable() bool {
	name, columns := oneOf(l, tableNames...), l.drawColumns()
	var definitions []string
	for _, c := range columns {
		definitions = append(definitions, ident(c.name)+" "+c.sqlType)
	}
	create := "CREATE TABLE " + ident(name) + " (" + strings.Join(definitions, ", ") + ")"
	if l.oneIn(3) {
		keys := l.drawPartitioning(&table{columns: columns})
		create = "BEGIN; " + create + "; ALTER TABLE " + ident(name) + " SET PARTITIONED BY (" + keys + "); COMMIT"
	}
	return l.latest().tables[name] == nil && l.write(create) && l.write("INSERT INTO "+ident(name)+" "+l.drawRows(columns, false))
}

// changeViews makes a view that reads another, replaces the one that is read, or drops both.
func (l *life) changeViews() bool {
	t := l.drawTable(l.latest())
	if t == nil {
		return false
	}
	base := fmt.Sprintf("CREATE OR REPLACE VIEW base AS SELECT id FROM %s WHERE id %% 3 = %d", ident(t.name), l.below(3))
	if len(l.latest().views) > 0 {
		return l.write("BEGIN; DROP VIEW IF EXISTS report; DROP VIEW IF EXISTS base; COMMIT")
	}
	return l.write("BEGIN; "+base+"; CREATE VIEW report AS FROM base; COMMIT") && (l.oneIn(3) || l.write(base))
}

// plainCheckpoint runs the extension's own maintenance, with the lake's options set to keep nothing. It may change
// row ids and values, which the model then takes over. It must spare what is tagged, held or another's.
func (l *life) plainCheckpoint() bool {
	if l.oneIn(2) {
		l.mustRun("options", "set", "expire_older_than", "0s")
		l.mustRun("options", "set", "delete_older_than", "0s")
	}
	l.detach() // a client reads the options when it attaches
	l.write("CHECKPOINT")
	var before state
	for _, snapshot := range l.retained() {
		before = l.adopted(snapshot, before)
		for name, was := range l.snapshots[snapshot].tables {
			if is := before.tables[name]; is == nil || len(is.rows) != len(was.rows) {
				l.done.add("histories given up, as a plain CHECKPOINT changed the rows")
				l.r.Skip("CHECKPOINT changed the rows of ", at(name, snapshot))
			}
		}
		l.snapshots[snapshot] = before
	}
	l.verifyTags()
	return true
}

// newestFile is that of the last commit, if that wrote one to the local disk for a table of flat columns.
func (l *life) newestFile(t *table) string {
	nested := slices.ContainsFunc(t.columns, func(c column) bool { return strings.ContainsAny(c.sqlType, "[( ") })
	files := l.plain().Rows(fmt.Sprintf("SELECT data_file FROM ducklake_list_files('lake', %s) WHERE parse_filename(data_file) IN "+
		"(SELECT parse_filename(path) FROM %sducklake_data_file WHERE begin_snapshot = %d)", laketest.Quote(t.name), meta, l.latestID()))
	if len(files) == 0 || nested || l.encrypted || l.onS3() {
		return ""
	}
	return files[0][0]
}

// writeWithoutFieldIDs adds a file as some other writers do, which the extension reads by the order of its columns.
func (l *life) writeWithoutFieldIDs() bool {
	t := l.drawTable(l.latest())
	if t == nil || !l.write("INSERT INTO "+ident(t.name)+" "+l.drawRows(t.columns, false)) {
		return false
	}
	file := l.newestFile(t)
	if file == "" {
		return true
	}
	l.Logf("without field ids: %s", file)
	l.plain().Exec(fmt.Sprintf("COPY (FROM read_parquet(%[1]s, hive_partitioning = false)) TO %[1]s", laketest.Quote(file)))
	content, err := os.ReadFile(file)
	l.must(err)
	l.plain().Exec(fmt.Sprintf("UPDATE %sducklake_data_file SET file_size_bytes = %d, footer_size = %d WHERE ends_with(%s, path)",
		meta, len(content), binary.LittleEndian.Uint32(content[len(content)-8:]), laketest.Quote(file)))
	l.judge.Close() // it has cached the file
	l.judge, l.attached = nil, false
	l.snapshots[l.latestID()] = l.adopted(l.latestID(), state{})
	return true
}
