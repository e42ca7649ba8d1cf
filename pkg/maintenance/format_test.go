package maintenance_test

import (
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestVariantsOfANewerFormatAreLeftAndOtherTablesAreNot(t *testing.T) {
	t.Parallel()
	l := newLake(t, laketest.NewPlace(t, laketest.KindSQLite))
	l.exec(`CREATE TABLE v AS SELECT range AS id, range::VARIANT AS s FROM range(20); INSERT INTO v FROM v;
		CREATE TABLE t AS FROM range(20); INSERT INTO t FROM t`)
	const files = "SELECT filename, * FROM v ORDER BY rowid"
	want := l.stock().Text(files)
	l.format11 = true
	report := l.run(maintenance.Compact, atOnce())
	says(t, report.Compact.Tables, "left 2 files because the column s holds a VARIANT")
	l.expect(files, want)
	l.expect("SELECT count(DISTINCT filename), sum(range) FROM t", "1|380")
}

func TestExpiryKeepsThePathOfEverySchemaThatStays(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	py := laketest.NewPyLake(t, place, "1.1")
	py.Run(`
		for path in ("a", "a.b", "a.b.c", "x", "x.y"):
			lake.create_namespace(path)
		create("x.y.t", id="int64")
		for path in ("a.b.c", "a.b", "a"):
			lake.drop_namespace(path)`)
	// No client leaves a schema in one that is gone, but a check must still be able to name it.
	py.Exec("UPDATE ducklake_schema SET end_snapshot = 7 WHERE schema_name = 'x'")
	newLake(t, place).run(maintenance.Expire, everything())
	equal(t, "the schemas", py.Query("SELECT schema_name FROM ducklake_schema ORDER BY 1"), "main; x; y")
}
