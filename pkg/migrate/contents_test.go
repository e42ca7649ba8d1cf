package migrate_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func (f folder) source() migrate.Parquet { return migrate.Parquet{Tables: []string{f.dir}} }

// writeRows writes a file with another writer than DuckDB, which has other types and statistics.
func writeRows[T any](f folder, name string, rows ...T) {
	f.write(name, "")
	must(f.t, pq.WriteFile(f.dir+"/"+name, rows))
}

// expectFilters holds each comparison with each constant against the same on a copy of the rows in memory.
func expectFilters(db *laketest.DuckDB, table, column string, constants ...string) {
	db.Exec("CREATE OR REPLACE TEMP TABLE scanned AS FROM " + table)
	for _, constant := range constants {
		for _, operator := range []string{"=", "<>", ">", "<="} {
			query := fmt.Sprintf("SELECT list(%[1]s ORDER BY %[1]s) FROM %%s WHERE %[1]s %s %s", column, operator, constant)
			db.Expect(fmt.Sprintf(query, table), db.Text(fmt.Sprintf(query, "scanned")))
		}
	}
}

func TestFiltersAreRightWhenALaterRunWidensAColumn(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{nil, {"ENCRYPTED"}} {
		l, f := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB), options...), newFolder(t)
		f.parquet("n.parquet", "SELECT unnest([1, 2]) AS n")
		f.parquet("f.parquet", "SELECT {f: unnest([0.1, 0.7])::FLOAT} AS s")
		f.parquet("d.parquet", "SELECT unnest([1.1, 1.2]) AS d")
		f.parquet("day.parquet", "SELECT unnest([DATE '2024-01-01', '2024-01-02']) AS day")
		f.parquet("null.parquet", "SELECT 1::SMALLINT AS id")
		l.bring(f.source(), migrate.Options{})
		f.parquet("wide.parquet",
			"SELECT 0.25::DOUBLE AS n, {f: 2::DOUBLE} AS s, 2.25 AS d, TIMESTAMP '2025-01-01 01:00:00' AS day, 2 AS id")
		if report := l.bring(f.source(), migrate.Options{}); report.Rows != 10 || options == nil && report.CopiedFiles != 4 {
			t.Errorf("%+v", report)
		}
		l.stock(func(db *laketest.DuckDB) {
			db.Expect("SELECT n FROM t WHERE n > 1.5", "2.0")
			expectFilters(db, "t", "n", "1.5")
			expectFilters(db, "t", "s.f", "0.1::DOUBLE", "0.7::DOUBLE")
			expectFilters(db, "t", "d", "1.15")
			expectFilters(db, "t", "day", "TIMESTAMP '2024-01-01 12:00:00'")
			db.Expect("SELECT list(n ORDER BY n) FROM t AT (VERSION => 1) WHERE n > 0", "[1, 2]")
		})
	}
}

func TestAPromotionWithoutACommitBindsTheFilesAgain(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long", "2 f float")
	a := tb.Data("SELECT id, [0.1, 0.7, 0.9][id + 1]::FLOAT AS f " + ids(0, 3))
	tb.Commit(a, tb.Positions(map[*icebergtest.File][]int64{a: {2}}))
	l.bring(saved(tb), migrate.Options{})
	tb.SetSchema("1 id long", "2 f double")
	expectNote(t, l.bring(saved(tb), migrate.Options{}).Notes, "round the values in filters")
	if report := l.bring(saved(tb), migrate.Options{Resync: true}); report.Status != migrate.UpToDate {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, "t WHERE f > 0.1::DOUBLE", "0 1")
		expectIDs(db, "t WHERE f = 0.7::DOUBLE", "")
	})
}

type zonedNanos struct {
	Traded []int64 `parquet:"traded,list" parquet-element:",timestamp(nanosecond)"`
}

type clockNanos struct {
	Opens int64 `parquet:"opens,time(nanosecond:local)"`
}

