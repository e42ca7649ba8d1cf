package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// maintainer is a running `lakectl maintain`.
type maintainer struct {
	t       *testing.T
	process *exec.Cmd
	url     string
	ended   chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

func startMaintainer(t *testing.T, env []string, args ...string) *maintainer {
	return startService(t, env, append([]string{"maintain", "--listen", ":0", "--every", "100ms"}, args...)...)
}

func startService(t *testing.T, env []string, args ...string) *maintainer {
	m := &maintainer{t: t, ended: make(chan struct{})}
	m.process = exec.CommandContext(t.Context(), "lakectl", args...)
	m.process.Env = append(os.Environ(), env...)
	out, err := m.process.StdoutPipe()
	must(t, err)
	m.process.Stderr = m.process.Stdout
	must(t, m.process.Start())
	go func() {
		defer close(m.ended)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			m.mu.Lock()
			m.output.WriteString(lines.Text() + "\n")
			m.mu.Unlock()
		}
	}()
	m.until("it listens", func() bool {
		m.url = regexp.MustCompile(`http://127.0.0.1:\d+`).FindString(m.said())
		return m.url != ""
	})
	return m
}

func (m *maintainer) said() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.output.String()
}

func (m *maintainer) until(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		select {
		case <-m.ended:
			deadline = time.Time{}
		default:
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("waited in vain until %s; it said:\n%s", what, m.said())
		}
	}
}

func (m *maintainer) get(path string) (status int, body string) {
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, m.url+path, nil)
	must(m.t, err)
	answer, err := http.DefaultClient.Do(request)
	must(m.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(m.t, err)
	return answer.StatusCode, string(text)
}

// metric is 0 until there is a sample.
func (m *maintainer) metric(name string) float64 {
	_, all := m.get("/metrics")
	_, sample, _ := strings.Cut(all, "\nlakectl_maintain_"+name+" ")
	sample, _, _ = strings.Cut(sample, "\n")
	value, err := strconv.ParseFloat(cmp.Or(sample, "0"), 64)
	must(m.t, err)
	return value
}

func (m *maintainer) untilMetric(name string, least float64) {
	m.t.Helper()
	m.until(fmt.Sprint(name, " is ", least), func() bool { return m.metric(name) >= least })
}

func (m *maintainer) untilHealth(status int) {
	m.t.Helper()
	m.until(fmt.Sprint("/healthz gives ", status), func() bool { got, _ := m.get("/healthz"); return got == status })
}

const (
	fullRounds = `duration_seconds_count{work="full"}`
	looks      = `duration_seconds_count{work="look"}`
)

func (m *maintainer) stop() {
	m.t.Helper()
	must(m.t, m.process.Process.Signal(syscall.SIGTERM))
	<-m.ended
	err := m.process.Wait()
	if err != nil || strings.Contains(m.said(), laketest.PostgresPassword) || strings.Contains(m.said(), laketest.S3Secret) {
		m.t.Errorf("it ended with %v, and said:\n%s", err, m.said())
	}
}

// addFiles makes a commit of 20 rows for each number in a range.
func addFiles(stock *laketest.DuckDB, table string, from, to int) {
	for i := from; i < to; i++ {
		stock.Exec(fmt.Sprintf("INSERT INTO %s FROM range(%d, %d)", table, 20*i, 20*i+20))
	}
}

func expectMerged(stock *laketest.DuckDB, table string, commits int) {
	stock.Expect(fmt.Sprintf("SELECT list(id ORDER BY rowid) = range(%d), count(DISTINCT filename) FROM %s", 20*commits, table), "true|1")
}

