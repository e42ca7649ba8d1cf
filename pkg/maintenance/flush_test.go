package maintenance_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

var defaults = maintenance.Options{}

func (l *lake) inlinedRows() string {
	counts := []string{"0"}
	for _, name := range l.stock().Rows("SELECT table_name FROM " + meta + "ducklake_inlined_data_tables") {
		counts = append(counts, "(SELECT count(*) FROM "+meta+name[0]+")")
	}
	return l.stock().Text("SELECT " + strings.Join(counts, " + "))
}

func TestFlushKeepsValuesOfEveryType(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(`CREATE TABLE "a ""t""." AS SELECT true AS b, -1::TINYINT AS "it's", 18446744073709551615::UBIGINT AS u, 5::HUGEINT AS h,
			0.1::FLOAT AS f, 'nan'::DOUBLE AS d, 12345678901234567890.123::DECIMAL(38,3) AS n,
			'é' || chr(0) || '''' AS s, '\x00\xff'::BLOB AS bytes,
			DATE '0001-01-01' AS day, TIME '23:59:59.999999' AS clock, TIMESTAMP_NS '2026-01-01 00:00:00.123456789' AS ns,
			TIMESTAMP_S '2026-01-01 00:00:01' AS sec, TIMESTAMPTZ '2026-01-01 00:00:00+05' AS tz, INTERVAL '1 month 2 days 3 seconds' AS i,
			'00000000-0000-0000-0000-000000000001'::UUID AS id, '{"a": [1]}'::JSON AS j, ['a,b', NULL, 'NULL'] AS l,
			MAP {'k': [1.5]} AS m, {x: 1, y: 'z'} AS st;
			INSERT INTO "a ""t""." (b) VALUES (NULL); UPDATE "a ""t""." SET b = false WHERE b`)
		picture := func() string {
			return l.stock().Text(`SELECT rowid, * FROM "a ""t""." AT (VERSION => 2)
				UNION ALL SELECT rowid, * FROM "a ""t""." ORDER BY ALL`) +
				l.stock().Text(`FROM lake.table_changes('a "t".', 1, 3) ORDER BY 1, 2, 3`)
		}
		before := picture()
		equal(t, "rows flushed", l.run(maintenance.Flush, defaults).Flush.Rows, 3)
		equal(t, "rows still inlined", l.inlinedRows(), "0")
		if after := picture(); after != before {
			t.Error(firstDifference(after, before))
		}
		l.expect(`SELECT count(*) FROM "a ""t""." WHERE f = 0.1::FLOAT AND tz = '2025-12-31 19:00:00+00' AND u > 0`, "1")
	})
}

