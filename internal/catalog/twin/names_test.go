package twin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// addMacro writes a macro's rows, for which ducklakepy has no function. Each parameter is SQL for the last four values of its row.
func addMacro(db *laketest.DuckDB, id, schema, name, kind, sql string, parameters ...string) {
	db.Exec("INSERT INTO ducklake_macro SELECT schema_id, " + id + ", '" + name + "', 0, NULL FROM ducklake_schema " +
		"WHERE schema_name = '" + schema + "'")
	db.Exec("INSERT INTO ducklake_macro_impl VALUES (" + id + ", 0, 'duckdb', " + laketest.Quote(sql) + ", '" + kind + "')")
	for _, parameter := range parameters {
		db.Exec("INSERT INTO ducklake_macro_parameters VALUES (" + id + ", 0, 0, " + parameter + ")")
	}
}

func TestNestedSchemas(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		for schema in [("a",), ("a", "b"), ("a", "b", "c"), ("a.b",), ("a", "it's")]:
			lake.create_namespace(schema)
			create((*schema, "t"), s="varchar")
			append((*schema, "t"), s=["/".join(schema)], inline=True)
		lake.create_view("main.v", "SELECT * FROM {DUCKLAKE_CATALOG}.a.b.c.t")
		lake.create_view("a.b.own", "SELECT s || '!' FROM t")`)
	db := laketest.Catalog(t, py.Place)
	addMacro(db, "100", "c", "f", "scalar", "(SELECT s || x FROM a.b.t)", "'x', 'unknown', 'NULL', 'unknown'")
	db.Exec("UPDATE ducklake_macro SET begin_snapshot = (SELECT max(snapshot_id) FROM ducklake_snapshot)")
	db.Close()
	l := open(t, py.Place)
	l.expect(`SELECT * FROM a.t, A.b.t, lake.a.b.c.t, "a.b".t, a . "it's".t`, "a|a/b|a/b/c|a.b|a/it's")
	l.expect("SELECT a.b.t.s, 'a.b.t', a.b.x FROM a.b.t, (SELECT {x: 1} AS b) a", "a/b|a.b.t|1")
	l.expect("SELECT *, a.b.c.f('?') FROM v, a.b.own", "a/b/c|a/b!|a/b?")
	l.expect("FROM query_table('a.b.t'), query('FROM a.b.c.t')", "a/b|a/b/c")
	l.expect("USE a.b.c; FROM t", "a/b/c")
	l.expect("SHOW TABLES FROM lake.a.b", "own; t")
	l.expect("SELECT table_schema FROM information_schema.tables WHERE table_name = 't' ORDER BY 1",
		`"a"."b"; "a"."b"."c"; "a"."it's"; a; a.b`)
	l.expect("SELECT len(changes.schemas_created), len(changes.tables_created) FROM snapshots() WHERE snapshot_id IN (4, 5)",
		"1|NULL; NULL|1")
	l.expectRefusal("FROM a.b.nope", "nope")
}

func TestOnlyTheTablesThatAreNeededAreCopied(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		for name in ["main.tx", "main.was", "main.gone", "main.other"]:
			create(name, s="varchar"); append(name, s=[name[5:] + "1"]); append(name, s=[name[5:] + "2"], inline=True)
		table("main.was").rename("renamed"); lake.drop_table("main.gone")
		lake.create_view("main.v1", "FROM tx"); lake.create_view("main.v2", "FROM V1")`)
	db := laketest.Catalog(t, py.Place)
	addMacro(db, "100", "main", "of_view", "table", "FROM v2")
	addMacro(db, "101", "main", "by_name", "table", "FROM query_table(n)", "'n', 'unknown', 'NULL', 'unknown'")
	db.Close()
	var trace []string
	opened, err := ducklake.Open(t.Context(), py.Place.Catalog, ducklake.Options{Trace: func(sql string) { trace = append(trace, sql) }})
	must(t, err)
	defer opened.Close()
	l := lake{opened, t}

	l.expect("SELECT s FROM of_view() ORDER BY s", "tx1; tx2")
	copies := slices.DeleteFunc(trace, func(sql string) bool { return !strings.Contains(sql, "FROM \"ducklake_inlined_data_") })
	if len(copies) != 1 {
		t.Errorf("the inlined rows of one table are needed, and these were copied: %q", copies)
	}
	l.expect("SELECT count(*) FROM v2", "2")
	l.expect("SELECT count(*) FROM query_table('t' || 'x')", "2")
	l.expect("SELECT s FROM by_name('t' || 'x') ORDER BY s", "tx1; tx2")
	l.expect("SELECT s FROM table_changes('TX', 1, 3) ORDER BY s", "tx1; tx2")
	l.expect("SELECT count(*) FROM ducklake_list_files('lake', 't' || 'x')", "1")
	l.expect("SELECT s FROM (FROM was AT (VERSION => 12) UNION FROM gone AT (VERSION => 12)) ORDER BY s", "gone1; gone2; was1; was2")
	l.expect("SHOW TABLES", "other; renamed; tx; v1; v2")
	// Nothing in the text tells that this call reads a table.
	l.expectRefusal("SELECT * FROM range(1), histogram('t' || 'x', s)", "does not name")
}
