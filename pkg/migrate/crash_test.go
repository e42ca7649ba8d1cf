package migrate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// childVariable makes the test binary run one import, as a childOrder says.
const childVariable = "LAKECTL_TEST_CHILD"

// importRun has one of its sources set.
type importRun struct {
	Iceberg      *migrate.Iceberg
	Delta        *migrate.Delta
	DuckDB       *migrate.DuckDB
	Copy, Finish bool
}

func (r importRun) arguments() (migrate.Source, migrate.Options) {
	options := migrate.Options{Copy: r.Copy, Finish: r.Finish}
	switch {
	case r.Iceberg != nil:
		return *r.Iceberg, options
	case r.Delta != nil:
		return *r.Delta, options
	}
	return *r.DuckDB, options
}

// childOrder kills the import at the Nth of its statements that hold a text.
type childOrder struct {
	importRun
	Catalog, Text string
	Nth           int64
}

// runChild prints how often it could have been killed.
func runChild(text string) int {
	var order childOrder
	if json.Unmarshal([]byte(text), &order) != nil {
		return 2
	}
	var seen atomic.Int64
	ctx, options := context.Background(), ducklake.Options{Writable: true}
	options.Trace = func(statement string) {
		if strings.Contains(statement, order.Text) && seen.Add(1) == order.Nth {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	opened, err := ducklake.Open(ctx, order.Catalog, options)
	if err == nil {
		source, options := order.arguments()
		var plan ducklake.Plan[migrate.Report]
		plan, err = migrate.PlanImport(ctx, opened, source, options)
		if err == nil {
			_, err = plan.Apply(ctx)
		}
		err = errors.Join(err, opened.Close())
	}
	fmt.Print(seen.Load())
	if err != nil {
		return 1
	}
	return 0
}

// crashCase is an import of the table t that is to be broken off, into a lake that earlier runs may have filled.
type crashCase struct {
	lake
	run importRun
	// dir holds the source, unless that is in a bucket too.
	dir string
	// before and after are the table's history without the run, and with it.
	before, after string
	// further is a query for what else the run brings, and its answer.
	further [2]string
}

// crashCases write their sources, and with a bucket's prefix upload them.
var crashCases = map[string]func(t *testing.T, l lake, bucket string) crashCase{
	"first":    func(t *testing.T, l lake, bucket string) crashCase { return icebergCase(t, l, bucket, false) },
	"cut-over": func(t *testing.T, l lake, bucket string) crashCase { return icebergCase(t, l, bucket, true) },
	"delta":    deltaCase,
	"duckdb":   duckDBCase,
}

// icebergCase has deletes of several snapshots in one file, whose ids the import must predict. A cut-over also replaces
// a delete file, ends a data file, and adopts those of the first run.
func icebergCase(t *testing.T, l lake, bucket string, cutOver bool) crashCase {
	tb := newTable(t, "1 id long")
	source := &migrate.Iceberg{Tables: []string{tb.Dir}}
	if bucket != "" {
		tb.StatedDir, source.Tables[0] = bucket+"t", bucket+"t"
	}
	save := func() {
		tb.Save()
		if bucket != "" {
			upload(t, tb.Dir, bucket+"t")
		}
	}
	c := crashCase{lake: l, dir: tb.Dir, run: importRun{Iceberg: source, Copy: true, Finish: cutOver}}
	a, b := tb.Data(ids(0, 4)), tb.Data(ids(4, 6))
	tb.Ref("tag", "loaded", tb.Commit(a, b))
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{a: {0}}))
	if cutOver {
		save()
		l.bring(*source, migrate.Options{})
		c.before = "0 1 2 3 4 5; 1 2 3 4 5"
	}
	tb.Replace(files(b), tb.Data(ids(6, 8)), tb.Positions(map[*icebergtest.File][]int64{a: {1}}))
	save()
	c.after = "0 1 2 3 4 5; 1 2 3 4 5; 2 3 6 7"
	c.further = [2]string{"SELECT name, snapshot_id FROM " + meta + "lakectl_tag", "loaded|1"}
	return c
}

