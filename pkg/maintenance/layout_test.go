package maintenance_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const presentFiles = meta + "ducklake_data_file f WHERE f.end_snapshot IS NULL"

// keyRanges has the bounds of k, the second column, in each present file.
const keyRanges = "(SELECT data_file_id AS id, min_value::BIGINT AS low, max_value::BIGINT AS high FROM " +
	meta + "ducklake_file_column_stats SEMI JOIN (FROM " + presentFiles + ") USING (data_file_id) WHERE column_id = 2)"

const overlappingPairs = "SELECT count(*) FROM " + keyRanges + " a, " + keyRanges + " b " +
	"WHERE a.id < b.id AND a.low <= b.high AND b.low <= a.high"

// scattered inserts so many files of 1,000 rows, each of which has keys from all over.
func scattered(first, files, keys int) (sql string) {
	for i := first; i < first+files; i++ {
		sql += fmt.Sprintf("INSERT INTO t SELECT i, hash(i) %% %d, md5(i::VARCHAR) FROM range(%d, %d) r(i);", keys, 1000*i, 1000*(i+1))
	}
	return sql
}

// history is each row with its id, the feed, and some filtered queries, at every snapshot from one on that there is now.
func (l *lake) history(first int, filters ...string) func() string {
	last, _ := strconv.Atoi(newest(l))
	return func() (all string) {
		const digest = "SELECT count(*), sum(hash(r)) FROM (%s) r"
		for id := first; id <= last; id++ {
			for _, filter := range append(filters, "true") {
				rows := fmt.Sprintf("SELECT rowid, * FROM t AT (VERSION => %d) WHERE %s", id, filter)
				all += fmt.Sprintln(id, l.stock().Text(fmt.Sprintf(digest, rows)))
			}
		}
		return all + l.stock().Text(fmt.Sprintf(digest, fmt.Sprintf("FROM lake.table_changes('t', %d, %d)", first, last)))
	}
}

// settles compacts, and sees that nothing has changed for a reader, and that a second run and a plain one have nothing to do.
func (l *lake) settles(options maintenance.Options, history func() string) *maintenance.TablesReport {
	l.t.Helper()
	before := history()
	var reports []*maintenance.TablesReport
	l.with(func(opened *ducklake.Lake) {
		for _, options := range []maintenance.Options{options, options, {TargetSize: options.TargetSize}} {
			plan, err := maintenance.PlanStep(l.t.Context(), opened, maintenance.Compact, options)
			must(l.t, err)
			report, err := plan.Apply(l.t.Context())
			must(l.t, err)
			reports = append(reports, report.Compact)
		}
	})
	if after := history(); after != before {
		l.t.Errorf("the history changed\n%s", firstDifference(after, before))
	}
	equal(l.t, "files that a second run replaces", reports[1].FilesReplaced, 0)
	equal(l.t, "files that a plain run replaces", reports[2].FilesReplaced, 0)
	return reports[0]
}

func (l *lake) expectSorted(order string) {
	l.t.Helper()
	l.expect("SELECT count(*) FROM (SELECT * FROM (SELECT *, filename AS file, file_row_number AS place FROM t) QUALIFY "+
		"row_number() OVER (PARTITION BY file ORDER BY "+order+", place) <> row_number() OVER (PARTITION BY file ORDER BY place))", "0")
}

func TestClusterMakesRangesDisjoint(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR);" + scattered(0, 6, 500))
	options := maintenance.Options{Cluster: true, TargetSize: 50_000}
	says(t, l.run(maintenance.Compact, options).Compact.Tables[0].Reasons, "ALTER TABLE main.t SET SORTED BY")

	// One key has more rows than a file.
	l.exec(`ALTER TABLE t SET SORTED BY (k DESC, pad); DELETE FROM t WHERE id % 7 = 0; DELETE FROM t WHERE id = 1;
		UPDATE t SET pad = 'new' WHERE id % 100 = 3;
		INSERT INTO t SELECT i, if(i % 9 = 0, NULL, 250), md5(i::VARCHAR) FROM range(6000, 9000) r(i)`)
	report := l.settles(options, l.history(7, "k = 250"))
	if report.FilesWritten < 6 || report.HistoryFiles == 0 {
		t.Errorf("wrote %d files and %d of history", report.FilesWritten, report.HistoryFiles)
	}
	l.expectSorted("k DESC, pad")
	l.expect(overlappingPairs+" AND NOT (250 IN (a.low, b.low) AND 250 IN (a.high, b.high))", "0")
	l.expect("SELECT count(*) FROM "+presentFiles+" AND file_size_bytes > 100000", "0")
}

