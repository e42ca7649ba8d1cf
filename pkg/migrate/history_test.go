package migrate_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestHistoryArrivesAndTheTableIsOrdinary(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		l, tb := lakeAt(t, place), newTable(t, "1 id long")
		a, b := tb.Data(ids(0, 3)), tb.Data(ids(3, 6))
		first := tb.Commit(a, b)
		second := tb.Replace(files(a), tb.Data(ids(10, 12)))
		third := tb.Commit(tb.Positions(map[*icebergtest.File][]int64{b: {0}}))
		tb.Ref("tag", "audited", second)
		source := saved(tb)
		before := fingerprint(t, tb.Dir)

		report := l.bring(source, migrate.Options{As: `"my schema"."it's"`, Verify: migrate.VerifyRows})
		rightCounts := report.Snapshots == 3 && report.Files == 3 && report.CopiedFiles == 0 && report.Rows == 4
		if !rightCounts || report.Verified != migrate.VerifyRows {
			t.Errorf("%+v", report)
		}
		if again := l.bring(source, migrate.Options{}); again.Status != migrate.UpToDate || fingerprint(t, tb.Dir) != before {
			t.Errorf("the source changed, or the second run says %+v", again)
		}

		fourth := tb.Commit(tb.Data(ids(20, 21)), tb.Positions(map[*icebergtest.File][]int64{b: {2}}))
		caught := l.bring(saved(tb), migrate.Options{Finish: true})
		if caught.Status != migrate.CaughtUp || caught.Snapshots != 1 || caught.Files != 1 || caught.Following {
			t.Errorf("%+v", caught)
		}
		l.stock(func(db *laketest.DuckDB) {
			const table = `"my schema"."it's"`
			db.Expect("SELECT count(*) FROM lake.snapshots()", "5")
			history := map[string]string{first: "0 1 2 3 4 5", second: "3 4 5 10 11", third: "4 5 10 11", fourth: "4 10 11 20"}
			for snapshot, want := range history {
				expectIDs(db, at(db, table, snapshot), want)
			}
			expectIDs(db, table+" AT (TIMESTAMP => TIMESTAMPTZ '2024-03-01 02:30:00+00')", "3 4 5 10 11")
			db.Expect("SELECT name, snapshot_id FROM __ducklake_metadata_lake.lakectl_tag", "audited|2")
			db.Expect(`SELECT snapshot_id, change_type, id FROM ducklake_table_changes('lake', 'my schema', 'it''s', 3, 4) ORDER BY ALL`,
				"3|delete|3; 4|delete|5; 4|insert|20")
			db.Exec("INSERT INTO " + table + " VALUES (-1); UPDATE " + table + " SET id = 99 WHERE id = 10")
			db.Exec("DELETE FROM " + table + " WHERE id = 4; CHECKPOINT")
			expectIDs(db, table, "-1 11 20 99")
			db.Expect("SELECT min(id), max(id), count(*), count(DISTINCT rowid) FROM "+table, "-1|99|4|4")
			expectIDs(db, at(db, table, third)+" WHERE id < 5", "4")
		})
	})
}

func TestOnlyAncestorsArrive(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	expired := tb.Commit(tb.Data(ids(0, 2)))
	lost := tb.Data(ids(50, 52))
	tb.Commit(lost)
	base := tb.Replace(files(lost), tb.Data(ids(2, 4)))
	tb.Commit(tb.Data(ids(100, 102)))
	tb.RollBack(base)
	side := tb.Commit(tb.Data(ids(200, 202)))
	tb.Ref("branch", "trial", side)
	tb.Ref("tag", "aside", side)
	tb.Ref("tag", "2024", base)
	tb.RollBack(base)
	head := tb.Commit(tb.Data(ids(4, 5)))
	tb.Expire(expired)
	must(t, os.Remove(lost.Path))

	report := l.bring(saved(tb), migrate.Options{})
	if report.Snapshots != 2 || report.SkippedSnapshots != 1 || !slices.Equal(report.Tags, []string{"t_2024"}) {
		t.Errorf("%+v", report)
	}
	for _, note := range []string{`branch "trial"`, `tag "aside" is dropped`, filepath.Base(lost.Path) + " is missing"} {
		expectNote(t, report.Notes, note)
	}
	if newest := l.bring(saved(tb), migrate.Options{As: "newest", History: 1}); newest.Snapshots != 1 || newest.CopiedFiles != 3 {
		t.Errorf("%+v", newest)
	}
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", base), "0 1 2 3")
		expectIDs(db, at(db, "newest", head), "0 1 2 3 4")
		expectIDs(db, "t", "0 1 2 3 4")
		db.Expect("SELECT path FROM __ducklake_metadata_lake.ducklake_data_file GROUP BY path HAVING count(*) > 1", "")
	})
}

