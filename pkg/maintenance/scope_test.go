package maintenance_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// backdate makes every file in the data path ten days old.
func (l *lake) backdate() {
	old := time.Now().Add(-240 * hour)
	for _, path := range l.stored() {
		must(l.t, os.Chtimes(path, old, old))
	}
}

func TestACheckpointOfOneTableLeavesTheOthersAlone(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE a AS FROM range(20) r(id); CREATE TABLE "Ä" AS FROM range(20) r(id); DELETE FROM "Ä"; INSERT INTO a FROM range(20);
		CALL lake.set_option('expire_older_than', '0 seconds')`)
	queued := l.plant("main/other/", 0)
	l.enqueue(queued, 100*hour)
	options := everything()
	options.Tables, options.KeepLast = []string{"a"}, 1
	_, err := l.try(checkpoint, options)
	equal(t, "a number of snapshots for one table is wrong usage", errors.Is(err, ducklake.ErrUsage), true)
	l.expectSnapshots("0 1 2 3 4")

	options.Retain, options.KeepLast = nil, 0
	report := l.run(checkpoint, options)
	says(t, report.Notes, "No snapshot expires")
	l.expectSnapshots("0 1 2 3 4 5")
	equal(t, "deleted of the table, and the other file is there", fmt.Sprint(report.Cleanup.FilesDeleted, exists(queued)), "2 true")

	options.Tables = []string{"ä*"}
	_, err = l.try(checkpoint, options)
	says(t, err, "no table matches")
	options.Tables = []string{"*"}
	l.run(checkpoint, options)
	l.expectSnapshots("5")
}

func TestAnotherLakesFilesInTheDataPathAreNoOrphans(t *testing.T) {
	for name, c := range map[string]struct {
		other  string
		attach []string
	}{
		"other columns":           {"CREATE TABLE t AS SELECT 'x' || i AS name FROM range(50) r(i)", nil},
		"another type":            {"CREATE TABLE t AS SELECT 'x' || i AS id FROM range(50) r(i)", nil},
		"a table of its own":      {"CREATE TABLE t AS FROM range(50) r(id); CREATE TABLE u AS FROM range(50)", nil},
		"encrypted, unlike this":  {"CREATE TABLE t AS FROM range(50) r(id)", []string{"ENCRYPTED"}},
		"one more column, at end": {"CREATE TABLE t AS SELECT id, 1 AS more FROM range(50) r(id)", nil},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			l.exec("CREATE TABLE t AS FROM range(100) r(id)")
			other := newLake(t, l.place, c.attach...)
			other.place.Catalog = l.place.Dir + "/other.ducklake"
			other.exec(c.other)
			l.backdate()
			l.exec("INSERT INTO t VALUES (100)")
			says(t, l.run(maintenance.Cleanup, orphans()).Notes, "another catalog seems to use this data path")
			l.exec("CHECKPOINT")
			other.expect("SELECT len(list(t)) FROM t", "50")
		})
	}
}

func TestAnOrphanOfTheTablesOwnColumnsIsDeleted(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS SELECT id, {'a': [1.5::DECIMAL(9, 2)]} AS s, 1::HUGEINT AS h, now() AS "when", '{}'::JSON AS j
		FROM range(50) r(id)`)
	orphan := l.stored()[0]
	content, err := os.ReadFile(orphan)
	must(t, err)
	orphan = l.plant("main/t/", 0)
	must(t, os.WriteFile(orphan, content, 0o600))
	l.backdate()
	l.exec("ALTER TABLE t RENAME id TO key; ALTER TABLE t ADD COLUMN later INT")
	equal(t, "orphans deleted", l.run(maintenance.Cleanup, orphans()).Cleanup.OrphansDeleted, 1)
}

func TestATakeOverHoldsTheFilesThatTheCatalogDoesNotKnow(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS FROM range(100) r(id)")
	l.detach()
	backup, err := os.ReadFile(l.place.Catalog)
	must(t, err)
	l.exec("INSERT INTO t FROM range(100, 200)")
	l.run(maintenance.Expire, defaults)
	newer := l.stored()[1]
	must(t, os.WriteFile(l.place.Catalog, backup, 0o600))
	l.backdate()
	l.exec("INSERT INTO t VALUES (1000)")

	options := orphans()
	options.TakeOver = true
	says(t, l.run(maintenance.Cleanup, options).Notes, "Holding 1 file that this catalog does not know")
	l.run(checkpoint, everything())
	l.exec("CHECKPOINT")
	equal(t, "the newer file is there", exists(newer), true)
	l.with(func(opened *ducklake.Lake) {
		holds, err := lifecycle.Holds(t.Context(), opened)
		must(t, err)
		release, err := lifecycle.PlanRelease(t.Context(), opened, holds[0].ID)
		must(t, err)
		must(t, release.Apply(t.Context()))
	})
	l.run(maintenance.Cleanup, orphans())
	equal(t, "the newer file is there once given up", exists(newer), false)
}

