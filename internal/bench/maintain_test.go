package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// BenchmarkMaintain runs `lakectl maintain` beside a plain DuckDB that commits ten times a second on PostgreSQL.
// Every other commit makes a file, and the rest are inlined. It reports the first and the last third of the time.
func BenchmarkMaintain(b *testing.B) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("LAKECTL_BENCH_FOR"), "30m"))
	must(b, err)
	place := laketest.NewPlace(b, laketest.KindPostgres)
	writer, reader := laketest.Stock(b, place), laketest.Stock(b, place)
	writer.Exec("SET threads = 1; CREATE TABLE events (id BIGINT, moment TIMESTAMP, payload VARCHAR)")
	service := exec.CommandContext(b.Context(), binary(b), "maintain", "-q", "-c", place.Catalog)
	service.Stderr = os.Stderr
	must(b, service.Start())

	var rows, commits, failed atomic.Int64
	started, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		for n := 0; time.Since(started) < duration; n++ {
			time.Sleep(time.Until(started.Add(time.Duration(n) * 100 * time.Millisecond)))
			from, size := rows.Load(), int64(1+n%2*99)
			insert := fmt.Sprintf("INSERT INTO events SELECT i, now(), md5(i::VARCHAR) FROM range(%d, %d) r(i)", from, from+size)
			if err := writer.Try(insert); err != nil {
				b.Error(err)
				failed.Add(1)
				continue
			}
			rows.Add(size)
			commits.Add(1)
		}
	}()
	samples := map[string][]float64{}
	for time.Sleep(duration / 100); time.Since(started) < duration; time.Sleep(duration / 100) {
		files, err := strconv.ParseFloat(reader.Text("SELECT file_count FROM lake.table_info()"), 64)
		must(b, err)
		id, asked := rows.Load()/2, time.Now()
		reader.Expect(fmt.Sprintf("SELECT payload = md5('%d') FROM events WHERE id = %[1]d", id), "true")
		samples["query-ms"] = append(samples["query-ms"], time.Since(asked).Seconds()*1000)
		samples["files"] = append(samples["files"], files)
		samples["MB"] = append(samples["MB"], memoryOf(b, service.Process.Pid, "VmRSS"))
	}
	<-done
	b.ReportMetric(memoryOf(b, service.Process.Pid, "VmHWM"), "peak-MB")
	must(b, service.Process.Signal(syscall.SIGTERM))
	must(b, service.Wait())
	reader.Expect("SELECT count(*), count(DISTINCT id), max(id) + 1, bool_and(payload = md5(id::VARCHAR)) FROM events",
		fmt.Sprintf("%d|%[1]d|%[1]d|true", rows.Load()))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(commits.Load())/duration.Seconds(), "commits/s")
	b.ReportMetric(float64(failed.Load()), "failed-appends")
	b.ReportMetric((service.ProcessState.UserTime() + service.ProcessState.SystemTime()).Seconds(), "cpu-s")
	b.ReportMetric(slices.Max(samples["files"]), "most-files")
	for name, values := range samples {
		b.Logf("%s: %.0f", name, values)
		third := len(values) / 3
		b.ReportMetric(slices.Sorted(slices.Values(values[:third]))[third/2], "first-"+name)
		b.ReportMetric(slices.Sorted(slices.Values(values[len(values)-third:]))[third/2], "last-"+name)
	}
}

func memoryOf(b *testing.B, pid int, field string) (megabytes float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skip("this system has no /proc")
	}
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)
	return kilobytes / 1024
}
