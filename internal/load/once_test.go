package load

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// drops is a lake, and a folder of files for its table t.
type drops struct {
	*ducklake.Lake
	t   *testing.T
	dir string
}

func newDrops(t *testing.T, place laketest.Place) drops {
	laketest.Stock(t, place).Close()
	return drops{open(t, place), t, place.Dir + "/drops/"}
}

// expect loads a file or the folder, and wants an error with some text, or else "+rows skipped files".
func (d drops) expect(request Request, name, want string) (snapshot int64) {
	d.t.Helper()
	request.Table, request.Sources = "t", []string{d.dir + name}
	plan, result, err := run(d.t, d.Lake, request)
	got := fmt.Sprint(err)
	if err == nil {
		got = fmt.Sprintf("+%d skipped %d", result.Inserted, len(plan.Skipped))
	}
	if !strings.Contains(got, want) {
		d.t.Fatalf("got %s, want %s", got, want)
	}
	return must(d.Resolve(d.t.Context(), "latest")).ID
}

func (d drops) undo(plan *history.Plan, err error) int64 {
	d.t.Helper()
	defer must(plan, err).Close()
	must(0, plan.Apply(d.t.Context(), history.CommitOptions{}))
	return *plan.Snapshot
}

func (d drops) revert(id int64) int64 {
	return d.undo(history.PlanRevert(d.t.Context(), d.Lake, history.Revert{Snapshot: id}))
}

func (d drops) exec(sql string) { must(d.Exec(d.t.Context(), sql, ducklake.ExecOptions{})) }

func (d drops) checkpoint() {
	must(maintenance.Checkpoint(d.t.Context(), d.Lake, maintenance.Options{Retain: new(time.Duration), AllowRecent: true}))
}

var once = Request{Once: true}

func TestAFileIsLoadedOnce(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		d := newDrops(t, place)
		const odd = "o'd {SNAPSHOT_ID} é.csv"
		write(d.dir+odd, "id\n1")
		write(d.dir+"b.csv", "id\n2")
		first := d.expect(once, "", "+2 skipped 0")
		loaded := must(d.Snapshot(t.Context(), fmt.Sprint(first))).Loaded
		// The digest is sha256sum's.
		want := ducklake.LoadedFile{Path: d.dir + odd, Size: 4, SHA256: "605096a310e4908def91488e2d873d6bd9f4a9930bcb42eeac08d6f0ccf3ba0e"}
		if len(loaded) != 2 || loaded[1] != want {
			t.Errorf("the snapshot has %v", loaded)
		}
		d.expect(Request{}, "b.csv", "b.csv was already loaded into main.t, in snapshot 1")
		write(d.dir+"c.csv", "id\n3")
		d.revert(d.expect(once, "", "+1 skipped 2"))
		d.checkpoint()
		d.expect(once, "", "+1 skipped 2")
		d.checkpoint()
		d.expect(once, "", "+0 skipped 3")
		d.expect(Request{Again: true}, "c.csv", "+1 skipped 0")
		write(d.dir+"b.csv", "id\n4")
		d.expect(once, "", "b.csv has changed since snapshot 1")
		must(0, os.Mkdir(d.dir+"none", 0o755))
		d.expect(once, "none", "+0 skipped 0")
		must(0, d.Close())
		laketest.Stock(t, place).Expect("FROM t ORDER BY id", "1; 2; 3; 3")
	})
}