func TestTablesInterleaveByTimeAndOneRefusalStopsNoOther(t *testing.T) {
	t.Parallel()
	l, warehouse := newLake(t), t.TempDir()
	table := func(name string) *icebergtest.Table { return icebergtest.New(t, warehouse+"/"+name, "1 id long") }
	a, b, orc, empty := table("sales.db/a"), table("sales.db/b"), table("old.db/orc"), table("eu/north/empty")
	b.Now = b.Now.Add(30 * time.Minute)
	for i := range 2 {
		a.Commit(a.Data(ids(i, i+1)))
		b.Commit(b.Data(ids(i, i+1)))
	}
	orc.Commit(orc.Existing("data/x.orc", orc.Parquet("data/x.orc", ids(0, 1), "")))
	source := saved(a, b, orc, empty)
	source.Tables = []string{warehouse}
	l.stock(func(db *laketest.DuckDB) { db.Exec("CALL lake.set_option('expire_older_than', '7 days')") })

	m, err := l.try(source, migrate.Options{})
	if !errors.Is(err, ducklake.ErrPartial) || m.Tables[1].Name != "old.orc" || m.Tables[1].Status != migrate.Failed {
		t.Fatalf("%v: %+v", err, m.Tables[1])
	}
	expectNote(t, m.Notes, "would expire 4 of the 5")
	expectNote(t, m.Notes, "Options.Copy")
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT string_agg(strftime(snapshot_time, '%H:%M'), ' ' ORDER BY snapshot_id) FROM lake.snapshots()",
			"23:59 00:00 01:00 01:30 02:00 02:30")
		expectIDs(db, "sales.b AT (TIMESTAMP => TIMESTAMPTZ '2024-03-01 02:15:00+00')", "0")
		db.Exec("INSERT INTO eu_north.empty VALUES (7)")
		expectIDs(db, "eu_north.empty", "7")
	})

	late := table("late")
	late.Commit(late.Data(ids(0, 1)))
	late.Commit(late.Data(ids(1, 2)))
	m, err = l.try(saved(late), migrate.Options{})
	must(t, err)
	expectNote(t, m.Notes, "other history")
	l.stock(func(db *laketest.DuckDB) {
		db.Expect(`SELECT year(snapshot_time) > 2024, commit_extra_info ->> 'source_time'
			FROM lake.snapshots() ORDER BY snapshot_id DESC LIMIT 1`, "true|2024-03-01T02:00:00Z")
	})
}

func TestAFileThatComesBackGetsACopy(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	rows := tb.Parquet("data/a.parquet", ids(0, 2), "{id: 1}")
	a := tb.Existing("data/a.parquet", rows)
	once := tb.Commit(a)
	none := tb.Replace(files(a))
	twice := tb.Commit(tb.Existing("data/a.parquet", rows), tb.Existing("data/a.parquet", rows))
	if report := l.bring(saved(tb), migrate.Options{}); report.CopiedFiles != 2 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", once), "0 1")
		expectIDs(db, at(db, "t", none), "")
		db.Exec("CALL ducklake_expire_snapshots('lake', versions => [1, 2]); CALL ducklake_cleanup_old_files('lake', cleanup_all => true)")
		expectIDs(db, at(db, "t", twice), "0 0 1 1")
	})
}
