package lifecycle

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestMySQL(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindMySQL)
	_, err := ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})
	wantError(t, err, "cannot keep writing")
	// This is about all that the extension manages there.
	stockExec(t, place, `CREATE TABLE t AS SELECT i, 'v' || i AS s FROM range(40) r(i); DELETE FROM t WHERE i < 15;
		DELETE FROM t WHERE i = 30;
		CREATE TABLE small AS SELECT 1 AS a, 'Zoë''s' AS b, DATE '2026-03-14' AS d, 1.5::DOUBLE AS e, true AS f;
		CREATE TABLE "gone 'é\" AS FROM range(40); DROP TABLE "gone 'é\"`)
	files := func() int { return len(must(filepath.Glob(place.DataPath + "*/*/*.parquet"))) }
	want, before := history(t, place), files()

	none := new(time.Duration(0))
	options := maintenance.Options{KeepLast: 1, Grace: none, AllowRecent: true}
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		if strings.Contains(lake.Location(), laketest.MySQLPassword) {
			t.Errorf("the location is %s", lake.Location())
		}
		if tables := must(lake.Tables(t.Context(), nil)); len(tables) != 2 || tables[0].Rows != 1 || tables[1].Rows != 24 {
			t.Errorf("the tables are %+v", tables)
		}
		wantError(t, execute(t, lake, "INSERT INTO t FROM t"), "cannot keep writing")
		wantError(t, purgeLake(t, lake), "MySQL")
		return nil
	}))
	backup := laketest.Place{Kind: laketest.KindDuckDB, Catalog: must(backUp(t, place, place.Dir)).Destination}
	sameHistory(t, history(t, backup)[1:], want[1:]) // MySQL's times have no zone, and are spelled otherwise

	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		must(0, must(PlanRelease(t.Context(), lake, must(Holds(t.Context(), lake))[0].ID)).Apply(t.Context()))
		options.Skip = []maintenance.Step{maintenance.Flush, maintenance.Compact}
		_, err := maintenance.Checkpoint(t.Context(), lake, options)
		return err
	}))
	if got := history(t, place); len(got) != 2 || got[1] != want[len(want)-1] || files() != before-1 {
		t.Errorf("after expiry and cleanup: %q, and %d of %d files", got, files(), before)
	}

	to := elsewhere(t, laketest.KindSQLite, place)
	must(move(t, place, to, true, nil))
	wantError(t, purge(t, place), "superseded")
	stock := laketest.Stock(t, to)
	stock.Exec("INSERT INTO t VALUES (100, 'new'); INSERT INTO small FROM small")
	stock.Expect("SELECT sum(i) FROM t", "745")
	stock.Expect("SELECT DISTINCT * FROM small", "1|Zoë's|2026-03-14|1.5|true")
}
