package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestUndoBringsBackEdgeValues(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		f := newLake(t, place, `CREATE TABLE t (id INT, d DOUBLE, f FLOAT[], s VARCHAR, l INT[], i INTERVAL, z TIMETZ, h HUGEINT);
			INSERT INTO t (id, d, s, l, i) VALUES (1, '0.0', '', [], '1 month');
			INSERT INTO t (id, d, s, l, i) VALUES (1, '-0.0', '', [], '1 month');
			INSERT INTO t (id, d, f, s) VALUES (2, '0.09387810013778071', '[0.43323618, NULL, nan]', 'NULL');
			INSERT INTO t (id, f) VALUES (3, '[0.0, -0.0]');
			INSERT INTO t (id, i, z, h) VALUES (4, '-1 microsecond', '10:00:00+02', 170141183460469231731687303715884105727);
			INSERT INTO t (id, i) SELECT 5, to_microseconds(range + 1) FROM range(8);
			INSERT INTO t (id, i) SELECT 6, to_microseconds(range + 1) FROM range(8);
			INSERT INTO t (id, d) SELECT 7, '-0.0' FROM range(30); INSERT INTO t (id, d) SELECT 7, 0 FROM range(30)`)
		good, want := f.latest(), f.rows("FROM t").sorted()
		restore := history.Restore{Names: []string{"t"}, To: good}
		for _, update := range []string{"d = 0 WHERE id = 1", "i = '30 days', l = NULL, s = NULL WHERE id = 1"} {
			f.revert(f.exec("UPDATE t SET " + update))
			expect(t, f.rows("FROM t").sorted(), want)
		}
		f.revert(f.exec("DELETE FROM t"))
		expect(t, f.rows("FROM t").sorted(), want)
		f.exec("UPDATE t SET d = 0 WHERE id = 1")
		f.restore(restore)
		expect(t, f.rows("FROM t").sorted(), want)
		f.exec("DROP TABLE t")
		f.restore(restore)
		expect(t, f.rows("FROM t").sorted(), want)
	})
}

func TestUndoKeepsVariants(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t (v VARIANT)")
	good := f.unguarded(`INSERT INTO t VALUES (1::VARIANT); INSERT INTO t VALUES ({b: 1, a: 'x'}::VARIANT);
		INSERT INTO t VALUES (1.5::VARIANT); INSERT INTO t SELECT 2::TINYINT::VARIANT FROM range(11)`)
	f.exec("DELETE FROM t; INSERT INTO t VALUES ('1'::VARIANT)")
	f.restore(history.Restore{Names: []string{"t"}, To: good})
	expect(t, f.rows("SELECT v::VARCHAR, variant_typeof(v), count(*) FROM t GROUP BY ALL").sorted(),
		"1.5|DECIMAL(2, 1)|1; 1|INT32|1; 2|INT8|11; {'a': x, 'b': 1}|OBJECT(a, b)|1")
}

func TestUndoRefusesWhatTheExtensionWouldReplace(t *testing.T) {
	f := fileLake(t, "CREATE TABLE other (i INT)")
	good := f.unguarded("CREATE TABLE t AS SELECT id, 'row {SNAPSHOT_ID}' AS s FROM range(20) r(id)")
	bad := f.exec("DELETE FROM t WHERE id < 2")
	restore, err := history.PlanRestore(t.Context(), f.Lake, history.Restore{Names: []string{"t"}, To: good})
	must(t, err)
	revert, err := history.PlanRevert(t.Context(), f.Lake, history.Revert{Snapshot: bad})
	must(t, err)
	for _, plan := range []*history.Plan{restore, revert} {
		err := plan.Apply(t.Context(), history.CommitOptions{})
		if err == nil || !strings.Contains(err.Error(), "column s of main.t holds {SNAPSHOT_ID}") {
			t.Errorf("got %v", err)
		}
		plan.Close()
	}
	expect(t, f.latest(), fmt.Sprint(bad))
}

func TestRestoreTellsNamesApartAsDuckDBDoes(t *testing.T) {
	f := fileLake(t, `CREATE TABLE "über" AS SELECT 1 AS id; DROP TABLE "über"; CREATE TABLE "Über" AS SELECT 2 AS id`)
	f.restore(history.Restore{Names: []string{"üBER"}, To: 1})
	f.stock().Expect(`FROM "über", "Über"`, "1|2")
}

func TestRestoreBringsBackColumnsNamedLikeTheExtensionsOwn(t *testing.T) {
	f := fileLake(t, `BEGIN; SET ducklake_default_data_inlining_row_limit = 0;
		CREATE TABLE t AS SELECT 1 AS row_id, 'x' AS filename, NULL::INT AS snapshot_id, 2 AS hash; COMMIT;
		RESET ducklake_default_data_inlining_row_limit; DROP TABLE t`)
	f.restore(history.Restore{Names: []string{"t"}, To: 1})
	f.stock().Expect("FROM t", "1|x|NULL|2")
}

