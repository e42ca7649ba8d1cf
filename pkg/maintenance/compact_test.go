package maintenance_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const noInlining = "DATA_INLINING_ROW_LIMIT 0"

func (l *lake) expectFiles(table, want string) {
	l.t.Helper()
	l.expect("SELECT count(*), count(delete_file) FROM ducklake_list_files('lake', '"+table+"')", want)
}

func TestRewriteKeepsHistoryStatisticsAndAnEmptyFeed(t *testing.T) {
	eachBackend(t, func(_ *testing.T, l *lake) {
		l.exec("CREATE TABLE t AS FROM range(1000) r(id); " +
			"DELETE FROM t WHERE id < 500; DELETE FROM t WHERE id = 999; DELETE FROM t WHERE id < 980")
		before, feed := l.picture("t", 1, 2, 3, 4), l.stock().Text("FROM lake.table_changes('t', 1, 4) ORDER BY ALL")
		l.run(maintenance.Compact, defaults)
		l.expectFiles("t", "1|0")
		l.expectPicture(before, "t", 1, 2, 3, 4)
		l.expect("FROM lake.table_changes('t', 1, 5) ORDER BY ALL", feed)
		l.expect("SELECT count(*), count(DISTINCT id) FROM t AT (VERSION => 1) WHERE id < 500", "500|500")
		l.expect("SELECT count(*), min(id), max(id) FROM t", "19|980|998")
		l.expect("SELECT author, commit_message FROM lake.snapshots() WHERE snapshot_id = 5", "lakectl|Compact 1 file")
	})
}

func TestADeletedRowCanBeErased(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS SELECT id, 'user' || id AS who FROM range(1000) r(id); DELETE FROM t WHERE id = 999")
	options := everything()
	options.DeleteThreshold = new(0.0)
	l.run(checkpoint, options)
	l.expect("SELECT count(*), max(who) FROM read_parquet('"+l.place.DataPath+"**/*.parquet', union_by_name = true)", "999|user998")
}

func TestMergeSortsAndKeepsRowIDs(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS FROM range(50) r(id); INSERT INTO t FROM range(50, 100);
		ALTER TABLE t ADD newer INTEGER; ALTER TABLE t RENAME id TO "the id"; ALTER TABLE t SET SORTED BY (newer, "the id" DESC)`)
	l.run(maintenance.Compact, defaults)
	l.expect(`SELECT "the id", rowid FROM t WHERE file_row_number IN (0, 99) ORDER BY file_row_number`, "99|99; 0|0")
}

func TestMergeCrossesASchemaChangeOnceItHasExpired(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec(`CREATE TABLE t AS SELECT 1 AS id, 'x' AS gone; ALTER TABLE t ADD a INTEGER DEFAULT 5; INSERT INTO t (id) VALUES (2);
		ALTER TABLE t DROP gone; INSERT INTO t VALUES (3, 6); INSERT INTO t VALUES (4, 7)`)
	before := l.picture("t", 5, 6)

	options := maintenance.Options{KeepLast: 3, AllowRecent: true}
	says(t, l.run(checkpoint, options).Compact.Tables[0].Reasons, "kept apart by a change of columns")
	l.expectFiles("t", "2|0")
	l.expect("SELECT count(*) FROM lake.table_changes('t', 4, 4)", "0")

	l.run(checkpoint, options)
	l.expectFiles("t", "1|0")
	l.expectPicture(before, "t", 5, 6)

	// The dropped column's rows must stay, or the next column would take its id and its data.
	l.exec("ALTER TABLE t ADD fresh VARCHAR; INSERT INTO t VALUES (5, 8, 'y'); CALL ducklake_merge_adjacent_files('lake')")
	l.expect("FROM t ORDER BY id", "1|5|NULL; 2|5|NULL; 3|6|NULL; 4|7|NULL; 5|8|y")
}

func TestImportedFilesAreMergedAndLeftWhereTheyAre(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (day INTEGER, id INTEGER); ALTER TABLE t SET PARTITIONED BY (day);
		COPY (SELECT 7 AS day, 1 AS id) TO '@/drop_a' (FORMAT parquet, PARTITION_BY day);
		COPY (SELECT 7 AS day, 2 AS id) TO '@/drop_b' (FORMAT parquet, PARTITION_BY day);
		CALL ducklake_add_data_files('lake', 't', '@/drop_a/*/*.parquet', hive_partitioning => true);
		CALL ducklake_add_data_files('lake', 't', '@/drop_b/*/*.parquet', hive_partitioning => true)`)
	before := l.picture("t", 3, 4)
	l.run(checkpoint, atOnce())
	l.expectFiles("t", "1|0")
	l.expectPicture(before, "t", 3, 4)
	l.exec(`INSERT INTO t SELECT 7, 10 FROM range(20); CALL lake.set_option('delete_older_than', '0 seconds'); CHECKPOINT lake`)
	l.expect("SELECT count(*), sum(id) FROM t WHERE day = 7", "22|203")
	originals, _ := filepath.Glob(l.place.Dir + "/drop_?/*/*.parquet")
	equal(t, "originals", len(originals), 2)
}

