package migrate_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func upload(t *testing.T, dir, to string) {
	store := storage.New()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return store.Copy(t.Context(), path, to+strings.TrimPrefix(path, dir))
	}))
}

func TestAWarehouseInABucket(t *testing.T) {
	t.Parallel()
	warehouse := laketest.S3(t)
	l, tb := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t)), newTable(t, "1 id long", "2 p string")
	tb.StatedDir = strings.Replace(warehouse, "s3:", "s3a:", 1) + "db/t"
	tb.SetSpec("2 identity")
	var data []*icebergtest.File
	for i, name := range []string{"data/p=a%2Fb/0 +.parquet", "data/p=a%2Fb/1.parquet", "data/p=a%2Fb/2.parquet"} {
		data = append(data, tb.Existing(name, tb.Parquet(name, ids(2*i, 2*i+2), "{id: 1}"), ice.NewLiteral("a/b")))
	}
	tb.Commit(data...)
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{data[0]: {0}}, ice.NewLiteral("a/b")))
	tb.Save()
	upload(t, tb.Dir, warehouse+"db/t")
	source := migrate.Iceberg{Tables: []string{warehouse}}
	report := l.bring(source, migrate.Options{Verify: migrate.VerifyRows})
	if report.CopiedFiles != 0 || report.Verified != migrate.VerifyRows {
		t.Errorf("%+v", report)
	}
	l.bring(source, migrate.Options{As: "own"})
	l.bring(source, migrate.Options{As: "adopted", Copy: true})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("INSERT INTO db.t SELECT 9, 'a/b' FROM range(11); CHECKPOINT")
		expectIDs(db, "(SELECT DISTINCT id FROM db.t WHERE p = 'a/b')", "1 2 3 4 5 9")
		expectIDs(db, "own WHERE p = 'a/b'", "1 2 3 4 5")
		expectIDs(db, "adopted", "1 2 3 4 5")
	})
}

func TestDeltaParquetAndExportInABucket(t *testing.T) {
	t.Parallel()
	l, f, bucket, tables := newLake(t), newFolder(t), laketest.S3(t), laketest.Shared(t, "tables")
	upload(t, tables+"/delta/dv_partitioned", bucket+"delta/dv")
	f.parquet("k=1/a.parquet", ids(0, 3))
	upload(t, f.dir, bucket+"t")
	l.bring(migrate.Delta{Tables: []string{bucket + "delta/dv"}}, migrate.Options{})
	l.bring(migrate.Parquet{Tables: []string{bucket + "t/*/*.parquet"}}, migrate.Options{})
	report, err := l.tryExport(export.Options{To: bucket + "out"})
	must(t, err)
	l.stock(func(db *laketest.DuckDB) {
		for _, extension := range []string{"httpfs", "avro", "iceberg"} {
			db.Load(extension)
		}
		expectSame(db, "dv", laketest.Quote(tables+"/expected/dv_partitioned.parquet"))
		expectIDs(db, "iceberg_scan("+laketest.Quote(report.Metadata)+") WHERE k = 1", "0 1 2")
	})
}

func TestMovedTablesAndRewrittenPaths(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	tb.StatedDir = "hdfs://namenode:8020/warehouse/t"
	inside := tb.Data(ids(0, 3))
	tb.StatedDir = "hdfs://namenode:8020/landing"
	outside := tb.Existing("../far/x.parquet", tb.Parquet("../far/x.parquet", ids(3, 6), "{id: 1}"))
	tb.StatedDir = "hdfs://namenode:8020/warehouse/t"
	tb.Commit(inside, outside)
	// Delete files may spell paths as they were before an even earlier move.
	inside.Stated = "s3://older-home/t/" + strings.TrimPrefix(inside.Path, tb.Dir+"/")
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{inside: {0}, outside: {0}}))
	source := saved(tb)
	l.refuses(source, migrate.Options{}, "which lakectl does not reach")
	source.Rewrites = []migrate.PathRewrite{{Old: "/far", New: filepath.Dir(outside.Path)}}
	l.refuses(source, migrate.Options{}, "a delete names s3://older-home/t/data/")
	source.Rewrites = append(source.Rewrites, migrate.PathRewrite{Old: "s3://older-home/t", New: tb.Dir})
	if report := l.bring(source, migrate.Options{Verify: migrate.VerifyRows}); report.Verified != migrate.VerifyRows {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "1 2 4 5") })
}

func TestACopiedTableIsReadFromTheCopy(t *testing.T) {
	t.Parallel()
	l, tb, copied := newLake(t), newTable(t, "1 id long"), t.TempDir()+"/t"
	tb.Commit(tb.Data(ids(0, 3)))
	tb.Save()
	must(t, os.CopyFS(copied, os.DirFS(tb.Dir)))
	l.bring(migrate.Iceberg{Tables: []string{copied + "/metadata/v1.metadata.json"}}, migrate.Options{})
	must(t, os.RemoveAll(tb.Dir))
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "0 1 2") })
}

