package maintenance_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const aDay = 24 * time.Hour

func (l *lake) tryRetention(change maintenance.RetentionChange) (err error) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		var plan ducklake.Plan[maintenance.RetentionChanged]
		plan, err = maintenance.PlanRetention(l.t.Context(), opened, change)
		if err == nil {
			_, err = plan.Apply(l.t.Context())
		}
	})
	return err
}

func (l *lake) keepHistory(table string, period time.Duration) {
	l.t.Helper()
	must(l.t, l.tryRetention(maintenance.RetentionChange{Table: table, History: &period}))
}

func (l *lake) keepRows(table, column string, period time.Duration) {
	l.t.Helper()
	must(l.t, l.tryRetention(maintenance.RetentionChange{Table: table, Rows: &period, RowsColumn: column}))
}

// rules lists, for each table, its history and its rows.
func (l *lake) rules() string {
	l.t.Helper()
	var lines []string
	l.with(func(opened *ducklake.Lake) {
		all, err := maintenance.Retentions(l.t.Context(), opened)
		must(l.t, err)
		for _, r := range all {
			line := strings.TrimPrefix(r.Table, "main.")
			if r.History != nil {
				line += " " + *r.History + " from " + r.HistoryFrom
			}
			if r.Rows != nil {
				line += " rows " + *r.Rows
			}
			lines = append(lines, line)
		}
	})
	return strings.Join(lines, "; ")
}

func (l *lake) expectSound() {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		report, err := check.Run(l.t.Context(), opened, check.Options{Deep: true})
		must(l.t, err)
		for _, finding := range report.Findings {
			if finding.Code != "external_files" && finding.Code != "bloom_filter" {
				l.t.Errorf("check finds %+v", finding)
			}
		}
	})
}

// expectPastRetention holds that a plain DuckDB fails on every way to read a table at some snapshots.
func (l *lake) expectPastRetention(table string, snapshots ...int) {
	l.t.Helper()
	for _, id := range snapshots {
		for _, query := range []string{
			"FROM %s AT (VERSION => %d)",
			"SELECT count(*) FROM %s AT (VERSION => %d)",
			"FROM %s AT (VERSION => %d) WHERE id = 7",
			"FROM lake.table_changes('%s', %d, %[2]d)",
			"FROM ducklake_table_insertions('lake', 'main', '%s', %d, %[2]d)",
		} {
			query = fmt.Sprintf(query, table, id)
			if rows, err := l.stock().TryRows(query); err == nil || !strings.Contains(err.Error(), "past-the-retention") {
				l.t.Errorf("%s gives %v, %v", query, rows, err)
			}
		}
	}
}

func (l *lake) tagSnapshot(name string, snapshot int) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		plan, err := history.PlanTag(l.t.Context(), opened, name, fmt.Sprint(snapshot), history.TagOptions{})
		must(l.t, err)
		_, err = plan.Apply(l.t.Context())
		must(l.t, err)
	})
}

