package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const stockMaintenance = `
	CALL ducklake_expire_snapshots('lake', older_than => now() + INTERVAL 2 DAY);
	CALL ducklake_cleanup_old_files('lake', cleanup_all => true)`

func TestADroppedTableReturnsWholeAndSurvivesTheExtensionsCleanup(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		f := newLake(t, place, `BEGIN; CREATE SCHEMA "s.1"; CREATE TABLE "s.1"."it's" (id INT NOT NULL, "é b" BOOLEAN DEFAULT false,
			day DATE DEFAULT '2026-01-01', v STRUCT(z TIMESTAMPTZ, s VARCHAR)); COMMIT; USE "s.1";
			BEGIN; ALTER TABLE "it's" SET PARTITIONED BY (year(day), bucket(2, id)); ALTER TABLE "it's" SET SORTED BY (id DESC);
			COMMENT ON TABLE "it's" IS 'a''b'; COMMENT ON COLUMN "it's".id IS 'key'; COMMIT;
			INSERT INTO "it's" (id, v) SELECT range, {z: '2026-01-01 00:00:00Z', s: 'o''k'} FROM range(5);
			CALL lake.set_option('parquet_compression', 'zstd', schema => 's.1', table_name => 'it''s')`)
		const name = `"s.1"."it's"`
		good := f.latest()
		before, err := f.Describe(t.Context(), name, nil)
		must(t, err)
		f.exec(`DROP SCHEMA "s.1" CASCADE`)

		f.restore(history.Restore{Names: []string{name}, To: good})
		after, err := f.Describe(t.Context(), name, nil)
		must(t, err)
		// Rows return in Parquet, so whatever describes files differs.
		after.Bytes, after.Files, after.InlinedRows = before.Bytes, before.Files, before.InlinedRows
		after.FileSizes, after.Overlap = before.FileSizes, before.Overlap
		want, err := json.Marshal(before)
		must(t, err)
		got, err := json.Marshal(after)
		must(t, err)
		if !bytes.Equal(got, want) || len(after.Options) != 1 {
			t.Errorf("\n got: %s\nwant: %s", got, want)
		}
		expect(t, f.latest()-good, "2")
		db := f.stock()
		db.Exec(stockMaintenance)
		db.Expect("SELECT sum(id), min(v), max(day) FROM "+name, `10|{'z': '2026-01-01 00:00:00+00', 's': 'o\'k'}|2026-01-01`)
	})
}

