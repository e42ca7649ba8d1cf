package maintenance_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// threeDays is snapshots 1 to 5: a table with three files in each of three partitions.
const threeDays = `CALL lake.set_option('data_inlining_row_limit', 0);
	CREATE TABLE t (day INTEGER, id INTEGER); ALTER TABLE t SET PARTITIONED BY (day);
	INSERT INTO t SELECT i % 3, i FROM range(0, 30) r(i);
	INSERT INTO t SELECT i % 3, i FROM range(30, 60) r(i);
	INSERT INTO t SELECT i % 3, i FROM range(60, 90) r(i)`

const presentCount = "SELECT count(*) FROM " + meta + "ducklake_data_file WHERE end_snapshot IS NULL"

// listTasks passes them through JSON, as a scheduler does.
func (l *lake) listTasks(options maintenance.Options) (tasks []maintenance.Task, text string) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		list, err := maintenance.ListTasks(l.t.Context(), opened, options)
		must(l.t, err)
		var lines strings.Builder
		for _, task := range list.Tasks {
			must(l.t, json.NewEncoder(&lines).Encode(task))
		}
		text = lines.String()
	})
	tasks, err := maintenance.ReadTasks(strings.NewReader(text))
	must(l.t, err)
	return tasks, text
}

func (l *lake) tryTasks(tasks ...maintenance.Task) (report *maintenance.Report, err error) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		ctx := cmp.Or(l.ctx, l.t.Context())
		var plan ducklake.Plan[maintenance.Report]
		plan, err = maintenance.PlanTasks(ctx, opened, tasks, maintenance.Options{})
		if err != nil {
			return
		}
		report, err = plan.Apply(ctx)
	})
	return report, err
}

func (l *lake) doTasks(want maintenance.TaskCounts, tasks ...maintenance.Task) *maintenance.Report {
	l.t.Helper()
	report, err := l.tryTasks(tasks...)
	if err != nil {
		l.t.Fatalf("%v: %+v", err, report)
	}
	equal(l.t, "tasks", *report.Tasks, want)
	return report
}

func (l *lake) refusesTasks(phrase string, tasks ...maintenance.Task) {
	l.t.Helper()
	_, err := l.tryTasks(tasks...)
	equal(l.t, "wrong usage", errors.Is(err, ducklake.ErrUsage), true)
	says(l.t, err, phrase)
}

func TestATaskMayBeDoneTwiceOrLate(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(threeDays)
		tasks, _ := l.listTasks(maintenance.Options{})
		equal(t, "tasks", len(tasks), 3)
		l.doTasks(maintenance.TaskCounts{Done: 1, Stale: 1}, tasks[0], tasks[0])

		// Since the plan, each partition has got a delete file and an inlined delete, and the table a column.
		l.exec(`DELETE FROM t WHERE id IN (3, 4, 5); CALL lake.set_option('data_inlining_row_limit', 10);
			DELETE FROM t WHERE id IN (33, 34, 35); ALTER TABLE t ADD COLUMN note VARCHAR DEFAULT 'none'`)
		before := l.picture("t", 3, 5, 7, 8, 9)
		report := l.doTasks(maintenance.TaskCounts{Done: 2, Stale: 1}, tasks...)
		says(t, report.Compact.Tables[0].Reasons, "skipped 1 task whose files have been replaced")
		l.expectPicture(before, "t", 3, 5, 7, 8, 9)
		l.expect(presentCount, "3")
		l.expect("SELECT count(*) FROM "+meta+"lakectl_lease", "0")
		l.expect("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'lakectl_run'", "0")

		l.exec("DROP TABLE t")
		l.doTasks(maintenance.TaskCounts{Stale: 3}, tasks...)
	})
}

