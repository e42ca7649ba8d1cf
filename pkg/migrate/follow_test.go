package migrate_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestSmallWritesToAnImportedTableKeepTheirColumns(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	tb.Commit(tb.Data(ids(0, 2)))
	tb.SetSchema("1 id long", "2 added string")
	tb.Commit(tb.Data("SELECT 2::BIGINT AS id, 'x' AS added"))
	l.bring(saved(tb), migrate.Options{Finish: true})
	l.stock(func(db *laketest.DuckDB) { db.Exec("INSERT INTO t VALUES (3, 'y'); CREATE TABLE other (x INT)") })
	l.stock(func(db *laketest.DuckDB) { db.Expect("FROM t WHERE id > 1 ORDER BY id", "2|x; 3|y") })
}

func TestCatchingUpSurvivesExpiryOnBothSides(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	l.bring(saved(tb), migrate.Options{})
	a := tb.Data(ids(0, 2))
	first := tb.Commit(a, tb.Data(ids(2, 4)))
	l.bring(saved(tb), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec(`CREATE TABLE other (x INT);
			CALL ducklake_expire_snapshots('lake', versions => [0, 1, 2]);
			ALTER TABLE t RENAME TO renamed`)
	})
	second := tb.Replace(files(a), tb.Data(ids(4, 5)))
	tb.Commit(tb.Data(ids(5, 6)))
	tb.Expire(first, second)
	tb.SetSchema("1 id long", "2 added string")
	report := l.bring(saved(tb), migrate.Options{})
	if report.Name != "main.renamed" || report.Files != 2 {
		t.Errorf("%+v", report)
	}
	expectNote(t, report.Notes, "arrive as one")
	tb.SetSchema("1 id long", "2 note string")
	if report := l.bring(saved(tb), migrate.Options{}); report.Status != migrate.CaughtUp || report.Snapshots != 0 || report.Rows != 4 {
		t.Errorf("%+v", report)
	}
	tb.Commit(tb.Data("SELECT 6::BIGINT AS id, 'x' AS note"))
	l.bring(saved(tb), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("INSERT INTO renamed VALUES (7, 'y')")
		db.Expect("SELECT id, note FROM renamed ORDER BY id", "2|NULL; 3|NULL; 4|NULL; 5|NULL; 6|x; 7|y")
	})
}

func TestARollbackIsExplainedAndCanBeFollowed(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	a := tb.Data(ids(0, 3))
	base := tb.Commit(a)
	tb.Commit(tb.Data(ids(3, 5)), tb.Positions(map[*icebergtest.File][]int64{a: {0}}))
	l.bring(saved(tb), migrate.Options{})
	tb.RollBack(base)
	l.refuses(saved(tb), migrate.Options{}, "rolled back")
	tb.Commit(tb.Data(ids(9, 10)))
	l.refuses(saved(tb), migrate.Options{}, "rolled back")
	l.bring(saved(tb), migrate.Options{Resync: true})
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, "t", "0 1 2 9")
		expectIDs(db, "t AT (VERSION => 2)", "1 2 3 4")
	})
}

func TestWritesOnBothSidesAreRefused(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	writes := []string{
		"INSERT INTO %s VALUES (1)", "INSERT INTO %s FROM range(100)", "DELETE FROM %s WHERE id = 1", "DELETE FROM %s WHERE id < 30",
		"DELETE FROM %s", "ALTER TABLE %s ADD COLUMN x INT", "CALL ducklake_merge_adjacent_files('lake', '%s')",
	}
	var tables []*icebergtest.Table
	for i := range writes {
		tb := icebergtest.New(t, fmt.Sprint(t.TempDir(), "/t", i), "1 id long")
		tb.Commit(tb.Data(ids(0, 50)), tb.Data(ids(50, 100)))
		tables = append(tables, tb)
	}
	l.bring(saved(tables...), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		for i, write := range writes {
			db.Exec(fmt.Sprintf(write, fmt.Sprint("t", i)))
		}
	})
	m, err := l.try(saved(tables...), migrate.Options{Verify: migrate.VerifyRows})
	if !errors.Is(err, ducklake.ErrUnsound) || m.Tables[0].Verified != migrate.Mismatch || m.Tables[6].Verified != migrate.VerifyRows {
		t.Errorf("%v: %+v, %+v", err, m.Tables[0], m.Tables[6])
	}
	for _, tb := range tables {
		tb.Commit(tb.Data(ids(100, 101)))
	}
	m, _ = l.try(saved(tables...), migrate.Options{})
	for i, report := range m.Tables {
		expectNote(t, []string{writes[i] + ": " + report.Error}, "written on both sides")
	}
}

