package lifecycle

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func execute(t *testing.T, lake *ducklake.Lake, sql string) error {
	_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
	return err
}

// inBucket moves a seeded lake's catalog to a bucket.
func inBucket(t *testing.T, store func(testing.TB) string) laketest.Place {
	from := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	to := from
	to.Catalog = store(t) + "lake.ducklake"
	must(move(t, from, to, true))
	return to
}

func TestTheLoserOfARaceChangesNothing(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(testing.TB) string{"s3": laketest.S3, "gcs": laketest.GCS, "azure": laketest.Azure} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			loseRaces(t, inBucket(t, store))
		})
	}
}

func loseRaces(t *testing.T, place laketest.Place) {
	open := func() *ducklake.Lake {
		lake := must(ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true}))
		t.Cleanup(func() { _ = lake.Close() })
		return lake
	}
	writer, maintainer, winner := open(), open(), open()
	must(0, execute(t, writer, "INSERT INTO t (i) VALUES (-1)"))
	must(0, execute(t, winner, "INSERT INTO t (i) VALUES (-2)"))
	must(0, winner.Close())
	want := history(t, place)

	if err := writer.Close(); !errors.Is(err, ducklake.ErrConflict) {
		t.Errorf("the late writer: %v", err)
	}
	if err := purgeLake(t, maintainer); err == nil || !errors.Is(maintainer.Close(), ducklake.ErrConflict) {
		t.Errorf("the late maintenance: %v", err)
	}
	sameHistory(t, history(t, place), want)

	must(0, purge(t, place))
	stock := laketest.Stock(t, place, "READ_ONLY")
	stock.Expect("SELECT min(i), sum(i) FROM t", "-2|3204")
	stock.Expect("SELECT count(*) FROM lake.snapshots() WHERE snapshot_id < 7", "0")
}

// throughProxy sends this process's S3 requests through edit, and so suits only a test that is not parallel.
func throughProxy(t *testing.T, edit func(*http.Request)) {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL"))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		edit(r)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

func TestOnlyChangesArePushed(t *testing.T) {
	place, cache := inBucket(t, laketest.S3), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	var mu sync.Mutex
	pushes := 0
	throughProxy(t, func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".ducklake") {
			pushes++
		}
	})
	for _, step := range []struct {
		sql            string
		pushes, cached int
	}{{"DELETE FROM t WHERE i = 999", 0, 1}, {"SELECT 1", 0, 1}, {"DELETE FROM t WHERE i = 100", 1, 2}} {
		must(0, with(t, place, true, func(lake *ducklake.Lake) error {
			return errors.Join(execute(t, lake, step.sql), lake.Sync(t.Context()))
		}))
		must(0, with(t, place, false, func(*ducklake.Lake) error { return nil }))
		cached := len(must(filepath.Glob(cache + "/lakectl/catalogs/*/*")))
		if dir, _ := os.UserCacheDir(); pushes != step.pushes || dir == cache && cached != step.cached {
			t.Errorf("after %s: %d pushes and %d cached versions", step.sql, pushes, cached)
		}
	}
}

func TestAStoreThatIgnoresConditionsIsOnlyRead(t *testing.T) {
	place := inBucket(t, laketest.S3)
	laketest.GCS(t)
	content := must(storage.New().ReadFile(t.Context(), place.Catalog))
	lax := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if r.Method == http.MethodGet {
			_, _ = w.Write(content)
		} else if strings.HasSuffix(r.URL.Path, ".ducklake") {
			t.Error("the catalog was pushed")
		}
	}))
	defer lax.Close()
	t.Setenv("AWS_ENDPOINT_URL", lax.URL)
	t.Setenv("LAKECTL_GCS_ENDPOINT", lax.URL)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, place.Catalog = range []string{place.Catalog, strings.Replace(place.Catalog, "s3:", "gs:", 1)} {
		wantError(t, purge(t, place), "ignores conditional writes")
		must(0, with(t, place, false, func(*ducklake.Lake) error { return nil }))
	}
}

