package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
)

const merge = "CALL ducklake_merge_adjacent_files('lake')"

func BenchmarkCompactSmall(b *testing.B) {
	for _, files := range []int{30_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			ours, theirs := aged(b, laketest.KindSQLite, stream(files)), aged(b, laketest.KindSQLite, stream(files))
			report(b, lakectl(b, ours, "compact"), stock(b, theirs, merge))
			atMost(b, ours, theirs, liveFiles, 1) // lakectl does not rewrite a large file to add the last few
			sameRows(b, ours, theirs, 1)
		})
	}
}

// The columns of an order. Every row differs, so no file compresses by repeating another.
const (
	flatOrder = `i AS id, (hash(i, 1) % 1000000)::BIGINT AS customer, 'user-' || hash(i, 2) % 5000 AS seller,
		hash(i, 3) % 100000 / 100 AS amount, TIMESTAMP '2025-01-01' + to_seconds(i) AS created, (hash(i, 4) % 50)::INTEGER AS quantity,
		['new', 'paid', 'sent', 'returned'][1 + (hash(i, 5) % 4)::BIGINT] AS state, md5(i::VARCHAR)[:16] AS token`
	nestedOrder = flatOrder + `, {city: 'city-' || hash(i, 6) % 300, zip: (hash(i, 7) % 90000)::INTEGER} AS address,
		[(hash(i, k) % 1000)::INTEGER FOR k IN range((hash(i, 8) % 5)::BIGINT)] AS items`
)

// orders is a table in files of equal numbers of rows.
type orders struct {
	columns     string
	files, rows int
	// order is that of each file, and afterwards is run once they are written.
	order, afterwards string
}

func (o orders) build(b *testing.B) laketest.Place {
	place := laketest.NewPlace(b, laketest.KindDuckDB)
	db := laketest.Stock(b, place)
	defer db.Close()
	db.Exec("CREATE TABLE t0 AS SELECT " + o.columns + " FROM range(0) r(i)")
	const mostCommits = 64 // which are slow to make
	perCommit := (o.files + mostCommits - 1) / mostCommits
	for first := 0; first < o.files; first += perCommit {
		db.Exec("BEGIN")
		for i := first; i < min(first+perCommit, o.files); i++ {
			db.Exec(fmt.Sprintf("INSERT INTO t0 SELECT %s FROM range(%d, %d) r(i) %s", o.columns, i*o.rows, (i+1)*o.rows, o.order))
		}
		db.Exec("COMMIT")
	}
	if o.afterwards != "" {
		db.Exec(o.afterwards)
	}
	return place
}

func BenchmarkCompactOrders(b *testing.B) {
	const (
		files, rows = 64, 125_000
		sortOrder   = "ALTER TABLE t0 SET SORTED BY (customer)"
		rewrite     = "CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.05)"
	)
	for _, work := range []struct {
		name       string
		table      orders
		statements []string
	}{
		{"small", orders{nestedOrder, 3000, 200, "", ""}, []string{merge}},
		{"nested", orders{nestedOrder, files, rows, "", ""}, []string{merge}},
		{"deleted", orders{flatOrder, files, rows, "", "DELETE FROM t0 WHERE hash(rowid) % 10 = 0"}, []string{rewrite, merge}},
		{"unsorted", orders{flatOrder, files, rows, "", sortOrder}, []string{merge}},
		{"presorted", orders{flatOrder, files, rows, "ORDER BY customer", sortOrder}, []string{merge}},
	} {
		b.Run(work.name, func(b *testing.B) { compactTwins(b, work.table.build(b), 9, "customer = 4242", work.statements) })
	}
}

// lineitems is TPC-H in so many files of about 10 MB, which are links to one.
func lineitems(b *testing.B, files int, fill string, options ...string) laketest.Place {
	place := laketest.NewPlace(b, laketest.KindDuckDB)
	db := laketest.Stock(b, place, options...)
	defer db.Close()
	db.Load("tpch")
	db.Exec("CALL dbgen(sf = 0.05, catalog = 'memory')")
	dir := filepath.Join(place.DataPath, "main", "t0")
	must(b, os.MkdirAll(dir, 0o700))
	db.Exec(strings.ReplaceAll(fill, "@", laketest.Quote(filepath.Join(dir, "lineitem.parquet"))))
	stream(files - 1).copyCommits(db)
	copyFiles(b, db, place)
	return place
}

const (
	createLineitem = "CREATE TABLE t0 AS FROM memory.lineitem"
	lineitemPoint  = "l_partkey = 4242"
)

func BenchmarkCompactLarge(b *testing.B) {
	compactTwins(b, lineitems(b, 200, createLineitem), 1, lineitemPoint, []string{merge}, "--memory-limit", "1GB")
}

