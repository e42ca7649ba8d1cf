package laketest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// PyLake is a lake in the hands of ducklakepy, a reader and writer of formats 1.0 and 1.1 that has no DuckDB inside.
// Its catalog is SQLite or PostgreSQL, and its data is on local disk. No connection stays open between calls.
type PyLake struct {
	t     testing.TB
	Place Place
	// handle names the client, which reads the format once.
	handle int64
}

var handles atomic.Int64

// PyKinds lists the catalogs that ducklakepy opens.
var PyKinds = []string{KindSQLite, KindPostgres}

// Py returns the lake that is at place.
func Py(t testing.TB, place Place) *PyLake {
	t.Helper()
	pythonService.get(t)
	return &PyLake{t: t, Place: place, handle: handles.Add(1)}
}

// NewPyLake creates a lake of a version of the format, such as "1.1". Each option, such as "encrypted=True", goes to initialize.
func NewPyLake(t testing.TB, place Place, version string, options ...string) *PyLake {
	t.Helper()
	p := Py(t, place)
	_, err := p.run(map[string]any{"spec_version": version}, "lake.initialize("+strings.Join(options, ", ")+")")
	check(t, err)
	return p
}

// Migrate has ducklakepy bring the lake to the newest format.
func (p *PyLake) Migrate() {
	p.t.Helper()
	_, err := p.run(map[string]any{"automatic_migration": true}, "lake.spec_version()")
	check(p.t, err)
	p.handle = handles.Add(1)
}

func (p *PyLake) run(settings map[string]any, code string) (string, error) {
	url := strings.Replace(p.Place.Catalog, "postgres://", "postgresql+psycopg://", 1)
	if path, isFile := strings.CutPrefix(url, "sqlite:"); isFile {
		url = "sqlite:///" + path
	}
	if p.Place.MetadataSchema != "" {
		settings["metadata_schema"] = p.Place.MetadataSchema
	}
	output, err := python.run(pythonRequest{Handle: p.handle, URL: url, DataPath: p.Place.DataPath, Settings: settings, Code: code})
	return strings.TrimSuffix(output, "\n"), err
}

// Try is [PyLake.Run] for code that may fail.
func (p *PyLake) Try(code string) (string, error) { return p.run(map[string]any{}, code) }

// Run runs Python code, which may be indented, and returns what it prints. python/serve.py lists the names that it can use:
//
//	lake.create_namespace("a"); lake.create_namespace("a.b")
//	create("a.b.t", id="int64", at="timestamp_ns", s={"n": "null"}, l=["varchar"]).set_partitioning(by.epoch_day("at"))
//	append("a.b.t", id=range(3), at=[-1, 0, None], inline=True)
//	table("a.b.t").delete(col("id") == 1)
func (p *PyLake) Run(code string) string {
	p.t.Helper()
	output, err := p.Try(code)
	if err != nil {
		p.t.Fatalf("%v\nin: %s", err, code)
	}
	return output
}

func evaluate[T any](p *PyLake, expression string) (value T) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.Run("print(json.dumps("+expression+"))")), &value))
	return value
}

// Text is a table's rows at a snapshot, each after its row id, as "0|a; 1|NULL". A date or a time is a count of its unit since 1970.
func (p *PyLake) Text(table string, snapshot int64) string {
	p.t.Helper()
	return strings.Join(evaluate[[]string](p, fmt.Sprintf("read.rows(%s)", tableAt(table, snapshot))), "; ")
}

// Changes is a table's feed from the first snapshot to the last, as "snapshot|row id|kind of change|values", sorted as text.
func (p *PyLake) Changes(table string, first, last int64) []string {
	p.t.Helper()
	return evaluate[[]string](p, fmt.Sprintf("read.changes(%s, %d, %d)", tableAt(table, last), first, last))
}

func tableAt(table string, snapshot int64) string {
	return fmt.Sprintf("table(%s, snapshot=lake.snapshot_by_id(%d))", strconv.Quote(table), snapshot)
}

// Latest is the id of the newest snapshot.
func (p *PyLake) Latest() int64 {
	p.t.Helper()
	return evaluate[int64](p, "lake.current_snapshot().snapshot_id")
}

// State is what a snapshot shows, under keys such as "schemas", "columns of a.b.t", "rows of a.b.t",
// "changes to a.b.t" and "view main.v".
type State map[string][]string

// History is the state at each retained snapshot from the first on.
func (p *PyLake) History(first int64) map[int64]State {
	p.t.Helper()
	return evaluate[map[int64]State](p, fmt.Sprintf("read.history(%d)", first))
}

// NextFile is the id that the next data or delete file gets.
func (p *PyLake) NextFile() int64 {
	p.t.Helper()
	return evaluate[int64](p, "lake.current_snapshot().next_file_id")
}

// FileFaults holds the catalog against the footers and rows of the files whose ids start at first. Each must have its row
// group count, its epoch partition, and a flag for each bound. A bound of a number or a time, or one flagged exact, must be a value.
func (p *PyLake) FileFaults(first int64) []string {
	p.t.Helper()
	return evaluate[[]string](p, fmt.Sprintf("list(audit.faults(%d))", first))
}

// TableFaults holds the tables' bounds against the live rows. They must cover them, and be exact where DuckDB 2.0 takes them to be.
func (p *PyLake) TableFaults() []string {
	p.t.Helper()
	return evaluate[[]string](p, "list(audit.table_faults())")
}

// FilterFaults compares filters on every flat column with a full scan of a snapshot.
func (p *PyLake) FilterFaults(snapshot int64) []string {
	p.t.Helper()
	return evaluate[[]string](p, fmt.Sprintf("list(read.filter_faults(lake.snapshot_by_id(%d)))", snapshot))
}

// Exec runs a statement in the catalog's database.
func (p *PyLake) Exec(sql string) {
	p.t.Helper()
	p.Run("with lake.engine.begin() as c: c.exec_driver_sql(" + strconv.Quote(sql) + ")")
}

// Query runs a query in the catalog's database, and gives its rows as "1|a; 2|None".
func (p *PyLake) Query(sql string) string {
	p.t.Helper()
	return p.Run(`print("; ".join("|".join(map(str, row.values())) for row in audit.query(` + strconv.Quote(sql) + ")))")
}
