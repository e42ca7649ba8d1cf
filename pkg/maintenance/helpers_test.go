package maintenance_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMain(m *testing.M) {
	if order := os.Getenv(childVariable); order != "" {
		os.Exit(runChild(order))
	}
	laketest.Main(m)
}

const meta = "__ducklake_metadata_lake."

// everything removes all history and all unneeded files at once.
func everything() maintenance.Options {
	return maintenance.Options{Retain: new(time.Duration(0)), Grace: new(time.Duration(0)), AllowRecent: true}
}

// atOnce keeps all history, and deletes unneeded files at once.
func atOnce() maintenance.Options {
	return maintenance.Options{Grace: new(time.Duration(0)), AllowRecent: true}
}

// lake is a lake that a plain DuckDB writes and judges, and lakectl maintains.
// The plain client stays attached throughout, where the catalog allows it.
type lake struct {
	t      *testing.T
	place  laketest.Place
	attach []string
	client *laketest.DuckDB
	// ctx, if set, is the one that lakectl runs under.
	ctx context.Context
	// format11 gives the lake that format whenever lakectl has it open.
	format11 bool
}

func newLake(t *testing.T, place laketest.Place, attach ...string) *lake {
	return &lake{t: t, place: place, attach: attach}
}

// localLake is a lake on the fastest backend, in a test that runs in parallel.
func localLake(t *testing.T, attach ...string) *lake {
	t.Parallel()
	return newLake(t, laketest.NewPlace(t, laketest.KindDuckDB), attach...)
}

func eachBackend(t *testing.T, test func(t *testing.T, l *lake)) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) { test(t, newLake(t, place)) })
}

func (l *lake) stock() *laketest.DuckDB {
	l.t.Helper()
	if l.client == nil {
		l.client = laketest.Stock(l.t, l.place, l.attach...)
		if slices.Contains(l.attach, "ENCRYPTED") {
			l.client.Load("httpfs")
		}
	}
	return l.client
}

func (l *lake) detach() {
	if l.client != nil {
		l.client.Close()
	}
	l.client = nil
}

// exec runs SQL in the plain client. An @ stands for the scratch folder.
func (l *lake) exec(sql string) {
	l.t.Helper()
	l.stock().Exec(strings.ReplaceAll(sql, "@", l.place.Dir))
}

func (l *lake) expect(query, want string) {
	l.t.Helper()
	l.stock().Expect(query, want)
}

func (l *lake) snapshots() string {
	return l.stock().Text("SELECT string_agg(snapshot_id::VARCHAR, ' ' ORDER BY snapshot_id) FROM lake.snapshots()")
}

func (l *lake) expectSnapshots(want string) {
	l.t.Helper()
	if got := l.snapshots(); got != want {
		l.t.Errorf("snapshots = %s, want %s", got, want)
	}
}

// with opens the lake in lakectl for the length of a call.
func (l *lake) with(work func(*ducklake.Lake)) {
	l.t.Helper()
	if l.place.Kind == laketest.KindDuckDB || l.format11 {
		l.detach()
	}
	if l.format11 {
		defer laketest.BeginFormat11(l.t, l.place).End(l.place)
	}
	opened, err := ducklake.Open(l.t.Context(), l.place.Catalog, ducklake.Options{Writable: true})
	must(l.t, err)
	defer opened.Close()
	work(opened)
}

// write changes the catalog under lakectl's lock.
func (l *lake) write(work func(*catalog.Tx) error) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) { must(l.t, session.Of(opened).Catalog.WriteLocked(l.t.Context(), work)) })
}

// checkpoint stands for all steps.
const checkpoint maintenance.Step = ""