func TestNothingFollowsTheCutOver(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	tb.Commit(tb.Data(ids(0, 2)))
	l.bring(saved(tb), migrate.Options{})
	l.bring(saved(tb), migrate.Options{Finish: true})
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT following, (SELECT count(*) FROM lake.snapshots()) FROM __ducklake_metadata_lake.lakectl_import", "0|2")
	})
	tb.Commit(tb.Data(ids(2, 3)))
	l.refuses(saved(tb), migrate.Options{}, "was finished")
	stranger := newTable(t, "1 id long")
	l.refuses(saved(stranger), migrate.Options{}, "already has a table")
}

func TestCopyEndsTheDependence(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		l, tb := lakeAt(t, place), newTable(t, "1 id long")
		a, b := tb.Data(ids(0, 3)), tb.Data(ids(3, 6))
		first := tb.Commit(a, b)
		tb.Replace(files(a), tb.Positions(map[*icebergtest.File][]int64{b: {0}}))
		l.bring(saved(tb), migrate.Options{})
		if report := l.bring(saved(tb), migrate.Options{Copy: true}); report.CopiedFiles != 2 {
			t.Errorf("%+v", report)
		}
		tb.Commit(tb.Data(ids(6, 7)))
		l.bring(saved(tb), migrate.Options{})
		must(t, os.RemoveAll(tb.Dir))
		l.stock(func(db *laketest.DuckDB) {
			expectIDs(db, at(db, "t", first), "0 1 2 3 4 5")
			expectIDs(db, "t", "4 5 6")
		})
	})
}

func TestImportWhileOthersCommit(t *testing.T) {
	laketest.NeedFailpoints(t)
	t.Parallel()
	l, tb := lakeAt(t, laketest.NewPlace(t, laketest.KindPostgres)), newTable(t, "1 id long")
	a := tb.Data(ids(0, 4))
	tb.Commit(a)
	second := tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {0}}))
	third := tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {1}}))
	db := laketest.Stock(t, l.place)
	db.Exec("CREATE TABLE busy (id INT)")
	// A commit lands just before each of the import's own attempts, after its ids were predicted.
	commits := 0
	ctx := failpoint.With(t.Context(), failpoint.FilesWritten, func() {
		commits++
		db.Exec(fmt.Sprintf("INSERT INTO busy VALUES (%d)", commits))
	})
	opened := l.open()
	defer opened.Close()
	plan, err := migrate.PlanImport(ctx, opened, saved(tb), migrate.Options{})
	must(t, err)
	_, err = plan.Apply(ctx)
	must(t, err)
	db.Exec("INSERT INTO busy VALUES (9)")
	expectIDs(db, "busy", "1 2 9")
	expectIDs(db, at(db, "t", second), "1 2 3")
	expectIDs(db, at(db, "t", third), "2 3")
}

func TestAPlanThatIsOvertakenCommitsNothing(t *testing.T) {
	t.Parallel()
	l, tb := lakeAt(t, laketest.NewPlace(t, laketest.KindPostgres)), newTable(t, "1 id long")
	for i := range 2 { // first as a new table, then as one that catches up
		tb.Commit(tb.Data(ids(i, i+1)))
		opened := l.open()
		slow, err := migrate.PlanImport(t.Context(), opened, saved(tb), migrate.Options{})
		must(t, err)
		l.bring(saved(tb), migrate.Options{})
		if _, err := slow.Apply(t.Context()); !errors.Is(err, ducklake.ErrConflict) {
			t.Errorf("got %v", err)
		}
		must(t, opened.Close())
	}
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1") })
}

func TestAPreviewChangesNothingAndAPlanAppliesOnce(t *testing.T) {
	t.Parallel()
	l, good, bad := newLake(t), newTable(t, "1 id long"), icebergtest.New(t, t.TempDir()+"/orc", "1 id long")
	good.Commit(good.Data(ids(0, 3)))
	bad.Commit(bad.Existing("data/0.orc", bad.Parquet("data/0.orc", "SELECT 1", "")))
	opened := l.open()
	defer opened.Close()
	plan, err := migrate.PlanImport(t.Context(), opened, saved(good, bad), migrate.Options{Copy: true})
	must(t, err)

	preview, err := plan.Preview(t.Context())
	if !errors.Is(err, ducklake.ErrPartial) || preview.Tables[0].Rows != 3 || preview.Tables[1].Status != migrate.Failed {
		t.Fatalf("got %+v and %v", preview, err)
	}
	if copies, _ := filepath.Glob(filepath.Join(l.place.DataPath, "main", "t", "*")); copies != nil {
		t.Errorf("the preview wrote %v", copies)
	}
	report, err := plan.Apply(t.Context())
	if !errors.Is(err, ducklake.ErrPartial) || report.Tables[0].LastSnapshot != 1 || preview.Tables[0].LastSnapshot != 0 {
		t.Errorf("got %+v and %v, after the preview %+v", report, err, preview)
	}
	if again, err := plan.Apply(t.Context()); !errors.Is(err, ducklake.ErrUsage) || again == nil {
		t.Errorf("got %+v and %v", again, err)
	}
}
