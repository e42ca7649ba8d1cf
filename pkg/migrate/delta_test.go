package migrate_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// folder is a scratch folder, called t, that a plain DuckDB writes Parquet files to.
type folder struct {
	t   *testing.T
	dir string
	db  *laketest.DuckDB
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir() + "/t", laketest.Plain(t)} }

func (f folder) write(name, content string) {
	must(f.t, os.MkdirAll(filepath.Dir(f.dir+"/"+name), 0o777))
	must(f.t, os.WriteFile(f.dir+"/"+name, []byte(content), 0o666))
}

func (f folder) parquet(name, query string) {
	f.write(name, "")
	f.db.Exec("COPY (" + query + ") TO " + laketest.Quote(f.dir+"/"+name) + " (FORMAT parquet)")
}

func (f folder) commit(version int, actions ...string) {
	info := fmt.Sprintf(`{"commitInfo": {"timestamp": %d, "operation": "WRITE"}}`, 1700000000000+version*1000)
	f.write(fmt.Sprintf("_delta_log/%020d.json", version), strings.Join(append(actions, info), "\n"))
}

// deltaFile is an add or a remove. more is further JSON fields, each after a comma.
func deltaFile(verb, name, more string) string {
	return fmt.Sprintf(`{%q: {"path": %q, "size": 1, "dataChange": true%s}}`, verb, (&url.URL{Path: name}).EscapedPath(), more)
}

func deltaMeta(partitions, configuration string, fields ...string) string {
	for i, field := range fields {
		words := append(strings.Fields(field), "")
		const field = `{"name": %q, "type": %q, "nullable": true, "metadata": {"delta.columnMapping.physicalName": %q}}`
		fields[i] = fmt.Sprintf(field, words[0], words[1], words[2])
	}
	schema := strconv.Quote(`{"type": "struct", "fields": [` + strings.Join(fields, ", ") + `]}`)
	return fmt.Sprintf(`{"metaData": {"id": "one", "format": {"provider": "parquet"}, `+
		`"schemaString": %s, "partitionColumns": [%s], "configuration": {%s}}}`,
		schema, partitions, configuration)
}

const deltaProtocol = `{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, ` +
	`"readerFeatures": ["deletionVectors", "v2Checkpoint", "columnMapping"]}}`

// inlineVector deletes the positions 3, 4, 7, 11, 18 and 29.
const inlineVector = `, "deletionVector": {"storageType": "i", "sizeInBytes": 44, "cardinality": 6, ` +
	`"pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"}`

func TestDeltaHistory(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := migrate.Delta{Tables: []string{f.dir}}
	const a, b, inA, inB = "p=x%3Ay/a b.parquet", "Zq/b.parquet", `, "partitionValues": {"p": "x:y"}`, `, "partitionValues": {"p": "z"}`
	f.parquet(a, ids(0, 30))
	f.parquet(b, ids(100, 102))
	f.commit(0, deltaProtocol, deltaMeta(`"p"`, "", "id long", "p string"), deltaFile("add", a, inA), deltaFile("add", b, inB))
	f.commit(1, deltaFile("add", a, inA+inlineVector), deltaFile("remove", a, ""))
	if report := l.bring(source, migrate.Options{}); report.Snapshots != 2 || report.CopiedFiles != 1 || report.DeleteFiles != 1 {
		t.Errorf("%+v", report)
	}
	f.commit(2, deltaFile("remove", b, ""))
	f.commit(3, deltaFile("remove", a, inlineVector), deltaFile("add", a, inA), deltaFile("add", b, inB)) // a restore of version 0
	f.commit(4, deltaMeta(`"part"`, `"delta.columnMapping.mode": "name"`, "key long id", "part string p", "id string col-1"))
	l.bring(source, migrate.Options{})
	if report := l.bring(source, migrate.Options{}); report.Status != migrate.UpToDate {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		const some = " WHERE id < 6 OR p = 'z'"
		history := map[string]string{"0": "0 1 2 3 4 5 100 101", "1": "0 1 2 5 100 101", "2": "0 1 2 5", "3": "0 1 2 3 4 5 100 101"}
		for version, want := range history {
			expectIDs(db, at(db, "t", version)+some, want)
		}
		db.Expect("FROM t WHERE key IN (3, 100) ORDER BY key", "3|x:y|NULL; 100|z|NULL")
	})

	f.commit(5, `{"protocol": {"minReaderVersion": 3, "readerFeatures": ["teleportation"]}}`)
	l.refuses(source, migrate.Options{}, "reader feature teleportation")
	f.write(fmt.Sprintf("_delta_log/%020d.json", 5), `{"add": {"path": "cut`)
	l.refuses(source, migrate.Options{}, "is corrupt")
	for _, version := range []int{5, 4} {
		must(t, os.Remove(fmt.Sprintf("%s/_delta_log/%020d.json", f.dir, version)))
	}
	l.refuses(source, migrate.Options{}, "rolled back")
	must(t, os.Remove(fmt.Sprintf("%s/_delta_log/%020d.json", f.dir, 1)))
	l.refuses(source, migrate.Options{}, "lacks commit 1")
}

