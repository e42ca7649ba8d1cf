package history_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// by commits as an author, and returns the snapshot.
func (f fixture) by(author, sql string) int64 {
	f.t.Helper()
	_, err := f.Exec(f.t.Context(), "BEGIN; "+sql+"; COMMIT", ducklake.ExecOptions{Author: author})
	must(f.t, err)
	return f.latest()
}

func (f fixture) expire(snapshots ...int64) {
	f.t.Helper()
	options := maintenance.Options{Snapshots: snapshots, AllowRecent: true}
	plan, err := maintenance.PlanStep(f.t.Context(), f.Lake, maintenance.Expire, options)
	must(f.t, err)
	_, err = plan.Apply(f.t.Context())
	must(f.t, err)
}

// told gives each change as its author or ?, its type, its versions, and the places of the columns that changed.
func (f fixture) told(changes *history.RowChanges, err error) (got lines) {
	f.t.Helper()
	must(f.t, err)
	defer changes.Close()
	must(f.t, changes.Each(f.t.Context(), false, func(c history.RowChange) error {
		var versions lines
		for _, version := range [][]resultset.Value{c.Old, c.New} {
			if version != nil {
				must(f.t, versions.Row(version))
			}
		}
		line := c.Type + " " + strings.Join(versions, " to ")
		if c.Type == history.Update {
			line += fmt.Sprint(" ", c.Changed)
		}
		if c.Attributed {
			line = c.Author + " " + line
		} else if c.ID > 0 {
			line = "? " + line
		}
		got = append(got, line)
		return nil
	}))
	return got
}

func (f fixture) blame(where string, key ...string) lines {
	f.t.Helper()
	return f.told(history.Blame(f.t.Context(), f.Lake, history.Blamed{Table: "t", Where: where, Key: key}))
}

func (f fixture) diffRows(from int64, key ...string) lines {
	f.t.Helper()
	return f.told(history.DiffRows(f.t.Context(), f.Lake, history.TableDiff{Table: "t", From: from, To: f.latest(), Key: key}))
}

func (f fixture) diff(from, to int64) (got lines) {
	f.t.Helper()
	found, err := history.Diff(f.t.Context(), f.Lake, from, to)
	must(f.t, err)
	for _, d := range found {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s +%d -%d %s%s", d.Action, d.Object, d.RowsAdded, d.RowsRemoved,
			strings.Join(d.Details, ", "), d.NewSQL)))
	}
	return got
}

func TestBlameIsTheSameAfterAnyMaintenance(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t (id INT, v VARCHAR, n INT)")
	f.by("ann", "INSERT INTO t SELECT range, 'a', 0 FROM range(100)")
	f.by("bob", "UPDATE t SET v = 'b' WHERE id = 7")
	f.by("cat", "UPDATE t SET n = 1 WHERE id < 50")
	f.by("nop", "UPDATE t SET n = n")
	f.by("dan", "ALTER TABLE t RENAME v TO w")
	f.by("eve", "UPDATE t SET w = NULL, n = 2 WHERE id = 7")
	f.by("fay", "DELETE FROM t WHERE id % 2 = 1")
	const want = "ann insert 7|a|0; bob update 7|a|0 to 7|b|0 [1]; cat update 7|b|0 to 7|b|1 [2]; " +
		"eve update 7|b|1 to 7|NULL|2 [1 2]; fay delete 7|NULL|2"
	expect(t, f.blame("w = 'b'"), want)
	f.checkpoint(0)
	expect(t, f.blame("w = 'b'"), want)
	f.by("gus", "DELETE FROM t WHERE id > 30")
	f.unguarded("BEGIN; CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.01); COMMIT")
	expect(t, f.blame("t.id = 7 -- a comment", "ID"), want)
	expect(t, f.blame("id = 2"), "ann insert 2|a|0; cat update 2|a|0 to 2|a|1 [2]")
	expect(t, f.blame("id = 100"), "")
}

