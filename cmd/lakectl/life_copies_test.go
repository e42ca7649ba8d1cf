package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
)

// copies are what lies outside the lake and must outlast all that happens in it.
type copies struct {
	// sources are the files that imports have read.
	sources []string
	// folder is a source of Parquet files that the table imported still follows.
	folder, imported string

	backup    string
	backedUp  map[int64]state
	backupTag map[string]int64

	site string
	// exported has the ids that each Iceberg export showed, by its folder.
	exported map[string]string
}

var importRefusals = regexp.MustCompile(`cannot be brought|has no type in|changed in the lake|no longer|would change|` +
	`does not fit the files before it|more than 38 digits|Parquet files cannot`)

func (l *life) importTable() bool {
	if t := l.latest().tables[l.imported]; t != nil && l.folder != "" && l.oneIn(2) {
		return l.catchUpImport(t)
	}
	name := oneOf(l, tableNames...)
	if l.latest().tables[name] != nil {
		return false
	}
	dir := l.path("source")
	l.must(os.Mkdir(dir, 0o700))
	format := oneOf(l, "parquet", "parquet", "parquet", "duckdb", "iceberg", "delta")
	source, rows := map[string]func(string) (string, []string){
		"parquet": l.parquetSource, "duckdb": l.duckDBSource, "iceberg": l.icebergSource, "delta": l.deltaSource,
	}[format](dir)
	l.must(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		l.sources = append(l.sources, path)
		return err
	}))
	flags := oneOf(l, []string{}, []string{"--finish"}, []string{"--copy"}, []string{"--copy", "--finish"})
	if l.encrypted && !slices.Contains(flags, "--copy") {
		flags = append(flags, "--copy")
	}
	command := append([]string{"migrate", format, source, "--as", "main." + ident(name)}, flags...)
	imported := l.change(importRefusals, byAnImport, l.filledFrom(name, rows), command...)
	if imported && format == "parquet" && !slices.Contains(flags, "--finish") {
		l.folder, l.imported = dir, name
	}
	return true
}

// filledFrom expects a table to hold the rows of some queries, as the types that it has got.
func (l *life) filledFrom(name string, queries []string) func() map[string]*[]string {
	return func() map[string]*[]string {
		t := l.latest().tables[name]
		if t == nil {
			l.Fatalf("there is no table %s", name)
		}
		want, err := l.scratch(t, "DELETE FROM @; INSERT INTO @ BY NAME "+strings.Join(queries, "; INSERT INTO @ BY NAME "))
		l.must(err)
		return only(name, want)()
	}
}

func (l *life) writeParquet(dir string, columns []column) string {
	l.serial++
	file := fmt.Sprintf("%s/%d.parquet", dir, l.serial)
	l.plain().Exec("COPY (" + l.drawRows(columns, false) + ") TO " + laketest.Quote(file) + " (WRITE_BLOOM_FILTER false)")
	return "FROM " + laketest.Quote(file)
}

// parquetSource is a folder whose second file may have a wider type than its first.
func (l *life) parquetSource(dir string) (string, []string) {
	columns := l.drawColumns()
	if l.oneIn(3) {
		columns[1].sqlType = "INTEGER"
	}
	first := l.writeParquet(dir, columns)
	if wider := typeOf(columns[1].sqlType).wider; len(wider) > 0 {
		columns[1].sqlType = oneOf(l, wider...)
	}
	return dir, []string{first, l.writeParquet(dir, columns)}
}

func (l *life) catchUpImport(t *table) bool {
	rows := l.writeParquet(l.folder, t.columns)
	want, err := l.scratch(t, "INSERT INTO @ BY NAME "+rows)
	l.must(err)
	folder := l.folder
	l.folder = "" // after a refusal the folder has more than the table
	if l.change(regexp.MustCompile(`^.`), byAnImport, only(t.name, want), "migrate", "parquet", folder, "--as", "main."+ident(t.name)) {
		l.folder = folder
	}
	return true
}

func (l *life) duckDBSource(dir string) (string, []string) {
	rows := l.drawRows(l.drawColumns(), false)
	l.plain().Exec("ATTACH " + laketest.Quote(dir+"/source.duckdb") + " AS source (STORAGE_VERSION 'latest'); " +
		"CREATE TABLE source.t AS " + rows + "; DETACH source")
	return dir + "/source.duckdb", []string{rows}
}

