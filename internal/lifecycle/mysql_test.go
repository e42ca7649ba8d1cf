package lifecycle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/check"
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
	must(move(t, place, to, true))
	wantError(t, purge(t, place), "superseded")
	stock := laketest.Stock(t, to)
	stock.Exec("INSERT INTO t VALUES (100, 'new'); INSERT INTO small FROM small")
	stock.Expect("SELECT sum(i) FROM t", "745")
	stock.Expect("SELECT DISTINCT * FROM small", "1|Zoë's|2026-03-14|1.5|true")
}

// onMySQL makes a lake whose table t has a file of the extension's, and one that is registered by its full path.
func onMySQL(t *testing.T) laketest.Place {
	place := laketest.NewPlace(t, laketest.KindMySQL)
	added := laketest.Quote(place.DataPath + "Zoë's.parquet")
	must(0, os.MkdirAll(place.DataPath, 0o777))
	stockExec(t, place, `COPY (SELECT 100::BIGINT AS i) TO `+added+`;
		BEGIN; CREATE TABLE t AS FROM range(40) r(i); CALL ducklake_add_data_files('lake', 't', `+added+`); COMMIT`)
	return place
}

func TestRelocateOnMySQL(t *testing.T) {
	t.Parallel()
	place := onMySQL(t)
	must(backUp(t, place, place.Dir))
	old := place.DataPath
	place.DataPath = place.Dir + "/moved/"
	if r := must(relocate(t.Context(), t, place, RelocateOptions{DataPath: place.DataPath, Copy: true})); r.CopiedFiles != 2 {
		t.Errorf("%+v", r)
	}
	must(0, os.RemoveAll(old))
	stock := laketest.Stock(t, place)
	stock.Expect("SELECT sum(i) FROM t", "880")
	stock.Expect("SELECT max(snapshot_id) FROM lake.snapshots()", "1")
	stock.Expect("SELECT count(*) FILTER (path LIKE '%/moved/%') FROM __ducklake_metadata_lake.lakectl_hold_file", "2")
}

func TestRepairOnMySQL(t *testing.T) {
	t.Parallel()
	place := onMySQL(t)
	deep := check.Options{Deep: true, AcceptChangedFiles: true}
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		return must(check.Run(t.Context(), lake, deep)).RecordChecksums(t.Context(), lake)
	}))
	stockExec(t, place, `CALL mysql_execute('__ducklake_metadata_lake', 'UPDATE lakectl_checksum SET checksum = ''wrong'' LIMIT 1');
		CALL mysql_execute('__ducklake_metadata_lake', 'INSERT INTO ducklake_files_scheduled_for_deletion
			SELECT data_file_id, path, false, now() FROM ducklake_data_file WHERE NOT path_is_relative')`)
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		report := must(check.Run(t.Context(), lake, deep))
		if found := report.Findings; len(found) != 2 || found[0].Code != "queued_in_use" || found[1].Code != "changed_file" {
			t.Errorf("the findings are %+v", found)
		}
		must(0, report.Repair(t.Context(), "", ""))
		if again := must(check.Run(t.Context(), lake, deep)); report.Snapshot != nil || len(again.Findings) > 0 {
			t.Errorf("the repair made snapshot %v, and left %+v", report.Snapshot, again.Findings)
		}
		return nil
	}))
	laketest.Stock(t, place).Expect("SELECT table_name, old_row LIKE '%Zoë''s.parquet%' FROM __ducklake_metadata_lake.lakectl_repair",
		"ducklake_files_scheduled_for_deletion|true")
}