func TestMaintainFollowsWritesAndOutlivesTheCatalogsServer(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindPostgres)
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE t (id BIGINT); CREATE TABLE spared (id BIGINT);
		CALL lake.set_option('auto_compact', false, table_name => 'spared')`)
	addFiles(stock, "t", 0, 2)
	var isDown atomic.Bool
	var queries atomic.Int64
	proxy := laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) {
		if bytes.Contains(body, []byte("COPY")) {
			queries.Add(1)
		}
		return body, map[bool]laketest.Fate{true: laketest.Drop}[isDown.Load()]
	})
	m := startMaintainer(t, nil, "-c", proxy, "--every", "300ms")
	m.untilMetric(fullRounds, 1)
	expectMerged(stock, "t", 2)

	// Too little waits, and then enough.
	addFiles(stock, "spared", 0, 10)
	addFiles(stock, "t", 2, 5)
	m.untilMetric("backlog_commits", 3)
	m.untilMetric("backlog_age_seconds", 1)
	if m.metric("backlog_tables") != 1 || m.metric("compacted_files_total") != 2 {
		t.Errorf("it did not wait:\n%s", m.said())
	}
	queriesBefore, looksBefore := queries.Load(), m.metric(looks)
	m.untilMetric(looks, looksBefore+10)
	if made, looked := queries.Load()-queriesBefore, m.metric(looks)-looksBefore; made < 9 || float64(made) > looked+2 {
		t.Errorf("%d queries in %v looks", made, looked)
	}

	isDown.Store(true)
	addFiles(stock, "t", 5, 12)
	m.untilHealth(http.StatusServiceUnavailable)
	isDown.Store(false)
	m.untilMetric("compacted_files_total", 13)
	m.untilHealth(http.StatusOK)
	m.stop()
	expectMerged(stock, "t", 12)
	stock.Expect("SELECT count(DISTINCT filename) FROM spared", "10")

	// On an idle lake not even a full checkpoint leaves a trace.
	tables := laketest.Catalog(t, place)
	const traces = "SELECT (SELECT max(snapshot_id) FROM ducklake_snapshot), (SELECT count(*) FROM lakectl_run), " +
		"(SELECT list(value) FROM lakectl_state)"
	before := tables.Text(traces)
	m = startMaintainer(t, nil, "-c", place.Catalog, "--full-every", "200ms")
	m.untilMetric(fullRounds, 2)
	m.stop()
	tables.Expect(traces, before)
}

func TestAServedLakeMaintainsAndBacksUpItself(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	m := startService(t, []string{quackToken + "=" + laketest.QuackToken}, "serve", "-c", place.Catalog, "--listen", "127.0.0.1:0",
		"--maintain", "--every", "200ms", "--metrics-listen", ":0", "--backup", place.Dir+"/backups")
	served := place
	served.Kind = laketest.KindQuack
	m.until("it serves", func() bool {
		served.Catalog = regexp.MustCompile(`quack:127.0.0.1:\d+`).FindString(m.said())
		return served.Catalog != ""
	})
	m.untilMetric(fullRounds, 1)
	m.untilMetric("backups_total", 1)
	stock := laketest.Stock(t, served)
	stock.Exec("CREATE TABLE u (id BIGINT)")
	addFiles(stock, "u", 0, 10)
	m.untilMetric("compacted_files_total", 10)
	merged := "Z-" + stock.Text("SELECT max(snapshot_id) FROM lake.snapshots()") + "-"
	m.until("that is backed up", func() bool { return strings.Contains(newestBackup(t, place).Catalog, merged) })
	stock.Close()
	m.stop()
	expectMerged(laketest.Stock(t, newestBackup(t, place)), "u", 10)
}

func newestBackup(t *testing.T, place laketest.Place) laketest.Place {
	backups, err := filepath.Glob(place.Dir + "/backups/*.ducklake")
	if err != nil || len(backups) == 0 {
		t.Fatalf("no backup: %v", err)
	}
	place.Catalog = slices.Max(backups)
	return place
}

func TestMaintainFreesACatalogFile(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	m := startMaintainer(t, nil, "-c", place.Catalog, "--format", "jsonl", "--wait", "0s", "--backup", place.Dir+"/backups")
	m.untilMetric("backups_total", 2) // before the first checkpoint, and after it
	m.untilMetric(looks, m.metric(looks)+5)

	// From now on it has no reason to open the file, so no writer is turned away.
	for range 5 {
		laketest.Stock(t, place).Close()
	}
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE u (id BIGINT)")
	addFiles(stock, "u", 0, 10)
	m.until("it finds the file locked", func() bool { return strings.Contains(m.said(), "Another process has the catalog's file") })
	stock.Close()
	m.untilMetric("compacted_files_total", 10)
	m.untilMetric(looks, m.metric(looks)+5)
	backups := m.metric("backups_total")
	m.untilMetric(looks, m.metric(looks)+5)
	if m.metric("backups_total") != backups {
		t.Error("an idle lake was backed up")
	}
	m.stop()
	expectMerged(laketest.Stock(t, place), "u", 10)
	expectMerged(laketest.Stock(t, newestBackup(t, place)), "u", 10)
	if !regexp.MustCompile(`(?m)^\{"time":"[^"]+Z","full":false,.*"files_replaced":10,`).MatchString(m.said()) {
		t.Errorf("it said:\n%s", m.said())
	}
}

