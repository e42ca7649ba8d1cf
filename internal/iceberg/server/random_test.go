package server_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestReadersAgreeWithAPlainDuckDBAtEverySnapshot(t *testing.T) {
	t.Parallel()
	playRandom(t, laketest.NewPlace(t, laketest.KindPostgres), 1, len(steps), localReaders)
}

// LAKECTL_SEED repeats one history.
func TestSoakReadersAgreeWithAPlainDuckDB(t *testing.T) {
	laketest.Soak(t)
	for range 20 {
		given, _ := strconv.ParseUint(os.Getenv("LAKECTL_SEED"), 10, 64)
		seed := cmp.Or(given, rand.Uint64N(1e9))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			kind := []string{laketest.KindSQLite, laketest.KindPostgres}[seed%2]
			playRandom(t, laketest.NewPlace(t, kind), seed, 2*len(steps), localReaders)
		})
		if given != 0 {
			break
		}
	}
}

func localReaders(s *served) []reader { return []reader{s.duckDB(), s.pyIceberg()} }

// random is a history of one table.
type random struct {
	*served
	*rand.Rand
	readers []reader
	nextID  int
	// added are the columns that came later, and columns counts all that ever did.
	added   []string
	columns int
	tags    map[string]int64
	// compared counts the snapshots.
	compared int
}

func pick[T any](r *random, from ...T) T { return from[r.IntN(len(from))] }

// steps are dealt like cards, so that a short history has each of them.
var steps = []func(*random){
	func(r *random) { r.insert(3) }, func(r *random) { r.insert(5) }, func(r *random) { r.insert(40) }, func(r *random) { r.insert(90) },
	func(r *random) { r.exec("DELETE FROM t WHERE id %% 37 = %d", r.IntN(37)) },
	func(r *random) { r.exec("DELETE FROM t WHERE id %% 3 = %d AND id > %d", r.IntN(3), r.IntN(r.nextID)) },
	func(r *random) { r.exec("UPDATE t SET d = d + 1 WHERE id %% %d = 1", pick(r, 4, 41)) },
	func(r *random) { r.exec("UPDATE t SET p = 'a/b é=%%20' WHERE id >= %d", r.nextID-pick(r, 2, 30)) },
	(*random).addColumn, (*random).addColumn, (*random).alterColumn,
	func(r *random) { r.exec("ALTER TABLE t ALTER n TYPE BIGINT") },
	func(r *random) {
		r.exec("ALTER TABLE t SET PARTITIONED BY (%s)", pick(r, "p", "year(day), month(day)", "bucket(2, id)", "p, year(ts)"))
		r.insert(50)
	},
	func(r *random) { r.exec("INSERT INTO other FROM range(%d)", pick(r, 1, 20)) },
	func(r *random) {
		name := fmt.Sprint("tag", len(r.tags))
		r.tags[name] = pick(r, r.retained()...)
		r.tag(name, r.tags[name])
	},
	func(r *random) { r.maintain(maintenance.Options{}) },
	func(r *random) {
		r.compareHistory()
		r.maintain(maintenance.Options{Retain: new(time.Duration), KeepLast: pick(r, 3, 8), DeleteThreshold: new(0.05)})
	},
	func(r *random) { r.exec("CALL ducklake_flush_inlined_data('lake')") },
	(*random).rewrite,
	// A new server has to translate the history from files that maintenance has rewritten. Ending its hold makes one do so.
	func(r *random) { r.removeServed("t") },
}

func playRandom(t *testing.T, place laketest.Place, seed uint64, length int, readers func(*served) []reader) *random {
	s := newLake(t, place, `
		CREATE TABLE t (id BIGINT NOT NULL, n INT, p VARCHAR, day DATE, d DECIMAL(9, 1), ts TIMESTAMPTZ, s STRUCT(l BIGINT[], b BOOLEAN));
		CREATE TABLE other (i BIGINT)`)
	s.start(server.Options{History: 1000})
	r := &random{served: s, Rand: rand.New(rand.NewPCG(seed, 0)), readers: readers(s), tags: map[string]int64{}}
	stopLoading := r.keepLoading()
	defer stopLoading()
	r.insert(60)
	var deck []int
	for range length {
		if len(deck) == 0 {
			deck = r.Perm(len(steps))
		}
		steps[deck[0]](r)
		deck = deck[1:]
		q := all("t")
		q.Filter = pick(r, "true", fmt.Sprint("id = ", r.IntN(r.nextID)), "p = 'k1' AND d > 10.5", "p IS NULL", "n < 20")
		r.expect(r.readers, q, "t")
	}
	r.maintain(maintenance.Options{})
	r.removeServed("t")
	r.compareHistory()
	t.Logf("compared %d snapshots", r.compared)
	if warned := r.warned(); warned != "" {
		t.Error(warned)
	}
	return r
}

