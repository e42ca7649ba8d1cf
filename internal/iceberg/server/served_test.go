package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const token = "the-tests-token"

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// served is a lake with a server, and a plain DuckDB that writes to the lake and judges.
type served struct {
	t     *testing.T
	place laketest.Place
	db    *laketest.DuckDB
	// ctx, if set, is the one that the server starts under.
	ctx context.Context
	url string
	// stop returns when the holds that are left end.
	stop func() time.Time

	mutex    sync.Mutex
	warnings []string
}

func newLake(t *testing.T, place laketest.Place, statements string) *served {
	s := &served{t: t, place: place, db: laketest.Stock(t, place)}
	s.db.Exec(statements)
	return s
}

// serve is for the tests that are not about the catalog.
func serve(t *testing.T, options server.Options, statements string) *served {
	s := newLake(t, laketest.NewPlace(t, laketest.KindSQLite), statements)
	s.start(options)
	return s
}

func (s *served) open(ctx context.Context) (*ducklake.Lake, error) {
	return ducklake.Open(ctx, s.place.Catalog, ducklake.Options{Writable: true})
}

func (s *served) start(options server.Options) {
	s.t.Helper()
	options.Open, options.Listen, options.Token = s.open, "127.0.0.1:0", token
	options.Warn = func(warning string) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.warnings = append(s.warnings, warning)
	}
	running, err := server.Start(cmp.Or(s.ctx, s.t.Context()), options)
	must(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan time.Time)
	go func() {
		heldUntil, err := running.Run(ctx)
		if err != nil {
			s.t.Error(err)
		}
		ended <- heldUntil
	}()
	s.url = running.URL
	s.stop = sync.OnceValue(func() time.Time { cancel(); return <-ended })
	stop := s.stop
	s.t.Cleanup(func() { stop() })
}

func (s *served) warned() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return strings.Join(s.warnings, "\n")
}

func (s *served) with(work func(*ducklake.Lake) error) {
	s.t.Helper()
	var lake *ducklake.Lake
	var err error
	s.eventually("the server lets go of a DuckDB file", func() bool {
		lake, err = s.open(s.t.Context())
		return err == nil || !strings.Contains(err.Error(), "already open")
	})
	must(s.t, err)
	must(s.t, errors.Join(work(lake), lake.Close()))
}

// checkpoint deletes at once whatever it can.
func (s *served) checkpoint(options maintenance.Options) (report *maintenance.Report) {
	s.t.Helper()
	options.Grace, options.AllowRecent, options.Orphans = new(time.Duration), true, true
	s.with(func(lake *ducklake.Lake) (err error) {
		report, err = maintenance.Checkpoint(s.t.Context(), lake, options)
		return err
	})
	return report
}

func (s *served) tag(name string, snapshot int64) {
	s.t.Helper()
	carryOut(s, func(ctx context.Context, lake *ducklake.Lake) (ducklake.Plan[history.Tag], error) {
		return history.PlanTag(ctx, lake, name, fmt.Sprint(snapshot), history.TagOptions{})
	})
}

// carryOut applies a plan.
func carryOut[R any](s *served, makePlan func(context.Context, *ducklake.Lake) (ducklake.Plan[R], error)) {
	s.t.Helper()
	s.with(func(lake *ducklake.Lake) error {
		plan, err := makePlan(s.t.Context(), lake)
		if err == nil {
			_, err = plan.Apply(s.t.Context())
		}
		return err
	})
}

// answer is a request and what came back.
type answer struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Status int    `json:"status"`
	Type   string `json:"type"`
	Body   string `json:"body"`
	etag   string
}

// ask sends the token, unless the names and values of headers have another.
func (s *served) ask(client *http.Client, method, path, body string, headers ...string) (answer, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	got := response.Header.Get
	return answer{method, request.URL.EscapedPath(), response.StatusCode, got("Content-Type"), string(text), got("ETag")}, err
}

func (s *served) request(method, path string, headers ...string) answer {
	s.t.Helper()
	got, err := s.ask(http.DefaultClient, method, path, "", headers...)
	must(s.t, err)
	return got
}

const inMain = "/v1/namespaces/main/tables/"

// load returns the metadata of a table in the schema main, and where its file is.
func (s *served) load(name string) (*metadata.Table, string) {
	s.t.Helper()
	got := s.request(http.MethodGet, inMain+name)
	var result struct {
		Location string          `json:"metadata-location"`
		Metadata json.RawMessage `json:"metadata"`
	}
	if err := json.Unmarshal([]byte(got.Body), &result); err != nil || got.Status != http.StatusOK {
		s.t.Fatalf("%v: %+v\n%s", err, got, s.warned())
	}
	table, err := metadata.Parse(result.Location, result.Metadata)
	must(s.t, err)
	return table, result.Location
}

func (s *served) expectRefusal(name, saying string) {
	s.t.Helper()
	got := s.request(http.MethodGet, inMain+name)
	named := strings.Contains(got.Body, "main."+name+" is not served")
	if got.Status != http.StatusBadRequest || !named || !strings.Contains(got.Body, saying) {
		s.t.Errorf("want a refusal that says %q: %.500v", saying, got)
	}
}

func snapshotIDs(table *metadata.Table) (ids []int64) {
	for _, snapshot := range table.Snapshots {
		ids = append(ids, snapshot.ID)
	}
	return ids
}

// written lists the files that servers have written.
func (s *served) written() (paths []string) {
	for object, err := range storage.New().List(s.t.Context(), s.place.DataPath+"_lakectl_iceberg/") {
		must(s.t, err)
		paths = append(paths, object.Path)
	}
	return paths
}

func (s *served) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain until %s\n%s", what, s.warned())
		}
	}
}

// expectSame compares the rows of two FROM items.
func (s *served) expectSame(what, got, want string) {
	s.t.Helper()
	differences, err := s.db.TryRows(fmt.Sprintf(`
		WITH got AS MATERIALIZED (FROM %s), want AS MATERIALIZED (FROM %s)
		(SELECT 'extra', * FROM (FROM got EXCEPT ALL FROM want)) UNION ALL (SELECT 'missing', * FROM (FROM want EXCEPT ALL FROM got))
		LIMIT 5`, got, want))
	if err != nil || len(differences) > 0 {
		s.t.Fatalf("%s differs from %s: %v %v\n%s", what, want, err, differences, s.warned())
	}
}
