package check_test

import (
	"os"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
)

const savedRows = "SELECT table_name, count(*) FROM __ducklake_metadata_lake.lakectl_repair GROUP BY ALL ORDER BY ALL"

func TestAForgottenFileTakesItsDeletesAlongAndAllItsRowsAreSaved(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock(t, place, `CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id BETWEEN 40 AND 59; DELETE FROM t WHERE id = 0;
			INSERT INTO @ducklake_inlined_delete_1 VALUES (0, 50, 3); INSERT INTO t VALUES (7)`)
		must(t, os.Remove(file(t, place, "t/ducklake-????????-????-????-????-????????????.parquet")))
		lake := open(t, place)
		must(t, expect(t, lake, check.Options{DropLostRows: true}, "missing_file* overlapping_deletes*").Repair(t.Context(), "", ""))
		expect(t, lake, deep, "")
		must(t, lake.Close())

		db := laketest.Stock(t, place)
		db.Expect("FROM t", "7")
		db.Expect("SELECT count(*) FROM __ducklake_metadata_lake.ducklake_delete_file", "0")
		db.Expect(savedRows, "ducklake_data_file|1; ducklake_delete_file|1; ducklake_file_column_stats|1; "+
			"ducklake_inlined_delete_1|2; ducklake_table_column_stats|1; ducklake_table_stats|1")
		db.Expect("SELECT min(COLUMNS(*)), max(COLUMNS(*)) FROM t", "7|7")
	})
}

func TestAStrayDeleteFileAnUnendedColumnAndBoundsThatMissInlinedRowsAreRepaired(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock(t, place, `CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id < 20; INSERT INTO t VALUES (500);
			ALTER TABLE t RENAME id TO n;
			UPDATE @ducklake_delete_file SET data_file_id = 999;
			UPDATE @ducklake_table_column_stats SET max_value = '99';
			UPDATE @ducklake_column SET end_snapshot = NULL`)
		lake := open(t, place)
		must(t, expect(t, lake, check.Options{}, "duplicate_column* stray_deletes*").Repair(t.Context(), "", ""))
		must(t, expect(t, lake, deep, "narrow_statistics*").Repair(t.Context(), "", ""))
		expect(t, lake, deep, "")
		must(t, lake.Close())

		db := laketest.Stock(t, place)
		db.Expect("SELECT n FROM t WHERE n > 99", "500")
		db.Expect(savedRows, "ducklake_column|1; ducklake_delete_file|1; ducklake_table_column_stats|1")
	})
}
