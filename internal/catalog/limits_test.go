package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
)

func addSnapshot(ctx context.Context, c *Catalog, message string) error {
	_, err := c.Commit(ctx, func(commit *Commit) error { commit.Begin(SnapshotInfo{Message: message}); return nil })
	return err
}

func newLake(t *testing.T, kind string) laketest.Place {
	place := laketest.NewPlace(t, kind)
	laketest.Stock(t, place).Close()
	return place
}

func expectMessages(t *testing.T, place laketest.Place, want string) {
	t.Helper()
	laketest.Stock(t, place).Expect("SELECT commit_message FROM lake.snapshots() WHERE snapshot_id > 0", want)
}

// breakingCommit returns the place behind a proxy that gives the first commit of a snapshot the fate,
// and then lets through what after allows.
func breakingCommit(t *testing.T, place laketest.Place, fate, after laketest.Fate) laketest.Place {
	var armed, struck atomic.Bool
	decide := func(body []byte) laketest.Fate {
		switch {
		case struck.Load():
			return after
		case bytes.Contains(body, []byte("ducklake_snapshot_changes")) && bytes.Contains(body, []byte("INSERT")):
			armed.Store(true)
		case armed.Load() && bytes.Contains(body, []byte("COMMIT")):
			struck.Store(true)
			return fate
		}
		return laketest.Pass
	}
	if place.Kind == laketest.KindPostgres {
		place.Catalog = laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) { return body, decide(body) })
		return place
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(place.Catalog, "quack:")})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch decide(body) {
		case laketest.Pass:
			proxy.ServeHTTP(w, r)
			return
		case laketest.LoseAnswer:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	place.Catalog = "quack:" + server.Listener.Addr().String()
	return place
}

func TestACommitWithoutAnAnswerIsLookedUp(t *testing.T) {
	const message = `it's \ 100%`
	for _, kind := range []string{laketest.KindPostgres, laketest.KindQuack} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			place := newLake(t, kind)
			c, _ := open(t, breakingCommit(t, place, laketest.Drop, laketest.Pass))
			if err := addSnapshot(t.Context(), c, "dropped"); err == nil || !strings.Contains(err.Error(), "was not committed") {
				t.Errorf("a commit that did not arrive: %v", err)
			}
			c, _ = open(t, breakingCommit(t, place, laketest.LoseAnswer, laketest.Pass))
			must(t, addSnapshot(t.Context(), c, message))
			expectMessages(t, place, message)
		})
	}
}

func shorten(t *testing.T, limit *time.Duration, to time.Duration) {
	before := *limit
	*limit = to
	t.Cleanup(func() { *limit = before })
}

func TestACommitInDoubtStopsAllWork(t *testing.T) {
	shorten(t, &backend.LookUpTimeout, 100*time.Millisecond)
	c, _ := open(t, breakingCommit(t, newLake(t, laketest.KindPostgres), laketest.LoseAnswer, laketest.Drop))
	for _, err := range []error{addSnapshot(t.Context(), c, "m"), c.Reload(t.Context())} {
		if !errors.Is(err, problem.ErrInDoubt) {
			t.Errorf("got the error %v", err)
		}
	}
}

func TestAFrozenWriterLosesItsLocks(t *testing.T) {
	shorten(t, &backend.IdleWriterTimeout, 3*time.Second)
	place := newLake(t, laketest.KindPostgres)
	frozen, _ := open(t, place)
	other, _ := open(t, place)
	_, err := frozen.Commit(t.Context(), func(commit *Commit) error {
		commit.Begin(SnapshotInfo{Message: "frozen"})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := addSnapshot(ctx, other, "interrupted"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a wait for the lock was not interrupted: %v", err)
		}
		return addSnapshot(t.Context(), other, "patient")
	})
	if failure.Of(err) != failure.Transient {
		t.Errorf("the frozen writer got the error %v", err)
	}
	expectMessages(t, place, "patient")
}

func TestASilentServerIsGivenUp(t *testing.T) {
	laketest.NeedsExtensions(t)
	shorten(t, &backend.ConnectTimeout, 200*time.Millisecond)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	for _, form := range []string{"quack:%s", "mysql://u@%s/db", "postgres://u@%s/db"} {
		location, err := ParseLocation(fmt.Sprintf(form, listener.Addr()), "")
		must(t, err)
		e, err := engine.Open(engine.Config{})
		must(t, err)
		if _, err := Open(t.Context(), e, location, false); err == nil || !strings.Contains(err.Error(), "has not answered") {
			t.Errorf("%s: %v", location, err)
		}
		must(t, e.Close())
	}
}

func TestAnInstanceOutlivesFailoverAndUpgradeButNoRestore(t *testing.T) {
	marked := Instance{Cluster: "a", Version: 15, Tables: "1/2", Created: "7"}
	for own, want := range map[Instance]bool{
		marked: true, // also a physical replica
		{Cluster: "b", Version: 17, Tables: "1/2", Created: "7"}: true,  // pg_upgrade
		{Cluster: "", Version: 15, Tables: "1/2", Created: "7"}:  true,  // a role that may not ask for the cluster
		{Cluster: "a", Version: 15, Tables: "8/9", Created: "9"}: false, // restored in place
		{Cluster: "b", Version: 15, Tables: "1/2", Created: "7"}: false, // restored elsewhere, with the same ids by chance
		{Cluster: "b", Version: 17, Tables: "1/2", Created: "9"}: false,
		{Cluster: "", Version: 15, Tables: "1/2", Created: "9"}:  false,
	} {
		if own.Continues(marked) != want {
			t.Errorf("%+v continues %+v: %v", own, marked, !want)
		}
	}
}

func TestInsertKeepsAnyTextInPostgres(t *testing.T) {
	place := newLake(t, laketest.KindPostgres)
	c, _ := open(t, place)
	messages := []string{`it's \n`, `$$); --'\`, "a$"}
	for _, message := range messages {
		must(t, addSnapshot(t.Context(), c, message))
	}
	if err := addSnapshot(t.Context(), c, "hush\x00b"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("a NUL, which PostgreSQL cannot hold: %v", err)
	}
	expectMessages(t, place, strings.Join(messages, "; "))
}
