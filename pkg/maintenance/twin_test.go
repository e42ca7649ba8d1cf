package maintenance_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// TestTwins applies a random history to two lakes, maintains one at random
// moments, and compares it with the other at every retained snapshot.
// LAKECTL_SEED repeats one history, on both formats.
func TestTwins(t *testing.T) {
	t.Parallel()
	for i, kind := range laketest.Kinds {
		if seed, err := strconv.ParseUint(os.Getenv("LAKECTL_SEED"), 10, 64); err == nil {
			runTwins(t, kind, "1.0", seed, soakCommits)
			runTwins(t, kind, "1.1", seed, soakCommits)
		} else {
			runTwins(t, kind, []string{"1.0", "1.1"}[i%2], uint64(10+i), 20)
		}
	}
}

const soakCommits = 36

func TestSoakTwins(t *testing.T) {
	laketest.Soak(t)
	for seed := range uint64(24) {
		runTwins(t, laketest.Kinds[seed%3], "1.0", 100+seed, soakCommits)
		runTwins(t, laketest.Kinds[seed%3], "1.1", 100+seed, soakCommits)
	}
}

func runTwins(t *testing.T, kind, format string, seed uint64, commits int) {
	t.Run(fmt.Sprint(kind, "/", format, "/", seed), func(t *testing.T) {
		t.Parallel()
		random := rand.New(rand.NewPCG(seed, 0))
		var attach []string
		if seed%5 == 0 {
			attach = []string{"ENCRYPTED"}
		}
		w := &twins{
			t: t, random: random, layout: rand.New(rand.NewPCG(seed, 1)), story: newStory(random),
			kept: newLake(t, laketest.NewPlace(t, kind), attach...), untouched: newLake(t, laketest.NewPlace(t, laketest.KindDuckDB)),
		}
		w.kept.format11 = format == "1.1"
		t.Cleanup(func() {
			if t.Failed() {
				t.Log("\n" + strings.Join(w.log, "\n"))
			}
		})
		for len(w.commits) < commits && !t.Failed() {
			w.commit(w.story.next())
			if random.IntN(7) == 0 {
				w.maintain()
			}
		}
		w.finish()
	})
}

// commit is one user's commit, and what the untouched twin then showed of each table.
type commit struct {
	snapshot, twin string // its id in each lake
	rows, feed     map[string]string
	// flushed holds the tables that have had a flush since. Until then the
	// extension misdates a large delete from a merged file: see TestFlushMendsTheFeed.
	flushed map[string]bool
	// feedLost is set once it was the newest snapshot and lost its predecessor.
	feedLost bool
}

type twins struct {
	t *testing.T
	// layout draws apart from random, so that a seed gives the same writes whatever is asked of compaction.
	random, layout  *rand.Rand
	story           *story
	kept, untouched *lake
	commits         []*commit
	log             []string
}

func newest(l *lake) string {
	return l.stock().Text("SELECT max(snapshot_id) FROM " + meta + "ducklake_snapshot")
}

// withoutBounds distrusts the table's bounds, which the extension's own writes narrow after an ALTER TYPE:
// a sort then turns 0 into 256. That maintenance leaves them alone is checked directly.
func withoutBounds(l *lake, query string) string {
	l.exec("SET disabled_optimizers = 'statistics_propagation'")
	defer l.exec("RESET disabled_optimizers")
	return l.stock().Text(query)
}

func rowsAt(l *lake, table, snapshot string) string {
	return withoutBounds(l, fmt.Sprintf("SELECT rowid, * FROM %s AT (VERSION => %s) ORDER BY ALL", table, snapshot))
}

func feedOf(l *lake, table, snapshot string) string {
	const changes = "SELECT snapshot_id - %s, * EXCLUDE (snapshot_id) FROM lake.table_changes('%s', %[1]s, %[1]s) ORDER BY ALL"
	return withoutBounds(l, fmt.Sprintf(changes, snapshot, table))
}

func (w *twins) commit(sql string) {
	before := newest(w.untouched)
	w.untouched.exec(sql)
	w.log = append(w.log, sql)
	w.kept.exec(sql)
	c := &commit{
		snapshot: newest(w.kept), twin: newest(w.untouched),
		rows: map[string]string{}, feed: map[string]string{}, flushed: map[string]bool{},
	}
	w.log[len(w.log)-1] += " -- " + c.snapshot
	if c.twin == before {
		return
	}
	for _, table := range w.story.tables {
		c.rows[table.name], c.feed[table.name] = rowsAt(w.untouched, table.name, c.twin), feedOf(w.untouched, table.name, c.twin)
	}
	w.commits = append(w.commits, c)
}