// BenchmarkCompactKinds has tables whose values are not simply copied. The last has an option that leaves the writing to DuckDB.
func BenchmarkCompactKinds(b *testing.B) {
	for _, kind := range []struct {
		name, fill, afterwards string
		options                []string
	}{
		{name: "encrypted", fill: createLineitem, options: []string{"ENCRYPTED"}},
		{name: "mapped", fill: createLineitem + " LIMIT 0; COPY memory.lineitem TO @; CALL ducklake_add_data_files('lake', 't0', @)"},
		{
			name: "promoted",
			fill: "CREATE TABLE t0 AS SELECT * REPLACE (l_partkey::INTEGER AS l_partkey) FROM memory.lineitem",
			// Files take on newer columns once the older ones have expired.
			afterwards: "ALTER TABLE t0 ALTER l_partkey TYPE BIGINT; COMMENT ON TABLE t0 IS 'x';" +
				"CALL ducklake_expire_snapshots('lake', older_than => now())",
		},
		{name: "by-duckdb", fill: createLineitem, afterwards: "CALL lake.set_option('parquet_row_group_size', 122880)"},
	} {
		b.Run(kind.name, func(b *testing.B) {
			place := lineitems(b, 40, kind.fill, kind.options...)
			if kind.afterwards != "" {
				tell(b, place, kind.afterwards)
			}
			compactTwins(b, place, 1, lineitemPoint, []string{merge}, "--memory-limit", "1GB")
		})
	}
}

// BenchmarkMemoryLimit fails if sorting takes the process past its limit.
func BenchmarkMemoryLimit(b *testing.B) {
	const limitMB = 512
	thousand := make([]string, 1000)
	for i := range thousand {
		thousand[i] = fmt.Sprintf("(hash(i, %d) %% 1000000)::BIGINT AS c%[1]d", i)
	}
	for name, build := range map[string]func(b *testing.B) laketest.Place{
		"wide": orders{strings.Join(thousand, ", "), 6, 20_000, "", "ALTER TABLE t0 SET SORTED BY (c5)"}.build,
		"long": func(b *testing.B) laketest.Place {
			place := lineitems(b, 170, createLineitem)
			tell(b, place, "ALTER TABLE t0 SET SORTED BY (l_shipdate)")
			return place
		},
	} {
		b.Run(name, func(b *testing.B) {
			place := build(b)
			before := ask(b, place, rowsAndIDs)
			spent := lakectl(b, place, "compact", "--memory-limit", fmt.Sprint(limitMB, "MB"))
			reportCosts(b, spent.PeakMB/limitMB, map[string]cost{"lakectl": spent})
			if after := ask(b, place, rowsAndIDs); after != before || spent.PeakMB > limitMB {
				b.Fatalf("it took %.0f MB, and the rows %s became %s", spent.PeakMB, before, after)
			}
		})
	}
}

const rowsAlone, rowsAndIDs = "SELECT count(*), sum(hash(t)) FROM t0 t", "SELECT count(*), sum(hash(rowid, t)) FROM t0 t"

// compactTwins has each compact so many copies of a lake, and reports the medians.
// It checks the last pair's rows, and reports their sizes and how fast a plain DuckDB reads them.
func compactTwins(b *testing.B, place laketest.Place, runs int, point string, statements []string, flags ...string) {
	// The driver would otherwise prepare a statement in one transaction, and run it in another.
	var transactions []string
	for _, statement := range statements {
		transactions = append(transactions, "BEGIN", statement, "COMMIT")
	}
	var ours, theirs laketest.Place
	var ourCosts, theirCosts []cost
	for range runs {
		ours, theirs = twinOf(b, place), twinOf(b, place)
		ourCosts = append(ourCosts, lakectl(b, ours, append([]string{"compact"}, flags...)...))
		theirCosts = append(theirCosts, stock(b, theirs, transactions...))
	}
	report(b, median(ourCosts), median(theirCosts))
	atMost(b, ours, theirs, liveFiles, 1)
	// The extension's sorted merge changes row ids.
	if ask(b, ours, rowsAndIDs) != ask(b, place, rowsAndIDs) || ask(b, ours, rowsAlone) != ask(b, theirs, rowsAlone) {
		b.Fatal("the rows have changed")
	}
	for name, result := range map[string]laketest.Place{"lakectl": ours, "extension": theirs} {
		size, err := strconv.ParseFloat(ask(b, result, "SELECT sum(file_size_bytes) FROM "+liveFiles), 64)
		must(b, err)
		b.ReportMetric(size/1e6, name+"-file-MB")
		b.ReportMetric(timeQuery(b, result, "SELECT max(COLUMNS(*)) FROM (SELECT hash(COLUMNS(*)) FROM t0)").Seconds(), name+"-scan-s")
		b.ReportMetric(timeQuery(b, result, "FROM t0 WHERE "+point).Seconds()*1000, name+"-point-ms")
	}
}

// timeQuery returns the best of three.
func timeQuery(b *testing.B, place laketest.Place, query string) time.Duration {
	db := laketest.Stock(b, place)
	defer db.Close()
	db.Exec("SET enable_external_file_cache = false")
	best := time.Hour
	for range 3 {
		start := time.Now()
		db.Exec(query)
		best = min(best, time.Since(start))
	}
	return best
}

// twinOf copies a lake with a DuckDB catalog. Its files are links.
func twinOf(b *testing.B, place laketest.Place) laketest.Place {
	twin := laketest.NewPlace(b, laketest.KindDuckDB)
	catalog, err := os.ReadFile(place.Catalog)
	must(b, err)
	must(b, os.WriteFile(twin.Catalog, catalog, 0o600))
	must(b, fs.WalkDir(os.DirFS(place.DataPath), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(twin.DataPath, path), 0o700)
		}
		return os.Link(filepath.Join(place.DataPath, path), filepath.Join(twin.DataPath, path))
	}))
	db := laketest.Catalog(b, twin)
	defer db.Close()
	db.Exec("UPDATE ducklake_metadata SET value = " + laketest.Quote(twin.DataPath) + " WHERE key = 'data_path'")
	return twin
}