func TestFlushKeepsVariantsAndGeometry(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE v (v VARIANT); INSERT INTO v VALUES (1::VARIANT), ('x'::VARIANT); INSERT INTO v VALUES ([1, 2]::VARIANT);
		CREATE TABLE g AS SELECT 'POINT (1 2)'::GEOMETRY AS g; INSERT INTO g VALUES ('POINT (3 -4)')`)
	variants, points := l.picture("v", 2, 3), l.picture("g", 4, 5)
	report := l.run(checkpoint, atOnce())
	equal(t, "what moved", fmt.Sprint(report.Flush.Rows, report.Compact.FilesReplaced), "3 2")
	l.expectPicture(variants, "v", 2, 3)
	l.expectPicture(points, "g", 4, 5)
	l.expect("SELECT extra_stats->>'$.bbox.ymin', extra_stats->>'$.types' "+
		"FROM "+meta+"ducklake_file_column_stats WHERE extra_stats IS NOT NULL", `-4|["point"]`)
}

func TestFlushDropsSupersededInlinedTablesOnlyWhereNoClientCanBe(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec(`CREATE TABLE t (a INT); INSERT INTO t VALUES (1); ALTER TABLE t ADD b INT; INSERT INTO t VALUES (2, 2);
			ALTER TABLE t ADD c INT; INSERT INTO t VALUES (3, 3, 3)`)
		before := l.picture("t", 2, 4, 6)
		equal(t, "rows flushed", l.run(maintenance.Flush, defaults).Flush.Rows, 3)
		want := "3"
		if l.place.Kind == laketest.KindDuckDB {
			want = "1"
			says(t, l.stock().Try("FROM "+meta+"ducklake_inlined_data_1_1"), "does not exist")
		}
		l.expect("SELECT count(*) FROM "+meta+"ducklake_inlined_data_tables", want)
		l.expectPicture(before, "t", 2, 4, 6)
		l.exec("INSERT INTO t VALUES (4, 4, 4)")
		equal(t, "rows inlined", l.inlinedRows(), "1")
		l.expect("FROM t ORDER BY a", "1|NULL|NULL; 2|2|NULL; 3|3|3; 4|4|4")
	})
}

func TestAnEmptiedInlinedTableKeepsItsTypes(t *testing.T) {
	l := localLake(t)
	const row = `SELECT '{}'::JSON AS j, 1::VARIANT AS v, {x: [1.5]} AS s, -0.0::DOUBLE AS z,
		{"a"", b": MAP {'k': 1.25}, "select": TIMESTAMPTZ '2024-01-02 03:04:05+06'} AS "odd); name"`
	l.exec("CREATE TABLE t AS " + row)
	const definition = "SELECT column_name, column_type FROM (DESCRIBE " + meta + "ducklake_inlined_data_1_1)"
	before := l.stock().Text(definition)
	equal(t, "rows flushed", l.run(maintenance.Flush, defaults).Flush.Rows, 1)
	l.expect(definition, before)
	l.exec("INSERT INTO t " + row)
	equal(t, "rows inlined", l.inlinedRows(), "1")
	want := l.stock().Text(row)
	l.expect("FROM t", want+"; "+want)
}

// There are more tables than one commit takes, so that the last are read beside it.
func TestTablesWithTheSameColumnsKeepTheirOwnRows(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		const tables = 67
		var statements, selects []string
		for n := range tables {
			text := fmt.Sprintf("'row of %d'", n)
			if n == 1 {
				text = "repeat('long', 200_000)"
			}
			statements = append(statements, fmt.Sprintf(
				"CREATE TABLE t%02d AS SELECT i AS _lakectl_index, %s AS s, %[1]d / 3 AS x FROM range(%[1]d %% 3 + 1) r(i)", n, text))
			selects = append(selects, fmt.Sprintf("SELECT %d AS n, rowid AS id, * FROM t%02[1]d", n))
		}
		l.exec("BEGIN; " + strings.Join(statements, "; ") + "; COMMIT")
		contents := "SELECT count(*), sum(hash(t)) FROM (" + strings.Join(selects, " UNION ALL ") + ") t"
		want := l.stock().Text(contents)
		report := l.run(maintenance.Flush, defaults)
		equal(t, "files", report.Flush.FilesWritten, tables)
		l.expect(contents, want)
	})
}

func TestAnInlinedTableWithAnUnknownColumnFailsAlone(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *lake) {
		l.exec("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n; CREATE TABLE c AS SELECT 3 AS n")
		l.exec("ALTER TABLE " + meta + "ducklake_inlined_data_2_2 ADD unknown INTEGER")
		report, err := l.try(maintenance.Flush, defaults)
		equal(t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
		equal(t, "failures", len(report.Failures), 1)
		equal(t, "failed", report.Failures[0].Table, "main.b")
		equal(t, "rows inlined", l.inlinedRows(), "1")
		l.expect("SELECT (FROM a), (FROM b), (FROM c)", "1|2|3")
	})
}

func TestRowsInsertedAfterThePlanStayInlined(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
	l.with(func(opened *ducklake.Lake) {
		plan, err := maintenance.PlanStep(t.Context(), opened, maintenance.Flush, defaults)
		must(t, err)
		_, err = opened.Exec(t.Context(), "INSERT INTO b VALUES (3)", ducklake.ExecOptions{})
		must(t, err)
		report, err := plan.Apply(t.Context())
		must(t, err)
		equal(t, "rows flushed", report.Flush.Rows, 2)
	})
	equal(t, "rows inlined", l.inlinedRows(), "1")
	l.expect("FROM a UNION ALL FROM b ORDER BY n", "1; 2; 3")
}

func TestFlushRefusesToRoundAValue(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE huge AS SELECT 12345678901234567890123::HUGEINT AS n; CREATE TABLE fine AS SELECT 1 AS n;
		CREATE TABLE largest AS SELECT 170141183460469231731687303715884105727::HUGEINT AS n;
		CREATE TABLE micro AS SELECT INTERVAL 1 MICROSECOND AS n`)
	report, err := l.try(maintenance.Flush, defaults)
	equal(t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
	equal(t, "failures", len(report.Failures), 3)
	for _, failure := range report.Failures {
		says(t, failure.Error, "Parquet would change a value, probably in the column n")
	}
	l.expect("SELECT (FROM huge), (FROM largest), (FROM micro), (FROM fine)",
		"12345678901234567890123|170141183460469231731687303715884105727|00:00:00.000001|1")
	equal(t, "files written and kept", len(l.stored()), 1)
}