func TestATableGivesUpItsHistoryAndTheOthersKeepTheirs(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(`CREATE TABLE ledger AS SELECT i AS id FROM range(30) r(i);                             -- 1
			BEGIN; CREATE TABLE clicks (id BIGINT); ALTER TABLE clicks SET PARTITIONED BY (bucket(4, id)); COMMIT;
			INSERT INTO clicks FROM range(200);                                                        -- 3
			DELETE FROM clicks WHERE id % 3 = 0; DELETE FROM ledger WHERE id < 20;                     -- 5
			INSERT INTO clicks VALUES (500), (501); DELETE FROM clicks WHERE id = 500;                 -- 7
			DELETE FROM clicks WHERE id < 200; INSERT INTO clicks FROM range(100);                     -- 9
			DELETE FROM clicks WHERE id >= 50 AND id < 99; DELETE FROM ledger;                         -- 11`)
		l.age(50*aDay, 50*aDay, 50*aDay, 49*aDay, 48*aDay, 47*aDay, 46*aDay, 45*aDay, 44*aDay, 43*aDay, 2*aDay, aDay)
		ledger, clicks := l.picture("ledger", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), l.picture("clicks", 10, 11)
		atHorizon := l.stock().Text("FROM clicks AT (VERSION => 9) ORDER BY ALL")
		l.keepHistory("clicks", 30*aDay)

		report := l.run(checkpoint, atOnce())
		equal(t, "the tables that gave history up", fmt.Sprint(report.Expire.Tables), "[{main.clicks false 9}]")
		l.expectPastRetention("clicks", 3, 4, 5, 6, 7, 8)
		for _, deleting := range []int{4, 7, 8} {
			_, err := l.stock().TryRows(fmt.Sprintf("FROM ducklake_table_deletions('lake', 'main', 'clicks', %d, %[1]d)", deleting))
			says(t, err, "past-the-retention")
		}
		l.expect("FROM clicks AT (VERSION => 9) ORDER BY ALL", atHorizon)
		l.expectPicture(clicks, "clicks", 10, 11)
		l.expectPicture(ledger, "ledger", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
		l.expect("SELECT count(*) FROM read_parquet('"+l.place.DataPath+"main/clicks/**/*[0-9a-f][0-9a-f].parquet', union_by_name = true, "+
			"hive_partitioning = false) WHERE id BETWEEN 100 AND 500", "0")
		l.expectSound()
		equal(t, "a second run", l.run(checkpoint, atOnce()).Summary(), "")

		l.with(func(opened *ducklake.Lake) {
			_, err := opened.QueryAt(t.Context(), &ducklake.Point{ID: 4}, "FROM clicks")
			says(t, err, "past the retention of main.clicks")
			_, err = opened.Files(t.Context(), "clicks", &ducklake.Point{ID: 4})
			says(t, err, "snapshot 4 is past the retention of main.clicks")
		})
		l.exec("CHECKPOINT; INSERT INTO clicks VALUES (1000)")
		l.expectPastRetention("clicks", 3, 8)

		l.run(checkpoint, everything())
		l.keepHistory("clicks", 0)
		l.run(checkpoint, everything())
		l.expect("SELECT count(*) FROM "+meta+"ducklake_data_file WHERE path LIKE '%retention%'", "0")
		l.expect("SELECT count(*) FROM "+meta+"ducklake_files_scheduled_for_deletion", "0")
		l.expectSound()
	})
}

func TestALongerRetentionHoldsForItsTableAlone(t *testing.T) {
	l := localLake(t, "ENCRYPTED")
	l.exec(`CREATE TABLE scratch AS SELECT 1 AS id; DROP TABLE scratch;
		CREATE TABLE ledger AS SELECT i AS id FROM range(30) r(i); CREATE TABLE t AS FROM ledger;  -- 4
		DELETE FROM t; DELETE FROM ledger WHERE id < 20; INSERT INTO t FROM range(20)`)
	l.age(50*aDay, 50*aDay, 50*aDay, 49*aDay, 48*aDay, 47*aDay, 46*aDay, 45*aDay)
	ledger := l.picture("ledger", 4, 5, 6, 7)
	l.keepHistory("ledger", 365*aDay)
	options := atOnce()
	options.Retain = new(7 * aDay)

	report := l.run(checkpoint, options)
	equal(t, "expired", fmt.Sprint(report.Expire.Ranges), "[[0 2]]")
	equal(t, "kept for the ledger", report.Expire.SnapshotsForTables, 4)
	l.expectPicture(ledger, "ledger", 4, 5, 6, 7)
	l.expectPastRetention("t", 4, 5, 6)

	options.Tables = []string{"*"}
	l.run(checkpoint, options)
	_, err := l.try(maintenance.Expire, maintenance.Options{Snapshots: []int64{5}})
	says(t, err, "snapshot 5 is within the retention of main.ledger")
	l.exec("CALL lake.set_option('expire_older_than', '1 day')")
	l.run(maintenance.Flush, atOnce())
	l.detach()
	l.exec("CHECKPOINT")
	l.expectPicture(ledger, "ledger", 4, 5, 6, 7)
	l.expect("SELECT value FROM "+meta+"lakectl_state WHERE name = 'version'", "3")
}

