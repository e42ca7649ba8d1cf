package maintenance_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// overwrite replaces the first occurrence of some bytes in a file, and returns a function that puts them back.
func overwrite(t *testing.T, path, old, damaged string) (mend func()) {
	t.Helper()
	sound, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(sound, []byte(old)) {
		t.Fatalf("%s does not contain %q", path, old)
	}
	must(t, os.WriteFile(path, bytes.Replace(sound, []byte(old), []byte(damaged), 1), 0o600))
	return func() { must(t, os.WriteFile(path, sound, 0o600)) }
}

// expectRefusal runs a step that must fail for one table, and leave the lake's files as they are.
func (l *lake) expectRefusal(step maintenance.Step, phrase string) {
	l.t.Helper()
	before := fmt.Sprint(l.stored())
	report, err := l.try(step, defaults)
	equal(l.t, "partly done", errors.Is(err, ducklake.ErrPartial), true)
	says(l.t, report.Failures, phrase)
	equal(l.t, "files", fmt.Sprint(l.stored()), before)
}

// Each pair of writers: lakectl's own for flat columns, and DuckDB's beside a list.
var writers = map[string]string{"flat": "", "nested": ", [id] AS list"}

func TestLookupsFindBlobsAndZerosAfterAMerge(t *testing.T) {
	for name, more := range writers {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			rows := "SELECT id, unhex('00ff0' || id) AS b, if(id = 101, '-0.0', id::VARCHAR)::DOUBLE AS x" + more +
				" FROM range(100, 160) r(id)"
			l.exec("CREATE TABLE t AS " + rows)
			for range 7 {
				l.exec("INSERT INTO t " + rows)
			}
			equal(t, "merged", l.run(maintenance.Compact, defaults).Compact.FilesReplaced, 8)
			l.expect("SELECT list(id) FROM t WHERE b = unhex('00ff0101')", "[101, 101, 101, 101, 101, 101, 101, 101]")
			l.expect("SELECT list(id) FROM t WHERE x = 0", "[101, 101, 101, 101, 101, 101, 101, 101]")
		})
	}
}

func TestBothZerosSurviveAMerge(t *testing.T) {
	for _, value := range []string{"%s::DOUBLE", "%s::FLOAT", "[%s::DOUBLE]", "{'x': %s::FLOAT}"} {
		t.Run(value, func(t *testing.T) {
			l := localLake(t)
			l.exec("CREATE TABLE t AS SELECT id, " + fmt.Sprintf(value, "'-0.0'") + " AS x, [id] AS list FROM range(50) r(id)")
			l.exec("INSERT INTO t SELECT id, " + fmt.Sprintf(value, "'0.0'") + ", [id] FROM range(50, 100) r(id)")
			want := l.picture("t", 1, 2)
			equal(t, "merged", l.run(maintenance.Compact, defaults).Compact.FilesReplaced, 2)
			l.expectPicture(want, "t", 1, 2)
		})
	}
}

const labels = `CREATE TABLE t AS SELECT id, 'v' || id AS label%s FROM range(50) r(id);
	INSERT INTO t SELECT id, 'v' || id%[1]s FROM range(50, 100) r(id)`

func TestAFileWithoutFieldIDsIsMergedAsTheExtensionReadsIt(t *testing.T) {
	l := localLake(t)
	l.exec(fmt.Sprintf(labels, ""))
	first := l.stored()[0]
	l.exec("COPY (SELECT id, 'v' || id AS label FROM range(50) r(id)) TO '" + first + "'")
	info, err := os.Stat(first)
	must(t, err)
	l.exec(fmt.Sprintf("UPDATE %sducklake_data_file SET file_size_bytes = %d, footer_size = NULL WHERE begin_snapshot = 1; "+
		"DELETE FROM %[1]sducklake_file_column_stats", meta, info.Size()))
	equal(t, "merged", l.run(maintenance.Compact, defaults).Compact.FilesReplaced, 2)
	l.expect("SELECT count(*) FILTER (label = 'v' || id), sum(id) FROM t", "100|4950")
}

