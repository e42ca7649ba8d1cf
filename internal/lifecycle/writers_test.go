package lifecycle

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// shared are the catalogs to which a client can stay attached while lakectl writes.
var shared = []string{laketest.KindSQLite, laketest.KindPostgres, laketest.KindQuack}

func TestASupersededCatalogTakesNoCommit(t *testing.T) {
	t.Parallel()
	for _, kind := range append([]string{laketest.KindDuckDB}, shared...) {
		t.Run(kind, func(t *testing.T) {
			from := seed(t, laketest.NewPlace(t, kind))
			var writer *laketest.DuckDB
			if kind != laketest.KindDuckDB {
				writer = laketest.Stock(t, from)
				writer.Exec("INSERT INTO t (i) VALUES (7)")
			}
			want := history(t, from)
			must(move(t, from, elsewhere(t, laketest.KindDuckDB, from), true))
			_, err := publish(t, from, PublishOptions{Destination: t.TempDir()})
			wantError(t, err, "superseded")
			if writer == nil {
				writer = laketest.Stock(t, from)
			}
			for _, sql := range []string{
				"INSERT INTO t (i) VALUES (8)", "INSERT INTO t (i) FROM range(50)", "DELETE FROM t", "CREATE TABLE u (i INT)",
			} {
				wantError(t, writer.Try(sql), "marked this catalog as superseded")
			}
			writer.Close()
			sameHistory(t, history(t, from), want)
		})
	}
}

func TestAClientThatStayedAttachedToASupersededCatalogDeletesNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range shared {
		t.Run(kind, func(t *testing.T) {
			from := seed(t, laketest.NewPlace(t, kind))
			maintain(t, from) // which leaves files in the queue
			client := laketest.Stock(t, from)
			client.Exec("CALL lake.set_option('delete_older_than', '0 seconds')")
			to := elsewhere(t, laketest.KindDuckDB, from)
			must(move(t, from, to, true))
			stockExec(t, to, "INSERT INTO t (i) FROM range(1000, 1020)")
			wantError(t, client.Try("CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)"), "scheduled for deletion")
			client.Close()
			if got := ask(t, to, "SELECT sum(i) FROM t WHERE i >= 1000"); got != "20190\n" {
				t.Errorf("the sum is %q", got)
			}

			expectSound(t, from)
			back := elsewhere(t, laketest.KindDuckDB, from)
			must(move(t, from, back, false))
			const queue = "SELECT path FROM __ducklake_metadata_lake.ducklake_files_scheduled_for_deletion ORDER BY 1"
			if got, want := ask(t, back, queue), ask(t, to, queue); got != want || want == "\n" {
				t.Errorf("the queue has %q, and had %q", got, want)
			}
		})
	}
}

func TestAnAttachedWriterFollowsARelocation(t *testing.T) {
	t.Parallel()
	for _, kind := range shared {
		t.Run(kind, func(t *testing.T) {
			place := seed(t, laketest.NewPlace(t, kind))
			writer, old := laketest.Stock(t, place), place.DataPath
			writer.Exec("INSERT INTO t (i) FROM range(200, 220)")
			if kind == laketest.KindPostgres {
				writer.Exec("BEGIN; INSERT INTO t (i) FROM range(220, 240)")
			}
			place.DataPath = place.Dir + "/moved/"
			must(relocate(t.Context(), t, place, RelocateOptions{DataPath: place.DataPath, Copy: true}))
			if kind == laketest.KindPostgres {
				wantError(t, writer.Try("COMMIT"), "altered it")
			}
			writer.Exec(`INSERT INTO t (i) FROM range(300, 320); DELETE FROM t WHERE i BETWEEN 200 AND 214;
				CREATE TABLE u AS FROM range(20);
				CREATE SCHEMA s; CREATE TABLE s.v AS FROM range(20)`)
			writer.Close()
			// A schema that such a writer makes lies in the data path that it knows.
			must(0, with(t, place, true, func(lake *ducklake.Lake) error {
				report := must(check.Run(t.Context(), lake, check.Options{}))
				found := report.Findings
				if len(found) != 1 || found[0].Code != "misplaced_file" || !strings.Contains(found[0].Path, "/s/v/") {
					t.Errorf("%+v", report.Findings)
				}
				return report.Repair(t.Context(), "", "")
			}))
			must(0, os.RemoveAll(old))
			stockExec(t, place, `CALL lake.set_option('delete_older_than', '0 seconds');
				CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)`)
			got := ask(t, place, "SELECT sum(i) FROM t WHERE i >= 200", "SELECT sum(range) FROM u", "SELECT sum(range) FROM s.v")
			if got != "7275\n190\n190\n" {
				t.Errorf("the sums are %q", got)
			}
			p := must(publish(t, place, PublishOptions{Destination: t.TempDir()}))
			if all := everythingIn(t, strings.TrimSuffix(p.Catalog, "/lake.ducklake")); strings.Contains(all, "moved") {
				t.Error("the published copy names the lake's data path")
			}
		})
	}
}

func TestARestoredCatalogAndItsOriginalSpareEachOthersFiles(t *testing.T) {
	t.Parallel()
	original := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	backup := laketest.Place{Catalog: must(backUp(t, original, original.Dir)).Destination}
	stockExec(t, original, "INSERT INTO t (i) FROM range(1000, 1020)")
	restored := elsewhere(t, laketest.KindSQLite, original)
	if m := must(move(t, backup, restored, false)); m.UnknownFiles != 1 || m.HoldID == nil {
		t.Errorf("%+v", m)
	}
	stockExec(t, restored, "INSERT INTO t (i) FROM range(2000, 2020)")
	stockExec(t, original, "INSERT INTO t (i) VALUES (1)")
	must(0, with(t, original, true, func(lake *ducklake.Lake) error {
		_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{Grace: new(time.Duration(0)), AllowRecent: true})
		return err
	}))
	stockExec(t, restored, "CHECKPOINT")
	const sum = "SELECT sum(i) FROM t WHERE i >= 1000"
	if got := ask(t, original, sum) + ask(t, restored, sum); got != "20190\n40190\n" {
		t.Errorf("the sums are %q", got)
	}
}

func TestARestoreInPlaceHoldsTheNewerFiles(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	backup := laketest.Place{Catalog: must(backUp(t, place, place.Dir+"/backup.ducklake")).Destination}
	stockExec(t, place, "INSERT INTO t (i) FROM range(1000, 1020)")
	newer := strings.TrimSpace(ask(t, place, "SELECT max(data_file) FROM ducklake_list_files('lake', 't')"))
	must(0, os.Remove(place.Catalog))
	if m := must(move(t, backup, place, false)); !m.OwnsData {
		t.Errorf("%+v", m)
	}
	stockExec(t, place, "INSERT INTO t (i) VALUES (1)")
	must(0, purge(t, place))
	laketest.Plain(t).Expect("SELECT sum(i) FROM "+laketest.Quote(newer), "20190")
}