func TestMaintainRefusesWhatWaitingWouldNotMend(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	for want, args := range map[string][]string{
		"more than zero":     {"--every", "0s"},
		"no table":           {"--table", "nope"},
		"not an address":     {"--listen", "9464"},
		"there is no lake":   {"-c", place.Dir + "/absent.ducklake"},
		"one JSON document":  {"--json"},
		"--keep is only for": {"--keep", "1d"},
	} {
		args = append([]string{"maintain", "--timeout", "1m", "-c", place.Catalog}, args...)
		said, err := exec.CommandContext(t.Context(), "lakectl", args...).CombinedOutput()
		if err == nil || !strings.Contains(string(said), want) {
			t.Errorf("%v: %v, %s", args, err, said)
		}
	}
}

func TestSoakMaintainersShareTheWorkThroughOutages(t *testing.T) {
	laketest.Soak(t)
	place := laketest.NewPlace(t, laketest.KindPostgres).OnS3(t)
	var stopPostgres, startPostgres func()
	place.Catalog, stopPostgres, startPostgres = laketest.OwnPostgres(t)
	store, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(t, err)
	var isDown atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isDown.Load():
			w.WriteHeader(http.StatusBadGateway)
		case strings.Contains(r.Header.Get("Authorization"), "Credential=expired/"):
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
		default:
			time.Sleep(20 * time.Millisecond)
			httputil.NewSingleHostReverseProxy(store).ServeHTTP(w, r)
		}
	}))
	defer proxy.Close()
	credentials := place.Dir + "/credentials"
	setKey := func(id string) {
		profile := fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\n", id, laketest.S3Secret)
		must(t, os.WriteFile(credentials, profile, 0o600))
	}
	env := []string{
		"AWS_ENDPOINT_URL=" + proxy.URL, "AWS_SHARED_CREDENTIALS_FILE=" + credentials, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=",
	}
	const tables = 8
	stock, commits := laketest.Stock(t, place), 0
	for i := range tables {
		stock.Exec(fmt.Sprintf("CREATE TABLE t%d (id BIGINT)", i))
	}
	write := func() {
		for range 10 {
			var inserts []string
			for i := range tables {
				inserts = append(inserts, fmt.Sprintf("INSERT INTO t%d FROM range(%d, %d);", i, 20*commits, 20*commits+20))
			}
			stock.Exec("BEGIN;" + strings.Join(inserts, "") + "COMMIT")
			commits++
		}
	}
	setKey(laketest.S3KeyID)
	a, b := startMaintainer(t, env, "-c", place.Catalog), startMaintainer(t, env, "-c", place.Catalog)
	catchUp := func() {
		t.Helper()
		a.until("all is merged", func() bool { return stock.Text("SELECT sum(file_count) FROM lake.table_info()") == fmt.Sprint(tables) })
		a.untilHealth(http.StatusOK)
		b.untilHealth(http.StatusOK)
	}
	a.untilMetric(fullRounds, 1)
	b.untilMetric(fullRounds, 1)
	write()
	catchUp()
	a.untilMetric("compacted_files_total", 1)
	b.untilMetric("compacted_files_total", 1)

	stock.Close()
	stopPostgres()
	a.untilHealth(http.StatusServiceUnavailable)
	startPostgres()
	stock = laketest.Stock(t, place)
	write()
	catchUp()

	isDown.Store(true)
	setKey("expired")
	write()
	a.until("a round fails", func() bool { return a.metric(`failures_total{work="tables"}`) > 0 })
	isDown.Store(false)
	a.untilHealth(http.StatusServiceUnavailable)
	setKey(laketest.S3KeyID)
	catchUp()

	write()
	a.untilMetric(`duration_seconds_count{work="tables"}`, 1)
	a.stop()
	catchUpAlone := func() bool { return stock.Text("SELECT sum(file_count) FROM lake.table_info()") == fmt.Sprint(tables) }
	b.until("the other has done the rest", catchUpAlone)
	b.stop()
	for i := range tables {
		expectMerged(stock, fmt.Sprint("t", i), commits)
	}
	t.Log(a.said())
}
