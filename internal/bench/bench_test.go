package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
)

func aged(tb testing.TB, kind string, s shape) laketest.Place {
	place := laketest.NewPlace(tb, kind)
	s.build(tb, place)
	return place
}

// ask runs a query on a lake that nothing has open.
func ask(tb testing.TB, place laketest.Place, query string) string {
	tb.Helper()
	db := laketest.Stock(tb, place)
	defer db.Close()
	db.Exec("SET enable_external_file_cache = false")
	return db.Text(strings.ReplaceAll(query, "~", meta+"ducklake_"))
}

func tell(tb testing.TB, place laketest.Place, statements string) {
	tb.Helper()
	db := laketest.Stock(tb, place)
	defer db.Close()
	db.Exec(strings.ReplaceAll(statements, "~", meta+"ducklake_"))
}

// sameRows compares the first and the last table of twins, row ids included.
func sameRows(b *testing.B, ours, theirs laketest.Place, tables int) {
	b.Helper()
	for _, table := range slices.Compact([]int{0, tables - 1}) {
		query := fmt.Sprint("SELECT count(*), sum(hash(rowid, t)) FROM t", table, " t")
		if got, want := ask(b, ours, query), ask(b, theirs, query); got != want {
			b.Fatalf("the twins differ in table %d: %s and %s", table, got, want)
		}
	}
}

// atMost fails unless lakectl left no more of something than the extension did, give or take slack.
func atMost(b *testing.B, ours, theirs laketest.Place, rows string, slack int) {
	b.Helper()
	count := func(place laketest.Place) int {
		n, err := strconv.Atoi(ask(b, place, "SELECT count(*) FROM "+rows))
		must(b, err)
		return n
	}
	if got, want := count(ours), count(theirs); got > want+slack {
		b.Fatalf("lakectl left %d of %s, and the extension %d", got, rows, want)
	}
}

const liveFiles = "~data_file WHERE end_snapshot IS NULL"

// cutoff is about a week ago, at the end of a day: on SQLite the extension compares only the date.
var cutoff = started.UTC().Truncate(24 * time.Hour).Add(-7*24*time.Hour - time.Microsecond)

func retention() string { return fmt.Sprintf("%.0fs", time.Since(cutoff).Seconds()) }

func BenchmarkExpire(b *testing.B) {
	for _, kind := range laketest.Kinds {
		b.Run(kind, func(b *testing.B) {
			ours, theirs := aged(b, kind, churn(100_000)), aged(b, kind, churn(100_000))
			report(b, lakectl(b, ours, "expire", "--retain", retention()),
				stock(b, theirs, "CALL ducklake_expire_snapshots('lake', older_than => "+engine.Time(cutoff)+")"))
			// lakectl also keeps the snapshot in force at the cutoff, and the file that its feed needs.
			for _, rows := range []string{"~snapshot", "~data_file", "~delete_file"} {
				atMost(b, ours, theirs, rows, 3)
				atMost(b, theirs, ours, rows, 1)
			}
			atMost(b, ours, theirs, "~file_column_stats", 3*8)
			atMost(b, theirs, ours, "~files_scheduled_for_deletion", 6)
			sameRows(b, ours, theirs, 1)
		})
	}
}

func BenchmarkSnapshots(b *testing.B) {
	for _, kind := range laketest.Kinds {
		b.Run(kind, func(b *testing.B) {
			place := aged(b, kind, stream(100_000))
			reportMedians(b, func() (cost, cost) {
				return lakectl(b, place, "snapshots", "-n", "20"),
					stock(b, place, "FROM lake.snapshots() ORDER BY snapshot_id DESC LIMIT 20")
			})
		})
	}
}

func BenchmarkStart(b *testing.B) {
	for _, args := range [][]string{{"--help"}, {"completion", "bash"}} {
		b.Run(args[0], func(b *testing.B) {
			var walls []time.Duration
			for range 11 {
				walls = append(walls, measure(b, nil, append([]string{binary(b)}, args...)...).Wall)
			}
			slices.Sort(walls)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(walls[len(walls)/2].Seconds()*1000, "median-ms")
		})
	}
}
