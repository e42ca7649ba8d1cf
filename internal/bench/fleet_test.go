package bench

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// twoFilesEach makes a table with one task for each partition.
func twoFilesEach(partitions, rowsPerFile int) string {
	const rows = "INSERT INTO t0 SELECT i // %d, hash(i, ?), hash(?, i, i) FROM range(%d) r(i);"
	insert := fmt.Sprintf(rows, rowsPerFile, partitions*rowsPerFile)
	return `CALL lake.set_option('data_inlining_row_limit', 0);
		CREATE TABLE t0 (part INTEGER, a UBIGINT, b UBIGINT); ALTER TABLE t0 SET PARTITIONED BY (part);` +
		strings.ReplaceAll(insert, "?", "1") + strings.ReplaceAll(insert, "?", "2")
}

// BenchmarkFleet compacts one table on 1, 2 and 4 workers. Each has its own link to the store, so slow that the cores hardly matter.
func BenchmarkFleet(b *testing.B) {
	const tasks, rowsPerFile, bytesPerSecond = 24, 24_000, 500e3
	const digest = "SELECT count(*), sum(hash(rowid, t)) FROM t0 t"
	program := binary(b) + "-fleet"
	temporal := laketest.Temporal(b)
	var alone time.Duration
	for _, workers := range []int{1, 2, 4} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			place := laketest.NewPlace(b, laketest.KindPostgres).OnS3(b)
			tell(b, place, twoFilesEach(tasks, rowsPerFile))
			before := ask(b, place, digest)
			bytes, err := strconv.ParseFloat(ask(b, place, "SELECT sum(file_size_bytes) FROM "+liveFiles), 64)
			must(b, err)
			args := []string{"-c", place.Catalog, "--address", temporal.Address}
			for range workers {
				startWorker(b, program, args, newSlowLink(b, bytesPerSecond))
			}
			took := measure(b, nil, append([]string{program, "checkpoint"}, args...)...).Wall
			after, files := ask(b, place, digest), ask(b, place, "SELECT count(*) FROM "+liveFiles)
			if after != before || files != fmt.Sprint(tasks) {
				b.Fatalf("%s files are left, with the rows %s in place of %s", files, after, before)
			}
			if workers == 1 {
				alone = took
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bytes/1e6, "MB")
			b.ReportMetric(took.Seconds(), "s")
			b.ReportMetric(alone.Seconds()/took.Seconds(), "speed-up")
		})
	}
}

func startWorker(b *testing.B, program string, args []string, endpoint string) {
	worker := exec.CommandContext(b.Context(), program, append([]string{"worker"}, args...)...)
	worker.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+endpoint)
	log, err := worker.StderrPipe()
	must(b, err)
	must(b, worker.Start())
	b.Cleanup(func() { _ = worker.Wait() }) // The context has killed it.
	first, _ := bufio.NewReader(log).ReadString('\n')
	if !strings.HasPrefix(first, "Waiting for work") {
		b.Fatalf("the worker says %s", first)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
}

// newSlowLink returns the URL of a proxy to the S3 server, whose bandwidth all requests share in both directions.
func newSlowLink(b *testing.B, bytesPerSecond rate.Limit) string {
	server, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(b, err)
	limiter := rate.NewLimiter(bytesPerSecond, burst)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ModifyResponse = func(response *http.Response) error {
		response.Body = slowBody{response.Body, limiter}
		return nil
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = slowBody{r.Body, limiter}
		forward.ServeHTTP(w, r)
	}))
	b.Cleanup(proxy.Close)
	return proxy.URL
}

const burst = 32 << 10

type slowBody struct {
	io.ReadCloser
	limiter *rate.Limiter
}

func (s slowBody) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p[:min(len(p), burst)])
	time.Sleep(s.limiter.ReserveN(time.Now(), n).Delay())
	return n, err
}

// BenchmarkTaskCost does a sample of a plan's tasks one by one, as a worker does, and reports what each costs PostgreSQL.
func BenchmarkTaskCost(b *testing.B) {
	const sample = 25
	for _, count := range []int{1000, 10_000} {
		place := laketest.NewPlace(b, laketest.KindPostgres)
		tell(b, place, twoFilesEach(2*sample, 2))
		copyFileRows(b, place, count/(2*sample)-1)
		var stored []maintenance.Task
		withLake(b, place, func(lake *ducklake.Lake) {
			started := time.Now()
			list, err := maintenance.ListTasks(b.Context(), lake, maintenance.Options{})
			must(b, err)
			b.Logf("listed %d tasks in %v", len(list.Tasks), time.Since(started))
			stored = slices.DeleteFunc(list.Tasks, func(task maintenance.Task) bool { return task.Files[0] >= idsPerCopy })
		})
		b.Run(fmt.Sprintf("tasks=%d/without-indexes", count), func(b *testing.B) { reportTaskCost(b, place, stored[:sample]) })
		withLake(b, place, func(lake *ducklake.Lake) { must(b, session.Of(lake).Catalog.AddFileIndexes(b.Context())) })
		b.Run(fmt.Sprintf("tasks=%d/with-indexes", count), func(b *testing.B) { reportTaskCost(b, place, stored[sample:]) })
	}
}

