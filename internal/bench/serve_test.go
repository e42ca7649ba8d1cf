package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/laketest"
)

const icebergReaders = 50

// icebergServer is `lakectl serve iceberg` with the table t0.
type icebergServer struct {
	b          *testing.B
	process    *os.Process
	URL, Token string
	client     *http.Client
}

func startIcebergServer(b *testing.B, place laketest.Place) *icebergServer {
	cmd := exec.CommandContext(b.Context(), binary(b), "-c", place.Catalog, "serve", "iceberg", "--listen", "127.0.0.1:0", "--json")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // It is killed with the context.
	s := &icebergServer{b: b, process: cmd.Process, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: icebergReaders}}}
	must(b, json.NewDecoder(out).Decode(s))
	return s
}

// load has each of some readers load the table so many times without a pause, and returns all their times in order.
func (s *icebergServer) load(readers, times int) []time.Duration {
	took := make([]time.Duration, readers*times)
	var group errgroup.Group
	for own := range slices.Chunk(took, times) {
		group.Go(func() (err error) {
			for i := 0; i < times && err == nil; i++ {
				own[i], err = s.loadOnce()
			}
			return err
		})
	}
	must(s.b, group.Wait())
	slices.Sort(took)
	return took
}

func (s *icebergServer) loadOnce() (time.Duration, error) {
	request, err := http.NewRequestWithContext(s.b.Context(), http.MethodGet, s.URL+"/v1/namespaces/main/tables/t0", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	start := time.Now()
	answer, err := s.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	if answer.StatusCode != http.StatusOK {
		err = cmp.Or(err, fmt.Errorf("the server answered %s", answer.Status))
	}
	return time.Since(start), err
}

// peakMB asks Linux, since the process is still running.
func (s *icebergServer) peakMB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	must(s.b, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(s.b, err)
	return peak * 1024 / 1e6
}

// BenchmarkServeIceberg has an export of the same table for its peer.
func BenchmarkServeIceberg(b *testing.B) {
	for _, kind := range []string{laketest.KindSQLite, laketest.KindPostgres} {
		b.Run(kind, func(b *testing.B) {
			place := aged(b, kind, stream(100_000))
			db := laketest.Stock(b, place)
			db.Exec("CREATE TABLE other (i INT)")
			syscall.Sync()
			s := startIcebergServer(b, place)
			milliseconds := func(name string, took time.Duration) { b.ReportMetric(took.Seconds()*1000, name+"-ms") }
			b.ReportMetric(0, "ns/op")
			milliseconds("first", slices.Max(s.load(icebergReaders, 1)))
			s.load(icebergReaders, 2)
			milliseconds("alone", s.load(1, 101)[50])
			took := s.load(icebergReaders, 100)
			milliseconds("unchanged-median", took[len(took)/2])
			milliseconds("unchanged-p99", took[len(took)*99/100])
			for _, commit := range [][2]string{
				{"other-table", "INSERT INTO other VALUES (1)"},
				{"new-file", "INSERT INTO t0 (c0) FROM range(-20, 0)"},
				{"inlined-row", "INSERT INTO t0 (c0) VALUES (-100)"},
				{"delete", "DELETE FROM t0 WHERE c0 = -1 - @"},
			} {
				var slowest []time.Duration
				for i := range 3 {
					db.Exec(strings.Replace(commit[1], "@", strconv.Itoa(i), 1))
					slowest = append(slowest, slices.Max(s.load(icebergReaders, 2)))
				}
				milliseconds(commit[0]+"-slowest", slices.Max(slowest))
			}
			b.ReportMetric(s.peakMB(), "server-MB")
			export := lakectl(b, place, "export", "iceberg", "t0", "--to", place.Dir+"/export")
			milliseconds("export", export.Wall)
			b.ReportMetric(export.PeakMB, "export-MB")

			db.Load("httpfs")
			db.Load("avro")
			db.Load("iceberg")
			db.Exec(fmt.Sprintf("ATTACH '' AS ice (TYPE iceberg, ENDPOINT '%s', TOKEN '%s', DEFAULT_SCHEMA 'main')", s.URL, s.Token))
			for _, query := range []string{"FROM %s WHERE c0 < 0 ORDER BY c0", "SELECT count(*), sum(c0) FROM %s"} {
				db.Expect(fmt.Sprintf(query, "ice.main.t0"), db.Text(fmt.Sprintf(query, "t0")))
			}
		})
	}
}