// keepLoading has the table translated while it is being changed.
func (r *random) keepLoading() (stop func()) {
	done := make(chan struct{})
	var loading sync.WaitGroup
	loading.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(300 * time.Millisecond):
			}
			if got, err := r.ask(http.DefaultClient, http.MethodGet, inMain+"t", ""); err != nil || got.Status != http.StatusOK {
				r.t.Errorf("%v: %+v", err, got)
			}
		}
	})
	return func() { close(done); loading.Wait() }
}

func (r *random) exec(format string, args ...any) {
	statement := fmt.Sprintf(format, args...)
	r.t.Log(statement)
	r.db.Exec(statement)
}

// rewrite is the extension's own, which on some tables fails and changes nothing.
func (r *random) rewrite() {
	err := r.db.Try("CALL ducklake_rewrite_data_files('lake', 't', delete_threshold => 0.1)")
	r.t.Log("the extension's rewrite:", err)
	if err != nil && !strings.Contains(err.Error(), "after the transaction has ended") {
		r.t.Fatal(err)
	}
}

func (r *random) maintain(options maintenance.Options) {
	r.t.Logf("checkpoint that keeps %d", options.KeepLast)
	r.checkpoint(options)
}

func (r *random) insert(rows int) {
	r.exec(`INSERT INTO t (id, n, p, day, d, ts, s)
		SELECT i, i %% 50, nullif('k' || i %% 3, 'k0'), DATE '2023-12-01' + (i // 2)::INT, i / 2,
			to_timestamp(i * 200000), {l: [i, NULL], b: i > 9}
		FROM range(%d, %d) r(i)`, r.nextID, r.nextID+rows)
	r.nextID += rows
}

func (r *random) newName() string {
	r.columns++
	return fmt.Sprint("c", r.columns)
}

func (r *random) addColumn() {
	name := r.newName()
	r.added = append(r.added, name)
	r.exec("ALTER TABLE t ADD COLUMN %s %s", name,
		pick(r, "INT", "BIGINT DEFAULT 7", "VARCHAR DEFAULT 'it''s'", "DOUBLE DEFAULT 0.5", "DATE DEFAULT '2020-02-29'", "SMALLINT[]"))
}

// alterColumn renames. A column with a default that is dropped would take the snapshots before with it; see TestWhatIcebergWouldMisread.
func (r *random) alterColumn() {
	if len(r.added) == 0 {
		r.exec("ALTER TABLE t ADD COLUMN gone INT; UPDATE t SET gone = 1 WHERE id %% 2 = 0; ALTER TABLE t DROP COLUMN gone")
		return
	}
	at, name := r.IntN(len(r.added)), r.newName()
	r.exec("ALTER TABLE t RENAME %s TO %s", r.added[at], name)
	r.added[at] = name
}

// retained are the lake's snapshots that have the table.
func (r *random) retained() (ids []int64) {
	for id := range strings.SplitSeq(r.db.Text("SELECT snapshot_id FROM lake.snapshots() WHERE snapshot_id > 0 ORDER BY 1"), "; ") {
		n, err := strconv.ParseInt(id, 10, 64)
		must(r.t, err)
		ids = append(ids, n)
	}
	return ids
}

// compareHistory holds each snapshot of the lake against the one that Iceberg had then.
func (r *random) compareHistory() {
	table, _ := r.load("t")
	shown, retained := snapshotIDs(table), r.retained()
	if slices.ContainsFunc(shown, func(id int64) bool { return !slices.Contains(retained, id) }) || shown[0] != retained[0] {
		r.t.Fatalf("Iceberg has the snapshots %v, and the lake %v", shown, retained)
	}
	at := func(id int64) string { return fmt.Sprintf("t AT (VERSION => %d)", id) }
	q := all("t")
	for _, id := range retained {
		if slices.Contains(shown, id) {
			q.Snapshot = id
			r.expect(r.readers, q, at(id))
		} else {
			r.expectSame("a snapshot that is not shown", at(id), at(q.Snapshot))
		}
		r.compared++
	}
	for name, id := range r.tags {
		q := all("t")
		q.Tag = name
		r.expect(r.readers, q, at(id))
	}
}