func TestAnInputThatContradictsTheCatalogIsNotMerged(t *testing.T) {
	for name, c := range map[string]struct{ more, then, old, damaged string }{
		"a field id":               {"", "", "label\x25\x00\x35\x04", "label\x25\x00\x35\x24"},
		"a field id, with deletes": {"", "DELETE FROM t WHERE id BETWEEN 20 AND 39", "label\x25\x00\x35\x04", "label\x25\x00\x35\x24"},
		"a field id beside a list": {", [id] AS list", "", "label\x25\x00\x35\x04", "label\x25\x00\x35\x24"},
		"a value out of bounds":    {"", "", "v17", "w17"},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			l.exec("CALL lake.set_option('parquet_compression', 'uncompressed');" + fmt.Sprintf(labels, c.more) + ";" + c.then)
			want := l.picture("t", 1, 2)
			mend := overwrite(t, l.stored()[0], c.old, c.damaged)
			l.expectRefusal(maintenance.Compact, "has other values in label than the catalog says")
			mend()
			equal(t, "merged once mended", l.run(maintenance.Compact, defaults).Compact.FilesReplaced, 2)
			l.expectPicture(want, "t", 1, 2)
		})
	}
}

func TestAChangedByteStopsAMerge(t *testing.T) {
	for name, more := range writers {
		t.Run(name, func(t *testing.T) {
			laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
				l := newLake(t, place)
				l.exec("CALL lake.set_option('parquet_compression', 'uncompressed');" + fmt.Sprintf(labels, more))
				l.run(checkpoint, everything())
				mend := overwrite(t, l.stored()[0], "v17", "v18")
				l.exec("INSERT INTO t SELECT id, 'v' || id" + more + " FROM range(100, 200) r(id)")
				l.expectRefusal(maintenance.Compact, "has changed since its checksum was recorded")
				mend()
				l.run(checkpoint, everything())
				l.expect("SELECT count(*) FILTER (label = 'v' || id) FROM t", "200")
				l.expect("SELECT count(*) FROM "+meta+"lakectl_checksum", "1")
			})
		})
	}
}

func TestAChangedDeleteFileIsNotWrittenAgain(t *testing.T) {
	l := localLake(t)
	l.exec("CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id = 1")
	l.run(maintenance.Flush, defaults)
	l.exec("DELETE FROM t WHERE id = 2")
	overwrite(t, l.stored()[1], "DuckDB version", "DuckDB Version")
	l.expectRefusal(maintenance.Flush, "-delete.parquet has changed")
}

// missed lists the ids that a lookup of one id does not find.
func (l *lake) missed(from string) (ids []string) {
	l.exec("SET disabled_optimizers = 'statistics_propagation'") // it applies today's bounds, of today's type, to the past
	for _, row := range l.stock().Rows("SELECT id FROM " + from) {
		if len(l.stock().Rows("FROM "+from+" WHERE id = "+row[0])) == 0 {
			ids = append(ids, row[0])
		}
	}
	return ids
}

func TestCompactionGivesOldFilesTheTablesBuckets(t *testing.T) {
	for name, before := range map[string]string{
		"unpartitioned": "",
		"by a value":    "ALTER TABLE t SET PARTITIONED BY (k);",
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			l.exec("CREATE TABLE t (id INT, k INT);" + before + `INSERT INTO t SELECT i, i % 3 FROM range(40) r(i);
				DELETE FROM t WHERE id < 5;
				ALTER TABLE t ALTER id TYPE DOUBLE; ALTER TABLE t SET PARTITIONED BY (bucket(4, id))`)
			l.detach() // it has cached bounds of the old type
			want := l.picture("t", 2, 3, 4, 5)
			equal(t, "lookups miss rows at first", len(l.missed("t")) > 0, true)
			l.run(checkpoint, atOnce())
			equal(t, "missed", fmt.Sprint(l.missed("t")), "[]")
			l.expectPicture(want, "t", 2, 3, 4, 5)
			equal(t, "merged by a second run", l.run(maintenance.Compact, defaults).Compact.FilesReplaced, 0)
		})
	}
}