func (w *twins) maintain() {
	options := atOnce()
	options.DeleteThreshold = new([]float64{0, 0.3, 0.95}[w.random.IntN(3)])
	options.TargetSize = []int64{0, 0, 4000}[w.random.IntN(3)]
	switch retained := strings.Fields(w.kept.snapshots()); w.random.IntN(6) {
	case 0, 1:
		options.KeepLast = 1 + w.random.IntN(12)
	case 2:
		for _, id := range retained[:len(retained)-1] {
			if n, _ := strconv.ParseInt(id, 10, 64); w.random.IntN(3) == 0 {
				options.Snapshots = append(options.Snapshots, n)
			}
		}
	}
	if w.random.IntN(4) == 0 {
		options.Skip = []maintenance.Step{maintenance.Flush}
	}
	options.Rewrite, options.Cluster = w.layout.IntN(2) == 0, w.layout.IntN(2) == 0
	options.Where = []string{"", "", "", "id % 2 = 0 AND id > 40"}[w.layout.IntN(4)]
	options.QuietFor = []time.Duration{0, 0, 0, 0, 0, 0, 0, time.Hour}[w.layout.IntN(8)]
	last := w.commits[len(w.commits)-1]
	w.log = append(w.log, fmt.Sprintf("-- checkpoint: skip %v, keep %d, expire %v, target %d, threshold %v",
		options.Skip, options.KeepLast, options.Snapshots, options.TargetSize, *options.DeleteThreshold))
	w.log = append(w.log, fmt.Sprintf("-- rewrite %v, cluster %v, where %q, quiet for %v",
		options.Rewrite, options.Cluster, options.Where, options.QuietFor))
	w.checkpoint(options)
	id, _ := strconv.Atoi(last.snapshot)
	last.feedLost = last.feedLost || !slices.Contains(strings.Fields(w.kept.snapshots()), strconv.Itoa(id-1))
	w.compare(true)
}

func (w *twins) checkpoint(options maintenance.Options) {
	const bounds = "FROM " + meta + "ducklake_table_column_stats " +
		"SEMI JOIN (FROM " + meta + "ducklake_table WHERE end_snapshot IS NULL) USING (table_id) ORDER BY ALL"
	before := w.kept.stock().Text(bounds)
	report := w.kept.run(checkpoint, options)
	w.kept.expect(bounds, before)
	if report.Flush == nil {
		return
	}
	for _, c := range w.commits {
		for _, table := range w.story.tables {
			c.flushed[table.name] = true
		}
	}
}

func (w *twins) compare(feeds bool) {
	w.t.Helper()
	retained := strings.Fields(w.kept.snapshots())
	for _, c := range w.commits {
		if !slices.Contains(retained, c.snapshot) {
			continue
		}
		for table, want := range c.rows {
			if got := rowsAt(w.kept, table, c.snapshot); got != want {
				w.t.Fatalf("%s at snapshot %s\n%s", table, c.snapshot, firstDifference(got, want))
			}
			if !feeds || c.feedLost || !c.flushed[table] {
				continue
			}
			if got := feedOf(w.kept, table, c.snapshot); got != c.feed[table] {
				w.t.Fatalf("feed of %s at snapshot %s\n%s", table, c.snapshot, firstDifference(got, c.feed[table]))
			}
		}
	}
	w.comparePresent()
}

func (w *twins) comparePresent() {
	w.t.Helper()
	for _, table := range w.story.tables {
		if got, want := rowsAt(w.kept, table.name, newest(w.kept)), rowsAt(w.untouched, table.name, newest(w.untouched)); got != want {
			w.t.Fatalf("%s at present\n%s", table.name, firstDifference(got, want))
		}
		for _, query := range []string{
			"SELECT count(*), min(id), max(id) FROM %s", "SELECT id FROM %s WHERE k = 1 ORDER BY id",
		} {
			query = fmt.Sprintf(query, table.name)
			if got, want := w.kept.stock().Text(query), w.untouched.stock().Text(query); got != want {
				w.t.Fatalf("%s\n%s", query, firstDifference(got, want))
			}
		}
	}
}

func (w *twins) finish() {
	options := atOnce()
	options.Rewrite, options.Cluster = w.layout.IntN(2) == 0, w.layout.IntN(2) == 0
	options.TargetSize = []int64{0, 1000}[w.layout.IntN(2)]
	w.log = append(w.log, fmt.Sprintf("-- checkpoint: rewrite %v, cluster %v, target %d",
		options.Rewrite, options.Cluster, options.TargetSize))
	w.checkpoint(options)
	w.compare(true)
	if again := w.kept.run(checkpoint, options); again.Flush.Snapshots+again.Compact.Snapshots+again.Cleanup.FilesDeleted > 0 {
		w.t.Errorf("a second run had work: %+v, %+v, %+v", again.Flush, again.Compact, again.Cleanup)
	}

	// The extension's merge renumbers the rows of a sorted table, whoever wrote its files.
	for _, table := range w.story.tables {
		w.commit("ALTER TABLE " + table.name + " RESET SORTED BY")
		// In an encrypted lake its flush and its insert use different folders, which stops its merge.
		if len(w.kept.attach) == 0 {
			w.commit(w.story.insert(table, 3))
		}
		w.commit(w.story.insert(table, 30))
	}
	w.log = append(w.log, "-- the extension's flush and merge")
	w.kept.exec("CALL ducklake_flush_inlined_data('lake'); CALL ducklake_merge_adjacent_files('lake')")
	w.kept.detach()
	w.compare(false)

	// With no history left, the files in storage are just those of the present.
	options = everything()
	options.DeleteThreshold = new(0.0)
	w.kept.run(checkpoint, options)
	w.kept.run(checkpoint, options)
	w.comparePresent()
	w.kept.expect("SELECT count(*) FILTER (end_snapshot IS NULL), count(end_snapshot) FROM "+meta+"ducklake_data_file",
		fmt.Sprint(len(w.kept.stored()), "|0"))
}
