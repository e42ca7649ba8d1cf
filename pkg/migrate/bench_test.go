package migrate_test

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// appends makes a table whose every snapshot adds one manifest of ten files, and merges none.
func appends(b *testing.B, snapshots int) *icebergtest.Table {
	tb := newTable(b, "1 id long", "2 name string", "3 amount double", "4 day date")
	content, err := os.ReadFile(tb.Data("SELECT id, 'n' || id AS name, id / 7 AS amount, DATE '2024-01-01' AS day " + ids(0, 100)).Path)
	must(b, err)
	for i := range snapshots {
		added := make([]*icebergtest.File, 10)
		for j := range added {
			name := fmt.Sprintf("data/%d-%d.parquet", i, j)
			must(b, os.WriteFile(tb.Dir+"/"+name, content, 0o666))
			added[j] = tb.Existing(name, 100)
		}
		tb.Commit(added...)
	}
	return tb
}

// BenchmarkIceberg times a whole import, beside the time that DuckDB's iceberg extension
// takes only to list each snapshot's files, which is how iceberg_to_ducklake plans.
func BenchmarkIceberg(b *testing.B) {
	for _, snapshots := range []int{200, 2000} {
		b.Run(fmt.Sprint(snapshots, " snapshots"), func(b *testing.B) {
			file := appends(b, snapshots).Save()
			source := migrate.Iceberg{Tables: []string{file}}
			b.Run("lakectl", func(b *testing.B) {
				debug.FreeOSMemory()
				_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // resets the peak, on Linux
				defer reportCPU(b)()
				for b.Loop() {
					b.StopTimer()
					l := newLake(b)
					b.StartTimer()
					report := l.bring(source, migrate.Options{Verify: migrate.VerifyFooters})
					if report.Snapshots != snapshots || report.Files != 10*snapshots {
						b.Fatalf("%+v", report)
					}
				}
				reportPeakMemory(b)
			})
			if snapshots > 200 {
				return // it would take a hundred times as long
			}
			b.Run("iceberg extension, listing only", func(b *testing.B) {
				db, table := laketest.Plain(b, "avro", "iceberg"), laketest.Quote(file)
				defer reportCPU(b)()
				for b.Loop() {
					for _, row := range db.Rows("SELECT snapshot_id FROM iceberg_snapshots(" + table + ")") {
						db.Text("SELECT count(file_path) FROM iceberg_metadata(" + table + ", snapshot_from_id = " + row[0] + ")")
					}
				}
			})
		})
	}
}

// reportCPU measures until its result is called. On a busy machine this is steadier than the clock.
func reportCPU(b *testing.B) func() {
	used := func() float64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	start := used()
	return func() { b.ReportMetric((used()-start)/float64(b.N), "cpu-s/op") }
}

func reportPeakMemory(b *testing.B) {
	status, _ := os.ReadFile("/proc/self/status")
	var kilobytes float64
	if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
		_, _ = fmt.Sscan(peak, &kilobytes)
		b.ReportMetric(kilobytes/1024, "peak-MB")
	}
}