func TestTasksShareATableWithOtherRuns(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec(threeDays)
	tasks, _ := l.listTasks(maintenance.Options{})
	before := l.picture("t", 3, 4, 5)
	rival := newLake(t, l.place)
	var rows string
	l.ctx = laketest.At(t, failpoint.FilesWritten, func() {
		if rows != "" {
			return
		}
		_, err := rival.tryTasks(tasks[0])
		equal(t, "the twin is busy", errors.Is(err, ducklake.ErrBusy), true)
		rival.doTasks(maintenance.TaskCounts{Done: 1, Busy: 1}, tasks[0], tasks[1])

		// The checkpoint flushes, but neither compacts nor takes the task's file for an orphan.
		l.exec("CALL lake.set_option('data_inlining_row_limit', 10); DELETE FROM t WHERE id < 3")
		report := rival.run(checkpoint, atOnce())
		equal(t, "flushed deletes", report.Flush.Deletes, 3)
		equal(t, "the compaction", report.Compact.Tables[0].Status, maintenance.Busy)
		equal(t, "orphans", report.Cleanup.OrphansDeleted, 0)
		rows = l.stock().Text("SELECT rowid, * FROM t ORDER BY ALL")
	})
	l.doTasks(maintenance.TaskCounts{Done: 1}, tasks[0])
	l.expect("SELECT rowid, * FROM t ORDER BY ALL", rows)
	l.expectPicture(before, "t", 3, 4, 5)
	l.expect(presentCount, "5")

	// A compaction of the whole table keeps tasks off it.
	l.ctx = laketest.At(t, failpoint.FilesWritten, func() {
		_, err := rival.tryTasks(tasks[2])
		equal(t, "the task is busy", errors.Is(err, ducklake.ErrBusy), true)
	})
	l.run(maintenance.Compact, maintenance.Options{})
	l.expect(presentCount, "3")
}

func TestAnEditedTaskChangesNoRow(t *testing.T) {
	l := localLake(t)
	l.exec(threeDays + `; ALTER TABLE t ADD COLUMN note VARCHAR; INSERT INTO t VALUES (0, 90, 'a'); INSERT INTO t VALUES (0, 91, 'b');
		CREATE TABLE u AS SELECT 1 AS day, 2 AS id; INSERT INTO u VALUES (3, 4)`)
	tasks, text := l.listTasks(maintenance.Options{})
	equal(t, "tasks", len(tasks), 5)
	with := func(files ...[]int64) maintenance.Task {
		task := tasks[0]
		task.Files = slices.Concat(files...)
		return task
	}
	newer, ofU := tasks[3], tasks[4]
	for _, older := range tasks[:3] { // one of them is of the same partition
		report := l.doTasks(maintenance.TaskCounts{Stale: 1}, with(older.Files, newer.Files))
		says(t, report.Compact.Tables[0].Reasons, "may not be merged")
	}
	l.doTasks(maintenance.TaskCounts{Stale: 1}, with(tasks[0].Files, tasks[1].Files))
	l.refusesTasks("another table's", tasks[1], with(tasks[0].Files, ofU.Files))
	l.refusesTasks("never had", with([]int64{1, 9999}))
	l.refusesTasks("a file twice", with(tasks[0].Files, tasks[0].Files))
	l.expect(presentCount, "13")

	line, _, _ := strings.Cut(text, "\n")
	for edited, phrase := range map[string]string{
		line[:40]:   "not one JSON object",
		line + line: "not one JSON object",
		"{}":        "no version",
		strings.Replace(line, `"version":1`, `"version":2`, 1):              "version 2",
		strings.Replace(line, `"files":[`, `"files":["1",`, 1):              "wrong kind of value in files",
		strings.Replace(line, `"files":[`, `"files":[-1,`, 1):               "negative",
		strings.Replace(line, `"files"`, `"where":"1=0","files"`, 1):        "unknown field",
		strings.Replace(line, `"files"`, `"file_size_bytes":10,"files"`, 1): "neither rewrites nor clusters",
	} {
		_, err := maintenance.ReadTasks(strings.NewReader(line + "\n\n" + edited))
		says(t, err, "line 3 is not a task")
		says(t, err, phrase)
	}
}