func deltaCase(t *testing.T, l lake, bucket string) crashCase {
	f := newFolder(t)
	f.parquet("a.parquet", ids(0, 2))
	f.parquet("b.parquet", ids(2, 4))
	f.commit(0, deltaProtocol, deltaMeta("", "", "id long"), deltaFile("add", "a.parquet", ""))
	f.commit(1, deltaFile("remove", "a.parquet", ""), deltaFile("add", "b.parquet", ""))
	source := &migrate.Delta{Tables: []string{f.dir}}
	if bucket != "" {
		upload(t, f.dir, bucket+"t")
		source.Tables[0] = bucket + "t"
	}
	return crashCase{
		lake: l, dir: f.dir, run: importRun{Delta: source}, after: "0 1; 2 3",
		further: [2]string{"SELECT min_value, max_value FROM " + meta + "ducklake_table_column_stats", "0|3"},
	}
}

// duckDBCase has a macro and views, each of which takes a commit after that of the tables.
func duckDBCase(t *testing.T, l lake, _ string) crashCase {
	dir, db := t.TempDir(), laketest.Plain(t)
	db.Exec("ATTACH " + laketest.Quote(dir+"/db.duckdb") + " AS db; USE db; CREATE TABLE t AS " + ids(0, 3) + `;
		CREATE MACRO twice(n) AS 2 * n; CREATE VIEW z AS SELECT twice(id) AS id FROM t; CREATE VIEW a AS FROM z`)
	db.Close()
	return crashCase{
		lake: l, dir: dir, run: importRun{DuckDB: &migrate.DuckDB{Files: []string{dir + "/db.duckdb"}}}, after: "0 1 2",
		further: [2]string{"SELECT list(id ORDER BY id) FROM a", "[0, 2, 4]"},
	}
}

const meta = "__ducklake_metadata_lake."

// child runs the import in another process, and returns what it printed.
func (c crashCase) child(order childOrder, env ...string) (string, error) {
	order.importRun, order.Catalog = c.run, c.place.Catalog
	text, err := json.Marshal(order)
	must(c.t, err)
	cmd := exec.CommandContext(c.t.Context(), os.Args[0])
	cmd.Env = append(append(os.Environ(), env...), childVariable+"="+string(text), "TMPDIR="+c.place.Dir)
	out, err := cmd.Output()
	return string(out), err
}

// history is the table's rows at each snapshot that was made of one of the source's, as a plain DuckDB reads them.
func (c crashCase) history() string {
	var versions []string
	c.stock(func(db *laketest.DuckDB) {
		for _, row := range db.Rows("SELECT snapshot_id FROM lake.snapshots() WHERE commit_message LIKE 'Import % of main.t' ORDER BY 1") {
			versions = append(versions, db.Text("SELECT string_agg(id, ' ' ORDER BY id) FROM t AT (VERSION => "+row[0]+")"))
		}
	})
	return strings.Join(versions, "; ")
}

func (c crashCase) expectSound() {
	c.t.Helper()
	opened := c.open()
	defer opened.Close()
	report, err := check.Run(c.t.Context(), opened, check.Options{Deep: true})
	must(c.t, err)
	for _, f := range report.Findings {
		if f.Code != "external_files" {
			c.t.Errorf("check finds %+v", f)
		}
	}
}

