package lifecycle

import (
	"bytes"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestPostgresOverTLS(t *testing.T) {
	t.Parallel()
	url, certificate := laketest.PostgresTLS(t)
	verified := url + "?sslmode=verify-full&sslrootcert=" + certificate
	place := laketest.Place{Kind: laketest.KindPostgres, Catalog: verified, DataPath: t.TempDir()}
	must(0, must(ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})).Close())
	must(0, with(t, place, true, func(lake *ducklake.Lake) error { return execute(t, lake, "CREATE TABLE t AS SELECT 7") }))
	laketest.Stock(t, place).Expect("FROM t", "7")

	for options, want := range map[string]string{
		"?sslmode=disable":                        "no encryption",
		"?sslmode=verify-full&sslrootcert=system": "certificate verify failed",
	} {
		place.Catalog = url + options
		wantError(t, with(t, place, false, nil), want)
	}
}

func TestAReadOnlyRoleCanRead(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	want := history(t, place)
	must(backUp(t, place, place.Dir))
	role := "reader_" + place.Catalog[strings.LastIndexByte(place.Catalog, '/')+1:]
	laketest.PostgresExec(t, place.Catalog, "CREATE ROLE "+role+" LOGIN PASSWORD '"+laketest.PostgresPassword+"'")
	laketest.PostgresExec(t, place.Catalog, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+role)
	place.Catalog = strings.Replace(place.Catalog, "//lake:", "//"+role+":", 1)

	must(0, with(t, place, false, func(lake *ducklake.Lake) error {
		if tables, holds := must(lake.Tables(t.Context(), nil)), must(Holds(t.Context(), lake)); tables[0].Rows != 66 || len(holds) != 1 {
			t.Errorf("got %+v and %+v", tables, holds)
		}
		_, err := must(maintenance.PlanCheckpoint(t.Context(), lake, maintenance.Options{})).Preview(t.Context())
		return err
	}))
	published := must(publish(t, place, PublishOptions{Destination: t.TempDir(), History: true}))
	sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: published.Catalog}), want)
	wantError(t, purge(t, place), "no permission to write")
}

// forgetInstance makes the data path's marker as the first release wrote it.
func forgetInstance(t *testing.T, place laketest.Place) {
	marker := must(ownership.ReadMarker(t.Context(), storage.New(), place.DataPath))
	if marker.Instance.Tables == "" {
		t.Fatalf("the marker %+v names no instance", marker)
	}
	marker.Instance = catalog.Instance{}
	must(0, ownership.WriteMarker(t.Context(), storage.New(), place.DataPath, *marker, storage.Condition{}))
}

func TestARestoredDumpDoesNotPassForTheOwner(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ maintained, oldMarker, limitedRole bool }{
		"superuser": {maintained: true}, "limited role": {maintained: true, limitedRole: true},
		"old marker": {maintained: true, oldMarker: true}, "old marker without a run": {oldMarker: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
			admin, copied := owner.Catalog, owner
			role := "limited_" + admin[strings.LastIndexByte(admin, '/')+1:]
			if c.limitedRole {
				laketest.PostgresExec(t, admin, "CREATE ROLE "+role+" LOGIN IN ROLE lake PASSWORD '"+laketest.PostgresPassword+
					"'; REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC, lake")
				owner.Catalog = strings.Replace(admin, "//lake:", "//"+role+":", 1)
			}
			if c.maintained {
				must(0, purge(t, owner))
			}
			if c.limitedRole {
				if marker := must(ownership.ReadMarker(t.Context(), storage.New(), owner.DataPath)); marker.Instance.Cluster != "" {
					t.Fatal("the role may ask for the cluster")
				}
				laketest.PostgresExec(t, admin, "REASSIGN OWNED BY "+role+" TO lake")
			}
			if c.oldMarker {
				forgetInstance(t, owner)
			}
			want := laketest.Stock(t, owner).Text("FROM t ORDER BY i")
			copied.Catalog = laketest.PostgresRestored(t, admin)
			stockExec(t, copied, "DROP TABLE t")
			if err := purge(t, copied); err == nil {
				t.Error("the copy passed for the owner")
			}
			must(0, purge(t, owner))
			laketest.Stock(t, owner).Expect("FROM t ORDER BY i", want)
		})
	}
}

func TestALakeThatWasOnceRestoredKeepsItsOldMarker(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	place.Catalog = laketest.PostgresRestored(t, place.Catalog)
	must(0, os.Remove(place.DataPath+ownership.MarkerName))
	must(0, purge(t, place))
	forgetInstance(t, place)
	must(0, purge(t, place))
}

func TestAPoolerThatRefusesOptionsStillServes(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	pooled := place
	pooled.Catalog = laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) {
		if bytes.Contains(body, []byte("\x00options\x00")) {
			return []byte("unsupported startup parameter: options"), laketest.Refuse
		}
		return body, laketest.Pass
	})
	must(0, with(t, pooled, true, func(lake *ducklake.Lake) error { return execute(t, lake, "INSERT INTO t (i) VALUES (-1)") }))
	laketest.Stock(t, place).Expect("SELECT min(i) FROM t", "-1")
}

func TestALostCommitOfTheExtensionsIsLookedUpAndNotRepeated(t *testing.T) {
	t.Parallel()
	for fate, want := range map[laketest.Fate]struct{ said, rows string }{
		laketest.Drop: {"was not committed", ""}, laketest.LoseAnswer: {"", "-1"},
	} {
		place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
		var armed, done atomic.Bool
		broken := place
		broken.Catalog = laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) {
			if bytes.Contains(body, []byte("inlined_insert")) {
				armed.Store(true)
			} else if armed.Load() && bytes.HasPrefix(body, []byte("COMMIT")) && !done.Swap(true) {
				return body, fate
			}
			return body, laketest.Pass
		})
		err := with(t, broken, true, func(lake *ducklake.Lake) error { return execute(t, lake, "INSERT INTO t (i) VALUES (-1)") })
		if want.said != "" {
			wantError(t, err, want.said)
		} else if err != nil || !done.Load() {
			t.Errorf("a commit whose answer was lost (%v) gave the error %v", done.Load(), err)
		}
		laketest.Stock(t, place).Expect("SELECT i FROM t WHERE i < 0", want.rows)
	}
}
