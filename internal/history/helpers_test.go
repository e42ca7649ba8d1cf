package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMain(m *testing.M) { laketest.MainOnOneThread(m) }

type fixture struct {
	*ducklake.Lake
	t     *testing.T
	place laketest.Place
}

func newLake(t *testing.T, place laketest.Place, sql string) fixture {
	t.Helper()
	lake, err := ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})
	must(t, err)
	t.Cleanup(func() { _ = lake.Close() })
	f := fixture{lake, t, place}
	f.exec(sql)
	return f
}

func openLake(t *testing.T, place laketest.Place) fixture {
	t.Helper()
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: true})
	must(t, err)
	t.Cleanup(func() { _ = lake.Close() })
	return fixture{lake, t, place}
}

func fileLake(t *testing.T, sql string) fixture {
	t.Helper()
	t.Parallel()
	return newLake(t, laketest.NewPlace(t, laketest.KindDuckDB), sql)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) latest() int64 {
	f.t.Helper()
	point, err := f.Resolve(f.t.Context(), "latest")
	must(f.t, err)
	return point.ID
}

// exec returns the newest snapshot afterwards.
func (f fixture) exec(sql string) int64 {
	f.t.Helper()
	if _, err := f.Exec(f.t.Context(), sql, ducklake.ExecOptions{}); err != nil {
		f.t.Fatalf("%v\nin: %s", err, sql)
	}
	return f.latest()
}

// unguarded runs SQL that exec refuses, as another client would.
func (f fixture) unguarded(sql string) int64 {
	f.t.Helper()
	conn, err := session.Of(f.Lake).AttachLake(f.t.Context(), catalog.LakeMode{})
	must(f.t, err)
	defer conn.Close()
	must(f.t, conn.Exec(f.t.Context(), sql))
	return f.latest()
}

// stock closes the lake and gives it to a plain DuckDB.
func (f fixture) stock() *laketest.DuckDB {
	f.t.Helper()
	must(f.t, f.Close())
	db := laketest.Stock(f.t, f.place)
	db.Exec("SET disabled_optimizers = 'statistics_propagation'")
	return db
}

func (f fixture) apply(plan *history.Plan, err error) *history.Plan {
	f.t.Helper()
	must(f.t, err)
	defer plan.Close()
	must(f.t, plan.Apply(f.t.Context(), history.CommitOptions{}))
	return plan
}

func (f fixture) restore(r history.Restore) *history.Plan {
	f.t.Helper()
	return f.apply(history.PlanRestore(f.t.Context(), f.Lake, r))
}

func (f fixture) revert(id int64) *history.Plan {
	f.t.Helper()
	return f.apply(history.PlanRevert(f.t.Context(), f.Lake, history.Revert{Snapshot: id}))
}

// checkpoint keeps all history, unless told to keep only the last so many snapshots.
func (f fixture) checkpoint(keepLast int) {
	f.t.Helper()
	_, err := maintenance.Checkpoint(f.t.Context(), f.Lake,
		maintenance.Options{KeepLast: keepLast, AllowRecent: true, Grace: new(time.Duration(0)), DeleteThreshold: new(0.1)})
	must(f.t, err)
}

// lines collects a result in the form of [laketest.DuckDB.Text].
type lines []string

func (*lines) JSON() bool                       { return false }
func (*lines) Columns([]resultset.Column) error { return nil }

func (l *lines) Row(values []resultset.Value) error {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Text
		if value.Null {
			texts[i] = "NULL"
		}
	}
	*l = append(*l, strings.Join(texts, "|"))
	return nil
}

func (l lines) String() string { return strings.Join(l, "; ") }
func (l lines) sorted() string { return lines(slices.Sorted(slices.Values(l))).String() }

func (f fixture) rows(query string) (got lines) {
	f.t.Helper()
	must(f.t, usersql.Stream(f.t.Context(), f.Lake, query, nil, &got))
	return got
}

func (f fixture) changes(r history.Range) (got lines) {
	f.t.Helper()
	feed, err := history.Changes(f.t.Context(), f.Lake, r)
	must(f.t, err)
	defer feed.Close()
	must(f.t, feed.Rows(f.t.Context(), &got))
	return got
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	text := fmt.Sprint(got)
	if text != want {
		t.Errorf("\n got: %s\nwant: %s", text, want)
	}
}
