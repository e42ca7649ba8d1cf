package migrate_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestDuckDBDatabase(t *testing.T) {
	t.Parallel()
	l, dir := newLake(t), t.TempDir()
	source := migrate.DuckDB{Files: []string{dir + "/shop.duckdb"}}
	write := func(statements string) {
		db := laketest.Plain(t)
		db.Exec("ATTACH " + laketest.Quote(source.Files[0]) + " AS shop; USE shop; " + statements)
		db.Close()
	}
	write(`CREATE SCHEMA sales; CREATE SCHEMA empty; CREATE TYPE mood AS ENUM ('sad', 'it''s, (ok)'); CREATE SEQUENCE ids;
		CREATE TABLE sales.orders (id INT PRIMARY KEY DEFAULT nextval('ids'), m mood, v FLOAT[2], big HUGEINT, twice INT AS (id * 2),
			s STRUCT("a b" MAP(VARCHAR, mood[]), d DECIMAL(9, 2)), gift BOOLEAN NOT NULL DEFAULT false,
			seen TIMESTAMP DEFAULT now(), wait INTERVAL DEFAULT '1 day');
		INSERT INTO sales.orders (m, v, big, s, seen)
			VALUES ('it''s, (ok)', [1, 2], 12345678901234567890123, {'a b': MAP {'k': ['sad']}, d: 1.5}, '2024-01-01');
		COMMENT ON TABLE sales.orders IS 'all orders';
		CREATE TABLE every AS SELECT * EXCLUDE (hugeint, uhugeint, "interval", time_tz, "union") FROM test_all_types();
		CREATE TABLE mixed (u UNION(a INT, b TEXT)); CREATE TABLE fine AS SELECT {l: [INTERVAL 1 MICROSECOND]} AS i;
		CREATE MACRO sales.plus(a, b := 5) AS a + b; CREATE MACRO firsts(n) AS TABLE FROM range(n);
		CREATE VIEW z AS SELECT sales.plus(id) AS n FROM sales.orders;
		CREATE VIEW a AS FROM z; COMMENT ON VIEW a IS 'on z';
		CREATE VIEW broken AS FROM mixed`)
	before := fingerprint(t, dir)
	outcome := func(options migrate.Options) (string, *migrate.Report) {
		m, err := l.try(source, options)
		if !errors.Is(err, ducklake.ErrPartial) {
			t.Fatal(err)
		}
		var lines []string
		for _, report := range m.Tables {
			if report.Status != migrate.UpToDate {
				lines = append(lines, fmt.Sprint(report.Name, " ", report.Status, " ", report.Verified, " ", report.Error))
			}
		}
		return strings.Join(lines, "\n"), m
	}
	first, m := outcome(migrate.Options{Verify: migrate.VerifyRows})
	for _, want := range []string{
		"sales.orders imported rows", "main.every imported rows", "main.mixed failed not_verified column u has type UNION",
		"finer than a millisecond", "main.broken failed",
	} {
		expectNote(t, []string{first}, want)
	}
	for _, want := range []string{
		"PRIMARY KEY(id) is dropped", `generated column "twice"`, `"v" of type FLOAT[2] becomes FLOAT[]`, `"id" loses its default`,
	} {
		expectNote(t, m.Tables[3].Notes, want)
	}
	second, _ := outcome(migrate.Options{})
	if strings.Contains(second, "imported") || strings.Contains(second, "caught_up") || fingerprint(t, dir) != before {
		t.Errorf("the source changed, or the second run says:\n%s", second)
	}
	write("INSERT INTO sales.orders (gift) VALUES (true)")
	outcome(migrate.Options{Finish: true})
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("FROM sales.orders WHERE id = 1",
			"1|it's, (ok)|[1.0, 2.0]|12345678901234567890123|2|{'a b': {k=[sad]}, 'd': 1.50}|false|2024-01-01 00:00:00|1 day")
		db.Expect("FROM a, firsts(1) ORDER BY n", "6|0; 7|0")
		db.Expect(`SELECT comment FROM duckdb_views() WHERE view_name = 'a'
			UNION ALL SELECT comment FROM duckdb_tables() WHERE table_name = 'orders'`, "on z; all orders")
		db.Exec("CREATE TABLE empty.t (i INT); INSERT INTO sales.orders (id) VALUES (3)")
		db.Expect("SELECT gift, seen > '2025-01-01', wait FROM sales.orders WHERE id = 3", "false|true|1 day")
	})
}

