package maintenance_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const hour = time.Hour

// fiveCommits makes snapshots 1 to 5, in which t holds the snapshot's id.
func (l *lake) fiveCommits() {
	l.exec("CREATE TABLE t AS SELECT 1 AS v" + strings.Repeat("; UPDATE t SET v = v + 1", 4))
}

func TestExpireKeepsTheSnapshotInForceAtTheCutoff(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.fiveCommits()
		l.age(9*hour, 8*hour, 7*hour, 5*hour, 30*time.Minute, time.Minute)

		says(t, l.run(maintenance.Expire, defaults).Notes, "No retention is set")
		l.expectSnapshots("0 1 2 3 4 5")
		l.exec("CALL lake.set_option('expire_older_than', '6 hours')")
		equal(t, "ranges", fmt.Sprint(l.run(maintenance.Expire, defaults).Expire.Ranges), "[[0 1]]")
		l.expect("FROM t AT (TIMESTAMP => now() - INTERVAL 6 HOUR)", "2")

		report := l.run(maintenance.Expire, maintenance.Options{Retain: new(time.Duration(0))})
		equal(t, "kept as recent", report.Expire.SnapshotsRecent, 2)
		says(t, report.Notes, "Options.AllowRecent")
		l.expectSnapshots("3 4 5")
		l.run(maintenance.Expire, everything())
		l.expectSnapshots("5")
		equal(t, "rows inlined", l.inlinedRows(), "1")
		l.expect("FROM t", "5")
	})
}

func TestExpireByCountAndByID(t *testing.T) {
	l := localLake(t)
	l.fiveCommits()
	l.age(9*hour, 8*hour, 7*hour, 6*hour, 5*hour, time.Minute)
	for id, phrase := range map[int64]string{5: "is the newest", 6: "there is no snapshot 6"} {
		_, err := l.try(checkpoint, maintenance.Options{Snapshots: []int64{1, id}})
		says(t, err, phrase)
	}
	l.run(maintenance.Expire, maintenance.Options{Snapshots: []int64{2, 4}})
	l.expectSnapshots("0 1 3 4 5")
	l.run(maintenance.Expire, maintenance.Options{KeepLast: 1, Retain: new(7*hour + time.Minute)})
	l.expectSnapshots("1 3 4 5")
	l.write(func(tx *catalog.Tx) error {
		gaps, err := state.Gaps(t.Context(), tx)
		equal(t, "gaps", len(gaps), 1)
		equal(t, "age of the gap after 1", time.Since(gaps[1]).Round(10*time.Minute), 7*hour)
		return err
	})
	// Snapshot 1 ended when 2 began, though only the record of the gap still says so.
	l.run(maintenance.Expire, maintenance.Options{Retain: new(6*hour + 30*time.Minute)})
	l.expectSnapshots("3 4 5")
	l.run(maintenance.Expire, maintenance.Options{KeepLast: 2})
	l.expectSnapshots("4 5")
}