func TestRestoreTakesBackTheLayoutWithTheRows(t *testing.T) {
	f := fileLake(t, "CREATE TABLE other (i INT)")
	tables := map[string][2]string{
		"reset":   {"", "ALTER TABLE @ SET PARTITIONED BY (k); ALTER TABLE @ SET SORTED BY (id); COMMENT ON TABLE @ IS 'new'"},
		"floats":  {"ALTER TABLE @ ADD f DOUBLE", "ALTER TABLE @ SET PARTITIONED BY (k)"},
		"inlined": {"CALL set_option('data_inlining_row_limit', 5, table_name => '@')", "ALTER TABLE @ SET PARTITIONED BY (k)"},
		"sorted": {
			"ALTER TABLE @ SET SORTED BY (id DESC); CALL set_option('data_inlining_row_limit', 5, table_name => '@')",
			"ALTER TABLE @ RESET SORTED BY",
		},
		"buckets": {
			"ALTER TABLE @ SET PARTITIONED BY (bucket(4, id))",
			"ALTER TABLE @ SET PARTITIONED BY (k); UPDATE @ SET k = k WHERE id > 5",
		},
	}
	for name, steps := range tables {
		run := func(sql string) int64 { return f.exec(strings.ReplaceAll(sql, "@", name)) }
		good := run("CREATE TABLE @ (id INT, k INT); " + steps[0] + "; INSERT INTO @ (id, k) SELECT range, range % 3 FROM range(20)")
		before, err := f.Describe(t.Context(), name, nil)
		must(t, err)
		run(steps[1] + "; DELETE FROM @ WHERE id < 2")
		f.restore(history.Restore{Names: []string{name}, To: good})
		after, err := f.Describe(t.Context(), name, nil)
		must(t, err)
		expect(t, fmt.Sprint(after.PartitionBy, after.SortBy, after.Comment), fmt.Sprint(before.PartitionBy, before.SortBy, before.Comment))
	}
	db := f.stock()
	for name := range tables {
		db.Expect("SELECT count(*), sum(id), sum(k) FROM "+name, "20|190|19")
	}
	for id := range 20 {
		db.Expect(fmt.Sprint("FROM buckets WHERE id = ", id), fmt.Sprint(id, "|", id%3))
	}
}

func TestRestoredViewsAndMacrosWorkInAnyOrderAndUnderAnyName(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	asShop := "USE memory; DETACH lake; ATTACH " + laketest.Quote("ducklake:"+place.Catalog) + " AS shop; USE shop;"
	f := newLake(t, place, "CREATE TABLE t AS FROM range(5) r(id)")
	db := f.stock()
	db.Exec(asShop + `CREATE VIEW base AS FROM t; CREATE MACRO one() AS 0;
		CREATE MACRO two(s := 'it''s', b := true) AS one() + length(s) + b::INT;
		CREATE VIEW report AS SELECT lake.id, two(), '{DUCKLAKE_CATALOG}.' FROM base AS lake;
		CREATE MACRO top() AS TABLE FROM report ORDER BY id DESC LIMIT 1;
		CREATE OR REPLACE VIEW base AS FROM shop.main.t WHERE id < 3; CREATE OR REPLACE MACRO one() AS 1;
		CREATE TABLE filled (a INT, b INT DEFAULT one())`)
	db.Exec("BEGIN; DROP TABLE filled; DROP MACRO TABLE top; DROP VIEW report; DROP VIEW base; DROP MACRO two; DROP MACRO one; COMMIT")
	db.Close()
	f = openLake(t, place)
	all := history.Restore{All: true, To: f.latest() - 1}
	f.restore(all)
	again := f.restore(all)
	if again.Snapshot != nil {
		t.Errorf("a second restore did %+v", again.Steps)
	}
	db = f.stock()
	db.Exec(asShop + "INSERT INTO filled (a) VALUES (7)")
	db.Expect("FROM top(), filled", "2|6|{DUCKLAKE_CATALOG}.|7|1")
}

func TestChangesFollowTheNameThroughASwap(t *testing.T) {
	f := fileLake(t, "CREATE TABLE other (i INT)")
	for n, swap := range []string{
		"ALTER TABLE @ RENAME TO @_old; ALTER TABLE @_new RENAME TO @; DELETE FROM @_old WHERE id = 1",
		"BEGIN; DROP TABLE @; ALTER TABLE @_new RENAME TO @; COMMIT",
		`ALTER TABLE @ RENAME TO @_old; ALTER TABLE @_new RENAME TO @; ALTER TABLE @ RENAME TO @_new;
			UPDATE @_old SET v = 0 WHERE id = 5; ALTER TABLE @_old RENAME TO @`,
	} {
		name := fmt.Sprint("t", n)
		run := func(sql string) int64 { return f.exec(strings.ReplaceAll(sql, "@", name)) }
		first := run("CREATE TABLE @ AS SELECT range AS id, range AS v FROM range(20)")
		staged := run("CREATE TABLE @_new AS SELECT id, if(id = 5, 0, v) AS v FROM @")
		last := run(swap)
		for _, from := range []int64{first, staged} {
			want := "5|delete|5|5; 5|insert|5|0"
			if n == 2 {
				want = "5|update_preimage|5|5; 5|update_postimage|5|0"
			}
			expect(t, f.changes(history.Range{Table: name, From: from, To: last, Net: true}), want)
		}
		if n < 2 {
			expect(t, len(f.changes(history.Range{Table: name, From: first, To: last})), "40")
		}
	}
}

func TestAViewThatWasDanglingIsLeftOut(t *testing.T) {
	f := fileLake(t, `CREATE TABLE gone (id INT); CREATE VIEW dangling AS FROM gone; COMMENT ON VIEW dangling IS 'x'; DROP TABLE gone;
		CREATE TABLE t AS SELECT 7 AS id; CREATE VIEW sound AS FROM t`)
	to := f.latest()
	f.exec("DROP VIEW dangling; DROP VIEW sound; DELETE FROM t")
	plan, err := history.PlanRestore(t.Context(), f.Lake, history.Restore{All: true, To: to})
	must(t, err)
	defer plan.Close()
	must(t, plan.Apply(t.Context(), history.CommitOptions{}))
	for _, step := range plan.Steps {
		if (step.Action == "none") != (step.Object == "main.dangling") {
			t.Errorf("got %+v", step)
		}
	}
	must(t, f.Close())
	laketest.Stock(t, f.place).Expect("SELECT id, view_name FROM sound, duckdb_views() WHERE database_name = 'lake'", "7|sound")
}
