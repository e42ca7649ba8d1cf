package lifecycle

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMain(m *testing.M) {
	if location := os.Getenv(victimVariable); location != "" {
		beVictim(location)
	}
	laketest.MainOnOneThread(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want %q", err, part)
	}
}

// with opens the lake for the length of work.
func with(t *testing.T, place laketest.Place, writable bool, work func(*ducklake.Lake) error) error {
	t.Helper()
	options := ducklake.Options{Writable: writable, MetadataSchema: place.MetadataSchema, Threads: 1}
	lake, err := ducklake.Open(t.Context(), place.Catalog, options)
	if err != nil {
		return err
	}
	defer lake.Close()
	if err := work(lake); err != nil {
		return err
	}
	return lake.Close()
}

func stockExec(t *testing.T, place laketest.Place, sql string) {
	t.Helper()
	stock := laketest.Stock(t, place)
	defer stock.Close()
	stock.Exec(sql)
}

// seed makes a lake whose table t has data files, a delete file, inlined rows, inlined deletes and two schema versions.
func seed(t *testing.T, place laketest.Place) laketest.Place {
	t.Helper()
	lake := must(ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath}))
	must(0, lake.Close())
	stockExec(t, place, `CREATE TABLE t AS SELECT i, 'v' || i AS s FROM range(40) r(i);
		INSERT INTO t SELECT i, 'w' FROM range(40, 80) r(i);
		DELETE FROM t WHERE i < 15;
		INSERT INTO t VALUES (100, 'it''s');
		DELETE FROM t WHERE i = 50;
		ALTER TABLE t ADD COLUMN d DATE;
		INSERT INTO t VALUES (101, NULL, '2026-03-14');
		CALL lake.set_option('delete_older_than', '3 days')`)
	return place
}

// history is the audit log, and the tables' rows and row ids at every snapshot, as a plain DuckDB reads them.
func history(t *testing.T, place laketest.Place, options ...string) []string {
	t.Helper()
	stock := laketest.Stock(t, place, append(options, "READ_ONLY")...)
	defer stock.Close()
	all := []string{stock.Text("FROM lake.snapshots() ORDER BY snapshot_id")}
	for _, row := range stock.Rows("SELECT snapshot_id FROM lake.snapshots() WHERE snapshot_id > 0 ORDER BY 1") {
		all = append(all, stock.Text(fmt.Sprintf("SELECT rowid, * FROM t AT (VERSION => %s) ORDER BY rowid", row[0])))
	}
	return all
}

func sameHistory(t *testing.T, got, want []string) {
	t.Helper()
	if len(want) < 3 || !slices.Equal(got, want) {
		t.Errorf("the history is\n%q\nand should be\n%q", got, want)
	}
}

// purge runs the harshest maintenance there is.
func purge(t *testing.T, place laketest.Place) error {
	t.Helper()
	return with(t, place, true, func(lake *ducklake.Lake) error { return purgeLake(t, lake) })
}

func purgeLake(t *testing.T, lake *ducklake.Lake) error {
	none := new(time.Duration(0))
	options := maintenance.Options{Retain: none, Grace: none, AllowRecent: true, AllowManyOrphans: true}
	_, err := maintenance.Checkpoint(t.Context(), lake, options)
	return err
}