func TestChangedBucketsAreMendedOnceTheOldOnesHaveExpired(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (id INT); ALTER TABLE t SET PARTITIONED BY (bucket(3, id)); INSERT INTO t FROM range(40);
		ALTER TABLE t SET PARTITIONED BY (bucket(5, id)); CREATE TABLE later (i INT)`)
	says(t, l.run(maintenance.Compact, defaults).Compact.Tables, "left 3 files without the right buckets")
	equal(t, "missed at the snapshot of the old buckets", fmt.Sprint(l.missed("t AT (VERSION => 3)")), "[]")
	l.run(checkpoint, everything())
	equal(t, "missed", fmt.Sprint(l.missed("t")), "[]")
	l.expect("SELECT sum(id) FROM t", "780")
}

func TestInlinedRowsStayFindableWhenTheirBucketColumnIsWidened(t *testing.T) {
	for widened, flushed := range map[string]int64{"BIGINT": 8, "DOUBLE": 0, "DECIMAL(18, 2)": 0, "HUGEINT": 0} {
		t.Run(widened, func(t *testing.T) {
			l := localLake(t)
			l.exec("CREATE TABLE t (id INT); ALTER TABLE t SET PARTITIONED BY (bucket(3, id)); " +
				"INSERT INTO t FROM range(-4, 4); ALTER TABLE t ALTER id TYPE " + widened)
			l.detach() // it has cached bounds of the old type
			equal(t, "rows flushed", l.run(maintenance.Flush, defaults).Flush.Rows, flushed)
			equal(t, "missed now and before", fmt.Sprint(l.missed("t"), l.missed("t AT (VERSION => 3)")), "[] []")
		})
	}
}

func TestInlinedRowsOfAPromotedColumnAreFlushedWithItsNewType(t *testing.T) {
	l := localLake(t)
	l.exec(`CREATE TABLE t (x INT, s STRUCT(a INT)); INSERT INTO t VALUES (1, {'a': 1}), (2, NULL), (3, {'a': NULL});
		DELETE FROM t WHERE x = 3;
		ALTER TABLE t ALTER x TYPE DOUBLE; ALTER TABLE t ADD COLUMN s.b INT; CREATE TABLE later (i INT)`)
	says(t, l.run(maintenance.Flush, defaults).Flush.Tables, "a finer type within the retained history")
	l.run(maintenance.Expire, everything())
	equal(t, "rows flushed", l.run(maintenance.Flush, defaults).Flush.Rows, 2)
	l.expect("SELECT rowid, * FROM t ORDER BY 1", "0|1.0|{'a': 1, 'b': NULL}; 1|2.0|NULL")
	l.expect("SELECT x FROM t WHERE x > 1.5", "2.0")
}

func TestAWideSortedTableIsMergedWithinTheMemoryLimit(t *testing.T) {
	l := localLake(t)
	var columns strings.Builder
	for i := range 300 {
		fmt.Fprintf(&columns, ", id + %d AS c%[1]d", i)
	}
	l.exec("CREATE TABLE t AS SELECT id, hash(id) AS k" + columns.String() + " FROM range(0) r(id)")
	for part := range 5 {
		l.exec(fmt.Sprintf("INSERT INTO t SELECT id, hash(id)%s FROM range(%d, %d) r(id)", columns.String(), part*10_000, (part+1)*10_000))
	}
	const contents = "SELECT count(*), sum(hash(rowid, *COLUMNS(*))) FROM t"
	l.exec("ALTER TABLE t SET SORTED BY (k)")
	want := l.stock().Text(contents)
	l.detach()
	opened, err := ducklake.Open(t.Context(), l.place.Catalog, ducklake.Options{Writable: true, MemoryLimit: 256e6, Threads: 8})
	must(t, err)
	plan, err := maintenance.PlanStep(t.Context(), opened, maintenance.Compact, defaults)
	must(t, err)
	report, err := plan.Apply(t.Context())
	if err := errors.Join(err, opened.Close()); err != nil {
		t.Fatal(err, report.Failures)
	}
	equal(t, "merged", report.Compact.FilesReplaced, 5)
	l.expect(contents, want)
}