func TestAnOriginalUnderTheDataPathIsLeftAlone(t *testing.T) {
	l := localLake(t, noInlining)
	original := filepath.Join(l.place.DataPath, "incoming.parquet")
	l.exec(`CREATE TABLE t AS SELECT 1 AS id; COPY (SELECT 2 AS id) TO '` + original + `';
		CALL ducklake_add_data_files('lake', 't', '` + original + `')`)
	l.run(checkpoint, atOnce())
	l.expectFiles("t", "1|0")
	l.expect("FROM t ORDER BY id", "1; 2")
	equal(t, "the original is there", exists(original), true)
}

func TestAFileThatWasAddedTwiceKeepsBothLives(t *testing.T) {
	l := localLake(t, noInlining)
	const add = "CALL ducklake_add_data_files('lake', 't', '@/twice.parquet');"
	l.exec("CREATE TABLE t (id INTEGER); COPY (SELECT 7 AS id) TO '@/twice.parquet';" + add + add)
	before := l.picture("t", 2, 3)
	says(t, l.run(maintenance.Compact, defaults).Compact, "names more than once")
	l.expectPicture(before, "t", 2, 3)
}

func TestDeletesThatWerePartlyTakenBackStaySo(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec(`CREATE TABLE t AS FROM range(10) r(id); DELETE FROM t WHERE id < 5; INSERT INTO t VALUES (10);
		COPY (SELECT data_file AS file_path, 0::BIGINT AS pos FROM ducklake_list_files('lake', 't') WHERE delete_file IS NOT NULL)
		TO '@/fewer.parquet' (FIELD_IDS {file_path: 2147483646, pos: 2147483645})`)
	fewer, err := os.Stat(l.place.Dir + "/fewer.parquet")
	must(t, err)
	l.exec(fmt.Sprintf(`UPDATE %[1]sducklake_delete_file SET end_snapshot = 3;
		INSERT INTO %[1]sducklake_delete_file BY NAME
		SELECT * REPLACE (100 AS delete_file_id, 3 AS begin_snapshot, NULL AS end_snapshot,
			'@/fewer.parquet' AS path, false AS path_is_relative, 1 AS delete_count, %[2]d AS file_size_bytes, NULL AS footer_size)
		FROM %[1]sducklake_delete_file`, meta, fewer.Size()))
	l.detach()
	l.expect("SELECT sum(id) FROM t", "55")
	report, _ := l.try(maintenance.Compact, defaults)
	says(t, report.Failures, "taken back")
	l.expect("SELECT sum(id) FROM t", "55")
}

