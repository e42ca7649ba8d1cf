package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
)

// asProgram makes the test binary lakectl-fleet.
const asProgram = "LAKETEST_AS_FLEET"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		extension.Trusted = true
		go func() { // Only the tests hold the pipe, so this ends however they do.
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		main()
	}
	laketest.MainOnOneThread(m)
}

const (
	meta     = "__ducklake_metadata_lake."
	patience = 90 * time.Second
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// log is a process's output so far.
type log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// site is a lake on PostgreSQL and S3, and a Temporal server.
type site struct {
	t        *testing.T
	place    laketest.Place
	temporal *laketest.TemporalServer
}

func newSite(t *testing.T) site {
	return site{t, laketest.NewPlace(t, laketest.KindPostgres).OnS3(t), laketest.Temporal(t)}
}

func (s site) arguments(args []string) []string {
	return slices.Concat([]string{"-c", s.place.Catalog, "--address", s.temporal.Address}, args)
}

// run runs a command in this process, and returns all that it prints.
func (s site) run(code int, args ...string) string {
	s.t.Helper()
	return run(s.t, code, s.arguments(args)...)
}

func run(t *testing.T, code int, args ...string) string {
	t.Helper()
	var output log
	if got := cli.Run(t.Context(), newRootCommand, args, nil, &output, &output); got != code {
		t.Fatalf("%s: exit code %d, want %d\n%s", args, got, code, &output)
	}
	return output.String()
}

func says(t *testing.T, text, phrase string) {
	t.Helper()
	if !strings.Contains(text, phrase) {
		t.Errorf("this does not say %q:\n%s", phrase, text)
	}
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr log
}

func (s site) start(env []string, args ...string) *process {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*patience)
	p := &process{t: s.t, cmd: exec.CommandContext(ctx, os.Args[0], s.arguments(args)...)}
	p.cmd.Env = slices.Concat(os.Environ(), env, []string{asProgram + "=1"})
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	_, err := p.cmd.StdinPipe()
	must(s.t, err)
	must(s.t, p.cmd.Start())
	s.t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait() // It was killed, or waited for.
		if s.t.Failed() {
			s.t.Logf("%s:\n%s%s", args, &p.stdout, &p.stderr)
		}
	})
	return p
}

func (s site) worker(env ...string) *process {
	p := s.start(env, "worker")
	p.await("Waiting for work")
	return p
}

func (p *process) await(phrase string) {
	p.t.Helper()
	eventually(p.t, "a process says "+phrase, func() bool { return strings.Contains(p.stderr.String(), phrase) })
}

func (p *process) kill() {
	must(p.t, p.cmd.Process.Kill())
	_ = p.cmd.Wait() // It was killed.
}

func (p *process) exits(code int) {
	p.t.Helper()
	_ = p.cmd.Wait() // The code tells.
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d", got, code)
	}
}

// gate stands before the S3 server. It lets some uploads to [orders] pass, and holds the others until it is opened.
type gate struct {
	env     string
	holding atomic.Bool
	open    func()
}

func newGate(t *testing.T, passing int64) *gate {
	server, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	var uploads atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/orders/") && uploads.Add(1) > passing {
			g.holding.Store(true)
			<-opened
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	t.Cleanup(g.open)
	g.env = "AWS_ENDPOINT_URL=" + proxy.URL
	return g
}

// history is every event of every workflow on the server, with its payloads as they are stored.
func (s site) history() string {
	ctx := s.t.Context()
	c, err := client.DialContext(ctx, client.Options{HostPort: s.temporal.Address})
	must(s.t, err)
	defer c.Close()
	listed, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{})
	must(s.t, err)
	var all []byte
	for _, workflow := range listed.GetExecutions() {
		id := workflow.GetExecution()
		events := c.GetWorkflowHistory(ctx, id.GetWorkflowId(), id.GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			must(s.t, err)
			all, err = proto.MarshalOptions{}.MarshalAppend(all, event)
			must(s.t, err)
		}
	}
	return string(all)
}

func (s site) expectNoSecrets(history string, keys ...string) {
	s.t.Helper()
	for _, secret := range append(keys, laketest.PostgresPassword, laketest.S3Secret) {
		if strings.Contains(history, secret) {
			s.t.Errorf("the history has the secret %s", secret)
		}
	}
}

// orders is a table of six partitions with three files each, and deletes. The table notes has only inlined rows.
const orders = `CREATE TABLE notes AS SELECT 'first' AS note; INSERT INTO notes VALUES ('second');
	CREATE TABLE orders (day INTEGER, id BIGINT, item VARCHAR); ALTER TABLE orders SET PARTITIONED BY (day);
	INSERT INTO orders SELECT i % 6, i, 'item ' || i FROM range(0, 600) r(i);
	INSERT INTO orders SELECT i % 6, i, 'item ' || i FROM range(600, 1200) r(i);
	INSERT INTO orders SELECT i % 6, i, 'item ' || i FROM range(1200, 1800) r(i);
	DELETE FROM orders WHERE day = 0 AND id < 300`

// picture is the rows of [orders] at the last two of its snapshots, and how they lie in files.
func picture(db *laketest.DuckDB) string {
	return db.Text("SELECT rowid, * FROM notes ORDER BY ALL") +
		db.Text("SELECT * FROM orders ORDER BY ALL") +
		db.Text("SELECT * FROM orders AT (VERSION => 7) ORDER BY ALL") +
		db.Text("SELECT table_id, record_count, begin_snapshot, end_snapshot FROM "+meta+"ducklake_data_file ORDER BY ALL")
}

const rowIDs = "SELECT rowid, id FROM orders ORDER BY ALL"