func TestWhichLoadsStillCount(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	d := newDrops(t, place)
	restore := func(to int64) {
		d.undo(history.PlanRestore(t.Context(), d.Lake, history.Restore{Names: []string{"t"}, To: to}))
	}
	const has, lacks = "+0 skipped 1", "+1 skipped 0"
	for _, name := range []string{"a", "b", "c"} {
		write(d.dir+name, "id\n"+name)
	}
	withA := d.expect(once, "a", lacks)
	d.revert(d.revert(d.expect(once, "b", lacks)))
	d.expect(once, "b", has)

	restore(withA)
	d.expect(once, "a", has)
	d.expect(once, "b", lacks)

	d.revert(d.expect(Request{Mode: Replace}, "c", lacks))
	d.expect(once, "a", has)
	d.expect(Request{Mode: Replace, Once: true}, "", "+3 skipped 0")
	d.expect(Request{Mode: Replace, Once: true}, "", "+0 skipped 3")
	withC := d.expect(Request{Mode: Replace, Once: true}, "c", lacks)
	d.expect(Request{}, "a", lacks)

	d.exec("DELETE FROM t; ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t")
	d.expect(once, "a", has)
	d.exec("DROP TABLE t")
	restore(withC)
	d.expect(once, "c", has)
	d.exec("CREATE OR REPLACE TABLE t (id TEXT)")
	d.expect(once, "c", lacks)
	must(0, d.Close())
	laketest.Stock(t, place).Expect("FROM t", "c")
}

func TestWhatMakesTwoFilesTheSame(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	d, stock := newDrops(t, place), laketest.Stock(t, place)
	write(d.dir+"copies/a.csv", "id\n1")
	write(d.dir+"copies/b.csv", "id\n1")
	d.expect(Request{}, "copies", "b.csv has the same bytes as")
	d.expect(once, "copies", "+1 skipped 1")
	must(0, os.Rename(d.dir+"copies", d.dir+"moved"))
	d.expect(once, "moved", "+0 skipped 2")

	write(d.dir+"empty.csv", "id\n")
	d.expect(Request{}, "empty.csv", "+0 skipped 0")
	d.expect(Request{}, "empty.csv", "+0 skipped 0")

	for _, day := range []string{"1", "2"} {
		stock.Exec("COPY (SELECT 7 AS id) TO " + laketest.Quote(write(d.dir+"day="+day+"/0.parquet", "")))
		d.expect(Request{Once: true, AddColumns: true}, "day=*/*.parquet", "+1 skipped")
	}
	stock.Expect("FROM t ORDER BY ALL", "1|NULL; 7|1; 7|2")
}

func TestAnUpsertThatChangedNothingIsNotRepeatedOverALaterOne(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	d := newDrops(t, place)
	d.exec("CREATE TABLE t AS SELECT 1 AS id, 'old' AS v")
	upsert := Request{Once: true, Mode: Upsert, Key: []string{"id"}}
	write(d.dir+"1.csv", "id,v\n1,old")
	d.expect(upsert, "", "skipped 0")
	write(d.dir+"2.csv", "id,v\n1,new")
	d.expect(upsert, "", "skipped 1")
	d.expect(upsert, "", "skipped 2")
	must(0, d.Close())
	laketest.Stock(t, place).Expect("FROM t", "1|new")
}

func TestARestoreThatChangesNoRowStillUndoesLoads(t *testing.T) {
	t.Parallel()
	d, upsert := newDrops(t, laketest.NewPlace(t, laketest.KindSQLite)), Request{Once: true, Mode: Upsert, Key: []string{"id"}}
	write(d.dir+"0.csv", "id,v\n1,a")
	write(d.dir+"1.csv", "id,v\n2,b")
	write(d.dir+"2.csv", "v,id\nb,2")
	start := d.expect(once, "0.csv", "+1")
	added := d.expect(upsert, "1.csv", "+1")
	d.expect(upsert, "2.csv", "+0 skipped 0")
	d.revert(added)
	plan := must(history.PlanRestore(t.Context(), d.Lake, history.Restore{Names: []string{"t"}, To: start}))
	defer plan.Close()
	must(0, plan.Apply(t.Context(), history.CommitOptions{}))
	d.expect(once, "0.csv", "+0 skipped 1")
	d.expect(upsert, "2.csv", "+1 skipped 0")
}

