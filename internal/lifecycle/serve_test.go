package lifecycle

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func serve(t testing.TB, file laketest.Place) (*Server, laketest.Place) {
	server := must(Serve(t.Context(), file.Catalog, ServeOptions{Listen: "127.0.0.1:0", Token: laketest.QuackToken}))
	file.Kind, file.Catalog = laketest.KindQuack, server.Location
	return server, file
}

func TestServedCatalog(t *testing.T) {
	t.Parallel()
	file := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	want := history(t, file)
	server, place := serve(t, file)
	sameHistory(t, history(t, place), want)
	second := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	_, err := Serve(t.Context(), second.Catalog, ServeOptions{Listen: strings.TrimPrefix(server.Location, "quack:")})
	wantError(t, err, "address already in use")
	backup := must(backUp(t, place, place.Dir+"/backups/"))
	sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: backup.Destination}), want)

	var writers sync.WaitGroup
	for w := range 2 {
		writer := laketest.Stock(t, place)
		writers.Go(func() {
			defer writer.Close()
			for i := range 10 {
				writer.Exec(fmt.Sprintf("INSERT INTO t (i) VALUES (%d)", 1000+10*w+i))
			}
		})
	}
	must(0, purge(t, place))
	writers.Wait()
	must(0, purge(t, place))

	client := laketest.Stock(t, place)
	_, err = client.TryRows("FROM quack_query_by_name('__ducklake_metadata_lake', 'FROM glob(''" + place.Dir + "/*'')')")
	wantError(t, err, "disabled by configuration")
	client.Close()
	must(0, server.Close())
	if logs := must(filepath.Glob(file.Catalog + ".wal")); len(logs) > 0 {
		t.Errorf("the server left %v", logs)
	}
	stock := laketest.Stock(t, file)
	stock.Expect("SELECT sum(i), count(DISTINCT rowid), count(i) FROM t", "23396|86|86")
	stock.Expect("SELECT count(*) FROM ducklake_list_files('lake', 't')", "1")
}

func TestMoveAwayFromQuack(t *testing.T) {
	t.Parallel()
	from := seed(t, laketest.NewPlace(t, laketest.KindQuack))
	want, to := history(t, from), elsewhere(t, laketest.KindSQLite, from)
	must(move(t, from, to, true))
	sameHistory(t, history(t, to), want)
	wantError(t, purge(t, from), "superseded")
}

func TestAServerWithoutTheExtensionIsOnlyRead(t *testing.T) {
	t.Parallel()
	place := laketest.Place{Kind: laketest.KindQuack, Catalog: laketest.Quack(t), DataPath: t.TempDir()}
	stockExec(t, place, "CREATE TABLE t (i INT)")
	wantError(t, purge(t, place), "has not loaded the ducklake extension")
	must(0, with(t, place, false, func(*ducklake.Lake) error { return nil }))
}

// BenchmarkCommits has plain DuckDB clients insert one row a commit. A commit that gives up is counted, not repeated.
func BenchmarkCommits(b *testing.B) {
	for _, kind := range []string{laketest.KindPostgres, laketest.KindQuack} {
		for _, clients := range []int{1, 20} {
			b.Run(fmt.Sprintf("%s/writers=%d", kind, clients), func(b *testing.B) {
				place := laketest.NewPlace(b, strings.Replace(kind, laketest.KindQuack, laketest.KindDuckDB, 1))
				setup := laketest.Stock(b, place)
				setup.Exec("CREATE TABLE t (i INT); INSERT INTO t VALUES (0)")
				setup.Close()
				if kind == laketest.KindQuack {
					var server *Server
					server, place = serve(b, place)
					b.Cleanup(func() { must(0, server.Close()) })
				}
				measureCommits(b, place, clients)
			})
		}
	}
}

func measureCommits(b *testing.B, place laketest.Place, clients int) {
	var writers sync.WaitGroup
	var mu sync.Mutex
	work, failed := make(chan struct{}), 0
	for range clients {
		writer := laketest.Stock(b, place)
		writers.Go(func() {
			for range work {
				if writer.Try("INSERT INTO t VALUES (1)") != nil {
					mu.Lock()
					failed++
					mu.Unlock()
				}
			}
		})
	}
	b.ResetTimer()
	for range b.N {
		work <- struct{}{}
	}
	close(work)
	writers.Wait()
	b.ReportMetric(float64(b.N-failed)/b.Elapsed().Seconds(), "commits/s")
	b.ReportMetric(float64(failed), "failed")
}

func TestAServedCatalogIsCheckedAndRepaired(t *testing.T) {
	file := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	stockExec(t, file, `INSERT INTO __ducklake_metadata_lake.ducklake_inlined_delete_1 VALUES (0, 3, 5);
		UPDATE __ducklake_metadata_lake.ducklake_table_column_stats SET max_value = '79' WHERE column_id = 1`)
	server, place := serve(t, file)
	defer func() { must(0, server.Close()) }()
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		report := must(check.Run(t.Context(), lake, check.Options{Deep: true}))
		if found := report.Findings; len(found) != 2 || found[0].Code != "overlapping_deletes" || found[1].Code != "narrow_statistics" {
			t.Errorf("the findings are %+v", found)
		}
		must(0, report.Repair(t.Context(), "", ""))
		if again := must(check.Run(t.Context(), lake, check.Options{Deep: true})); len(again.Findings) > 0 {
			t.Errorf("the repair left %+v", again.Findings)
		}
		return nil
	}))
}