func writeDatabase(t *testing.T, path, statements string) migrate.DuckDB {
	db := laketest.Plain(t)
	defer db.Close()
	db.Exec("ATTACH " + laketest.Quote(path) + " AS shop; USE shop; " + statements)
	return migrate.DuckDB{Files: []string{path}}
}

func TestADatabaseIsKnownByItsPath(t *testing.T) {
	t.Parallel()
	l, moved := newLake(t), migrate.DuckDB{Files: []string{t.TempDir() + "/shop.duckdb"}}
	north := writeDatabase(t, t.TempDir()+"/shop.duckdb", "CREATE TABLE t AS "+ids(0, 2))
	south := writeDatabase(t, t.TempDir()+"/shop.duckdb", "CREATE TABLE t AS "+ids(5, 6))
	l.bring(north, migrate.Options{})
	l.refuses(south, migrate.Options{}, "came from another database")
	must(t, os.Rename(north.Files[0], moved.Files[0]))
	l.refuses(south, migrate.Options{}, "came from another database")
	l.bring(moved, migrate.Options{})
	l.bring(writeDatabase(t, moved.Files[0], "INSERT INTO t VALUES (2)"), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1 2") })
}

func TestALaterRunSeesWhatDuckDBsHashDoesNot(t *testing.T) {
	t.Parallel()
	l, path := newLake(t), t.TempDir()+"/shop.duckdb"
	const create = `CREATE TABLE t(tags VARCHAR[], z DOUBLE, "über" INTEGER, "Über" INTEGER);`
	source := writeDatabase(t, path, create+"INSERT INTO t VALUES (NULL, 0, 1, 2)")
	l.bring(source, migrate.Options{})

	// A ledger may name the content by that hash.
	db := laketest.Plain(t)
	db.Exec("ATTACH " + laketest.Quote(path) + " AS shop; USE shop")
	rough := db.Text(
		"SELECT left(sha256('[{0 1 ' || sum(hash(hash(*COLUMNS(*)))) || '}]' || (SELECT sql FROM duckdb_tables())), 16) FROM t")
	db.Close()
	l.stock(func(db *laketest.DuckDB) {
		const ledger = "__ducklake_metadata_lake.lakectl_import"
		db.Exec(fmt.Sprintf("UPDATE %[1]s SET source_version = '%[2]s'; UPDATE %[1]s_file SET source_key = '%[2]s/0'", ledger, rough))
	})
	if report := l.bring(source, migrate.Options{}); report.Status != migrate.UpToDate {
		t.Errorf("%+v", report)
	}
	for _, row := range [][2]string{{"[], 0", "[]|0.0|1|2"}, {"['a'], 0", "[a]|0.0|1|2"}, {"['a'], '-0.0'", "[a]|-0.0|1|2"}} {
		l.bring(writeDatabase(t, path, "DROP TABLE t;"+create+"INSERT INTO t VALUES ("+row[0]+", 1, 2)"), migrate.Options{})
		l.stock(func(db *laketest.DuckDB) { db.Expect("FROM t", row[1]) })
	}
}

func TestEqualValuesThatDifferAreImportedAsTheyAre(t *testing.T) {
	t.Parallel()
	const zeros = "['0.0', '-0.0', '1'][1 + i % 3]::DOUBLE" // the source itself would merge a column of nothing but zeros
	values := map[string]string{"zeros": zeros, "nested": "[" + zeros + "]", "spans": "['1 month', '30 days'][1 + i % 2]::INTERVAL"}
	for name, value := range values {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, rows := newLake(t), "SELECT i, "+value+" AS v FROM range(100) r(i)"
			source := writeDatabase(t, t.TempDir()+"/shop.duckdb", "SET force_compression = 'uncompressed'; CREATE TABLE t AS "+rows)
			l.bring(source, migrate.Options{})
			l.stock(func(db *laketest.DuckDB) { db.Expect("FROM t ORDER BY i", db.Text(rows)) })
		})
	}
}