func TestRestoreWritesOnlyTheDifference(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS SELECT range AS id, range % 3 AS v FROM range(100000);
		DELETE FROM t WHERE id < 50; UPDATE t SET v = 9 WHERE id BETWEEN 70 AND 89; INSERT INTO t VALUES (1, 1), (99, 0)`)
	bad := f.latest()
	step := f.restore(history.Restore{Names: []string{"T"}, To: 1}).Steps[0]
	expect(t, []int64{step.RowsAdded, step.RowsRemoved}, "[69 21]")
	expect(t, f.rows("SELECT count(*) FROM table_insertions('t', 5, 5)"), "69")
	expect(t, f.changes(history.Range{Table: "t", From: 1, To: 5, Net: true}), "")
	again := f.restore(history.Restore{Names: []string{"t"}, To: 1})
	if again.Snapshot != nil {
		t.Error("a second restore made a snapshot")
	}
	f.restore(history.Restore{Names: []string{"t"}, To: bad, As: "bad"})
	db := f.stock()
	db.Expect("FROM (FROM t EXCEPT ALL FROM t AT (VERSION => 1)) UNION ALL (FROM t AT (VERSION => 1) EXCEPT ALL FROM t)", "")
	db.Expect("SELECT count(*), count(*) FILTER (v = 9) FROM bad", "99952|20")
}

func TestRestoreAllCoversNamesViewsMacrosAndSchemas(t *testing.T) {
	f := fileLake(t, `CREATE SCHEMA s; CREATE TABLE s.kept AS SELECT 1 AS i; CREATE TABLE a AS SELECT 'a' AS x;
		CREATE TABLE b AS SELECT 'b' AS x;
		CREATE TABLE moved AS FROM range(50); CREATE MACRO plus(x, y := 2) AS x + y; CREATE MACRO upto(n) AS TABLE FROM range(n);
		CREATE VIEW v (n) AS SELECT plus(i) FROM s.kept; COMMENT ON VIEW v IS 'sum'`)
	good := f.latest()
	bad := f.exec(`DROP VIEW v; DROP MACRO plus; DROP MACRO TABLE upto; DROP SCHEMA s CASCADE; CREATE TABLE v (i INT);
		ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b; ALTER TABLE moved RENAME TO away;
		DELETE FROM away WHERE range < 20;
		CREATE SCHEMA extra; CREATE TABLE extra.t AS SELECT 1 AS i; CREATE VIEW extra.w AS SELECT 1`)
	const state = `SELECT (FROM v), (FROM a), (FROM b), (SELECT sum(range) FROM moved), (SELECT count(*) FROM upto(3)),
		(SELECT list(schema_name || '.' || table_name ORDER BY schema_name, table_name) FROM duckdb_tables() WHERE database_name = 'lake'),
		(SELECT list(comment) FROM duckdb_views() WHERE database_name = 'lake'),
		(SELECT count(*) FROM duckdb_schemas() WHERE database_name = 'lake')`
	const want = "3|a|b|1225|3|[main.a, main.b, main.moved, s.kept]|[sum]|2"
	f.restore(history.Restore{All: true, To: good})
	expect(t, f.rows(state), want)
	f.restore(history.Restore{All: true, To: bad})
	expect(t, f.rows("SELECT (FROM a), (SELECT count(*) FROM away), (FROM extra.w), (SELECT count(*) FROM v)"), "b|30|1|0")
	f.restore(history.Restore{All: true, To: good})
	again := f.restore(history.Restore{All: true, To: good})
	if again.Snapshot != nil {
		t.Errorf("a second restore did %+v", again.Steps)
	}
	f.stock().Expect(state, want)
}

func TestAConcurrentWriterIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	f := newLake(t, place, "CREATE TABLE t AS FROM range(100) r(id); CREATE TABLE other (i INT); DELETE FROM t WHERE id < 50")
	db := laketest.Stock(t, place)
	// The other writer commits while the restore's transaction is open.
	race := func(sql string) error {
		plan, err := history.PlanRestore(t.Context(), f.Lake, history.Restore{Names: []string{"t"}, To: 1})
		must(t, err)
		defer plan.Close()
		return plan.Apply(t.Context(), history.CommitOptions{Progress: func(string, int, int) {
			if sql != "" {
				db.Exec(sql)
			}
			sql = ""
		}})
	}
	err := race("INSERT INTO t VALUES (1000)")
	if !errors.Is(err, ducklake.ErrConflict) {
		t.Fatalf("got %v", err)
	}
	db.Expect("SELECT count(*), sum(id) FROM t", "51|4725")
	must(t, race("INSERT INTO other VALUES (1)"))
	db.Expect("SELECT count(*), sum(id), (FROM other) FROM t", "100|4950|1")
}

// The extension's own feed gives these deletes the snapshots that inserted the rows.
func TestDeletesFromAMergedFileHaveTheirOwnSnapshot(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS FROM range(100) r(id); INSERT INTO t FROM range(100, 200)`)
	f.unguarded("CALL ducklake_merge_adjacent_files('lake'); DELETE FROM t WHERE id BETWEEN 90 AND 109")
	var want lines
	for id := 90; id < 110; id++ {
		want = append(want, fmt.Sprintf("4|%d|delete|%[1]d", id))
	}
	expect(t, f.changes(history.Range{Table: "t", From: 2, To: 4}), want.String())
	f.revert(4)
	expect(t, f.rows("SELECT count(*), sum(id) FROM t"), "200|19900")
}

func TestThePastIsRightAfterTheExtensionsRewrite(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS FROM range(1000) r(id); DELETE FROM t WHERE id < 980; UPDATE t SET id = 2000 WHERE id = 999`)
	f.unguarded("CHECKPOINT")
	const old = "SELECT count(*), count(DISTINCT id) FROM t %s WHERE id < 500"
	expect(t, f.rows(fmt.Sprintf(old, "AT (VERSION => 1)")), "500|500")
	expect(t, f.changes(history.Range{Table: "t", From: 2, To: f.latest()}), "3|999|update_preimage|999; 3|999|update_postimage|2000")
	f.revert(2)
	expect(t, f.rows("SELECT count(*), sum(id) FROM t"), "1000|500501")
}

func TestChangesFollowColumnsAndNestedFields(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t (id INT, gone INT, s STRUCT(a INT)[], m MAP(INT, STRUCT(a INT)));
		INSERT INTO t VALUES (1, 0, [{a: 5}], MAP {1: {a: 6}});
		ALTER TABLE t RENAME s.element.a TO b; ALTER TABLE t ADD m.value.c INT; ALTER TABLE t DROP gone;
		ALTER TABLE t ADD d INT DEFAULT 7; ALTER TABLE t RENAME TO u`)
	r := history.Range{Table: "u", From: 1, To: f.latest()}
	expect(t, f.changes(r), "2|0|insert|1|[{'b': 5}]|{1={'a': 6, 'c': NULL}}|7")
	feed, err := history.Changes(t.Context(), f.Lake, r)
	must(t, err)
	defer feed.Close()
	expect(t, strings.Join(feed.SchemaChanges, "; "),
		"renamed from main.t; dropped column gone; changed s from STRUCT(a INTEGER)[] to STRUCT(b INTEGER)[]; "+
			"changed m from MAP(INTEGER, STRUCT(a INTEGER)) to MAP(INTEGER, STRUCT(a INTEGER, c INTEGER)); added column d INTEGER")
}

