package ducklake_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func diskUsage(t *testing.T, lake *ducklake.Lake, table string) *ducklake.DiskUsage {
	t.Helper()
	usage, err := lake.DiskUsage(t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	return usage
}

func onDisk(t *testing.T, dir string) (files, bytes int64) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".parquet") {
			return err
		}
		info, err := os.Stat(path)
		if err == nil {
			files++
			bytes += info.Size()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files, bytes
}

// checkedUsage holds the lake's usage against its files, and against the sum of its tables.
func checkedUsage(t *testing.T, lake *ducklake.Lake, externalFiles int64) *ducklake.DiskUsage {
	t.Helper()
	u := diskUsage(t, lake, "")
	files, bytes := onDisk(t, lake.DataPath())
	var ofTables int64
	for _, table := range u.Tables {
		ofTables += table.Bytes
	}
	parts := u.Present + u.Deleted + u.History + u.Held + u.Queued
	if u.Files-externalFiles != files || u.Bytes-u.External != bytes || parts != u.Bytes || ofTables != u.Bytes {
		t.Fatalf("the data path has %d bytes in %d files, and the usage is %+v", bytes, files, u)
	}
	return u
}

func maintain(t *testing.T, lake *ducklake.Lake, step maintenance.Step, options maintenance.Options) {
	t.Helper()
	plan, err := maintenance.PlanStep(t.Context(), lake, step, options)
	if err == nil {
		_, err = plan.Apply(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// cleanUp returns the bytes that have left the data path.
func cleanUp(t *testing.T, lake *ducklake.Lake) int64 {
	t.Helper()
	_, before := onDisk(t, lake.DataPath())
	maintain(t, lake, maintenance.Cleanup, maintenance.Options{Grace: new(time.Duration), AllowRecent: true})
	_, after := onDisk(t, lake.DataPath())
	return before - after
}

var expireAll = maintenance.Options{Retain: new(time.Duration), AllowRecent: true}

func hold(t *testing.T, lake *ducklake.Lake, snapshot catalog.Optional, paths ...string) {
	t.Helper()
	err := session.Of(lake).Catalog.Write(t.Context(), func(tx *catalog.Tx) error {
		h := state.Hold{ID: fmt.Sprint(snapshot, paths), Purpose: "backup", Target: "a test", Snapshot: snapshot, Created: time.Now()}
		return state.AddHold(t.Context(), tx, h, paths)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func firstFile(t *testing.T, lake *ducklake.Lake, table string, at *ducklake.Point) ducklake.File {
	t.Helper()
	files, err := lake.Files(t.Context(), table, at)
	if err != nil {
		t.Fatal(err)
	}
	return files[0]
}

const wideRows = " SELECT range AS id, range % 2 AS p, md5(range::VARCHAR) AS s FROM range(4000)"

func TestDiskUsageAddsUpAndForetellsMaintenance(t *testing.T) {
	t.Parallel()
	foreign := filepath.Join(t.TempDir(), "foreign.parquet")
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB), `
		CREATE TABLE pinned AS`+wideRows+`; DROP TABLE pinned;
		CREATE TABLE backed_up AS`+wideRows+`; DROP TABLE backed_up;
		CREATE TABLE daily AS`+wideRows+`; CREATE OR REPLACE TABLE daily AS`+wideRows+`; CREATE OR REPLACE TABLE daily AS`+wideRows+`;
		CREATE TABLE old_name AS`+wideRows+`; ALTER TABLE old_name RENAME TO thinned; DELETE FROM thinned WHERE id >= 2000;
		CREATE TABLE emptied AS`+wideRows+`; DELETE FROM emptied WHERE id >= 100;
		CREATE TABLE parts AS`+wideRows+` LIMIT 0; ALTER TABLE parts SET PARTITIONED BY (p);
		INSERT INTO parts`+wideRows+`; INSERT INTO parts`+wideRows+`; CREATE TABLE empty (i INT);
		COPY (`+wideRows+`) TO `+laketest.Quote(foreign)+`; CREATE TABLE imported AS`+wideRows+` LIMIT 0;
		CALL ducklake_add_data_files('lake', 'imported', `+laketest.Quote(foreign)+`); DELETE FROM imported WHERE id < 3`)
	pinned, backedUp := firstFile(t, lake, "pinned", &ducklake.Point{ID: 1}), firstFile(t, lake, "backed_up", &ducklake.Point{ID: 3})
	merged := firstFile(t, lake, "parts", nil)
	hold(t, lake, catalog.Some(1))
	hold(t, lake, catalog.Optional{}, backedUp.Path, merged.Path)
	maintain(t, lake, maintenance.Compact, maintenance.Options{Tables: []string{"parts"}})

	u := checkedUsage(t, lake, 1)
	var rows []string
	for _, table := range u.Tables {
		rows = append(rows, fmt.Sprint(table.Table, " ", table.State, " ", table.Files))
	}
	slices.Sort(rows)
	const want = "main.backed_up dropped 1, main.daily present 1, main.daily replaced 2, main.emptied present 2, main.empty present 0, " +
		"main.imported present 1, main.parts present 6, main.pinned dropped 1, main.thinned present 2"
	if got := strings.Join(rows, ", "); got != want {
		t.Errorf("the tables are %s", got)
	}
	if _, external := onDisk(t, foreign); u.External != external || u.Held != pinned.Bytes+backedUp.Bytes+merged.Bytes {
		t.Errorf("external and held are wrong in %+v", u.Usage)
	}
	var partitions []string
	for _, p := range diskUsage(t, lake, "PARTS").Partitions {
		partitions = append(partitions, fmt.Sprint(p.Partition, " ", p.Files))
	}
	if got := strings.Join(slices.Sorted(slices.Values(partitions)), ","); got != " 4,p=0 1,p=1 1" {
		t.Errorf("the partitions are %s", got)
	}
	if daily := diskUsage(t, lake, "daily"); daily.History != 2*daily.Present || len(daily.Tables) != 2 {
		t.Errorf("a replaced table has %+v", daily)
	}

	if freed := cleanUp(t, lake); freed != u.Reclaimable.Cleanup || freed == 0 {
		t.Errorf("cleanup gave back %d, after %+v", freed, u.Reclaimable)
	}
	maintain(t, lake, maintenance.Expire, expireAll)
	checkedUsage(t, lake, 1)
	if freed := cleanUp(t, lake); freed != u.Reclaimable.FullExpiry || freed != u.History || u.Reclaimable.Expiry != 0 {
		t.Errorf("expiry gave back %d, after %+v", freed, u.Reclaimable)
	}
	foretold := []int64{u.Reclaimable.Compaction, u.Reclaimable.FullCompaction - u.Reclaimable.Compaction}
	for i, threshold := range []*float64{nil, new(0.0)} {
		before := checkedUsage(t, lake, 1)
		maintain(t, lake, maintenance.Compact, maintenance.Options{Tables: []string{"thinned", "emptied"}, DeleteThreshold: threshold})
		maintain(t, lake, maintenance.Expire, expireAll)
		cleanUp(t, lake)
		freed := before.Bytes - checkedUsage(t, lake, 1).Bytes
		if share := float64(freed) / float64(foretold[i]); !(share > 0.85 && share < 1.15) {
			t.Errorf("compaction %d gave back %d, and not about %d", i, freed, foretold[i])
		}
	}
}

func TestDiskUsageForetellsTheRetentionAndWhatAPinKeeps(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec(`
		CREATE TABLE t AS` + wideRows + `; CREATE OR REPLACE TABLE t AS` + wideRows + `; CREATE TABLE kept AS` + wideRows + `;
		CREATE OR REPLACE TABLE t AS` + wideRows + `; DELETE FROM kept WHERE id > 10; CALL lake.set_option('expire_older_than', '2 days')`)
	stock.Close()
	db := laketest.Catalog(t, place)
	db.Exec("UPDATE ducklake_snapshot SET snapshot_time = snapshot_time - INTERVAL 3 DAYS WHERE snapshot_id <= 3")
	db.Close()
	lake := madeByStock(t, place, "SELECT 1")
	u := checkedUsage(t, lake, 0)
	maintain(t, lake, maintenance.Expire, maintenance.Options{})
	if freed := cleanUp(t, lake); freed != u.Reclaimable.Expiry || u.Reclaimable.FullExpiry != 2*freed || u.Reclaimable.Compaction == 0 {
		t.Errorf("expiry gave back %d, after %+v", freed, u.Reclaimable)
	}
	hold(t, lake, catalog.Some(3))
	if got := checkedUsage(t, lake, 0); got.Reclaimable != (ducklake.Reclaimable{}) || got.Deleted == 0 {
		t.Errorf("under a pin, the usage is %+v", got)
	}
}

func TestSoakDiskUsageListsALongQueueInABucket(t *testing.T) {
	laketest.Soak(t)
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t), `
		CREATE TABLE t (p INT); ALTER TABLE t SET PARTITIONED BY (p); INSERT INTO t FROM range(15); INSERT INTO t FROM t`)
	before := diskUsage(t, lake, "t")
	maintain(t, lake, maintenance.Compact, maintenance.Options{})
	if after := diskUsage(t, lake, "t"); before.Files != 30 || after.Files != 45 || after.Queued != before.Present {
		t.Errorf("%+v has become %+v", before.Usage, after.Usage)
	}
}
