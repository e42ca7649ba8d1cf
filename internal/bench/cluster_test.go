package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

// BenchmarkCluster shows what clustering buys a filter on one month of TPC-H's lineitem, which has seven years.
func BenchmarkCluster(b *testing.B) {
	const files = 48
	place := laketest.NewPlace(b, laketest.KindDuckDB)
	db := laketest.Stock(b, place)
	db.Load("tpch")
	db.Exec("CALL dbgen(sf = 1, catalog = 'memory')")
	db.Exec(fmt.Sprintf(`CREATE TABLE t0 AS FROM memory.lineitem LIMIT 0;
		CREATE TABLE memory.shuffled AS SELECT *, h %% %d AS file FROM (SELECT *, hash(l_orderkey, l_linenumber) AS h FROM memory.lineitem)
		ORDER BY file, h`, files))
	for file := range files {
		db.Exec(fmt.Sprint("INSERT INTO t0 SELECT * EXCLUDE (h, file) FROM memory.shuffled WHERE file = ", file))
	}
	db.Exec("ALTER TABLE t0 SET SORTED BY (l_shipdate)")
	db.Close()

	before := filterOneMonth(b, place, "before")
	spent := lakectl(b, place, "compact", "--cluster", "--target-size", "6MB", "--memory-limit", "1GB")
	if after := filterOneMonth(b, place, "after"); after != before {
		b.Fatalf("the rows were %s, and are %s", before, after)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spent.Wall.Seconds(), "cluster-s")
	b.ReportMetric(spent.CPU.Seconds(), "cluster-cpu-s")
	b.ReportMetric(spent.PeakMB, "cluster-MB")
}

var filesRead = regexp.MustCompile(`Total Files Read\D+(\d+)`)

// filterOneMonth reports what a plain DuckDB takes for the query. It returns its answer, and a digest of all rows with their ids.
func filterOneMonth(b *testing.B, place laketest.Place, when string) string {
	const query = `SELECT count(*), sum(l_extendedprice * (1 - l_discount)) FROM t0
		WHERE l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'`
	db := laketest.Stock(b, place)
	defer db.Close()
	db.Exec("SET enable_external_file_cache = false")
	metric := func(figure, unit string) {
		n, err := strconv.ParseFloat(figure, 64)
		must(b, err)
		b.ReportMetric(n, when+"-"+unit)
	}
	profile := filepath.Join(b.TempDir(), "profile.json")
	db.Exec("SET enable_profiling = 'json'; SET profiling_output = " + laketest.Quote(profile))
	db.Text(query)
	plan, err := os.ReadFile(profile)
	must(b, err)
	db.Exec("RESET enable_profiling")
	read := filesRead.FindStringSubmatch(string(plan))
	if read == nil {
		b.Fatal("the plan does not say how many files were read")
	}
	metric(read[1], "files-read")
	metric(db.Text("SELECT count(*) FROM "+meta+"ducklake_data_file"), "files")
	metric(db.Text("SELECT sum(file_size_bytes) / 1e6 FROM "+meta+"ducklake_data_file"), "stored-MB")
	var answer string
	times := make([]time.Duration, 7)
	for i := range times {
		start := time.Now()
		answer = db.Text(query)
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	b.ReportMetric(1000*times[len(times)/2].Seconds(), when+"-ms")
	return answer + " " + db.Text("SELECT count(*), sum(hash(rowid, t)) FROM t0 t")
}