func TestCompactUsesTheLakesOptionsAndKeys(t *testing.T) {
	l := localLake(t, "ENCRYPTED", noInlining)
	l.exec(`CREATE TABLE t AS SELECT 'confidential' || id AS s FROM range(50) r(id); INSERT INTO t VALUES ('confidential');
		DELETE FROM t WHERE s LIKE '%1'; DELETE FROM t WHERE s LIKE '%2'`)
	before := l.picture("t", 1, 2, 3, 4)
	l.run(checkpoint, atOnce())
	l.expectPicture(before, "t", 1, 2, 3, 4)
	equal(t, "files: present, history and its deletes", len(l.stored()), 3)
	for _, file := range l.stored() {
		says(t, l.stock().Try("FROM '"+file+"'"), "encrypted")
	}

	plain := newLake(t, l.place)
	plain.place.Catalog, plain.place.DataPath = l.place.Dir+"/plain.ducklake", l.place.Dir+"/plain/"
	plain.exec(`CREATE TABLE t AS FROM range(5000) r(id); INSERT INTO t FROM range(5000, 10000);
		CALL lake.set_option('parquet_compression', 'gzip'); CALL lake.set_option('parquet_compression', 'zstd', table_name => 't');
		CALL lake.set_option('parquet_row_group_size', 4096); CALL lake.set_option('parquet_row_group_size_bytes', '1MB')`)
	plain.run(checkpoint, atOnce())
	plain.expect("SELECT DISTINCT compression, max(row_group_id) OVER () > 0 FROM parquet_metadata('"+plain.stored()[0]+"')", "ZSTD|true")
	plain.expect("SELECT count(*) FROM t WHERE id = rowid", "10000")
}

func TestCompactReachesAFixedPointAndSparesLargeFiles(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec("CREATE TABLE t AS SELECT hash(id) AS h FROM range(200000) r(id)" +
		strings.Repeat("; INSERT INTO t SELECT hash(id) FROM range(50) r(id)", 12))
	large := l.stock().Text("SELECT DISTINCT filename FROM t WHERE rowid = 0")
	const digest = "SELECT count(*), sum(hash(rowid, h)) FROM t"
	before := l.stock().Text(digest)

	tiny := l.run(maintenance.Compact, maintenance.Options{TargetSize: 3000})
	equal(t, "files taken in by a tiny target", tiny.Compact.FilesReplaced >= 12, true)
	equal(t, "commits of a second run", l.run(maintenance.Compact, maintenance.Options{TargetSize: 3000}).Compact.Snapshots, 0)
	says(t, l.run(maintenance.Compact, defaults).Compact.Tables[0].Reasons, "not worth rewriting")
	l.expectFiles("t", "2|0")
	l.expect("SELECT DISTINCT filename FROM t WHERE rowid = 0", large)
	l.expect(digest, before)
}

func TestCompactTakesTheWorstTableFirstAndStopsInTime(t *testing.T) {
	l := localLake(t, noInlining)
	l.exec(`CREATE TABLE a AS SELECT 1 AS n; INSERT INTO a VALUES (2); CREATE TABLE off AS SELECT 1 AS n; INSERT INTO off VALUES (2);
		CREATE TABLE b AS SELECT 1 AS n; INSERT INTO b VALUES (2); INSERT INTO b VALUES (3);
		CALL lake.set_option('auto_compact', false, table_name => 'off')`)
	const allowed = time.Second
	options := maintenance.Options{MaxDuration: allowed, Progress: func(p maintenance.Progress) {
		if p.Table == "main.b" {
			time.Sleep(allowed)
		}
	}}
	var got []string
	for _, table := range l.run(maintenance.Compact, options).Compact.Tables {
		got = append(got, fmt.Sprint(table.Table, " ", table.Status, table.Reasons))
	}
	equal(t, "tables", strings.Join(got, ", "), "main.b done[], main.a deferred[the time allowed ran out]")
	l.run(maintenance.Compact, maintenance.Options{Tables: []string{"*"}})
	l.expectFiles("off", "2|0")
	l.run(maintenance.Compact, maintenance.Options{Tables: []string{"OFF"}})
	l.expectFiles("off", "1|0")
}

