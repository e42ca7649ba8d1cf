package migrate_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestHivePartitionedFolder(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := migrate.Parquet{Tables: []string{f.dir}}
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
		db.Expect("SELECT string_agg(column_type, ', ') FROM (DESCRIBE t)",
			"BIGINT, VARCHAR, STRUCT(a INTEGER, b VARCHAR), DOUBLE[], DATE, BIGINT, VARCHAR, BOOLEAN")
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
	source := migrate.Parquet{Tables: []string{f.dir + "/**/part-*.parquet"}}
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

func TestAFolderValueCountsOverAStoredOne(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("p=a/1.parquet", "SELECT 1 AS id, NULL::VARCHAR AS p")
	f.parquet("p=b/2.parquet", "SELECT 2 AS id, 'b' AS p")
	f.parquet("3.parquet", "SELECT 3 AS id, 'own' AS p")
	if report := l.bring(f.source(), migrate.Options{}); report.CopiedFiles != 0 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) { db.Expect("FROM t WHERE p >= 'a' ORDER BY id", "1|a; 2|b; 3|own") })
}

// onlyNulls is the type that Arrow writes for a column of nothing but NULL.
type onlyNulls struct{ pq.Type }

func (onlyNulls) LogicalType() *format.LogicalType {
	return &format.LogicalType{Value: &format.NullType{}}
}

func (onlyNulls) ConvertedType() *deprecated.ConvertedType { return nil }

func TestALaterRunKeepsWhatOneRunWould(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	type untyped struct {
		Tags *int32 `parquet:"tags"`
	}
	f.write("zip=10001/a.parquet", "")
	schema := pq.NewSchema("t", pq.Group{"tags": pq.Optional(pq.Leaf(onlyNulls{pq.Int32Type}))})
	must(t, pq.WriteFile(f.dir+"/zip=10001/a.parquet", []untyped{{}}, schema))
	f.parquet("zip=10001/empty.parquet", ids(0, 0))
	l.bring(f.source(), migrate.Options{})
	if report := l.bring(f.source(), migrate.Options{}); report.Status != migrate.UpToDate {
		t.Errorf("%+v", report)
	}
	f.parquet("zip=10002/b.parquet", "SELECT [7] AS tags")
	l.bring(f.source(), migrate.Options{})
	f.parquet("zip=02134/c.parquet", ids(0, 1))
	l.refuses(f.source(), migrate.Options{}, "zip=02134 does not fit")
	l.stock(func(db *laketest.DuckDB) { db.Expect("SELECT zip, tags FROM t ORDER BY zip", "10001|NULL; 10002|[7]") })
}

func TestOverwrittenFilesNeedAResync(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("k=1/old.parquet", ids(0, 2))
	f.parquet("k=2/a.parquet", ids(2, 4))
	runs := []migrate.Options{{As: "copied", Copy: true}, {As: "shared"}}
	each := func(refusal, want string) {
		for _, options := range runs {
			if refusal != "" {
				l.refuses(f.source(), options, refusal)
			}
			options.Resync = refusal != ""
			l.bring(f.source(), options)
			l.stock(func(db *laketest.DuckDB) { expectIDs(db, options.As+" WHERE id >= 0", want) })
		}
	}
	each("", "0 1 2 3")
	must(t, os.Chtimes(f.dir+"/k=2/a.parquet", time.Time{}, time.Unix(1700000000, 0)))
	each("", "0 1 2 3")
	f.parquet("k=2/a.parquet", ids(4, 6)) // of the same size
	each("a.parquet has changed", "0 1 4 5")
	must(t, os.Rename(f.dir+"/k=1/old.parquet", f.dir+"/k=1/new.parquet"))
	each("old.parquet is", "0 1 4 5")
}

func TestAFolderMayBeBroughtInPieces(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	for i, query := range []string{ids(0, 1), "SELECT 1 AS id, 'x' AS added"} {
		f.parquet(fmt.Sprint(i, ".parquet"), query)
		l.bring(migrate.Parquet{Tables: []string{fmt.Sprint(f.dir, "/", i, ".parquet")}}, migrate.Options{As: "t", Copy: true})
	}
	must(t, os.RemoveAll(f.dir))
	f.parquet("2.parquet", ids(2, 3))
	l.bring(migrate.Parquet{Tables: []string{f.dir}, KeepVanished: true}, migrate.Options{})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1 2") })
}

func TestAFileThatMovesToAnotherPartitionIsNotCopiedTwice(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("k=1/a.parquet", ids(0, 2))
	l.bring(f.source(), migrate.Options{Copy: true})
	must(t, os.Rename(f.dir+"/k=1", f.dir+"/k=2"))
	l.refuses(f.source(), migrate.Options{Copy: true}, "may hold its rows again")
	must(t, os.RemoveAll(f.dir))
	f.parquet("k=01/b.parquet", ids(0, 30))
	l.refuses(f.source(), migrate.Options{Copy: true}, "may hold its rows again")
}

func TestAResyncFollowsAFolderThatHasMoved(t *testing.T) {
	t.Parallel()
	l, f, elsewhere := newLake(t), newFolder(t), newFolder(t)
	f.parquet("a.parquet", ids(0, 2))
	elsewhere.parquet("b.parquet", ids(2, 3))
	l.bring(f.source(), migrate.Options{})
	l.refuses(elsewhere.source(), migrate.Options{Resync: true}, "did not come from this source")
	must(t, os.Rename(f.dir+"/a.parquet", elsewhere.dir+"/a.parquet"))
	l.bring(elsewhere.source(), migrate.Options{Resync: true})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1 2") })
}

func TestOnlyWhatSparkHasCommittedArrives(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	for i, name := range []string{"k=a b/0", "k=a b/failed", "k=c/1", "k=c/running"} {
		f.parquet(name+".parquet", ids(i, i+1))
	}
	f.write("_spark_metadata/9.compact", "v1\n"+`{"path": "s3a://old/t/k=a%20b/0.parquet", "action": "add"}`)
	f.write("_spark_metadata/10", "v1\n"+`{"path": "s3a://old/t/k=c/1.parquet", "action": "add"}`)
	f.write("_spark_metadata/.11.tmp", "v1\n"+`{"path": "s3a://old/t/k=c/running.parquet", "action": "add"}`)
	expectNote(t, l.bring(f.source(), migrate.Options{}).Notes, "k=a b/failed.parquet, k=c/running.parquet")
	l.bring(migrate.Parquet{Tables: []string{f.dir + "/k=c"}}, migrate.Options{As: "part"})
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, "t", "0 2")
		expectIDs(db, "part", "2")
	})
	f.write("_spark_metadata/12", "v1\n")
	l.refuses(f.source(), migrate.Options{}, "lacks batch 11")
}

func TestListsOfOneFoldersFilesAreToldApart(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	list := func(names ...string) (source migrate.Parquet) {
		for _, name := range names {
			source.Tables = append(source.Tables, f.dir+"/"+name+".parquet")
		}
		return source
	}
	for i := range 5 {
		f.parquet(fmt.Sprint(i, ".parquet"), ids(i, i+1))
	}
	f.parquet("x.parquet", "SELECT 1 AS other")
	f.parquet("y.parquet", "SELECT 2 AS other")
	l.bring(list("0", "1"), migrate.Options{As: "orders"})
	l.bring(list("2", "3"), migrate.Options{})
	l.bring(list("0", "1", "4"), migrate.Options{As: "orders"})
	l.refuses(list("x", "y"), migrate.Options{}, "came from other files")
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, "orders", "0 1 4")
		expectIDs(db, "t", "2 3")
	})
}