type hiveNanos struct {
	Seen deprecated.Int96 `parquet:"seen"`
}

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("digits/a.parquet", "SELECT [9007199254740993] AS n")
	f.parquet("digits/b.parquet", "SELECT [1.5::DOUBLE] AS n")
	f.parquet("range/a.parquet", "SELECT TIMESTAMP '9999-12-31' AS ts")
	f.parquet("range/b.parquet", "SELECT TIMESTAMP_NS '2024-01-01 00:00:00.000000001' AS ts")
	f.parquet("folder/k=300/a.parquet", "SELECT 1::TINYINT AS k")
	f.parquet("fraction/k=1.25/a.parquet", "SELECT 1.2 AS k")
	writeRows(f, "zoned/a.parquet", zonedNanos{[]int64{1000, 2100, 3000}})
	writeRows(f, "clock/a.parquet", clockNanos{1000}, clockNanos{2100}, clockNanos{3000})
	writeRows(f, "hive/a.parquet", hiveNanos{deprecated.Int96{2100, 0, 2460000}})
	f.parquet("deep/a.parquet", "SELECT "+strings.Repeat("{a: ", 70)+"1"+strings.Repeat("}", 70)+" AS s")
	for i := range 5 {
		f.parquet(fmt.Sprintf("page/%d.parquet", i), "SELECT 'sound text' AS s")
	}
	content, err := os.ReadFile(f.dir + "/page/3.parquet")
	must(t, err)
	f.write("page/3.parquet", strings.Replace(string(content), "sound", "\xffound", 1))
	for name, want := range map[string]string{
		"digits": `"element" holds 9007199254740993, which its type DOUBLE cannot hold`,
		"range":  "00:00:00.000000001, which its type TIMESTAMP cannot hold",
		"folder": `"300" for "k"`, "fraction": `"1.25" for "k"`, "deep": "more than 64 deep", "page": "3.parquet cannot be read",
		"zoned": `"traded"`, "clock": `"opens"`, "hive": `"seen"`,
	} {
		l.refuses(migrate.Parquet{Tables: []string{f.dir + "/" + name}}, migrate.Options{}, want)
	}
	l.refuses(migrate.Parquet{Tables: []string{f.dir + "/digits"}}, migrate.Options{Verify: migrate.VerifyNone}, "cannot hold")
	l.stock(func(db *laketest.DuckDB) { db.Expect("SELECT count(*) FROM lake.snapshots()", "1") })
}

func TestOtherUnitsAndGeoParquetArrive(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("a.parquet", "SELECT TIMESTAMP '9999-12-31' AS ts")
	f.parquet("b.parquet", "SELECT TIMESTAMP_NS '2024-01-01 00:00:00.000001' AS ts")
	f.parquet("geo.parquet", "SELECT 'POINT (1 2)'::GEOMETRY AS place")
	writeRows(f, "c.parquet", clockNanos{int64(9 * time.Hour)})
	writeRows(f, "d.parquet", zonedNanos{[]int64{1000}})
	l.bring(f.source(), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT ts FROM t WHERE ts > '2024-01-01' ORDER BY ts", "2024-01-01 00:00:00.000001; 9999-12-31 00:00:00")
		db.Expect("SELECT place FROM t WHERE place IS NOT NULL", "POINT (1 2)")
		db.Expect("SELECT opens FROM t WHERE opens = '09:00:00'", "09:00:00")
		db.Expect("SELECT epoch_us(traded[1]) FROM t WHERE traded IS NOT NULL", "1")
	})
}