func TestFlushGetsThroughWhatStopsTheExtension(t *testing.T) {
	eachBackend(t, func(_ *testing.T, l *lake) {
		l.exec(`CREATE TABLE t (id INTEGER, note VARCHAR NOT NULL); INSERT INTO t VALUES (1, 'a');
			ALTER TABLE t ALTER note DROP NOT NULL; INSERT INTO t VALUES (2, NULL);
			CREATE TABLE nested (n STRUCT(z TIMESTAMPTZ)); INSERT INTO nested VALUES ({z: '2024-01-01 00:00:00+05'})`)
		l.run(checkpoint, defaults)
		l.expect("FROM t ORDER BY id", "1|a; 2|NULL")
		l.expect("SELECT n.z FROM nested", "2023-12-31 19:00:00+00")
	})
}

func TestFlushAfterTheExtensionsRewriteKeepsHistory(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS FROM range(180) r(id); DELETE FROM t WHERE id < 100; DELETE FROM t WHERE id = 150;
		BEGIN; CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.1); COMMIT`)
	before := l.picture("t", 1, 2, 3)
	equal(t, "deletes flushed", l.run(maintenance.Flush, defaults).Flush.Deletes, 1)
	l.expectPicture(before, "t", 1, 2, 3)
	l.expect("SELECT count(*), sum(id) FROM t AT (VERSION => 3)", "79|11010")
}

// A minimal case of the extension's reader: it dates the rows of a delete file
// that has no snapshot column by the data file's, which says when they were inserted.
func TestFlushMendsTheFeedOfADeleteFromAMergedFile(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t AS FROM range(100) r(id); INSERT INTO t FROM range(100, 200);
		CALL ducklake_merge_adjacent_files('lake'); DELETE FROM t WHERE id < 20`)
	const feed = "SELECT snapshot_id, change_type, sum(id) FROM lake.table_changes('t', 4, 4) GROUP BY ALL"
	l.expect(feed, "1|delete|190")
	l.run(maintenance.Flush, defaults)
	l.expect(feed, "4|delete|190")
}

func TestFlushKeepsTheFeedOfARowUpdatedAgainAndAgain(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS SELECT id, 0 AS v FROM range(2) r(id)")
	l.exec(strings.Repeat("UPDATE t SET v = v + 1;", 3) + strings.Repeat("UPDATE t SET v = v + 1 WHERE id = 0;", 9))
	const feed = "FROM lake.table_changes('t', 1, 13) ORDER BY ALL"
	before := l.stock().Text(feed)

	report := l.run(maintenance.Flush, defaults)
	says(t, report.Flush.Tables[0].Reasons, "12 old versions of often updated rows stay inlined")
	l.expect(feed, before)
	equal(t, "commits of a second run", l.run(maintenance.Flush, defaults).Flush.Snapshots, 0)
	l.run(maintenance.Expire, everything())
	equal(t, "rows inlined after expiry", l.inlinedRows(), "0")
	l.expect("FROM t ORDER BY id", "0|12; 1|3")
}

func TestFlushedRowsAreFoundByBucketAndPartition(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (id INTEGER, "a b" VARCHAR); INSERT INTO t VALUES (1, 'x/é'), (2, NULL);
		ALTER TABLE t SET PARTITIONED BY ("a b", bucket(4, id)); INSERT INTO t VALUES (3, 'x/é'), (4, '');
		INSERT INTO t SELECT 3, 'x/é' FROM range(20)`)
	l.run(maintenance.Flush, defaults)
	l.expect("SELECT (FROM t SELECT count(*) WHERE id = 1), (FROM t SELECT count(*) WHERE id = 2), "+
		"(FROM t SELECT count(*) WHERE id = 3)", "1|1|21")
	l.expect("SELECT count(DISTINCT filename), count(DISTINCT parse_dirpath(filename)) FROM t WHERE id = 3", "2|1")
	l.exec("CALL ducklake_merge_adjacent_files('lake')")
	l.expect(`SELECT count(*), sum(id) FROM t WHERE "a b" = 'x/é'`, "22|64")
}

func TestOverlappingDeletesComeOutRight(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindPostgres))
	l.exec("CREATE TABLE t AS FROM range(200) r(id); BEGIN; DELETE FROM t WHERE id = 50")
	laketest.Stock(t, l.place).Exec("DELETE FROM t WHERE id BETWEEN 40 AND 59")
	l.exec("COMMIT")
	l.run(checkpoint, defaults)
	l.expect("SELECT len(list(id)), sum(id), (SELECT count(*) FROM t) FROM t", "180|18910|180")
}
