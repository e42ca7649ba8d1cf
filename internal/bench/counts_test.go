package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// checkpoint runs one in this process, and also returns its statements.
func checkpoint(t *testing.T, location string, options maintenance.Options) (*maintenance.Report, chan string) {
	t.Helper()
	statements := make(chan string, 100_000)
	lake, err := ducklake.Open(t.Context(), location, ducklake.Options{Writable: true, Trace: func(sql string) { statements <- sql }})
	must(t, err)
	report, err := maintenance.Checkpoint(t.Context(), lake, options)
	must(t, err)
	must(t, lake.Close())
	close(statements)
	return report, statements
}

func atOnce() maintenance.Options {
	return maintenance.Options{Grace: new(time.Duration(0)), AllowRecent: true}
}

func TestAnIdleCheckpointTakesAsManyRoundTripsForMoreTables(t *testing.T) {
	t.Parallel()
	trips := func(tables int) int64 {
		place := aged(t, laketest.KindPostgres, shape{tables: tables, commits: 2 * tables, versions: 2, inlined: true})
		checkpoint(t, place.Catalog, atOnce())
		location, count := countRoundTrips(t, place.Catalog)
		if report, _ := checkpoint(t, location, atOnce()); report.Flush.Snapshots+report.Compact.Snapshots > 0 {
			t.Fatalf("the lake was not idle: %+v", report)
		}
		return count.Load()
	}
	// The scanner now and then opens a connection more, or checks one from its pool.
	const slack = 8
	if few, many := trips(2), trips(2+2*slack); many > few+slack {
		t.Errorf("round trips grew from %d to %d", few, many)
	}
}

func TestABusyCheckpointTakesAtMostTwoStatementsForEachInlinedTable(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		const tables, inlinedTables = 18, 3 * 18 // enough to take the paths for many
		wide(tables).build(t, place)
		const contents = "SELECT count(*), sum(hash(t)) FROM (SELECT 0, rowid, * FROM t0 UNION ALL SELECT 17, rowid, * FROM t17) t"
		before, options := ask(t, place, contents), atOnce()
		options.KeepLast = 1
		report, statements := checkpoint(t, place.Catalog, options)
		single, inlined := 0, regexp.MustCompile(`ducklake_inlined_data_\d+_\d+`)
		for call := range statements {
			for statement := range strings.SplitSeq(call, ";\n") {
				named := slices.Compact(inlined.FindAllString(statement, -1))
				if len(named) == 1 && !strings.Contains(statement, "UNION ALL") {
					single++
				}
			}
		}
		each := 1 // empties it
		if place.Kind == laketest.KindSQLite {
			each++ // reads it, where the others read like tables together
		}
		if single > each*inlinedTables {
			t.Errorf("%d statements were on one of %d inlined tables", single, inlinedTables)
		}
		got := fmt.Sprint(report.Flush.FilesWritten, report.Compact.FilesWritten, " ", ask(t, place, contents))
		if want := fmt.Sprint(inlinedTables, tables, " ", before); got != want {
			t.Errorf("files flushed and merged, and contents = %s, want %s", got, want)
		}
	})
}

func TestExpiryAndCleanupTakeAsManyStatementsForMoreFiles(t *testing.T) {
	t.Parallel()
	statements := func(files int) int {
		options := atOnce()
		options.KeepLast, options.Skip = 1, []maintenance.Step{maintenance.Compact}
		report, statements := checkpoint(t, aged(t, laketest.KindSQLite, churn(files)).Catalog, options)
		if want := int64(files * 9 / 10); report.Cleanup.FilesDeleted < want {
			t.Fatalf("%d files were deleted, want at least %d", report.Cleanup.FilesDeleted, want)
		}
		return len(statements)
	}
	if few, many := statements(200), statements(4000); many != few {
		t.Errorf("statements went from %d to %d", few, many)
	}
}

func TestFlatTablesAreFlushedAndMergedWithoutDuckDBWritingAFile(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		wide(2).build(t, place)
		const contents = "SELECT count(*), sum(hash(rowid, t)) FROM t1 t"
		before, options := ask(t, place, contents), atOnce()
		options.KeepLast = 1
		report, statements := checkpoint(t, place.Catalog, options)
		for statement := range statements {
			if strings.Contains(statement, "FORMAT parquet") || strings.Contains(statement, "read_parquet") {
				t.Fatalf("DuckDB was asked to %.200s", statement)
			}
		}
		if got := fmt.Sprint(report.Flush.FilesWritten, report.Compact.FilesWritten, " ", ask(t, place, contents)); got != "6 2 "+before {
			t.Errorf("files flushed and merged, and contents = %s, want 6 2 %s", got, before)
		}
	})
}

func TestACheckpointOnS3GetsEachSmallFileOnce(t *testing.T) {
	const files = 60
	place := laketest.NewPlace(t, laketest.KindDuckDB).OnS3(t)
	stream(files-1).build(t, place)
	const contents = "SELECT count(*), sum(hash(rowid, t)) FROM t0 t"
	before := ask(t, place, contents)
	proxy := newStoreProxy(t, 0)
	t.Setenv("AWS_ENDPOINT_URL", proxy.url)

	report, _ := checkpoint(t, place.Catalog, atOnce())
	requests := proxy.take()
	// Beside the inputs: the marker, and reading the output back.
	const others = 10
	if requests["GET"] > files+others || requests["HEAD"] > 3 || requests["LIST"] != 1 || requests["POST"]+requests["DELETE"] > 3 {
		t.Errorf("requests = %v", requests)
	}
	got := fmt.Sprint(report.Compact.FilesReplaced, report.Cleanup.FilesDeleted, " ", ask(t, place, contents))
	if got != fmt.Sprint(files, files, " ", before) {
		t.Errorf("replaced, deleted and contents = %s, want %d files and %s", got, files, before)
	}
}