func TestBlameNamesNoAuthorForWhatAnExpiredSnapshotMayHaveDone(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(50)")
	first := f.by("ann", "INSERT INTO t VALUES (100, 0)")
	gone := f.by("bob", "UPDATE t SET v = 1 WHERE id IN (1, 2, 100)")
	f.by("cat", "UPDATE t SET v = 2 WHERE id = 2")
	f.by("dan", "UPDATE t SET v = 3 WHERE id = 1")
	f.expire(0, 1, gone)
	expect(t, f.blame("id IN (1, 2, 100)"), "? earliest 1|0; ? update 1|0 to 1|1 [1]; dan update 1|1 to 1|3 [1]; "+
		"? earliest 2|0; ? update 2|0 to 2|2 [1]; ann earliest 100|0; ? update 100|0 to 100|1 [1]")
	expect(t, f.blame("id = 2 AND v = 1"), "")
	expect(t, f.diff(first, f.latest()), "update main.t +3 -3")
}

const swap = "ALTER TABLE t RENAME TO backup; ALTER TABLE staged RENAME TO t"

func TestAKeyFollowsRowsThroughRebuilds(t *testing.T) {
	f := fileLake(t, "CREATE VIEW v AS SELECT 1 AS one")
	first := f.by("ann", "CREATE TABLE t AS SELECT range::INT AS id, 0 AS v, 'x' AS old FROM range(30)")
	f.by("bob", "CREATE OR REPLACE TABLE t AS SELECT * REPLACE (if(id = 1, 1, v) AS v) FROM t ORDER BY id DESC")
	expect(t, f.diff(first, f.latest()), "replace main.t +1 -1")
	expect(t, f.diffRows(first), "delete 1|0|x; insert 1|1|x")
	staged := f.by("tmp",
		"CREATE TABLE staged AS SELECT id::BIGINT AS id, if(id = 2, 2, v) AS v FROM t WHERE id <> 3 UNION ALL SELECT 40, 4")
	f.by("cat", swap)
	f.checkpoint(0)
	expect(t, f.diff(staged, f.latest()),
		"create main.backup +30 -0; replace main.t +30 -30 dropped column old, changed id from INTEGER to BIGINT; drop main.staged +0 -30")
	f.exec("DROP TABLE backup; CREATE OR REPLACE VIEW v AS SELECT 2 AS two")
	expect(t, f.diff(f.latest()-1, f.latest()), "replace main.v +0 -0 SELECT 2 AS two")
	expect(t, f.diffRows(first, "id"), "update 1|0 to 1|1 [1]; update 2|0 to 2|2 [1]; delete 3|0; insert 40|4")
	expect(t, f.blame("v IN (1, 2) OR id = 3", "id"),
		"ann insert 1|0; bob update 1|0 to 1|1 [1]; ann insert 2|0; cat update 2|0 to 2|2 [1]; ann insert 3|0; cat delete 3|0")
	expect(t, f.blame("v = 2"), "cat insert 2|2")

	last := f.latest()
	f.exec("CREATE OR REPLACE TABLE t AS SELECT id, DATE '2026-01-01' + v AS v FROM t WHERE id = 1")
	expect(t, f.diffRows(last, "id")[1], "update 1|1 to 1|2026-01-02 [1]")
}

func TestRepeatedAndAbsentKeysPairOnlyByRowID(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t AS FROM (VALUES (1, 'a'), (1, 'b'), (NULL, 'c'), (2, 'd')) v(id, rowid)")
	f.exec("UPDATE t SET rowid = upper(rowid) WHERE id IS NULL OR id = 1")
	expect(t, f.diffRows(1, "id"), "update 1|a to 1|A [1]; update 1|b to 1|B [1]; update NULL|c to NULL|C [1]")
	f.exec("CREATE OR REPLACE TABLE t AS FROM t")
	changes, err := history.DiffRows(t.Context(), f.Lake, history.TableDiff{Table: "t", From: 1, To: f.latest(), Key: []string{"id"}})
	must(t, err)
	expect(t, changes.RepeatedKeys, "1")
	expect(t, f.told(changes, nil), "delete 1|a; delete 1|b; insert 1|A; insert 1|B; delete NULL|c; insert NULL|C")
	expect(t, f.changes(history.Range{Table: "t", From: 1, To: 2, Where: "rowid = 'b'"}),
		"2|1|update_preimage|1|b; 2|1|update_postimage|1|B")

	for _, where := range []string{"", "true) OR (true", "id = 1; DROP TABLE t", "absent = 1", "id = 'x'", "count(*) > 1"} {
		if _, err := history.Blame(t.Context(), f.Lake, history.Blamed{Table: "t", Where: where}); !errors.Is(err, problem.ErrUsage) {
			t.Errorf("the condition %q gives %v", where, err)
		}
	}
}