func TestAHintOffersOnlyWhatWorks(t *testing.T) {
	t.Parallel()
	d := newDrops(t, laketest.NewPlace(t, laketest.KindSQLite))
	_, _, err := run(t, d.Lake, Request{Table: "t", Sources: []string{write(d.dir+"quote.csv", "id,t\n1,a\n2,\"b\n3,c\n")}})
	if hint := problem.HintOf(err); hint == "" || strings.Contains(hint, "--rejects") {
		t.Errorf("for rows that cannot be told apart, the hint is %q", hint)
	}
	changes := write(d.dir+"changes.csv", "id,v,s\n1,old\n1,new,2\n")
	request := Request{Table: "t", Sources: []string{changes}, Mode: Upsert, Key: []string{"id"}, LatestBy: "s", Rejects: d.dir + "bad.csv"}
	plan, _, err := run(t, d.Lake, request)
	if hint := problem.HintOf(must(plan, err).Partial(false)); !strings.Contains(hint, "upsert all of it again") {
		t.Errorf("for a rejected version of a key, the hint is %q", hint)
	}
}

func TestALoadCountsWhoeverExpiresItsSnapshot(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	d := newDrops(t, place)
	write(d.dir+"a.csv", "id\n1")
	d.expect(once, "", "+1")
	must(0, d.Close())
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE other (id INT); CALL ducklake_expire_snapshots('lake', versions => [1])")
	stock.Close()

	d.Lake = open(t, place)
	write(d.dir+"b.csv", "id\n2")
	second := d.expect(once, "", "+1 skipped 1")
	// A kill just after the commit leaves only the commit's own record.
	c := session.Of(d.Lake).Catalog
	must(0, c.WriteLocked(t.Context(), func(tx *catalog.Tx) error { return tx.State().SetValue(t.Context(), "loads_saved_to", "1") }))
	must(0, d.Close())
	tables := laketest.Catalog(t, place)
	tables.Exec(fmt.Sprint("DELETE FROM lakectl_load WHERE step = 2 * ", second))
	tables.Close()

	d.Lake = open(t, place)
	d.expect(once, "", "+0 skipped 2")
	d.exec("INSERT INTO other VALUES (1)")
	d.checkpoint()
	d.expect(once, "", "+0 skipped 2")
}

func TestRacingLoadsTakeEachFileOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{laketest.KindPostgres, laketest.KindSQLite} {
		place := laketest.NewPlace(t, kind)
		stock := laketest.Stock(t, place)
		var loaders sync.WaitGroup
		for i := range 3 {
			write(fmt.Sprintf("%s/%d.csv", place.Dir, i), fmt.Sprint("id\n", i))
		}
		for range 3 {
			lake := open(t, place)
			loaders.Go(func() {
				for _, files := range []string{"/0.csv", "/[01].csv", "/*.csv"} {
					if _, _, err := run(t, lake, Request{Table: "t", Sources: []string{place.Dir + files}, Once: true}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		loaders.Wait()
		stock.Expect("FROM t ORDER BY id", "0; 1; 2")
	}
}

func TestAFileInABucketIsKnownByItsListing(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite).OnS3(t)
	d, stock := newDrops(t, place), laketest.Stock(t, place)
	d.dir = laketest.S3(t)
	put := func(name, id string) { stock.Exec("COPY (SELECT " + id + " AS id) TO " + laketest.Quote(d.dir+name)) }
	put("a.parquet", "1")
	d.expect(once, "", "+1 skipped 0")
	put("b.parquet", "2")
	d.revert(d.expect(once, "", "+1 skipped 1"))
	d.expect(once, "", "+1 skipped 1")
	put("a.parquet", "3")
	d.expect(once, "", "a.parquet has changed")
	stock.Expect("FROM t ORDER BY id", "1; 2")
}

func TestAFileThatGrowsIsNotLoaded(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	d := newDrops(t, place)
	d.exec("CREATE TABLE t (id INT)")
	plan := must(NewPlan(t.Context(), d.Lake, Request{Table: "t", Sources: []string{write(d.dir+"a.csv", "id\n1\n2")}}))
	defer plan.Close()
	write(d.dir+"a.csv", "id\n1\n23")
	if _, err := plan.Apply(t.Context()); !strings.Contains(fmt.Sprint(err), "changed while it was read") {
		t.Errorf("got %v", err)
	}
	laketest.Stock(t, place).Expect("FROM t", "")
}