// survived checks that the lake is sound and has all of the run or none,
// that the next run finishes the job, and that cleanup takes the rest.
func (c crashCase) survived() {
	c.t.Helper()
	c.expectSound()
	if got := c.history(); got != c.before && got != c.after {
		c.t.Errorf("the broken-off import has left the history %q", got)
	}
	c.bring(c.run.arguments())
	c.stock(func(db *laketest.DuckDB) { db.Exec("CREATE TABLE later (id INT)") }) // makes what the dead run left old enough to be an orphan
	opened := c.open()
	options := maintenance.Options{Orphans: true, AllowManyOrphans: true, AllowRecent: true, Grace: new(time.Duration)}
	cleanup, err := maintenance.PlanStep(c.t.Context(), opened, maintenance.Cleanup, options)
	must(c.t, err)
	_, err = cleanup.Apply(c.t.Context())
	must(c.t, errors.Join(err, opened.Close()))
	c.expectSound()
	if got := c.history(); got != c.after {
		c.t.Errorf("the history is %q, and should be %q", got, c.after)
	}
	c.stock(func(db *laketest.DuckDB) {
		db.Expect(c.further[0], c.further[1])
		db.Expect(fmt.Sprintf(`SELECT parse_filename(file) FROM glob('%s**/*.parquet') EXCEPT SELECT parse_filename(path) FROM (
			SELECT path FROM %sducklake_data_file UNION ALL SELECT path FROM %[2]sducklake_delete_file
			UNION ALL SELECT path FROM %[2]sducklake_files_scheduled_for_deletion)`, c.place.DataPath, meta), "")
	})
}

func killAt(t *testing.T, name, kind string, order childOrder) {
	t.Run(fmt.Sprint(name, "/", kind, "/", order.Nth), func(t *testing.T) {
		t.Parallel()
		c := crashCases[name](t, lakeAt(t, laketest.NewPlace(t, kind)), "")
		source := fingerprint(t, c.dir)
		if _, err := c.child(order); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the import was not killed: %v", err)
		}
		c.survived()
		if fingerprint(t, c.dir) != source {
			t.Error("the source has changed")
		}
	})
}

func TestAKilledImportGoesOnWhenRunAgain(t *testing.T) {
	t.Parallel()
	killAt(t, "cut-over", laketest.KindSQLite, childOrder{Text: "ducklake_table_column_stats", Nth: 2}) // within its commit
	killAt(t, "duckdb", laketest.KindDuckDB, childOrder{Text: "CREATE VIEW", Nth: 1})                   // between its commits
}

func TestSoakKillAnImportAtEveryStatement(t *testing.T) {
	laketest.Soak(t)
	for name, prepare := range crashCases {
		for i, kind := range laketest.Kinds {
			out, err := prepare(t, lakeAt(t, laketest.NewPlace(t, kind)), "").child(childOrder{})
			must(t, err)
			statements, err := strconv.ParseInt(out, 10, 64)
			must(t, err)
			// The backends run the same statements, so they share them out.
			for nth := int64(i + 1); nth <= statements; nth += 3 {
				killAt(t, name, kind, childOrder{Nth: nth})
			}
		}
	}
}

func inBucket(t *testing.T, name string) crashCase {
	return crashCases[name](t, lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t)), laketest.S3(t))
}

func TestAnImportGoesOnAfterTheStoreFailed(t *testing.T) {
	t.Parallel()
	c := inBucket(t, "first")
	writesDeletes := func(r *http.Request) bool {
		return r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "-delete.parquet")
	}
	if _, err := c.child(childOrder{}, laketest.FailingStore(t, writesDeletes)); err == nil {
		t.Error("the import reported no failure")
	}
	c.survived()
}

func TestSoakStoreFailsAtEveryRequestOfAnImport(t *testing.T) {
	laketest.Soak(t)
	for name := range crashCases {
		for nth, reached := int64(1), true; reached; nth++ {
			t.Run(fmt.Sprint(name, "/", nth), func(t *testing.T) {
				c := inBucket(t, name)
				var requests atomic.Int64
				_, err := c.child(childOrder{}, laketest.FailingStore(t, func(*http.Request) bool { return requests.Add(1) == nth }))
				reached = requests.Load() >= nth
				// Once it has committed, an import only lacks its checksums, and says so.
				if !reached && err != nil || err == nil && c.history() != c.after {
					t.Errorf("a request failed: %v; the import's error: %v", reached, err)
				}
				c.survived()
			})
		}
	}
}