func (l *lake) setOption(key, value string) {
	l.with(func(opened *ducklake.Lake) {
		plan, err := opened.PlanSetting(l.t.Context(), ducklake.Scope{}, key, &value)
		must(l.t, err)
		_, err = plan.Apply(l.t.Context())
		must(l.t, err)
	})
	l.detach()
}

// retention is the option as lakectl shows it, and as a plain DuckDB goes by it.
func (l *lake) retention() (both string) {
	l.with(func(opened *ducklake.Lake) {
		settings, err := opened.Settings(l.t.Context(), ducklake.Scope{}, "expire_older_than")
		must(l.t, err)
		both = settings[0].Value
	})
	l.detach()
	return both + " / " + l.stock().Text("SELECT value FROM lake.options() WHERE option_name = 'expire_older_than'")
}

func TestAPlainCheckpointSparesATag(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec("CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t; INSERT INTO t FROM range(20); INSERT INTO t FROM range(20)")
		l.age(300*hour, 299*hour, 298*hour, 297*hour, 296*hour)
		l.setOption("expire_older_than", "7d")
		l.setOption("delete_older_than", "0s")
		l.write(func(tx *catalog.Tx) error { return state.AddTag(t.Context(), tx, state.Tag{Name: "kept", Snapshot: 1}) })
		equal(t, "retention", l.retention(), "7 days / 36501 days")
		l.exec("CHECKPOINT")
		l.expect("SELECT sum(id) FROM t AT (VERSION => 1)", "4950")

		l.setOption("expire_older_than", "8d")
		equal(t, "retention after a change", l.retention(), "8 days / 36501 days")
		l.exec("CALL lake.set_option('expire_older_than', '9 days')")
		l.run(maintenance.Expire, defaults)
		equal(t, "retention after a plain DuckDB's change", l.retention(), "9 days / 36501 days")
		l.expectSnapshots("1 4 5")

		l.write(func(tx *catalog.Tx) error { _, err := state.RemoveTag(t.Context(), tx, "kept"); return err })
		equal(t, "retention without the tag", l.retention(), "9 days / 9 days")
		l.expect("SELECT count(*) FROM lake.options() WHERE option_name LIKE 'lakectl%'", "0")
	})
}

func TestAPlainCheckpointSparesFilesOfOthers(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (id BIGINT); CALL lake.set_option('delete_older_than', '0 seconds');
		COPY (FROM range(50) r(id)) TO '@/a.parquet'; COPY (FROM range(50) r(id)) TO '@/b.parquet';
		CALL ducklake_add_data_files('lake', 't', '@/?.parquet')`)
	l.run(maintenance.Flush, defaults)
	l.exec("CHECKPOINT; CHECKPOINT")
	l.run(maintenance.Flush, defaults)
	l.exec("CHECKPOINT")
	equal(t, "the merged originals are there", exists(l.place.Dir+"/a.parquet") && exists(l.place.Dir+"/b.parquet"), true)
	equal(t, "released", l.run(maintenance.Cleanup, atOnce()).Cleanup.FilesReleased, 2)
	l.expect("SELECT value FROM lake.options() WHERE option_name = 'delete_older_than'", "0 seconds")
}

func TestARunThatWasPlannedOnAnotherStateCommitsNothing(t *testing.T) {
	for phrase, change := range map[string]string{
		"relocated":    "UPDATE " + meta + "ducklake_metadata SET value = '@/moved/' WHERE key = 'data_path'",
		"superseded":   "INSERT INTO " + meta + "ducklake_metadata (key, value) VALUES ('lakectl_retired', 'superseded')",
		"another lake": "UPDATE " + meta + "ducklake_schema SET schema_uuid = uuid()",
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
			l.exec("CREATE TABLE t AS FROM range(50) r(id); INSERT INTO t FROM range(50)")
			l.when(failpoint.FilesWritten, sync.OnceFunc(func() { l.exec(change) }))
			report, _ := l.try(maintenance.Compact, defaults)
			says(t, report.Failures, phrase)
			l.expectSnapshots("0 1 2")
		})
	}
}

func TestSmallTasksShareASnapshotWhenCommitsAreSlow(t *testing.T) {
	l := localLake(t)
	var script strings.Builder
	for i := range 80 {
		fmt.Fprintf(&script, "CREATE TABLE t%d AS SELECT 1 AS id;", i)
	}
	l.exec("BEGIN;" + script.String() + "COMMIT")
	l.when(failpoint.BeforeCommit, func() { time.Sleep(600 * time.Millisecond) })
	if flush := l.run(maintenance.Flush, defaults).Flush; flush.FilesWritten != 80 || flush.Snapshots > 8 {
		t.Errorf("%d files in %d snapshots", flush.FilesWritten, flush.Snapshots)
	}
}