// withLake closes the lake before it returns, so that PostgreSQL has counted that work before the next begins.
func withLake(b *testing.B, place laketest.Place, use func(*ducklake.Lake)) {
	lake, err := ducklake.Open(b.Context(), place.Catalog, ducklake.Options{Writable: true})
	must(b, err)
	defer lake.Close()
	use(lake)
}

const idsPerCopy = 1000

// copyFileRows gives the catalog further partitions, whose files are not stored. DuckDB would take minutes to write them.
func copyFileRows(b *testing.B, place laketest.Place, copies int) {
	var statements strings.Builder
	fmt.Fprintf(&statements, "UPDATE ~snapshot SET next_file_id = %d;", (copies+1)*idsPerCopy)
	for table, others := range map[string]string{
		"data_file":            ", n || path AS path, row_id_start + n * 1000000 AS row_id_start",
		"file_column_stats":    "",
		"file_partition_value": ", (partition_value::INTEGER + n * 1000)::VARCHAR AS partition_value",
	} {
		fmt.Fprintf(&statements, `CREATE OR REPLACE TEMP TABLE copies AS
			SELECT f.* REPLACE (data_file_id + n * %d AS data_file_id%s) FROM ~%s f, range(1, %d) r(n) ORDER BY 1;
			INSERT INTO ~%[3]s FROM copies;`, idsPerCopy, others, table, copies+1)
	}
	tell(b, place, statements.String())
}

func reportTaskCost(b *testing.B, place laketest.Place, tasks []maintenance.Task) {
	laketest.PostgresExec(b, place.Catalog, "ANALYZE")
	rowsBefore, activeBefore := serverWork(b, place)
	location, trips := countRoundTrips(b, place.Catalog)
	lock := lockMeter{allTrips: trips}
	lake, err := ducklake.Open(b.Context(), location, ducklake.Options{Writable: true, Threads: 1, Trace: lock.trace})
	must(b, err)
	trips.Store(0)
	started := cpuTime()
	for i := range tasks {
		plan, err := maintenance.PlanTasks(b.Context(), lake, tasks[i:i+1], maintenance.Options{})
		must(b, err)
		report, err := plan.Apply(b.Context())
		must(b, err)
		if report.Tasks.Done != 1 {
			b.Fatalf("the task was not done: %+v", report.Compact)
		}
	}
	took := cpuTime() - started
	must(b, lake.Close())
	rows, active := serverWork(b, place)
	each := func(total float64, unit string) { b.ReportMetric(total/float64(len(tasks)), unit+"/task") }
	b.ReportMetric(0, "ns/op")
	each(took.Seconds()*1000, "client-cpu-ms")
	each(lock.cpu.Seconds()*1000, "locked-cpu-ms")
	each(float64(lock.trips), "locked-trips")
	each(active-activeBefore, "server-ms")
	each(rows-rowsBefore, "rows")
	each(float64(trips.Load()), "trips")
}

// serverWork returns how many rows of the catalog's tables PostgreSQL has read, and for how many milliseconds it has run statements.
func serverWork(b *testing.B, place laketest.Place) (rows, active float64) {
	time.Sleep(1500 * time.Millisecond) // A session reports its figures once a second, and as it ends.
	const query = `SELECT (SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::float8 FROM pg_stat_user_tables) AS a, active_time
		FROM pg_stat_database WHERE datname = current_database()`
	db := laketest.Plain(b, "postgres_scanner")
	defer db.Close()
	db.Exec("ATTACH " + laketest.Quote(place.Catalog) + " AS pg (TYPE postgres)")
	_, err := fmt.Sscanf(db.Text("FROM postgres_query('pg', "+laketest.Quote(query)+")"), "%g|%g", &rows, &active)
	must(b, err)
	return rows, active
}

// cpuTime is this process's. Unlike the time on the clock, it does not grow with what else the machine is doing.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// lockMeter adds up what happens between a statement that other writers wait behind and the commit.
type lockMeter struct {
	allTrips *atomic.Int64
	locked   bool
	cpu      time.Duration
	trips    int64
}

func (l *lockMeter) trace(statement string) {
	locks := strings.Contains(statement, "WHERE name = ''lock''") || strings.Contains(statement, "SELECT snapshot_id + 1")
	switch {
	case locks && !l.locked:
		l.locked = true
		l.cpu -= cpuTime()
		l.trips -= l.allTrips.Load()
	case statement == "COMMIT" && l.locked:
		l.locked = false
		l.cpu += cpuTime()
		l.trips += l.allTrips.Load() + 1 // with that of the commit itself
	}
}
