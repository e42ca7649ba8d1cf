package check_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stock runs SQL in a plain DuckDB. @ stands for the catalog's own schema.
func stock(t *testing.T, place laketest.Place, sql string, options ...string) {
	t.Helper()
	db := laketest.Stock(t, place, options...)
	defer db.Close()
	db.Exec(strings.ReplaceAll(sql, "@", "__ducklake_metadata_lake."))
}

func open(t *testing.T, place laketest.Place) *ducklake.Lake {
	t.Helper()
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
	must(t, err)
	t.Cleanup(func() { _ = lake.Close() })
	return lake
}

// expect checks a lake, whose findings must have the given codes. A star follows one that is repairable.
func expect(t *testing.T, lake *ducklake.Lake, options check.Options, want string) *check.Report {
	t.Helper()
	report, err := check.Run(t.Context(), lake, options)
	must(t, err)
	var codes []string
	for _, f := range report.Findings {
		if f.Problem == "" || f.Affects == "" || f.Advice == "" {
			t.Errorf("a finding leaves something unsaid: %+v", f)
		}
		codes = append(codes, f.Code+map[bool]string{true: "*"}[f.Repairable])
	}
	slices.Sort(codes)
	if strings.Join(codes, " ") != want {
		t.Fatalf("\n got: %v\nwant: %s\n%+v", codes, want, report.Findings)
	}
	return report
}

func file(t *testing.T, place laketest.Place, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(place.DataPath + "main/" + pattern)
	if len(found) == 0 {
		t.Fatalf("no file %s: %v", pattern, err)
	}
	return found[0]
}