func TestDeltaFromAV2CheckpointWithSidecars(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("a.parquet", ids(0, 2))
	f.parquet("b.parquet", ids(2, 4))
	f.parquet("_delta_log/_sidecars/s.parquet",
		`SELECT {path: 'a.parquet', size: 1, partitionValues: MAP {}::MAP(VARCHAR, VARCHAR), stats: '{"numRecords": 2}'} AS "add"`)
	f.write(fmt.Sprintf("_delta_log/%020d.checkpoint.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json", 7),
		strings.Join([]string{
			`{"checkpointMetadata": {"version": 7}}`, deltaProtocol, deltaMeta("", "", "id long"), `{"sidecar": {"path": "s.parquet"}}`,
		}, "\n"))
	f.commit(8, deltaFile("add", "b.parquet", ""))
	f.parquet(fmt.Sprintf("_delta_log/%020d.checkpoint.0000000001.0000000002.parquet", 8), "SELECT 1") // one part of two
	expectNote(t, l.bring(migrate.Delta{Tables: []string{f.dir}}, migrate.Options{}).Notes, "versions before 7")
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", "7"), "0 1")
		expectIDs(db, "t", "0 1 2 3")
	})
}

func TestDeltaSchemaOverwrite(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	f.parquet("a.parquet", "SELECT 'text' AS id")
	f.parquet("b.parquet", ids(1, 2))
	f.commit(0, deltaProtocol, deltaMeta("", "", "id string"), deltaFile("add", "a.parquet", ""))
	f.commit(1, deltaMeta("", "", "id long"), deltaFile("remove", "a.parquet", ""), deltaFile("add", "b.parquet", ""))
	l.bring(migrate.Delta{Tables: []string{f.dir}}, migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", "0"), "text")
		expectIDs(db, "t WHERE id > 0", "1")
	})
}

func TestDeltaFilesAreReadByEachVersionsRules(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := migrate.Delta{Tables: []string{f.dir}}
	const inA = `, "partitionValues": {"p": "a"}`
	for i, name := range []string{"a.parquet", "b.parquet"} {
		f.parquet(name, fmt.Sprintf("SELECT %d AS id, 5 AS x, 'stale' AS p", i+1))
	}
	// Under this protocol the mapping mode does not count.
	f.commit(0, `{"protocol": {"minReaderVersion": 1}}`,
		deltaMeta(`"p"`, `"delta.columnMapping.mode": "name"`, "id integer col-1", "p string col-2"),
		deltaFile("add", "a.parquet", inA), deltaFile("add", "b.parquet", inA))
	l.bring(source, migrate.Options{})
	f.commit(1, deltaMeta(`"p"`, "", "id double", "p string", "x long"))
	l.bring(source, migrate.Options{})
	l.bring(source, migrate.Options{As: "once"})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("CALL ducklake_merge_adjacent_files('lake')")
		for _, table := range []string{"t", "once"} {
			db.Expect("FROM "+table+" WHERE id > 1.5", "2.0|a|5")
		}
		db.Expect("FROM t AT (VERSION => 1) ORDER BY id", "1|a; 2|a")
	})
}

func TestADeltaTableThatIsReplacedIsFollowed(t *testing.T) {
	t.Parallel()
	l, f := newLake(t), newFolder(t)
	source := migrate.Delta{Tables: []string{f.dir}}
	meta := func(id string) string {
		return strings.Replace(deltaMeta("", "", "id long"), `"one"`, strconv.Quote(id), 1)
	}
	for i, name := range []string{"a", "b", "c"} {
		f.parquet(name+".parquet", ids(i, i+1))
	}
	f.commit(0, deltaProtocol, meta("one"), deltaFile("add", "a.parquet", ""))
	l.bring(source, migrate.Options{})
	f.commit(1, meta("two"), deltaFile("remove", "a.parquet", ""), deltaFile("add", "b.parquet", ""))
	l.bring(source, migrate.Options{})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "1") })

	moved := migrate.Delta{Tables: []string{t.TempDir() + "/t"}}
	must(t, os.Rename(f.dir, moved.Tables[0]))
	l.refuses(moved, migrate.Options{}, "b.parquet is missing")
	l.bring(moved, migrate.Options{Resync: true})
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t", "1") })

	f.dir, source = moved.Tables[0], moved
	f.commit(0, deltaProtocol, meta("stranger"))
	f.commit(1, deltaFile("add", "c.parquet", ""))
	l.refuses(source, migrate.Options{}, "rolled back or replaced")
}

func TestACutOverKeepsValuesThatCameFromFolders(t *testing.T) {
	t.Parallel()
	place, f := laketest.NewPlace(t, laketest.KindDuckDB), newFolder(t)
	place.DataPath = t.TempDir() + "/p=eu/"
	l, source := lakeAt(t, place), migrate.Delta{Tables: []string{f.dir}}
	const a, b, inA = "p=north/a.parquet", "p=south/b.parquet", `, "partitionValues": {"p": "north"}`
	f.parquet(a, ids(0, 30))
	f.parquet(b, ids(100, 101))
	f.commit(0, deltaProtocol, deltaMeta(`"p"`, "", "id long", "p string"),
		deltaFile("add", a, inA+inlineVector), deltaFile("add", b, `, "partitionValues": {"p": "south"}`))
	f.commit(1, deltaFile("remove", b, ""))
	l.bring(source, migrate.Options{})
	l.bring(source, migrate.Options{Copy: true, Finish: true})
	must(t, os.RemoveAll(f.dir))
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("FROM "+at(db, "t", "0")+" WHERE id IN (2, 3, 5, 100) ORDER BY id", "2|north; 5|north; 100|south")
	})
}