func (l *lake) try(step maintenance.Step, options maintenance.Options) (report *maintenance.Report, err error) {
	l.t.Helper()
	l.with(func(opened *ducklake.Lake) {
		ctx := cmp.Or(l.ctx, l.t.Context())
		if step == checkpoint {
			report, err = maintenance.Checkpoint(ctx, opened, options)
			return
		}
		var plan ducklake.Plan[maintenance.Report]
		if plan, err = maintenance.PlanStep(ctx, opened, step, options); err != nil {
			return
		}
		report, err = plan.Apply(ctx)
	})
	return report, err
}

func (l *lake) run(step maintenance.Step, options maintenance.Options) *maintenance.Report {
	l.t.Helper()
	report, err := l.try(step, options)
	if err != nil {
		if report != nil {
			l.t.Logf("failures: %+v", report.Failures)
		}
		l.t.Fatal(err)
	}
	return report
}

// age sets how long ago each snapshot was committed, from snapshot 0 on, in a zone other than UTC.
func (l *lake) age(ages ...time.Duration) {
	l.t.Helper()
	for id, age := range ages {
		when := time.Now().Add(-age).In(time.FixedZone("", -11*3600)).Format("2006-01-02 15:04:05.000000-07")
		l.exec(fmt.Sprintf("UPDATE %sducklake_snapshot SET snapshot_time = '%s' WHERE snapshot_id = %d", meta, when, id))
	}
}

// stored lists the Parquet files in the local data path.
func (l *lake) stored() []string {
	var files []string
	must(l.t, filepath.WalkDir(l.place.DataPath, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// picture is a table's rows, with their ids, at each of the snapshots, and each one's change feed.
func (l *lake) picture(table string, snapshots ...int) string {
	l.t.Helper()
	var picture strings.Builder
	for _, id := range snapshots {
		rows := l.stock().Text(fmt.Sprintf("SELECT rowid, * FROM %s AT (VERSION => %d) ORDER BY ALL", table, id))
		changes := l.stock().Text(fmt.Sprintf("FROM lake.table_changes('%s', %d, %[2]d) ORDER BY ALL", table, id))
		fmt.Fprintf(&picture, "at %d: %s\nby %[1]d: %[3]s\n", id, rows, changes)
	}
	return picture.String()
}

func (l *lake) expectPicture(want, table string, snapshots ...int) {
	l.t.Helper()
	if got := l.picture(table, snapshots...); got != want {
		l.t.Errorf("the history of %s changed\n%s", table, firstDifference(got, want))
	}
}

func firstDifference(got, want string) string {
	at := 0
	for at < len(got) && at < len(want) && got[at] == want[at] {
		at++
	}
	line := strings.LastIndexByte(got[:at], '\n') + 1
	around := func(text string) string { return text[max(line, at-80):min(len(text), at+160)] }
	return fmt.Sprintf("in  %.12s\ngot  ...%s\nwant ...%s", got[line:], around(got), around(want))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func says(t *testing.T, text any, phrase string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(text), phrase) {
		t.Errorf("%v does not say %q", text, phrase)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// breakEngine invalidates lakectl's DuckDB with a real internal error: the extension's merge of one partition from two folders.
func breakEngine(t *testing.T, opened *ducklake.Lake) {
	e := session.Of(opened).Engine
	must(t, e.Load(t.Context(), "ducklake"))
	_ = e.Exec(t.Context(), strings.ReplaceAll(`ATTACH 'ducklake:duckdb::memory:' AS other (DATA_PATH '@/data');
		CREATE TABLE other.t (day INTEGER, id INTEGER); ALTER TABLE other.t SET PARTITIONED BY (day);
		COPY (SELECT 7 AS day, 1 AS id) TO '@/a' (FORMAT parquet, PARTITION_BY day);
		COPY (SELECT 7 AS day, 2 AS id) TO '@/b' (FORMAT parquet, PARTITION_BY day);
		CALL ducklake_add_data_files('other', 't', '@/*/*/*.parquet', hive_partitioning => true);
		CHECKPOINT other`, "@", t.TempDir()))
	equal(t, "the engine is broken", e.Broken(t.Context()), true)
}