func TestOneBadTableDoesNotStopTheOthers(t *testing.T) {
	l := localLake(t, noInlining)
	for _, table := range []string{"a_missing", "b_miscounted", "c_breaks_engine", "d_sound"} {
		// DuckDB writes such a column.
		l.exec(fmt.Sprintf("CREATE TABLE %s AS SELECT [1::HUGEINT] AS n; INSERT INTO %[1]s VALUES ([2])", table))
	}
	l.exec(`UPDATE ` + meta + `ducklake_data_file SET path = 'ducklake-lost.parquet' WHERE data_file_id = 0;
		UPDATE ` + meta + `ducklake_data_file SET record_count = 5 WHERE data_file_id = 2`)

	options := maintenance.Options{Skip: []maintenance.Step{maintenance.Cleanup}}
	var report *maintenance.Report
	var err error
	l.with(func(opened *ducklake.Lake) {
		options.Progress = func(p maintenance.Progress) {
			if p.Table == "main.c_breaks_engine" {
				breakEngine(t, opened)
			}
		}
		report, err = maintenance.Checkpoint(t.Context(), opened, options)
	})
	equal(t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
	var failed []string
	for _, failure := range report.Failures {
		failed = append(failed, failure.Table)
	}
	equal(t, "failed tables", strings.Join(failed, " "), "main.a_missing main.b_miscounted main.c_breaks_engine")
	says(t, report.Failures[1].Error, "its files hold 2 rows where the catalog says 6")
	l.expectFiles("d_sound", "1|0")
	l.expect("FROM d_sound UNION ALL FROM c_breaks_engine ORDER BY n", "[1]; [1]; [2]; [2]")
}

func TestBatchesTooLargeToHoldKeepTheirRows(t *testing.T) {
	l := localLake(t)
	// The updated rows' file claims consecutive row ids and holds others.
	for _, table := range []string{"consecutive", "updated", "deleted", "sorted"} {
		l.exec(fmt.Sprintf(`CREATE TABLE %s AS SELECT id, 0 AS a, 1 AS b, 2 AS c, 3 AS d, 4 AS e, 5 AS f, 6 AS g FROM range(130000) r(id);
			INSERT INTO %[1]s SELECT * REPLACE (id + 130000 AS id) FROM %[1]s`, table))
	}
	l.exec(`UPDATE updated SET a = 1 WHERE id >= 130000; UPDATE updated SET a = 1 WHERE id < 130000;
		DELETE FROM deleted WHERE id % 1000 = 0; ALTER TABLE sorted SET SORTED BY (id DESC)`)
	digests := func() (all string) {
		for i, table := range []string{"consecutive", "updated", "deleted", "sorted"} {
			for _, snapshot := range []int{2*i + 1, 2*i + 2, 12} {
				query := fmt.Sprintf("SELECT count(*), sum(hash(rowid, snapshot_id, t)) FROM %s t AT (VERSION => %d)", table, snapshot)
				all += l.stock().Text(query) + "\n"
			}
		}
		return all
	}
	before := digests()
	report := l.run(checkpoint, atOnce())
	equal(t, "files replaced and written", fmt.Sprint(report.Compact.FilesReplaced, report.Compact.FilesWritten), "8 4")
	equal(t, "digests", digests(), before)
	l.expect("SELECT id FROM sorted WHERE file_row_number = 0", "259999")
	l.expect("SELECT table_id FROM "+meta+"ducklake_data_file WHERE row_id_start IS NOT NULL AND end_snapshot IS NULL", "1")
	l.expect("SELECT (SELECT count(*) FROM "+meta+"ducklake_data_file) + (SELECT count(*) FROM "+meta+"ducklake_delete_file)",
		fmt.Sprint(len(l.stored())))
}

func TestMergeKeepsTheValuesOfAColumnThatCameBack(t *testing.T) {
	l := localLake(t, noInlining)
	// An import brings a column back under its old id when its source was rolled back.
	l.exec(`CREATE TABLE t AS SELECT 1 AS id, 'a' AS note; INSERT INTO t VALUES (2, 'b'); ALTER TABLE t DROP note;
		CREATE TABLE later (i INTEGER); ALTER TABLE t ADD note VARCHAR;
		UPDATE ` + meta + `ducklake_column SET column_id = 2 WHERE column_id = 3`)
	l.run(checkpoint, maintenance.Options{KeepLast: 2, AllowRecent: true})
	l.expectFiles("t", "1|0")
	l.expect("FROM t ORDER BY id", "1|a; 2|b")
}
