package migrate_test

import (
	"errors"
	"os"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
	"github.com/lakectl/lakectl/pkg/migrate/parquet"
)

func TestHivePartitionedFolder(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := parquet.Source{Tables: []string{f.dir}}
	f.parquet("day=2024-01-01/month=01/zip=01234/a.parquet", "SELECT 1::INT AS id, 'x' AS name, {a: 1} AS s")
	f.parquet("day=2024-02-01/month=02/zip=a%2Fb/000000_0", "SELECT [2.5::DOUBLE] AS extra, 5000000000 AS ID, {b: 'y', a: 2} AS s")
	f.parquet("day=__HIVE_DEFAULT_PARTITION__/month=NULL/zip=null/c.parquet", "SELECT 3::UTINYINT AS id")
	f.parquet("_temporary/0/half.parquet", "SELECT 99 AS id")
	f.write("_SUCCESS", "")
	f.write("day=2024-01-01/.a.parquet.crc", "crc")
	f.write("README.md", "about")
	report := l.bring(source, migrate.Options{})
	expectNote(t, report.Notes, "left out: README.md")
	if report.Files != 3 || report.CopiedFiles != 1 {
		t.Errorf("%+v", report)
	}
	f.parquet("day=2024-03-01/month=3/zip=9/d.parquet", "SELECT 4 AS id, true AS late")
	if report := l.bring(source, migrate.Options{}); report.Files != 1 || report.Rows != 4 {
		t.Errorf("%+v", report)
	}
	if report := l.bring(source, migrate.Options{}); report.Status != migrate.UpToDate {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT string_agg(column_type, ', ') FROM (DESCRIBE t)", "BIGINT, VARCHAR, STRUCT(a INTEGER, b VARCHAR), DOUBLE[], DATE, BIGINT, VARCHAR, BOOLEAN")
		db.Expect("FROM t ORDER BY id", "1|x|{'a': 1, 'b': NULL}|NULL|2024-01-01|1|01234|NULL; 3|NULL|NULL|NULL|NULL|NULL|null|NULL; "+
			"4|NULL|NULL|NULL|2024-03-01|3|9|true; 5000000000|NULL|{'a': 2, 'b': y}|[2.5]|2024-02-01|2|a/b|NULL")
		expectFilesRead(t, db, "FROM t WHERE month = 2", 1)
		expectIDs(db, "t WHERE day IS NULL", "3")
	})

	f.parquet("day=soon/e.parquet", "SELECT 5 AS id")
	l.refuses(source, migrate.Options{}, "day=soon does not fit")
	must(t, os.RemoveAll(f.dir+"/day=soon"))
	f.parquet("e.parquet", "SELECT 'five' AS id")
	l.refuses(source, migrate.Options{}, `column "id" is varchar`)
	f.write("_delta_log/00000000000000000000.json", "{}")
	l.refuses(source, migrate.Options{}, "holds a Delta")
}

func TestParquetFilesThatChangeOrVanish(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := parquet.Source{Tables: []string{f.dir + "/**/part-*.parquet"}}
	f.parquet("x/part-a.parquet", ids(0, 1))
	f.parquet("x/part-b.parquet", ids(1, 2))
	f.parquet("x/other.parquet", ids(50, 51))
	if report := l.bring(source, migrate.Options{Verify: migrate.VerifyRows}); report.Verified != migrate.VerifyRows {
		t.Errorf("%+v", report)
	}
	must(t, os.Remove(f.dir+"/x/part-a.parquet"))
	f.parquet("x/part-b.parquet", ids(10, 13))
	f.parquet("part-c.parquet", ids(2, 3))
	m, err := l.try(source, migrate.Options{})
	if !errors.Is(err, ducklake.ErrUnsound) || m.Tables[0].Status != migrate.CaughtUp || m.Tables[0].Files != 1 {
		t.Errorf("%v: %+v", err, m.Tables[0])
	}
	expectNote(t, m.Tables[0].Notes, "vanished since they were imported: x/part-a.parquet")
	expectNote(t, m.Tables[0].Notes, "changed since they were imported: x/part-b.parquet")
	l.bring(source, migrate.Options{Resync: true})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "2 10 11 12") })
}
