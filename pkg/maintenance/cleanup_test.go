package maintenance_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func orphans() maintenance.Options {
	options := atOnce()
	options.Orphans = true
	return options
}

// plant puts a file of some age below the data path. A name that ends in a slash gets a file named as the lake's are.
func (l *lake) plant(name string, age time.Duration) string {
	if name[len(name)-1] == '/' {
		name += "ducklake-" + uuid.NewString() + ".parquet"
	}
	path, when := filepath.Join(l.place.DataPath, name), time.Now().Add(-age)
	must(l.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("12345"), 0o600), os.Chtimes(path, when, when)))
	return path
}

func (l *lake) enqueue(path string, age time.Duration) {
	l.exec(fmt.Sprintf("INSERT INTO %sducklake_files_scheduled_for_deletion VALUES (99, '%s', false, now() - INTERVAL %d SECOND)",
		meta, path, age/time.Second))
}

func (l *lake) expectQueue(want string) {
	l.t.Helper()
	l.expect("SELECT count(*) FROM "+meta+"ducklake_files_scheduled_for_deletion", want)
}

func TestCleanupWaitsOutTheGracePeriodAndTheFloor(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		var files []string
		for _, age := range []time.Duration{49 * hour, 3 * hour, 30 * time.Minute, 0} {
			files = append(files, l.plant("main/t/", 100*hour))
			l.enqueue(files[len(files)-1], age)
		}
		left := func() string {
			return fmt.Sprint(exists(files[0]), exists(files[1]), exists(files[2]), exists(files[3]))
		}
		equal(t, "bytes deleted", l.run(maintenance.Cleanup, defaults).Cleanup.BytesDeleted, 5)
		equal(t, "after the default grace", left(), "false true true true")
		l.exec("CALL lake.set_option('delete_older_than', '10 minutes')")
		says(t, l.run(maintenance.Cleanup, defaults).Notes, "Options.AllowRecent")
		equal(t, "under the floor", left(), "false false true true")
		l.run(maintenance.Cleanup, maintenance.Options{AllowRecent: true})
		equal(t, "without the floor", left(), "false false false true")
		l.expectQueue("1")
	})
}

func TestAFileInUseSurvivesUnderAnySpelling(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id BIGINT)")
	dir := l.place.Dir
	must(t, errors.Join(os.MkdirAll(l.place.DataPath+"main/t", 0o700), os.Symlink(l.place.DataPath+"main", dir+"/alias")))
	spellings := []func(name string) string{
		func(name string) string { return dir + "/alias/t/" + name },
		func(name string) string { return l.place.DataPath + "./main//t/../t/" + name },
		func(name string) string { return dir + "/alias/../main/t/" + name },
		func(name string) string { return "file://" + l.place.DataPath + "main/t/" + name },
		func(name string) string {
			must(t, errors.Join(os.Symlink(l.place.DataPath+"main/t/"+name, dir+"/hop"), os.Symlink("hop", dir+"/link.parquet")))
			return dir + "/link.parquet"
		},
	}
	for i, spell := range spellings {
		path := l.plant("main/t/", 0)
		l.exec(fmt.Sprintf("COPY (SELECT %d::BIGINT AS id) TO '%s'; CALL ducklake_add_data_files('lake', 't', '%[2]s')", i, path))
		l.exec(fmt.Sprintf("UPDATE %sducklake_data_file SET path = '%s', path_is_relative = false WHERE begin_snapshot = %d",
			meta, spell(filepath.Base(path)), i+2))
	}
	l.exec("CREATE TABLE later (i INTEGER)")
	equal(t, "deleted as orphans", l.run(maintenance.Cleanup, orphans()).Cleanup.FilesDeleted, 0)
	for _, file := range l.stored() {
		l.enqueue(file, 100*hour)
	}
	equal(t, "released", l.run(maintenance.Cleanup, orphans()).Cleanup.FilesReleased, 5)
	l.expectQueue("0")
	l.expect("FROM t ORDER BY id", "0; 1; 2; 3; 4")
}

func TestAFileRegisteredTwiceOutlivesOneOfItsTables(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE a AS FROM range(50) r(id); CREATE TABLE b (id BIGINT)")
	l.exec("CALL ducklake_add_data_files('lake', 'b', '" + l.stored()[0] + "'); DROP TABLE a")
	l.run(checkpoint, everything())
	l.expect("SELECT sum(id) FROM b", "1225")
}