func TestATablesLongerRetentionIsHonoured(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE audit AS FROM range(50) r(id); DELETE FROM audit;
		CALL lake.set_option('expire_older_than', '10 years', table_name => 'audit')`)
	notes := l.run(maintenance.Expire, maintenance.Options{KeepLast: 1, AllowRecent: true}).Notes
	says(t, notes, "A table asks for a retention of 10 years")
	l.exec("CALL lake.set_option('expire_older_than', '0 seconds')")
	says(t, l.run(checkpoint, atOnce()).Notes, "A table asks for a retention of 10 years")
	l.expect("SELECT sum(id) FROM audit AT (VERSION => 1)", "1225")
}

func TestTagsAndHoldsKeepSnapshotsUntilTheyLapse(t *testing.T) {
	l := localLake(t, noInlining)
	l.fiveCommits()
	now := time.Now()
	l.write(func(tx *catalog.Tx) error {
		return errors.Join(
			state.AddTag(t.Context(), tx, state.Tag{Name: "kept", Snapshot: 1, Created: now}),
			state.AddTag(t.Context(), tx, state.Tag{Name: "lapsed", Snapshot: 2, Created: now, Until: now}),
			state.AddHold(t.Context(), tx, state.Hold{ID: "h", Snapshot: catalog.Some(3), Created: now, Until: now.Add(hour)}, nil))
	})
	_, err := l.try(maintenance.Expire, maintenance.Options{Snapshots: []int64{1}})
	says(t, err, "kept by a tag or a hold")
	equal(t, "kept as pinned", l.run(checkpoint, everything()).Expire.SnapshotsPinned, 2)
	l.expectSnapshots("1 3 5")
	l.expect("FROM t AT (VERSION => 1) UNION ALL FROM t AT (VERSION => 3) UNION ALL FROM t", "1; 3; 5")
	l.expect("SELECT name FROM "+meta+"lakectl_tag", "kept")
}

func TestExpireRemovesAllThatBecameUnreachable(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(`CREATE SCHEMA s; CREATE TABLE s.t (k INTEGER, id INTEGER);
			ALTER TABLE s.t SET PARTITIONED BY (k); ALTER TABLE s.t SET SORTED BY (id);
			COMMENT ON TABLE s.t IS 'x'; COMMENT ON COLUMN s.t.id IS 'y';
			CALL lake.set_option('target_file_size', '1MB', schema => 's', table_name => 't');
			INSERT INTO s.t SELECT id % 2, id FROM range(100) r(id); INSERT INTO s.t VALUES (0, 0);
			DELETE FROM s.t WHERE id = 7; DELETE FROM s.t WHERE id > 50;
			CREATE VIEW s.v AS SELECT 1 AS one; CREATE MACRO s.m(x) AS x; DROP MACRO s.m; DROP VIEW s.v; DROP TABLE s.t; DROP SCHEMA s;
			CREATE TABLE kept AS FROM range(50) r(id); ALTER TABLE kept RENAME TO renamed`)
		report := l.run(checkpoint, everything())
		equal(t, "tables removed, files queued and deleted",
			fmt.Sprint(report.Expire.TablesRemoved, report.Expire.FilesQueued, report.Cleanup.FilesDeleted), "1 4 4")
		equal(t, "bytes queued", report.Expire.BytesQueued, report.Cleanup.BytesDeleted)
		for table := range strings.FieldsSeq(`table column column_tag data_file delete_file file_column_stats
			file_partition_value table_stats
			table_column_stats partition_info partition_column sort_info sort_expression schema_versions inlined_data_tables`) {
			l.expect("SELECT count(*) AS "+table+"_rows FROM "+meta+"ducklake_"+table+" WHERE table_id = 2", "0")
		}
		for table := range strings.FieldsSeq("view macro macro_impl macro_parameters tag files_scheduled_for_deletion") {
			l.expect("SELECT count(*) AS "+table+"_rows FROM "+meta+"ducklake_"+table, "0")
		}
		l.expect("SELECT schema_name FROM "+meta+"ducklake_schema", "main")
		l.expect("SELECT count(*) FROM "+meta+"ducklake_metadata WHERE scope IS NOT NULL", "0")
		l.expect("SELECT sum(id) FROM renamed", "1225")
		l.detach()
		says(t, l.stock().Try("FROM "+meta+"ducklake_inlined_delete_2"), "does not exist")
		says(t, l.stock().Try("FROM "+meta+"ducklake_inlined_data_2_2"), "does not exist")
	})
}

func TestTheOldestRetainedCommitKeepsItsFeed(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec("CREATE TABLE t AS FROM range(30) r(id); DELETE FROM t WHERE id < 10; DELETE FROM t; INSERT INTO t VALUES (7)")
	before := l.picture("t", 3, 4)
	options := everything()
	options.KeepLast = 2
	l.run(checkpoint, options)
	l.expectSnapshots("3 4")
	l.expectPicture(before, "t", 3, 4)
	l.run(checkpoint, everything())
	equal(t, "files left", len(l.stored()), 1)
}

func TestExpireWithManyGaps(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec("CREATE TABLE t AS SELECT 1 AS v" + strings.Repeat("; UPDATE t SET v = v + 1", 30))
	options := atOnce()
	var kept []int
	for id := range 30 {
		if id%3 == 0 && id > 0 {
			kept = append(kept, id)
		} else {
			options.Snapshots = append(options.Snapshots, int64(id))
		}
	}
	before := l.picture("t", kept...)
	equal(t, "files deleted", l.run(checkpoint, options).Cleanup.FilesDeleted, 10)
	l.expectPicture(before, "t", kept...)
}

func TestPlansChangeNothingAndMatchWhatIsDone(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l = newCrashLake(t, l.place).lake
		files, snapshots := fmt.Sprint(l.stored()), l.snapshots()
		l.detach()
		opened, err := ducklake.Open(t.Context(), l.place.Catalog, ducklake.Options{})
		must(t, err)
		planned, err := maintenance.PlanCheckpoint(t.Context(), opened, crashOptions())
		must(t, err)
		plan, err := planned.Preview(t.Context())
		must(t, errors.Join(err, opened.Close()))
		equal(t, "files", fmt.Sprint(l.stored()), files)
		l.expectSnapshots(snapshots)
		says(t, l.stock().Try("FROM "+meta+"lakectl_state"), "does not exist")

		done := l.run(checkpoint, crashOptions())
		equal(t, "flush", fmt.Sprint(plan.Flush.Rows, plan.Flush.Deletes), fmt.Sprint(done.Flush.Rows, done.Flush.Deletes))
		done.Expire.SnapshotsKept-- // the flush's
		equal(t, "expiry", fmt.Sprintf("%+v", plan.Expire), fmt.Sprintf("%+v", done.Expire))
	})
}

func TestAPlanDoesNotOutliveItsRetention(t *testing.T) {
	l := localLake(t)
	l.fiveCommits()
	l.age(99*hour, 98*hour, 97*hour, 96*hour, 95*hour, 94*hour)
	l.setOption("expire_older_than", "1d")
	l.with(func(opened *ducklake.Lake) {
		ctx := t.Context()
		whole, err := maintenance.PlanCheckpoint(ctx, opened, defaults)
		must(t, err)
		step, err := maintenance.PlanStep(ctx, opened, maintenance.Expire, defaults)
		must(t, err)
		raise, err := opened.PlanSetting(ctx, ducklake.Scope{}, "expire_older_than", new("30d"))
		must(t, err)
		_, err = raise.Apply(ctx)
		must(t, err)
		for _, plan := range []ducklake.Plan[maintenance.Report]{whole, step} {
			_, err := plan.Apply(ctx)
			equal(t, "the kind of error", ducklake.KindOf(err), ducklake.KindConflict)
		}
	})
	l.expectSnapshots("0 1 2 3 4 5")
}

func TestATablesUnusableRetentionDoesNotMatterWhileTheLakeHasNone(t *testing.T) {
	l := localLake(t)
	l.fiveCommits()
	l.exec("INSERT INTO " + meta + "ducklake_metadata VALUES ('expire_older_than', 'soon', 'table', 1)")
	says(t, l.run(maintenance.Expire, defaults).Notes, "No retention is set")
	_, err := l.try(maintenance.Expire, maintenance.Options{KeepLast: 1})
	says(t, err.Error(), "unusable value")
}

func TestAPlanKeepsItsOptionsAndIsAppliedOnce(t *testing.T) {
	l := localLake(t)
	l.fiveCommits()
	l.with(func(opened *ducklake.Lake) {
		retain := 1000 * hour
		plan, err := maintenance.PlanCheckpoint(t.Context(), opened, maintenance.Options{Retain: &retain, AllowRecent: true})
		must(t, err)
		retain = 0
		report, err := plan.Apply(t.Context())
		must(t, err)
		equal(t, "the snapshots expired", report.Expire.SnapshotsExpired, 0)
		report, err = plan.Apply(t.Context())
		equal(t, "the kind of a second error", ducklake.KindOf(err), ducklake.KindUsage)
		equal(t, "its failures", len(report.Failures), 0)
	})
}
