package bench

import (
	"fmt"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

// BenchmarkErase takes one person out of a table of 10,000 files. Beside it is a plain DELETE, which leaves the values stored.
// Each file has a range of ids of its own, while the addresses lie anywhere, so that bounds rule out no file for them.
func BenchmarkErase(b *testing.B) {
	const files, rowsPerFile, person = 10_000, 100, 123_456
	build := func(b *testing.B) laketest.Place {
		place := laketest.NewPlace(b, laketest.KindDuckDB)
		db := laketest.Stock(b, place)
		defer db.Close()
		db.Exec("CREATE TABLE t0 (id BIGINT, email VARCHAR, total DOUBLE, shard INTEGER); ALTER TABLE t0 SET PARTITIONED BY (shard)")
		const filesPerInsert = 100
		for first := 0; first < files*rowsPerFile; first += filesPerInsert * rowsPerFile {
			db.Exec(fmt.Sprintf("INSERT INTO t0 SELECT i, md5(i::VARCHAR) || '@example.com', i / 7, i // %d FROM range(%d, %d) r(i)",
				rowsPerFile, first, first+filesPerInsert*rowsPerFile))
		}
		return place
	}
	for name, condition := range map[string]string{
		"by_id":    fmt.Sprint("id = ", person),
		"by_email": fmt.Sprintf("email = md5('%d') || '@example.com'", person),
	} {
		b.Run(name, func(b *testing.B) {
			ours, theirs := build(b), build(b)
			report(b,
				lakectl(b, ours, "erase", "t0", "--where", condition, "--allow-recent", "-q"),
				stock(b, theirs, "DELETE FROM lake.t0 WHERE "+condition))
			const rows = "SELECT count(*), sum(hash(id, email, total)) FROM t0"
			if got, want := ask(b, ours, rows), ask(b, theirs, rows); got != want {
				b.Fatalf("lakectl leaves %s, and the extension %s", got, want)
			}
			if past := ask(b, ours, "SELECT count(email) FROM t0 AT (VERSION => 52)"); past != fmt.Sprint(files*rowsPerFile/2-1) {
				b.Fatalf("the table had %s rows when it was half filled", past)
			}
		})
	}
}

// BenchmarkOldRows deletes the rows of 100,000 files that are all past their retention.
func BenchmarkOldRows(b *testing.B) {
	ours, theirs := aged(b, laketest.KindDuckDB, stream(100_000)), aged(b, laketest.KindDuckDB, stream(100_000))
	lakectl(b, ours, "retention", "set", "t0", "--rows", "c3:30d", "-q")
	report(b,
		lakectl(b, ours, "checkpoint", "--skip", "flush,expire,compact,cleanup", "-q"),
		stock(b, theirs, "DELETE FROM lake.t0 WHERE c3 < now()::TIMESTAMP - INTERVAL 30 DAY"))
	for _, place := range []laketest.Place{ours, theirs} {
		if left := ask(b, place, "SELECT count(c0) FROM t0"); left != "0" {
			b.Fatalf("%s rows are left", left)
		}
	}
}