var foreignColumns = []column{{"id", "BIGINT"}, {"a", "VARCHAR"}}

// icebergSource has two snapshots, of which the second deletes a row by its position.
func (l *life) icebergSource(dir string) (string, []string) {
	source, rows := icebergtest.New(l.trial, dir, "1 id long", "2 a string"), l.drawRows(foreignColumns, false)
	file := source.Data(rows)
	source.Commit(file)
	source.Commit(source.Positions(map[*icebergtest.File][]int64{file: {0}}))
	return source.Save(), []string{rows + " OFFSET 1"}
}

func (l *life) deltaSource(dir string) (string, []string) {
	rows := l.writeParquet(dir, foreignColumns)
	name := fmt.Sprint(l.serial, ".parquet")
	info, err := os.Stat(dir + "/" + name)
	l.must(err)
	const field = `{"name": %q, "type": %q, "nullable": true, "metadata": {}}`
	schema := fmt.Sprintf(`{"type": "struct", "fields": [`+field+", "+field+"]}", "id", "long", "a", "string")
	log := fmt.Sprintf(`{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
{"metaData": {"id": %q, "format": {"provider": "parquet"}, "partitionColumns": [], "schemaString": %q, "configuration": {}}}
{"add": {"path": %q, "partitionValues": {}, "size": %d, "modificationTime": 0, "dataChange": true}}
`, name, schema, name, info.Size())
	l.must(os.Mkdir(dir+"/_delta_log", 0o700))
	l.must(os.WriteFile(fmt.Sprintf("%s/_delta_log/%020d.json", dir, 0), []byte(log), 0o600))
	return dir, []string{rows}
}

// expectCopy attaches another catalog, and holds the tables of its newest snapshot against a state of the lake.
func (l *life) expectCopy(catalog string, want state, first string) {
	l.plain().Exec("ATTACH " + laketest.Quote("ducklake:"+l.attachable(catalog)) + " AS copy" + first)
	for _, name := range want.names() {
		got, err := l.readRows("copy.main." + ident(name))
		l.must(err)
		if !maps.Equal(got, want.tables[name].rows) {
			l.Fatalf("%s has other rows in %s:\n got %q\nwant %q", catalog, name, got, want.tables[name].rows)
		}
	}
	l.plain().Exec("DETACH copy")
}

const readOnly = " (READ_ONLY)"

var copyRefusals = regexp.MustCompile(`both 0.0 and -0.0|has inlined rows with a VARIANT`)

// copied runs a command that copies the catalog, and reports false if it refuses to.
func (l *life) copied(args ...string) bool {
	r := l.lakectl(args...)
	if r.code != 0 && !copyRefusals.MatchString(r.err) {
		l.Fatalf("it failed: %s", r)
	}
	return r.code == 0
}

func (l *life) publish() bool {
	snapshot, withHistory := oneOf(l, l.latestID(), oneOf(l, l.retained()...)), l.oneIn(3)
	if len(l.snapshots[snapshot].givenUp) > 0 {
		return false
	}
	if l.site == "" {
		l.site = l.path("site")
	}
	args := []string{"publish", l.site, "--at", fmt.Sprint(snapshot), "--include-keys", fmt.Sprint("--history=", withHistory)}
	if l.attempt(copyRefusals, args...).code != 0 && !l.copied(args...) {
		return true
	}
	published, want := l.site+"/lake.ducklake", l.snapshots[snapshot]
	l.expectCopy(published, want, readOnly)
	if r := l.lakectl("check", "--deep", "-c", published); r.code != 0 && len(l.findings) == 0 {
		l.Fatalf("the copy is not sound: %s", r)
	}
	if !withHistory && !l.encrypted {
		l.expectNoOtherRows(want)
	}
	if l.oneIn(2) {
		// A lake made of the copy takes the ids of the original's later snapshots, and must not come to show their rows.
		fork := l.path("fork.ducklake")
		l.mustRun("migrate", "catalog", "-c", published, "--to", fork)
		l.expectCopy(fork, want, "; CREATE VIEW copy.one AS SELECT 1; CREATE VIEW copy.two AS SELECT 2; DROP VIEW copy.one")
		l.site = ""
	}
	return true
}