func TestExternalFilesAreDeletedOnlyOnRequest(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id BIGINT)")
	external := func(name string) string {
		path := l.place.Dir + "/" + name + ".parquet"
		l.exec("COPY (FROM range(5) r(id)) TO '" + path + "'; " +
			"CALL ducklake_add_data_files('lake', 't', '" + path + "'); DELETE FROM t WHERE id >= 0")
		return path
	}
	l.exec("CALL lake.set_option('data_inlining_row_limit', 0)")
	released, queued, escaped := external("released"), l.plant("../queued.parquet", 0), l.plant("../outside/victim.parquet", 0)
	must(t, errors.Join(os.MkdirAll(l.place.DataPath, 0o700), os.Symlink(filepath.Dir(escaped), l.place.DataPath+"link")))
	l.enqueue(queued, 100*hour)
	l.enqueue(l.place.DataPath+"link/victim.parquet", 100*hour)
	report := l.run(checkpoint, everything())
	equal(t, "released by expiry and by cleanup", fmt.Sprint(report.Expire.FilesReleased, report.Cleanup.FilesReleased), "1 2")
	equal(t, "all are there", exists(released) && exists(queued) && exists(escaped), true)
	l.expectQueue("0")

	given := external("given")
	options := everything()
	options.DeleteExternal = true
	l.run(checkpoint, options)
	equal(t, "the file given to the lake is there", exists(given), false)
}

func TestOnlyTheLakesOwnOldOrphansAreDeleted(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS FROM range(50) r(id)")
	l.age(60*hour, 50*hour)
	doomed := []string{l.plant("main/t/", 55*hour), l.plant("main/t/k=1/", 55*hour)}
	spared := []string{
		l.plant("main/t/export.parquet", 55*hour), l.plant("notes.txt", 55*hour), l.plant("main/other/", 55*hour),
		l.plant("team_b/main/t/", 55*hour), l.plant("main/t/team_c/main/t/", 55*hour),
		l.plant("main/t/lake=d/", 55*hour), l.plant("main/t/lake=d/.lakectl-lake.json", 55*hour),
		l.plant("main/t/", 49*hour), // newer than the last commit
	}
	equal(t, "deleted without --orphans", l.run(maintenance.Cleanup, defaults).Cleanup.FilesDeleted, 0)
	l.exec("INSERT INTO t FROM range(50); CALL ducklake_merge_adjacent_files('lake')")
	l.age(60*hour, 52*hour, 50*hour)

	// The time of the last commit outlasts its expiry, and maintenance does not count as one.
	report := l.run(checkpoint, maintenance.Options{KeepLast: 1, AllowRecent: true})
	equal(t, "orphans, unknown", fmt.Sprint(report.Cleanup.OrphansDeleted, report.Cleanup.FilesUnknown), "2 7")
	for _, path := range doomed {
		equal(t, path, exists(path), false)
	}
	for _, path := range spared {
		equal(t, path, exists(path), true)
	}
}

func TestAFileQueuedDuringThePlanIsNoOrphan(t *testing.T) {
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres), noInlining)
	l.exec("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)")
	inputs, old := l.stored(), time.Now().Add(-100*hour)
	for _, path := range inputs {
		must(t, os.Chtimes(path, old, old))
	}
	var merged bool
	l.when(failpoint.QueueRead, func() {
		merged = true
		l.exec("CALL ducklake_merge_adjacent_files('lake')")
	})
	l.run(maintenance.Cleanup, maintenance.Options{Orphans: true})
	equal(t, "merged, and the inputs are there", fmt.Sprint(merged, exists(inputs[0]), exists(inputs[1])), "true true true")
}

func TestCleanupStopsWhenTheBooksDoNotBalance(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS FROM range(50) r(id)")
	live, queued := l.stored()[0], l.plant("main/t/", 0)
	l.enqueue(queued, 100*hour)

	must(t, os.Rename(live, live+".moved"))
	_, err := l.try(maintenance.Cleanup, defaults)
	says(t, err, "the lake is missing 1 file that it needs, such as "+live)
	must(t, os.Rename(live+".moved", live))

	for range 6 {
		l.plant("main/t/", hour)
	}
	_, err = l.try(maintenance.Cleanup, orphans())
	says(t, err, "6 of the 8 files")
	equal(t, "files", len(l.stored()), 8)
	options := orphans()
	options.AllowManyOrphans = true
	l.run(maintenance.Cleanup, options)
	equal(t, "files", fmt.Sprint(l.stored()), fmt.Sprint([]string{live}))
}