func TestTagsAndTheLastHourProtectATablesHistory(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE other (id INTEGER); CREATE TABLE t AS SELECT i AS id FROM range(30) r(i); -- 2
		UPDATE t SET id = id + 100; DELETE FROM t; INSERT INTO t FROM range(7, 27); DELETE FROM t; INSERT INTO t FROM range(20)`)
	tagged := l.stock().Text("SELECT rowid, * FROM t AT (VERSION => 3) ORDER BY ALL")
	l.tagSnapshot("kept", 3)
	options := maintenance.Options{Tables: []string{"t"}, Retain: new(time.Duration(0)), Grace: new(time.Duration(0))}

	says(t, l.run(checkpoint, options).Notes, "within the last hour")
	l.expect("SELECT count(*) FROM t AT (VERSION => 5)", "20")

	options.AllowRecent = true
	l.run(checkpoint, options)
	l.expect("SELECT rowid, * FROM t AT (VERSION => 3) ORDER BY ALL", tagged)
	l.expectPastRetention("t", 2, 4, 5, 6)
	l.expect("SELECT count(*) FROM other AT (VERSION => 2)", "0")
	l.expectSound()
}

func TestARuleFollowsItsTable(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE clicks (ts DATE); CREATE TABLE log_a (ts DATE); CREATE TABLE log_bb (ts DATE); CREATE TABLE other (ts DATE)`)
	l.keepHistory("clicks", 30*aDay)
	l.keepRows("clicks", "ts", 60*aDay)
	l.keepHistory("log_?", 2*aDay)
	l.keepHistory("*", 9*aDay)
	equal(t, "as set", l.rules(),
		"clicks 30 days from table rows 60 days; log_a 2 days from log_?; log_bb 9 days from *; other 9 days from *")
	must(t, l.tryRetention(maintenance.RetentionChange{Table: "*", UnsetHistory: true}))

	l.exec(`ALTER TABLE clicks RENAME TO taps; CREATE OR REPLACE TABLE taps (ts DATE); ALTER TABLE log_a RENAME TO archive;
		CREATE TABLE log_c (ts DATE); CREATE TABLE log_d (ts DATE); ALTER TABLE log_d RENAME TO kept_for_ever; DROP TABLE log_bb`)
	const followed = "archive 2 days from log_?; kept_for_ever; log_c 2 days from log_?; other; taps 30 days from table rows 60 days"
	equal(t, "after renames and a replacement", l.rules(), followed)

	l.exec(`CREATE TABLE taps__dbt_tmp (ts DATE);
		BEGIN; ALTER TABLE taps RENAME TO taps__dbt_backup; ALTER TABLE taps__dbt_tmp RENAME TO taps; COMMIT; DROP TABLE taps__dbt_backup`)
	equal(t, "after dbt's swap", l.rules(), followed)
	ages := make([]time.Duration, 30)
	for i := range ages {
		ages[i] = 100 * aDay
	}
	l.age(ages...)
	l.run(checkpoint, everything())
	l.expect("SELECT count(DISTINCT table_id) FROM "+meta+"ducklake_table WHERE table_name LIKE 'taps%'", "1")
	equal(t, "once the former tables have expired", l.rules(), followed)

	must(t, l.tryRetention(maintenance.RetentionChange{Table: "taps", UnsetRows: true}))
	says(t, l.rules(), "taps 30 days from table")
	err := l.tryRetention(maintenance.RetentionChange{Table: "log_c", UnsetHistory: true})
	equal(t, "a glob's rule is no table's own", errors.Is(err, ducklake.ErrNotFound), true)
	says(t, l.tryRetention(maintenance.RetentionChange{Table: "taps", Rows: new(aDay), RowsColumn: "st"}), "has no column st")
}

func TestARuleThatIsSetAfterThePlanStopsTheExpiry(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindSQLite))
	l.exec("CREATE TABLE ledger AS FROM range(30); DELETE FROM ledger; INSERT INTO ledger VALUES (1)")
	l.with(func(opened *ducklake.Lake) {
		plan, err := maintenance.PlanStep(t.Context(), opened, maintenance.Expire, everything())
		must(t, err)
		l.keepHistory("ledger", aDay)
		_, err = plan.Apply(t.Context())
		equal(t, "it is a conflict", errors.Is(err, ducklake.ErrConflict), true)
	})
	l.expectSnapshots("0 1 2 3")
}

// daysAgo is SQL for noon, so many days before today in UTC.
func daysAgo(days string) string {
	return fmt.Sprintf("(TIMESTAMP '%s 12:00:00' - INTERVAL (%s) DAY)", time.Now().UTC().Format(time.DateOnly), days)
}