func (l *life) expectNoOtherRows(shown state) {
	var most, inFiles int64
	for _, t := range shown.tables {
		most += int64(len(t.rows))
	}
	for _, file := range l.plain().Rows("FROM glob(" + laketest.Quote(l.site+"/**/*.parquet") + ")") {
		inFiles += number(l.plain().Text("SELECT num_rows FROM parquet_file_metadata(" + laketest.Quote(file[0]) + ")"))
	}
	if inFiles > most {
		l.Fatalf("the published files have %d rows, and queries show %d", inFiles, most)
	}
}

var exportRefusals = regexp.MustCompile(`has no equal for|Parquet would change`)

func (l *life) export() bool {
	t := l.drawTable(l.latest())
	if t == nil || l.onS3() {
		return false
	}
	r := l.attempt(exportRefusals, "export", "iceberg", ident(t.name), "--to", l.place.Dir+"/iceberg", "--decrypt", "--json")
	l.catchUp(unchanged)
	if r.faulted {
		l.exported = nil // it may have moved on, and let go of the version that was last seen
	} else if r.code == 0 {
		var report struct {
			Tables []struct {
				Location string `json:"location"`
			} `json:"tables"`
		}
		l.must(json.Unmarshal([]byte(r.out), &report))
		folder := report.Tables[0].Location
		got, err := l.scratch(t, "DELETE FROM @; INSERT INTO @ FROM "+l.icebergScan(folder))
		l.must(err)
		if !slices.Equal(got, t.contents()) {
			l.Fatalf("the export has other rows:\n got %q\nwant %q", got, t.contents())
		}
		l.exported = map[string]string{folder: fmt.Sprint(l.readContents(l.icebergScan(folder)))}
	}
	return l.verified(byMaintenance)
}

func (l *life) icebergScan(folder string) string {
	l.plain().Load("avro")
	l.plain().Load("iceberg")
	return "iceberg_scan(" + laketest.Quote(folder) + ")"
}

func (l *life) backUp() bool {
	if backup := l.path("backup.ducklake"); l.copied("backup", backup) {
		l.backup, l.backedUp, l.backupTag = backup, maps.Clone(l.snapshots), maps.Clone(l.tags)
	}
	return true
}

// recover loses the catalog, and restores the backup. The lake goes on from there.
func (l *life) recover() bool {
	if l.backup == "" {
		return false
	}
	l.switchTo(l.backup)
	l.snapshots, l.tags = maps.Clone(l.backedUp), maps.Clone(l.backupTag)
	l.folder, l.exported = "", nil // the backup has neither the later imports nor the later holds
	l.mustRun("cleanup", "--take-over")
	return l.verified(append(byPlainDuckDB, byAnImport...))
}

// switchTo copies a catalog to a new one of any kind, which is the lake's from then on.
func (l *life) switchTo(from string) {
	to := laketest.NewPlace(l.trial, l.drawCatalog())
	if r := l.lakectl("migrate", "catalog", "-c", from, "--to", to.Catalog); r.code != 0 {
		if !regexp.MustCompile(`VARIANT|run .lakectl flush|Parquet would change`).MatchString(r.err) {
			l.Fatalf("it failed: %s", r)
		}
		to = laketest.NewPlace(l.trial, laketest.KindDuckDB)
		if !l.copied("migrate", "catalog", "-c", from, "--to", to.Catalog) {
			return
		}
	}
	l.detach()
	l.place.Kind, l.place.Catalog = to.Kind, to.Catalog
}

func (l *life) moveCatalog() bool {
	l.switchTo(l.place.Catalog)
	l.catchUp(unchanged)
	return l.verified(byMaintenance)
}

// relocate is followed by a write of the plain DuckDB, which may have stayed attached.
func (l *life) relocate() bool {
	l.maintain("relocate", l.path("data"), "--copy")
	changing("insert")(l)
	l.detach() // it would look for the past in the former data path
	return l.verified(byPlainDuckDB)
}

// verifyCopies comes at the end, when maintenance has had every chance to take what they need.
func (l *life) verifyCopies() {
	for _, path := range l.sources {
		_, err := os.Stat(path)
		l.must(err)
	}
	if l.backup != "" {
		l.expectCopy(l.backup, l.backedUp[slices.Max(slices.Collect(maps.Keys(l.backedUp)))], readOnly)
	}
	for folder, want := range l.exported {
		if got := fmt.Sprint(l.readContents(l.icebergScan(folder))); got != want {
			l.Fatalf("the export has changed:\n got %s\nwant %s", got, want)
		}
	}
}
