package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// twinsToCheckpoint keep a week of history and no grace period.
func twinsToCheckpoint(b *testing.B, kind string, s shape) (ours, theirs laketest.Place) {
	ours, theirs = aged(b, kind, s), aged(b, kind, s)
	keepAWeek(b, ours, theirs)
	return ours, theirs
}

func keepAWeek(b *testing.B, places ...laketest.Place) {
	for _, place := range places {
		tell(b, place, "CALL lake.set_option('expire_older_than', '7 days'); CALL lake.set_option('delete_older_than', '0 seconds')")
	}
}

const wideTables = 100

func BenchmarkCheckpointWide(b *testing.B) {
	for _, kind := range laketest.Kinds {
		b.Run(kind, func(b *testing.B) {
			const pairs = 5
			var spent, theirCost [pairs]cost
			for i := range pairs {
				ours, theirs := twinsToCheckpoint(b, kind, wide(wideTables))
				spent[i], theirCost[i] = lakectl(b, ours, "checkpoint", "--allow-recent"), stock(b, theirs, "CHECKPOINT lake")
				atMost(b, ours, theirs, liveFiles, 0)
				sameRows(b, ours, theirs, wideTables)
			}
			report(b, median(spent[:]), median(theirCost[:]))
		})
	}
}

// BenchmarkCheckpointManyTables compares lakectl with itself, on 200 and on 2,000 busy tables.
func BenchmarkCheckpointManyTables(b *testing.B) {
	for _, kind := range laketest.Kinds {
		b.Run(kind, func(b *testing.B) {
			// Tables are copies of each other, so one small lake says what each must hold.
			const contents = "SELECT count(*), sum(hash(rowid, t)) FROM t%d t"
			want := ask(b, aged(b, kind, wide(1)), fmt.Sprintf(contents, 0))
			checkpoint := func(tables int) cost {
				place := aged(b, kind, wide(tables))
				keepAWeek(b, place)
				spent := lakectl(b, place, "checkpoint", "--allow-recent")
				got := ask(b, place, "SELECT (SELECT count(*) FROM "+liveFiles+"), * FROM ("+fmt.Sprintf(contents, tables-1)+")")
				if got != fmt.Sprint(tables, "|", want) {
					b.Fatalf("files and contents = %s, want %d and %s", got, tables, want)
				}
				return spent
			}
			reportGrowth(b, checkpoint(200), checkpoint(2000))
		})
	}
}

func BenchmarkCheckpointIdle(b *testing.B) {
	for _, kind := range []string{laketest.KindDuckDB, laketest.KindPostgres} {
		for _, tables := range []int{100, 300} {
			b.Run(fmt.Sprint(kind, "/", tables), func(b *testing.B) {
				// Neither changes anything, so one lake serves both.
				place := aged(b, kind, shape{tables: tables, commits: 3 * tables, versions: 3, inlined: true})
				lakectl(b, place, "checkpoint", "--grace", "0s", "--allow-recent")
				const state = "SELECT max(snapshot_id), (SELECT sum(hash(path)) FROM ~data_file) FROM ~snapshot"
				before := ask(b, place, state)
				reportMedians(b, func() (cost, cost) { return lakectl(b, place, "checkpoint"), stock(b, place, "CHECKPOINT lake") })
				if after := ask(b, place, state); after != before {
					b.Fatalf("the lake was not idle: %s became %s", before, after)
				}
			})
		}
	}
}

func BenchmarkCheckpointS3(b *testing.B) {
	build := func() laketest.Place {
		place := laketest.NewPlace(b, laketest.KindSQLite).OnS3(b)
		stream(2000).build(b, place)
		keepAWeek(b, place)
		return place
	}
	ours := build()
	proxy := newStoreProxy(b, 20*time.Millisecond)
	spent := lakectlAt(b, proxy.url, ours, "checkpoint", "--allow-recent")
	requests := proxy.take()
	for name, setting := range map[string]string{"defaults": "RESET threads", "32-threads": "SET threads = 32"} {
		b.Run(name, func(b *testing.B) {
			theirs := build()
			report(b, spent, stockAt(b, proxy.url, theirs, setting, "CHECKPOINT lake"))
			b.Logf("requests: lakectl %v, extension %v", requests, proxy.take())
			atMost(b, ours, theirs, liveFiles, 0)
			sameRows(b, ours, theirs, 1)
		})
	}
}

// BenchmarkTenfold compares lakectl with itself, on 100,000 and on a million snapshots and files.
func BenchmarkTenfold(b *testing.B) {
	small, large := aged(b, laketest.KindSQLite, churn(100_000)), aged(b, laketest.KindSQLite, churn(1_000_000))
	for _, command := range [][]string{
		{"snapshots", "-n", "20"}, {"status"}, {"checkpoint", "--retain", "7d", "--dry-run"}, {"expire", "--retain", "7d"},
	} {
		b.Run(command[0], func(b *testing.B) {
			reportGrowth(b, lakectl(b, small, command...), lakectl(b, large, command...))
		})
	}
}

func reportGrowth(b *testing.B, small, large cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(large.Wall.Seconds()/small.Wall.Seconds(), "growth")
	b.ReportMetric(small.Wall.Seconds(), "small-s")
	b.ReportMetric(large.Wall.Seconds(), "large-s")
	b.ReportMetric(small.CPU.Seconds(), "small-cpu-s")
	b.ReportMetric(large.CPU.Seconds(), "large-cpu-s")
	b.ReportMetric(large.PeakMB, "large-MB")
}