func TestABusyHistoryIsSoundBeforeAndAfterMaintenance(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE t AS SELECT range AS id, {a: range} AS s, 0.1::FLOAT AS f FROM range(100);
		INSERT INTO t (id) FROM range(100, 200);
		DELETE FROM t WHERE id = 3; DELETE FROM t WHERE id % 4 = 0; UPDATE t SET id = -id WHERE id % 4 = 1; DELETE FROM t WHERE id = 7;
		ALTER TABLE t RENAME f TO g; ALTER TABLE t ALTER g TYPE DOUBLE; ALTER TABLE t RENAME TO u; CREATE TABLE t AS FROM u; DROP TABLE t;
		INSERT INTO u (id) VALUES (1)`, "ENCRYPTED")
	lake := open(t, place)
	expect(t, lake, check.Options{Deep: true}, "promoted_column")
	_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{KeepLast: 8, AllowRecent: true, DeleteThreshold: new(0.1)})
	must(t, err)
	expect(t, lake, check.Options{Deep: true}, "promoted_column")
}

func TestRepairMendsWhatHasOneRightAnswer(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		// Tables 1 to 5.
		stock(t, place, `CREATE TABLE overlap AS FROM range(100) r(id); CREATE TABLE twice AS FROM range(100) r(id);
			CREATE TABLE sized AS FROM range(100) r(id);
			CREATE TABLE narrow AS FROM range(1000) r(id); CREATE TABLE old AS FROM range(3) r(id);
			DELETE FROM overlap WHERE id BETWEEN 40 AND 59; DELETE FROM overlap WHERE id = 0; DELETE FROM twice WHERE id < 20;
			DELETE FROM narrow WHERE id < 980;
			BEGIN; CALL ducklake_rewrite_data_files('lake', 'narrow'); COMMIT;
			INSERT INTO @ducklake_inlined_delete_1 VALUES (0, 50, 7), (999, 1, 7);
			COPY (SELECT 'x' AS file_path, range AS pos FROM range(15, 35)) TO '`+place.DataPath+`main/twice/second.parquet';
			INSERT INTO @ducklake_delete_file
				SELECT * REPLACE (900 AS delete_file_id, 9 AS begin_snapshot, 'second.parquet' AS path, NULL AS footer_size,
				(SELECT size FROM read_blob('`+place.DataPath+`main/twice/second.parquet')) AS file_size_bytes)
					FROM @ducklake_delete_file WHERE table_id = 2;
			UPDATE @ducklake_data_file SET file_size_bytes = 5 WHERE table_id = 3;
			INSERT INTO @ducklake_files_scheduled_for_deletion (data_file_id, path, path_is_relative)
				SELECT 0, 'main/./overlap/' || path, path_is_relative FROM @ducklake_data_file WHERE table_id = 1;
			USE memory; BEGIN; ALTER TABLE lake.old ADD c INT; ALTER TABLE lake.old RENAME TO new; COMMIT;
			INSERT INTO @ducklake_column FROM @ducklake_column WHERE table_id = 3`)
		lake := open(t, place)
		report := expect(t, lake, check.Options{},
			"duplicate_column* duplicate_delete_files* duplicate_table* file_id_reused* "+
				"narrow_statistics* overlapping_deletes* queued_in_use* stray_deletes* wrong_size*")
		if !errors.Is(report.Err(), ducklake.ErrUnsound) {
			t.Errorf("the verdict is %v", report.Err())
		}
		must(t, report.Repair(t.Context(), "etl", ""))
		must(t, report.Err())
		expect(t, lake, check.Options{Deep: true}, "")
		must(t, lake.Close())

		db := laketest.Stock(t, place)
		db.Expect("SELECT (SELECT count(*) FROM overlap), count(DISTINCT id), sum(id) FROM overlap", "79|79|3960")
		db.Expect("SELECT min(id), len(list(id)) FROM twice", "35|65")
		db.Expect("SELECT min(id) FROM twice AT (VERSION => 8)", "20")
		db.Expect("SELECT count(*) FROM narrow AT (VERSION => 4) WHERE id < 500", "500")
		db.Expect("SELECT (SELECT sum(id) FROM sized), sum(id) FROM new", "4950|3")
		db.Expect("SELECT old_row->>'file_size_bytes' FROM __ducklake_metadata_lake.lakectl_repair WHERE table_name = 'ducklake_data_file'",
			"5")
		db.Exec("DELETE FROM twice WHERE id < 60; INSERT INTO new VALUES (4); CHECKPOINT")
		db.Expect("SELECT (SELECT sum(id) FROM twice), sum(id) FROM new", "3180|7")
	})
}

func TestLostRowsAreGivenUpOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	statements := []string{"CREATE TABLE past AS FROM range(100) r(id); DELETE FROM past"}
	for _, name := range []string{"gone", "cut", "garbled"} {
		statements = append(statements, fmt.Sprintf(`CREATE TABLE %s AS SELECT range::VARCHAR AS id FROM range(1000);
			INSERT INTO %[1]s FROM range(20)`, name))
	}
	stock(t, place, strings.Join(statements, "; "))
	must(t, os.Remove(file(t, place, "past/*")))
	must(t, os.Remove(file(t, place, "gone/*")))
	must(t, os.Truncate(file(t, place, "cut/*"), 100))
	content, err := os.ReadFile(file(t, place, "garbled/*"))
	must(t, err)
	copy(content[4:], make([]byte, 200))
	must(t, os.WriteFile(file(t, place, "garbled/*"), content, 0o600))

	lake := open(t, place)
	report := expect(t, lake, check.Options{}, "missing_file missing_file wrong_size")
	if err := report.Repair(t.Context(), "", ""); err != nil || report.Sound || report.Snapshot != nil {
		t.Errorf("a plain repair gave %+v, %v", report, err)
	}

	// A data path that is not mounted is no reason to give anything up.
	away := filepath.Join(place.Dir, "away")
	must(t, os.Rename(place.DataPath, away))
	expect(t, lake, check.Options{DropLostRows: true}, strings.TrimSpace(strings.Repeat("missing_file ", 7)))
	must(t, os.Rename(away, filepath.Clean(place.DataPath)))

	report = expect(t, lake, check.Options{Deep: true, DropLostRows: true}, "missing_file* missing_file* unreadable_file* wrong_size*")
	must(t, report.Repair(t.Context(), "", ""))
	expect(t, lake, check.Options{Deep: true}, "")
	must(t, lake.Close())
	laketest.Stock(t, place).Expect("SELECT count(*), sum(id::INT) FROM (FROM gone UNION ALL FROM cut UNION ALL FROM garbled)", "60|570")
}

func TestFindingsThatNeedAPerson(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	external := laketest.Quote(filepath.Join(place.Dir, "external.parquet"))
	stock(t, place, `CREATE TABLE added (id BIGINT); COPY (FROM range(5) r(id)) TO `+external+`;
		CALL ducklake_add_data_files('lake', 'added', `+external+`); CALL ducklake_add_data_files('lake', 'added', `+external+`);
		CREATE TABLE nested AS SELECT {z: TIMESTAMPTZ '2024-01-01 00:00:00+05'} AS n;
		CREATE TABLE loose (id INT, note VARCHAR NOT NULL); INSERT INTO loose VALUES (1, 'a'); ALTER TABLE loose ALTER note DROP NOT NULL;
		INSERT INTO loose VALUES (2, NULL);
		CALL set_option('expire_older_than', '1 day', table_name => 'loose'); CALL set_option('write_deletion_vectors', true);
		CREATE TABLE ids AS FROM range(100); INSERT INTO ids FROM range(100);
		UPDATE @ducklake_data_file SET row_id_start = 0, record_count = 99 WHERE row_id_start = 100`)
	const shallow = "deletion_vectors %sexternal_files garbled_inlined_rows ignored_retention shared_path unflushable_rows unprotected*%s"
	lake := open(t, place)
	expect(t, lake, check.Options{}, fmt.Sprintf(shallow, "", ""))
	expect(t, lake, check.Options{Deep: true}, fmt.Sprintf(shallow, "duplicate_row_ids ", " wrong_row_count"))
}

func TestADeleteThatRacedTheExtensionsMergeIsFound(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	writer := laketest.Stock(t, place)
	writer.Exec("CREATE TABLE t AS FROM range(100) r(id); INSERT INTO t FROM range(100, 200); BEGIN; DELETE FROM t WHERE id = 50")
	stock(t, place, "CALL ducklake_merge_adjacent_files('lake')")
	writer.Exec("COMMIT")
	writer.Expect("SELECT len(list(id)) FROM t", "200")

	report := expect(t, open(t, place), check.Options{}, "stray_deletes*")
	writer.Exec("DELETE FROM t WHERE id = 50")
	if err := report.Repair(t.Context(), "", ""); !errors.Is(err, ducklake.ErrConflict) {
		t.Errorf("a repair planned before another commit gave %v", err)
	}
}