func TestASourceInsideTheDataPathIsRefused(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	tb := icebergtest.New(t, l.place.DataPath+"t", "1 id long")
	tb.Commit(tb.Data(ids(0, 3)))
	l.refuses(saved(tb), migrate.Options{}, "inside the lake's data path")
	expectNote(t, l.bring(saved(tb), migrate.Options{Copy: true}).Notes, "cleanup may delete")
}

func TestDamageIsRefusedAndCommitsNothing(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	change := func(path string, edit func([]byte) []byte) {
		content, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, edit(content), 0o666))
	}
	half := func(content []byte) []byte { return content[:len(content)-20] }
	headerOnly := func(content []byte) []byte { return content[:bytes.Index(content, content[len(content)-16:])+16] }
	deep := strings.Repeat(`{"type": "list", "element-id": 1, "element": `, 100) + `"int"` + strings.Repeat("}", 100)
	schema := func(fields string) string { return `[{"schema-id": 0, "fields": [` + fields + `]}]` }
	tb := newTable(t, "1 id long")
	tb.Commit(tb.Data(ids(0, 3)))
	pristine := t.TempDir()
	must(t, os.CopyFS(pristine, os.DirFS(tb.Dir)))
	data, list, manifest := tb.Dir+"/data/1.parquet", tb.Dir+"/metadata/snap-2.avro", tb.Dir+"/metadata/manifest-3.avro"
	for _, c := range []struct {
		want    string
		damage  func()
		unsound bool
	}{
		{want: "form a cycle", damage: func() {
			tb.Extra["snapshots"] = `[{"snapshot-id": 1, "parent-snapshot-id": 2}, {"snapshot-id": 2, "parent-snapshot-id": 1}]`
			tb.Extra["current-snapshot-id"] = "1"
		}},
		{want: "not among its snapshots", damage: func() { tb.Extra["current-snapshot-id"] = "5" }},
		{want: "format version 4", damage: func() { tb.Extra["format-version"] = "4" }},
		{want: "nest more than 64", damage: func() { tb.Extra["schemas"] = schema(`{"id": 1, "name": "a", "type": ` + deep + `}`) }},
		{want: "type timestamptz_ns", damage: func() { tb.Extra["schemas"] = schema(`{"id": 2, "name": "a", "type": "timestamptz_ns"}`) }},
		{want: "only in case", damage: func() {
			tb.Extra["schemas"] = schema(`{"id": 1, "name": "id", "type": "long"}, {"id": 2, "name": "ID", "type": "long"}`)
		}},
		{want: "not a value of type", damage: func() {
			tb.Extra["schemas"] = schema(`{"id": 1, "name": "id", "type": "long", "initial-default": "x"}`)
		}},
		{want: "lower field id", damage: func() {
			tb.Extra["schemas"] = schema(structOf(9, "s", structOf(5, "inner", `{"id": 6, "name": "x", "type": "int"}`)))
		}},
		{want: `stores column "id" as int64`, damage: func() { tb.Extra["schemas"] = schema(`{"id": 1, "name": "id", "type": "date"}`) }},
		{want: "snap-2.avro is corrupt", damage: func() { change(list, half) }},
		{want: "manifest-3.avro is corrupt", damage: func() { change(manifest, half) }},
		{want: "cut short, with 0 of its 1", damage: func() { change(manifest, headerOnly) }},
		{want: "larger than the limit", damage: func() { must(t, os.Truncate(manifest, 1<<30)) }},
		{want: "manifest-3.avro is missing", damage: func() { must(t, os.Remove(manifest)) }},
		{want: "1.parquet is missing", unsound: true, damage: func() { must(t, os.Remove(data)) }},
		{want: "not a readable Parquet file", unsound: true, damage: func() { change(data, half) }},
		{want: "holds 2 rows, and 3 are stated", unsound: true, damage: func() { tb.Parquet("data/1.parquet", ids(0, 2), "{id: 1}") }},
	} {
		clear(tb.Extra)
		must(t, os.RemoveAll(tb.Dir))
		must(t, os.CopyFS(tb.Dir, os.DirFS(pristine)))
		c.damage()
		if err := l.refusal(saved(tb), migrate.Options{}, c.want); errors.Is(err, ducklake.ErrUnsound) != c.unsound {
			t.Errorf("%v is of the wrong kind", err)
		}
	}
	l.stock(func(db *laketest.DuckDB) { db.Expect("SELECT count(*) FROM lake.snapshots()", "1") })

	l.bring(saved(tb), migrate.Options{Verify: migrate.VerifyNone})
	tb.Parquet("data/1.parquet", ids(0, 1), "{id: 1}")
	l.refuses(saved(tb), migrate.Options{}, "has changed since it was imported")
}

func TestTwoCandidatesForTheCurrentMetadataAreRefused(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	for _, name := range []string{"00001-aaaa", "00001-bbbb"} {
		must(t, os.Rename(tb.Save(), tb.Dir+"/metadata/"+name+".metadata.json"))
	}
	l.refuses(migrate.Iceberg{Tables: []string{tb.Dir}}, migrate.Options{}, "only a catalog can tell")
}