func TestSoakClusterOfNestedEncryptedRows(t *testing.T) {
	laketest.Soak(t)
	l := localLake(t, "ENCRYPTED")
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR, s STRUCT(a INTEGER[])); ALTER TABLE t SET SORTED BY (k)")
	l.exec(strings.ReplaceAll(scattered(0, 3, 1_000_000), "VARCHAR)", "VARCHAR), {a: [i]}"))
	history := l.history(4, "k < 100000")
	report := l.run(maintenance.Compact, maintenance.Options{Cluster: true, TargetSize: 50_000, MaxDuration: time.Nanosecond})
	equal(t, "status", report.Compact.Tables[0].Status, maintenance.Deferred)
	l.settles(maintenance.Options{Cluster: true, TargetSize: 50_000}, history)
	l.expect(overlappingPairs, "0")
}

func TestRewriteBringsFilesToThePresentLayout(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR);
		COPY (SELECT i::INTEGER AS id, (i % 3)::INTEGER AS k, md5(i::VARCHAR) AS pad FROM range(9000, 10000) r(i)) TO '@/outside.parquet';
		CALL ducklake_add_data_files('lake', 't', '@/outside.parquet');` + scattered(0, 2, 3) + "DELETE FROM t WHERE id % 50 = 0")
	options := maintenance.Options{Rewrite: true, TargetSize: 50_000}
	history := l.history(4, "k = 1")
	before := history()
	equal(t, "files replaced with nothing changed", l.run(maintenance.Compact, options).Compact.FilesReplaced, 0)

	l.exec("ALTER TABLE t SET PARTITIONED BY (k)")
	equal(t, "files replaced", l.run(maintenance.Compact, options).Compact.FilesReplaced, 3)
	l.expect("SELECT count(*), count(*) FILTER (low = high) FROM "+keyRanges, "3|3")
	l.expect("SELECT DISTINCT regexp_extract(filename, 'k=(.)/', 1) = k::VARCHAR FROM t", "true")

	l.exec("ALTER TABLE t SET SORTED BY (pad)")
	equal(t, "files sorted", l.settles(options, history).FilesReplaced, 3)
	l.expectSorted("pad")

	l.exec("CALL lake.set_option('parquet_compression', 'zstd'); CALL lake.set_option('parquet_version', 2)")
	equal(t, "files compressed", l.run(maintenance.Compact, options).Compact.FilesReplaced, 3)
	l.exec("SET VARIABLE files = (SELECT list(DISTINCT filename) FROM t)")
	l.expect("SELECT DISTINCT compression FROM parquet_metadata(getvariable('files'))", "ZSTD")

	l.exec("ALTER TABLE t RESET PARTITIONED BY; ALTER TABLE t RESET SORTED BY")
	options.TargetSize = 0
	equal(t, "files without partitions", l.run(maintenance.Compact, options).Compact.FilesWritten, 1)
	options.TargetSize = 15_000
	l.settles(options, history)
	l.expect("SELECT count(*) > 2, bool_and(file_size_bytes - footer_size BETWEEN 10000 AND 20000) FROM "+presentFiles, "true|true")

	l.exec("CALL ducklake_flush_inlined_data('lake'); CALL ducklake_merge_adjacent_files('lake')")
	equal(t, "the history after the extension's merge", history(), before)
	l.run(checkpoint, everything())
	equal(t, "the original exists", exists(l.place.Dir+"/outside.parquet"), true)
}

func TestRewriteLooksIntoFilesThatMayBeSorted(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR); ALTER TABLE t SET SORTED BY (k);" + scattered(0, 1, 500) +
		"CALL lake.set_option('sort_on_insert', false); CALL lake.set_option('data_inlining_row_limit', 0);" + scattered(1, 1, 500))
	options := maintenance.Options{Rewrite: true, TargetSize: 50_000}
	equal(t, "files replaced", l.settles(options, l.history(1)).FilesReplaced, 1)
	l.expectSorted("k")

	l.exec("CREATE MACRO twice(x) AS 2 * x; ALTER TABLE t SET SORTED BY (twice(id))")
	options.Cluster = true
	report := l.run(maintenance.Compact, options).Compact
	equal(t, "files replaced", report.FilesReplaced, 0)
	says(t, report.Tables[0].Reasons, "does not apply")
	says(t, report.Tables[0].Reasons, "cannot be clustered")
}

// Readers go by the buckets of the snapshot that they read, whatever partitioning a file was written under.
func TestRewriteKeepsTheBucketsOfRetainedSnapshots(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR); ALTER TABLE t SET PARTITIONED BY (bucket(2, id));" + scattered(0, 1, 3) +
		"ALTER TABLE t SET PARTITIONED BY (k)")
	options := maintenance.Options{Rewrite: true}
	history := l.history(3, "id = 1", "id = 2", "id = 3")
	says(t, l.settles(options, history).Tables[0].Reasons, "left 2 files under an earlier partitioning")

	l.exec("ALTER TABLE t SET PARTITIONED BY (bucket(2, id), k)")
	equal(t, "files with the buckets in their place", l.settles(options, history).FilesWritten, 6)

	l.exec("ALTER TABLE t SET PARTITIONED BY (k)")
	l.run(maintenance.Expire, everything())
	equal(t, "files once the buckets have expired", l.run(maintenance.Compact, options).Compact.FilesWritten, 3)
	l.expect("SELECT id FROM t WHERE id IN (3, 4, 5) ORDER BY id", "3; 4; 5")
}

func TestSoakRewriteYieldsToANewPartitioning(t *testing.T) {
	laketest.Soak(t)
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindSQLite))
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER, pad VARCHAR);" + scattered(0, 1, 3) + "ALTER TABLE t SET PARTITIONED BY (k)")
	var once bool
	l.ctx = laketest.At(t, failpoint.FilesWritten, func() {
		if !once {
			l.exec("ALTER TABLE t SET PARTITIONED BY (bucket(2, id))")
		}
		once = true
	})
	equal(t, "files written", l.run(maintenance.Compact, maintenance.Options{Rewrite: true}).Compact.FilesWritten, 2)
	l.expect("SELECT id FROM t WHERE id IN (3, 4, 5) ORDER BY id", "3; 4; 5")
}

func TestWhereChoosesFilesThatMayHoldSuchRows(t *testing.T) {
	l := localLake(t)
	l.format11 = true
	l.exec(`CREATE TABLE t (id INTEGER, day DATE, region VARCHAR, x DOUBLE, s STRUCT(a INTEGER), at_ TIMESTAMPTZ, hot BOOLEAN, h INTEGER);
		CREATE TABLE other (n INTEGER); INSERT INTO other FROM range(20); INSERT INTO other FROM range(20);
		ALTER TABLE t SET PARTITIONED BY (month(day), region, bucket(4, h))`)
	for range 2 { // four partitions of two files
		l.exec(`INSERT INTO t SELECT 100 * p + i, make_date(2024 + i % 2, 1 + p, 1 + i), ['eu', 'europe', 'us', NULL][p + 1],
			if(p = 0 AND i = 0, 'nan'::DOUBLE, p), {a: p}, TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_days(p::INTEGER),
			p = 1, [0, 3, 3, 3][p + 1]
			FROM range(4) ps(p), range(20) r(i)`)
	}
	l.with(func(opened *ducklake.Lake) {
		chosen := func(where string, tables ...string) (*maintenance.Report, error) {
			plan, err := maintenance.PlanStep(t.Context(), opened, maintenance.Compact, maintenance.Options{Where: where, Tables: tables})
			if err != nil {
				return nil, err
			}
			return plan.Preview(t.Context())
		}
		for where, partitions := range map[string]int64{
			"id < 100": 1, "100 > t.id": 1, "id = 150": 0, "NOT (id <= 119)": 2, "id BETWEEN 110 AND 200": 2, "ID NOT BETWEEN 0 AND 219": 1,
			"id IN (5, 305)": 2, "id NOT IN (5)": 4, "id = NULL OR id < 0": 4, "id % 2 = 0": 4, "id < x": 4, "id < 100 OR region = 'us'": 2,
			"id < 200 AND region <> 'eu' -- and more": 1, "month(day) = 2": 1, "extract(month FROM day) >= 3": 2, "year(day) = 2023": 0,
			"day < '2024-02-01'": 1, "day > current_date + 36500": 0, "date_trunc('month', day) > DATE '2025-03-01'": 1,
			"region IS NULL": 1, "region IS NOT NULL": 3, "upper(region) = 'EU'": 1, "region LIKE 'eu%'": 2, "coalesce(region, '') = ''": 1,
			"region = 'a;b)'": 0, "x > 2.5": 2, "x < 0.5": 1, "s.a = 2": 1, "hot": 1, "NOT hot": 3, "h = 0": 1,
			"at_ < '2024-01-02 00:00:00+00'": 1, "at_ > now() - INTERVAL 1 DAY": 0,
		} {
			report, err := chosen(where)
			must(t, err)
			equal(t, "files for "+where, report.Compact.FilesReplaced, 2*partitions)
			says(t, report.Compact.Tables, "does not apply to the table")
		}
		for where, cause := range map[string]string{
			"id <": "does not parse", "nope = 1": "nope", "true": "names no column", " ": "not one", "id = 1; DROP TABLE t": "not one",
			"id = 1) OR (true": "not one", "id = 1 /*": "not one", "id IN (SELECT 1)": "subquery", "id = ?": "parameter",
			"sum(id) > 0": "aggregate", "id = 'x'": "x", "id = 1 FROM t": "does not parse", "id = 1, id": "does not apply",
		} {
			_, err := chosen(where, "t")
			equal(t, where+" is wrong usage", errors.Is(err, ducklake.ErrUsage), true)
			says(t, err, cause)
		}
		_, err := chosen("id = 1", "t", "other")
		says(t, err, "does not apply to main.other")
	})
	options := maintenance.Options{Where: "region = 'us'"}
	equal(t, "files replaced", l.run(maintenance.Compact, options).Compact.FilesReplaced, 2)
	l.expect("SELECT region, count(DISTINCT filename) FROM t WHERE region >= 'europe' GROUP BY ALL ORDER BY ALL", "europe|2; us|1")
}

func TestQuietForLeavesPartitionsThatAreWrittenTo(t *testing.T) {
	l := localLake(t)
	const rows = "INSERT INTO t SELECT i, i % 7 FROM range(700) r(i);"
	l.exec("CREATE TABLE t (id INTEGER, k INTEGER); ALTER TABLE t SET PARTITIONED BY (k);" + rows + rows + "INSERT INTO t VALUES (-1, 4)")
	l.age(9*time.Hour, 9*time.Hour, 9*time.Hour, 9*time.Hour, 9*time.Hour, 9*time.Hour)
	l.exec(`INSERT INTO t SELECT i, 0 FROM range(20) r(i); INSERT INTO t VALUES (1, 1); DELETE FROM t WHERE k = 2 AND id < 300;
			DELETE FROM t WHERE id = 3; DELETE FROM t WHERE id = -1`)
	options := maintenance.Options{QuietFor: time.Hour, Where: "k <> 5"}
	equal(t, "files replaced", l.run(maintenance.Compact, options).Compact.FilesReplaced, 2)

	// Neither a flush nor an expiry of the same run makes a partition look quiet, and no compaction makes one look busy.
	options = everything()
	options.QuietFor = time.Hour
	report := l.run(checkpoint, options).Compact
	equal(t, "files replaced by the checkpoint", report.FilesReplaced, 2)
	says(t, report.Tables[0].Reasons, "written to within 1 hour")
	l.expect("SELECT k FROM t WHERE k <> 4 GROUP BY k HAVING count(DISTINCT filename) = 1 ORDER BY k", "5; 6")
}