func TestATaskOfAnotherLakeIsRefused(t *testing.T) {
	l := localLake(t)
	l.exec(threeDays)
	l.detach()
	backup, err := os.ReadFile(l.place.Catalog)
	must(t, err)
	l.exec("INSERT INTO t VALUES (0, 100)")
	tasks, _ := l.listTasks(maintenance.Options{})

	other := newLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	other.exec(threeDays)
	other.refusesTasks("another lake", tasks...)

	copied := newLake(t, l.place)
	copied.place.Catalog += ".copy"
	must(t, os.WriteFile(copied.place.Catalog, backup, 0o600))
	copied.refusesTasks("another copy", tasks...)

	must(t, os.WriteFile(l.place.Catalog, backup, 0o600))
	l.refusesTasks("restored backup", tasks...)
	l.exec("INSERT INTO t VALUES (0, 200)")
	l.refusesTasks("restored backup", tasks...)
}

func TestTasksDoWhatOneRunDoes(t *testing.T) {
	const scattered = `CREATE TABLE t (day INTEGER, id BIGINT);
		INSERT INTO t SELECT i % 2, i * 3 FROM range(9000) r(i); INSERT INTO t SELECT i % 2, i * 3 + 1 FROM range(9000) r(i);
		INSERT INTO t SELECT i % 2, i * 3 + 2 FROM range(9000) r(i); DELETE FROM t WHERE id % 100 = 0;`
	const imported = `CREATE TABLE t (day INTEGER, id BIGINT);
		COPY (SELECT 1::BIGINT AS id, 7 AS day) TO '@/a.parquet'; CALL ducklake_add_data_files('lake', 't', '@/a.parquet');
		COPY (SELECT 8 AS day, 2::BIGINT AS id) TO '@/b.parquet'; CALL ducklake_add_data_files('lake', 't', '@/b.parquet');
		INSERT INTO t SELECT 9, i FROM range(3, 50) r(i); DELETE FROM t WHERE id > 20`
	for name, c := range map[string]struct {
		sql      string
		options  maintenance.Options
		attach   []string
		format11 bool
	}{
		"rewrite":   {sql: scattered + "ALTER TABLE t SET PARTITIONED BY (day)", options: maintenance.Options{Rewrite: true}},
		"cluster":   {sql: scattered + "ALTER TABLE t SET SORTED BY (id)", options: maintenance.Options{Cluster: true, TargetSize: 50_000}},
		"encrypted": {sql: threeDays, attach: []string{"ENCRYPTED"}, format11: true},
		"imported":  {sql: imported},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t, c.attach...)
			twin := newLake(t, laketest.NewPlace(t, laketest.KindDuckDB), c.attach...)
			l.format11 = c.format11
			l.exec(c.sql)
			twin.exec(c.sql)
			const digest = "SELECT (SELECT sum(hash(rowid, day, id)) FROM t AT (VERSION => 3)), sum(hash(rowid, day, id)) FROM t"
			before := l.stock().Text(digest)
			twin.run(maintenance.Compact, c.options)
			tasks, text := l.listTasks(c.options)
			equal(t, "there are tasks", len(tasks) > 0, true)
			const keys = "SELECT encryption_key FROM " + meta + "ducklake_data_file WHERE encryption_key IS NOT NULL"
			for _, key := range l.stock().Rows(keys) {
				equal(t, "a task has a key", strings.Contains(text, key[0]), false)
			}
			for ; len(tasks) > 0; tasks, _ = l.listTasks(c.options) {
				l.doTasks(maintenance.TaskCounts{Done: int64(len(tasks))}, tasks...)
			}
			l.expect(digest, before)
			const files = "SELECT record_count, begin_snapshot, end_snapshot, partition_id FROM " + meta + "ducklake_data_file ORDER BY ALL"
			l.expect(files, twin.stock().Text(files))
		})
	}
}