func TestOldRowsAreDeleted(t *testing.T) {
	t.Parallel()
	for _, kind := range laketest.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := newLake(t, laketest.NewPlace(t, kind))
			l.format11 = kind == laketest.KindSQLite
			rows := func(from, to int, age string) string {
				return fmt.Sprintf("INSERT INTO t SELECT i, %s FROM range(%d, %d) r(i);", daysAgo(age), from, to)
			}
			l.exec("CREATE TABLE t (id BIGINT, seen TIMESTAMP); CALL lake.set_option('auto_compact', false, table_name => 't');" +
				rows(0, 50, "40 + i") + rows(100, 200, "if(i % 2 = 0, 50, 5)") + rows(200, 250, "2") +
				rows(300, 350, "if(i < 340, 90, NULL)") +
				rows(400, 404, "if(i < 402, 45, 1)") + // 6
				"DELETE FROM t WHERE id BETWEEN 100 AND 130; DELETE FROM t WHERE id IN (150, 151, 3)")
			l.keepRows("t", "seen", 30*aDay)
			l.exec("ALTER TABLE t RENAME seen TO ts")
			before := l.picture("t", 2, 3, 4, 5, 6, 7, 8, 9)
			young := "(ts IS NULL OR ts > " + daysAgo("30") + ")"
			want := l.stock().Text("SELECT rowid, * FROM t WHERE " + young + " ORDER BY ALL")
			deleted := l.stock().Text("SELECT rowid, 'delete', id FROM t WHERE NOT " + young + " ORDER BY ALL")

			// A file that is wholly past the cutoff is not read.
			first := l.stock().Text("SELECT data_file FROM ducklake_list_files('lake', 't') ORDER BY 1 LIMIT 1")
			must(t, os.Rename(first, first+".away"))
			report := l.run(maintenance.Retention, maintenance.Options{})
			must(t, os.Rename(first+".away", first))

			equal(t, "rows", report.Retention.Rows, int64(strings.Count(deleted, ";")+1))
			equal(t, "files ended", report.Retention.FilesEnded, 1)
			l.expect("SELECT rowid, * FROM t ORDER BY ALL", want)
			l.expect("SELECT count(*) FROM t", fmt.Sprint(strings.Count(want, ";")+1))
			l.expect("SELECT rowid, change_type, id FROM lake.table_changes('t', 10, 10) ORDER BY ALL", deleted)
			l.expect("SELECT count(*), count(DISTINCT rowid) FROM lake.table_changes('t', 7, 7)", "31|31")
			l.expectPicture(before, "t", 2, 3, 4, 5, 6, 7, 8, 9)
			l.with(func(opened *ducklake.Lake) {
				entry, err := opened.Snapshot(t.Context(), "10")
				must(t, err)
				says(t, entry.Message, "Retention of 30 days: delete")
				equal(t, "it is maintenance", entry.Maintenance, false)
				equal(t, "rows removed", *entry.RowsRemoved(), report.Retention.Rows)
			})
			l.expectSound()
			equal(t, "a second run", l.run(checkpoint, maintenance.Options{}).Summary(), "")
		})
	}
}

func TestARuleForRowsStaysWithItsColumnWhenAnotherTakesTheName(t *testing.T) {
	l := localLake(t)
	for _, table := range []string{"own", "globbed"} {
		l.exec("CREATE TABLE " + table + " AS SELECT i AS id, " + daysAgo("10 * i + 5") + " AS seen FROM range(5) r(i)")
	}
	l.keepRows("own", "seen", 30*aDay)
	l.keepRows("glob*", "seen", 30*aDay)
	for _, table := range []string{"own", "globbed"} {
		l.exec("ALTER TABLE " + table + " RENAME seen TO created; ALTER TABLE " + table + " ADD COLUMN seen DATE DEFAULT '2000-01-01'")
	}
	l.run(maintenance.Retention, maintenance.Options{})
	l.expect("SELECT list(id ORDER BY id) FROM (FROM own UNION ALL FROM globbed)", "[0, 0, 1, 1, 2, 2]")
}

func TestOldRowsAreDeletedBesideWriters(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t AS SELECT i AS id, " + daysAgo("i") + "::DATE AS day FROM range(100) r(i)")
	l.keepRows("t", "day", 30*aDay)
	appender := laketest.Stock(t, l.place)
	raced := false
	l.ctx = laketest.At(t, failpoint.FilesWritten, func() {
		if !raced {
			raced = true
			l.exec("DELETE FROM t WHERE id BETWEEN 20 AND 40")
			appender.Exec("BEGIN; INSERT INTO t SELECT i, NULL FROM range(1000, 1020) r(i)")
		}
	})
	l.run(maintenance.Retention, maintenance.Options{})
	appender.Exec("COMMIT")
	l.expect("SELECT count(id), max(id) FILTER (id < 1000) FROM (FROM t OFFSET 0)", "40|19")
	l.expectSound()
}