func TestRevertKeepsLaterWorkOrSaysWhichRowsStandInTheWay(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(30)")
	update := f.exec("UPDATE t SET v = 1 WHERE id < 15")
	removal := f.exec("DELETE FROM t WHERE id >= 28")
	f.exec("ALTER TABLE t ADD c INT DEFAULT 7; INSERT INTO t VALUES (100, 5, 5)")
	f.checkpoint(0)
	f.revert(removal)
	conflicts := func(id int64) string {
		before := f.latest()
		plan, err := history.PlanRevert(t.Context(), f.Lake, history.Revert{Snapshot: id})
		applyErr := plan.Apply(t.Context(), history.CommitOptions{})
		if !errors.Is(err, ducklake.ErrConflict) || !errors.Is(applyErr, ducklake.ErrConflict) || f.latest() != before {
			t.Fatalf("got %v", err)
		}
		plan.Close()
		return fmt.Sprint(plan.Conflicts[0].Total, " ", plan.Conflicts[0].Reason, " ", plan.Conflicts[0].Row)
	}
	expect(t, conflicts(removal), "2 put back {'id': 28, 'v': 0, 'c': 7}")
	second := f.exec("UPDATE t SET c = 8 WHERE id = 3")
	expect(t, conflicts(update), "1 changed or deleted {'id': 3, 'v': 1, 'c': 7}")
	f.revert(second)
	f.stock().Expect("SELECT count(*), sum(id), sum(v), sum(c) FROM t", "31|535|20|215")
}

func TestATagOutlivesExpiryAndTimeTravelDoesNotLie(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id < 60; DELETE FROM t; INSERT INTO t VALUES (7);
		INSERT INTO t VALUES (8)`)
	log, err := f.Snapshots(t.Context(), ducklake.SnapshotFilter{})
	must(t, err)
	during := func(id int64) string { return log[5-id].Time.Add(time.Microsecond).Format(time.RFC3339Nano) }
	tag, err := history.PlanTag(t.Context(), f.Lake, "full", "1", history.TagOptions{})
	must(t, err)
	_, err = tag.Apply(t.Context())
	must(t, err)

	f.unguarded("CALL ducklake_expire_snapshots('lake', versions => [4])")
	_, err = f.Resolve(t.Context(), during(3))
	if err == nil || !strings.Contains(err.Error(), "may have expired") {
		t.Errorf("in a gap whose start is unknown: %v", err)
	}
	f.checkpoint(1)
	point, err := f.Resolve(t.Context(), during(1))
	must(t, err)
	expect(t, point.ID, "1")
	_, err = f.Resolve(t.Context(), during(2))
	inSQL := usersql.Stream(t.Context(), f.Lake, "FROM t AT (TIMESTAMP => '"+during(2)+"')", nil, new(lines))
	for _, err := range []error{err, inSQL} {
		if !errors.Is(err, ducklake.ErrNotFound) || !strings.Contains(problem.HintOf(err), "snapshot 1 (") {
			t.Errorf("in a gap: %v; %s", err, problem.HintOf(err))
		}
	}
	r := history.Range{Table: "t", From: 1, To: f.latest()}
	_, err = history.Changes(t.Context(), f.Lake, r)
	if !strings.Contains(problem.HintOf(err), "--net") {
		t.Errorf("a feed across a gap: %v", err)
	}
	r.Net = true
	expect(t, len(f.changes(r)), "98")
	f.restore(history.Restore{Names: []string{"t"}, To: 1})
	f.stock().Expect("SELECT count(*), sum(id) FROM t", "100|4950")
}

func TestAColumnMayBeCalledRowid(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS SELECT 7 AS rowid, range AS v FROM range(30); DELETE FROM t WHERE v < 2;
		INSERT INTO t VALUES (7, 0)`)
	expect(t, f.changes(history.Range{Table: "t", From: 1, To: 3, Net: true}), "1|delete|7|1")
	f.revert(3)
	f.stock().Expect("SELECT count(*), min(v) FROM t", "28|2")
}
