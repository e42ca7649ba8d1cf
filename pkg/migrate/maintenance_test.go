package migrate_test

import (
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func TestMaintenanceWaitsForTheCutOverAndSparesTheSource(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long", "2 p string")
	tb.SetSpec("2 identity", "1 bucket[1]")
	data := func(from, to int) *icebergtest.File {
		return tb.Data("SELECT id, 'x' AS p "+ids(from, to), ice.NewLiteral("x"), ice.NewLiteral(int64(from)))
	}
	checkpoint := func(wantFiles string) {
		t.Helper()
		opened, before := l.open(), fingerprint(t, tb.Dir)
		atOnce := maintenance.Options{Retain: new(time.Duration), Grace: new(time.Duration), AllowRecent: true}
		_, err := maintenance.Checkpoint(t.Context(), opened, atOnce)
		must(t, err)
		must(t, opened.Close())
		if fingerprint(t, tb.Dir) != before {
			t.Error("maintenance changed the source")
		}
		l.stock(func(db *laketest.DuckDB) {
			db.Expect("SELECT count(*) FROM ducklake_list_files('lake', 't')", wantFiles)
		})
	}
	a, b := data(0, 2), data(2, 5)
	tb.Commit(a, b, data(5, 6), data(7, 8))
	tb.Replace(files(a), tb.Positions(map[*icebergtest.File][]int64{b: {0}}))
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{b: {1}}))
	l.bring(saved(tb), migrate.Options{})
	checkpoint("3")
	tb.Commit(data(6, 7))
	l.bring(saved(tb), migrate.Options{Finish: true})
	checkpoint("2")
	l.stock(func(db *laketest.DuckDB) { expectIDs(db, "t WHERE id IN (3, 4, 5, 6) AND p = 'x'", "4 5 6") })
}