func TestFiltersFindWhatFootersLeaveOut(t *testing.T) {
	t.Parallel()
	type inner struct {
		F float64 `parquet:"f"`
	}
	type row struct {
		X float64 `parquet:"x"`
		S inner   `parquet:"s"`
	}
	l, f := newLake(t), newFolder(t)
	writeRows(f, "top.parquet", row{X: 1}, row{X: math.NaN()}, row{X: 2})
	writeRows(f, "nested.parquet", row{S: inner{1}}, row{S: inner{math.NaN()}}, row{S: inner{2}})
	writeRows(f, "plain.parquet", row{X: 1}, row{X: 2})
	f.parquet("bounds.parquet", "SELECT unnest(['aaaa', 'mmmm']) AS word")
	content, err := os.ReadFile(f.dir + "/bounds.parquet")
	must(t, err)
	footer := len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	f.write("bounds.parquet", string(content[:footer])+strings.ReplaceAll(string(content[footer:]), "mmmm", "bbbb"))
	if report := l.bring(f.source(), migrate.Options{}); report.CopiedFiles != 3 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT x FROM t WHERE x > 5", "nan")
		db.Expect("SELECT s.f FROM t WHERE s.f > 5", "nan")
		db.Expect("SELECT word FROM t WHERE word = 'mmmm'", "mmmm")
	})
}

func TestAWrongBucketIsNotBelieved(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	tb.SetSpec("1 bucket[8]")
	tb.Commit(tb.Data(ids(1, 9), ice.NewLiteral(int64(1))))
	expectNote(t, l.bring(saved(tb), migrate.Options{}).Notes, "not in the bucket")
	l.stock(func(db *laketest.DuckDB) { expectFilters(db, "t", "id", "3", "4", "5") })
}

func TestALaterRunFollowsANewNameMapping(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{nil, {"ENCRYPTED"}} {
		l, tb := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB), options...), newTable(t, "1 id long", "2 amount long")
		tb.Commit(tb.Existing("data/a.parquet", tb.Parquet("data/a.parquet", "SELECT 1 AS id, 5 AS amt, 6 AS tax", "")))
		for _, step := range [][2]string{{"amount", "1|NULL"}, {"amt", "1|5"}, {"tax", "1|6"}} {
			mapping := fmt.Sprintf(`[{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": [%q]}]`, step[0])
			tb.Extra["properties"] = fmt.Sprintf(`{"schema.name-mapping.default": %q}`, mapping)
			l.bring(saved(tb), migrate.Options{})
			l.stock(func(db *laketest.DuckDB) { db.Expect("FROM t", step[1]) })
		}
	}
}

func TestRowsThatDifferAreNotCommitted(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("k=1/a.parquet", ids(0, 2))
	l.bring(f.source(), migrate.Options{Copy: true})
	must(t, os.RemoveAll(f.dir+"/k=1"))
	f.parquet("k=2/a.parquet", ids(2, 4))
	m, err := l.try(f.source(), migrate.Options{Verify: migrate.VerifyRows, Finish: true})
	if !errors.Is(err, ducklake.ErrUnsound) || m.Tables[0].Verified != migrate.Mismatch {
		t.Errorf("%v: %+v", err, m.Tables[0])
	}
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, "t", "0 1")
		db.Expect("SELECT following FROM __ducklake_metadata_lake.lakectl_import", "1")
	})
}

func TestRowsAppearWhenTheyWerePublished(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	first, start := tb.Commit(tb.Data(ids(1, 2))), tb.Now
	tb.Commit(tb.Data(ids(2, 3)))
	staged, published := tb.Commit(tb.Data(ids(3, 4))), start.Add(24*time.Hour)
	tb.Extra["snapshot-log"] = fmt.Sprintf(`[{"snapshot-id": %s, "timestamp-ms": %d}, {"snapshot-id": %s, "timestamp-ms": %d}]`,
		first, start.UnixMilli(), staged, published.UnixMilli())
	l.bring(saved(tb), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		for when, want := range map[time.Time]string{published.Add(-time.Millisecond): "1", published: "1 2 3"} {
			expectIDs(db, "t AT (TIMESTAMP => TIMESTAMPTZ '"+when.Format(time.RFC3339Nano)+"')", want)
		}
	})
}

func TestADeleteOfAnotherFoldersFileDeletesNothing(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	a := tb.Data(ids(0, 3))
	tb.Commit(a)
	a.Stated = "/elsewhere" + strings.TrimPrefix(a.Path, tb.Dir)
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {0}}))
	expectNote(t, l.bring(saved(tb), migrate.Options{}).Notes, "files in /elsewhere delete nothing")
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1 2") })
}