func TestIdleMaintenancePushesNothingAndKeepsTheDataPath(t *testing.T) {
	t.Parallel()
	place, store := inBucket(t, laketest.S3), storage.New()
	versions := func() [2]string {
		marker := must(ownership.ReadMarker(t.Context(), store, place.DataPath))
		return [2]string{must(store.Stat(t.Context(), place.Catalog)).ETag, marker.Run}
	}
	idle := func(wantPush bool) {
		t.Helper()
		before := versions()
		must(0, purge(t, place))
		if after := versions(); (after != before) != wantPush {
			t.Fatalf("the ETag and the marker's run went from %q to %q", before, after)
		}
	}
	refused := func(why string) {
		t.Helper()
		wantError(t, with(t, place, true, func(lake *ducklake.Lake) error {
			options := maintenance.Options{Orphans: true, Grace: new(time.Duration(0)), AllowRecent: true, AllowManyOrphans: true}
			_, err := maintenance.PlanStep(t.Context(), lake, maintenance.Cleanup, options)
			return err
		}), why)
		wantError(t, purge(t, place), "cleanup failed")
	}
	must(0, purge(t, place))
	must(0, purge(t, place))
	idle(false)

	// Deleting an orphan changes no table, yet a copy from before it must be found out.
	stale, orphan := must(store.ReadFile(t.Context(), place.Catalog)), place.DataPath+"main/t/ducklake-"+uuid.NewString()+".parquet"
	litter := func() {
		must(0, errors.Join(os.WriteFile(orphan, nil, 0o644), os.Chtimes(orphan, time.Time{}, time.Now().Add(-time.Hour))))
	}
	litter()
	idle(true)
	if _, err := os.Stat(orphan); err == nil {
		t.Error("after an idle run the orphan was not deleted")
	}
	idle(false)
	current := must(store.ReadFile(t.Context(), place.Catalog))
	must(store.Put(t.Context(), place.Catalog, bytes.NewReader(stale), storage.Condition{}))
	litter()
	refused("does not know the last maintenance run")
	must(0, os.Remove(orphan))

	// A failure is logged, and so is the idle run that shows it to be over.
	must(store.Put(t.Context(), place.Catalog, bytes.NewReader(current), storage.Condition{}))
	marker := place.DataPath + ownership.MarkerName
	intact := must(os.ReadFile(marker))
	must(0, os.WriteFile(marker, nil, 0o644))
	refused("damaged")
	must(0, os.WriteFile(marker, intact, 0o644))
	idle(true)
	idle(false)
	laketest.Stock(t, place, "READ_ONLY").Expect("SELECT min(i), sum(i) FROM t", "15|3206")
}

func TestAnUploadWhoseAnswerIsLostIsLookedUp(t *testing.T) {
	for name, c := range map[string]struct {
		stored, rival bool
		rows          string
	}{
		"stored":                {true, false, "-1"},
		"stored and built on":   {true, true, "-1,-2"},
		"dropped":               {false, false, "-1"},
		"dropped and overtaken": {false, true, "-2"},
	} {
		t.Run(name, func(t *testing.T) {
			place := inBucket(t, laketest.S3)
			proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(os.Getenv("AWS_ENDPOINT_URL"))))
			insert := func(value string) error {
				return with(t, place, true, func(lake *ducklake.Lake) error {
					return execute(t, lake, "INSERT INTO t (i) VALUES ("+value+")")
				})
			}
			var struck atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, ".ducklake") || struck.Swap(true) {
					proxy.ServeHTTP(w, r)
					return
				}
				if c.stored {
					proxy.ServeHTTP(httptest.NewRecorder(), r)
				}
				if c.rival {
					must(0, insert("-2"))
				}
				panic(http.ErrAbortHandler)
			}))
			t.Cleanup(server.Close)
			t.Setenv("AWS_ENDPOINT_URL", server.URL)
			err := insert("-1")
			if saved := strings.Contains(c.rows, "-1"); saved && err != nil || !saved && !errors.Is(err, problem.ErrConflict) {
				t.Errorf("got the error %v", err)
			}
			laketest.Stock(t, place, "READ_ONLY").Expect("SELECT string_agg(i, ',' ORDER BY i DESC) FROM t WHERE i < 0", c.rows)
		})
	}
}