func TestRestoreOfAPartLeavesTheRestAlone(t *testing.T) {
	f := fileLake(t, `BEGIN; CREATE SCHEMA s; CREATE TABLE s.a1 AS SELECT 1 AS x; CREATE TABLE s.a2 AS SELECT 2 AS x;
		CREATE TABLE other AS SELECT 3 AS x; CREATE MACRO s.m(x) AS x + 1; CREATE VIEW v AS FROM s.a1; COMMIT`)
	f.exec(`UPDATE s.a1 SET x = 10; DROP TABLE s.a2; CREATE TABLE s.a3 AS SELECT 30 AS x; UPDATE other SET x = 40;
		CREATE OR REPLACE MACRO s.m(x) AS x + 100; CREATE OR REPLACE VIEW v AS SELECT 50 AS x`)
	const all = "SELECT (FROM s.a1), (FROM other), s.m(0), (FROM v), list(table_name ORDER BY table_name) " +
		"FROM duckdb_tables WHERE schema_name = 's'"
	f.restore(history.Restore{Names: []string{"m"}, To: 1})
	expect(t, f.rows(all), "10|40|1|50|[a1, a3]")
	f.restore(history.Restore{Names: []string{"s.a?"}, To: 1})
	expect(t, f.rows(all), "1|40|1|50|[a1, a2, a3]")

	f.exec("DROP TABLE s.a1")
	plan, err := history.PlanRestore(t.Context(), f.Lake, history.Restore{Names: []string{"v"}, To: 1})
	must(t, err)
	defer plan.Close()
	if err := plan.Apply(t.Context(), history.CommitOptions{}); err == nil || !strings.Contains(err.Error(), "uses what is not there") {
		t.Errorf("a view without its table gives %v", err)
	}
	f.restore(history.Restore{Schemas: []string{"S"}, To: 1})
	expect(t, f.rows(all), "1|40|1|50|[a1, a2]")
	f.restore(history.Restore{Names: []string{"v"}, To: 1})
	expect(t, f.stock().Text(all), "1|40|1|1|[a1, a2]")
}

func TestTheLatestUserCommitIsNotMaintenanceNorAnOlderOne(t *testing.T) {
	f := fileLake(t, "CREATE TABLE t AS FROM range(50)")
	last := f.exec("DELETE FROM t WHERE range = 1")
	f.checkpoint(0)
	point, err := history.LatestUserCommit(t.Context(), f.Lake)
	must(t, err)
	expect(t, []bool{point.ID == last, f.latest() > last}, "[true true]")
	f.expire(last)
	if _, err := history.LatestUserCommit(t.Context(), f.Lake); !errors.Is(err, problem.ErrNotFound) {
		t.Errorf("with the commit expired, it gives %v", err)
	}
}

func TestTheLogKeepsTheCountsOfDeletes(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		f := newLake(t, place, "CREATE TABLE t AS FROM range(200); INSERT INTO t FROM range(200, 400)")
		first := f.unguarded("DELETE FROM t WHERE range < 3")
		f.unguarded("DELETE FROM t WHERE range < 50")
		f.exec("DELETE FROM t WHERE range > 379; DELETE FROM t WHERE range > 349")
		removed := func() (counts []int64) {
			log, err := f.Snapshots(t.Context(), ducklake.SnapshotFilter{Kinds: []string{"delete"}})
			must(t, err)
			for _, s := range log {
				if s.RowsRemoved() != nil {
					counts = append(counts, *s.RowsRemoved())
				}
			}
			return counts
		}
		f.checkpoint(0)
		expect(t, removed(), "[30 20 47 3]")
		f.expire(0, 1, 2, first)
		expect(t, removed(), "[30 20 47]")
	})
}