func TestAFileLeavesTheQueueOnlyOnceItIsGone(t *testing.T) {
	l := localLake(t)
	stuck, fine := filepath.Dir(l.plant("main/t/stuck.parquet/inner", 0)), l.plant("main/t/", 0)
	for _, path := range []string{stuck, fine, l.place.DataPath + "main/t/deleted by a run that was killed.parquet"} {
		l.enqueue(path, 100*hour)
	}
	report, err := l.try(maintenance.Cleanup, defaults)
	equal(t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
	says(t, report.Failures, "1 file could not be deleted, such as "+stuck)
	equal(t, "the other file is there", exists(fine), false)
	l.expect("SELECT path FROM "+meta+"ducklake_files_scheduled_for_deletion", stuck)
}

func TestHoldsAndCommitsAfterThePlanKeepFiles(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres), noInlining)
	l.exec("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); CREATE TABLE u (id INTEGER)")
	inputs := l.stored()
	l.run(maintenance.Compact, defaults)
	l.with(func(opened *ducklake.Lake) {
		plan, err := maintenance.PlanStep(t.Context(), opened, maintenance.Cleanup, atOnce())
		must(t, err)
		preview, err := plan.Preview(t.Context())
		must(t, err)
		equal(t, "planned", fmt.Sprint(preview.Cleanup.Paths), fmt.Sprint(inputs))
		l.write(func(tx *catalog.Tx) error {
			return state.AddHold(t.Context(), tx, state.Hold{ID: "backup", Created: time.Now()}, inputs[:1])
		})
		l.exec("CALL ducklake_add_data_files('lake', 'u', '" + inputs[1] + "')")
		_, err = plan.Apply(t.Context())
		must(t, err)
	})
	equal(t, "held, registered, free", fmt.Sprint(exists(inputs[0]), exists(inputs[1]), exists(inputs[2])), "true true false")
	l.expect("FROM u", "2")
	l.write(func(tx *catalog.Tx) error { _, err := state.ReleaseHold(t.Context(), tx, "backup"); return err })
	l.run(maintenance.Cleanup, atOnce())
	equal(t, "the released file is there", exists(inputs[0]), false)
}

func TestACopyOfTheCatalogMayDeleteNothing(t *testing.T) {
	l := localLake(t, noInlining)
	created, err := ducklake.Create(t.Context(), l.place.Catalog, ducklake.CreateOptions{DataPath: l.place.DataPath})
	must(t, errors.Join(err, created.Close()))
	l.exec("CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)")
	l.detach()
	backup, err := os.ReadFile(l.place.Catalog)
	must(t, err)
	copied := newLake(t, l.place)
	copied.place.Catalog = l.place.Dir + "/copy.ducklake"
	must(t, os.WriteFile(copied.place.Catalog, backup, 0o600))

	// Even before the original has had a run.
	report, err := copied.try(checkpoint, everything())
	equal(t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
	says(t, report.Failures, "this catalog is a copy")
	l.expect("SELECT sum(id) FROM t", "3")

	// A backup put back in the original's place lacks the last run.
	l.run(maintenance.Expire, defaults)
	must(t, os.WriteFile(l.place.Catalog, backup, 0o600))
	_, err = l.try(maintenance.Cleanup, atOnce())
	says(t, err, "does not know the last maintenance run")
	l.run(maintenance.Cleanup, maintenance.Options{TakeOver: true})

	// A moved catalog cannot be told from a copy on a machine where the original is not.
	must(t, os.Rename(l.place.Catalog, l.place.Dir+"/moved.ducklake"))
	l.place.Catalog = l.place.Dir + "/moved.ducklake"
	_, err = l.try(maintenance.Cleanup, atOnce())
	says(t, err, "this catalog is a copy, or was moved")
	l.run(maintenance.Cleanup, maintenance.Options{TakeOver: true})
	equal(t, "deleted by the owner", l.run(checkpoint, atOnce()).Cleanup.FilesDeleted, 2)
	l.expect("SELECT sum(id) FROM t", "3")
}
