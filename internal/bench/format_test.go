package bench

import (
	"flag"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

var shrink = flag.Int("shrink", 1, "divide the size of the lakes on which the formats are compared by this")

// BenchmarkFormats runs a command on a lake of format 1.1 and on its twin of format 1.0. The ratio is the first's time over the second's.
func BenchmarkFormats(b *testing.B) {
	for _, work := range []struct {
		shape   shape
		command []string
	}{
		{wide(wideTables / *shrink), []string{"checkpoint", "--retain", "7d", "--allow-recent", "--grace", "0s"}},
		{stream(30_000 / *shrink), []string{"compact"}},
		{churn(100_000 / *shrink), []string{"expire", "--retain", "7d"}},
	} {
		for _, kind := range laketest.PyKinds {
			b.Run(work.command[0]+"/"+kind, func(b *testing.B) { compareFormats(b, kind, work.shape, work.command) })
		}
	}
}

// compareFormats takes the medians of new pairs, since a tenth is within the noise of one. The formats take turns at going first.
func compareFormats(b *testing.B, kind string, s shape, command []string) {
	var spent [2][]cost
	for pair := range 3 {
		places := [2]laketest.Place{aged(b, kind, s), aged(b, kind, s)}
		older, newer := places[0], places[1]
		giveFormat11(b, newer)
		if kind == laketest.KindPostgres { // where the new columns have left a dead copy of each row
			for _, place := range places {
				laketest.PostgresExec(b, place.Catalog, "VACUUM FULL ANALYZE")
			}
		}
		for _, i := range []int{pair % 2, 1 - pair%2} {
			spent[i] = append(spent[i], lakectl(b, places[i], command...))
		}
		laketest.ToFormat10(b, newer)
		// The cutoff moves on between the two runs, perhaps past a snapshot.
		for _, rows := range []string{"~snapshot", liveFiles} {
			atMost(b, newer, older, rows, 2)
			atMost(b, older, newer, rows, 2)
		}
		sameRows(b, newer, older, s.tables)
	}
	older, newer := median(spent[0]), median(spent[1])
	reportCosts(b, newer.Wall.Seconds()/older.Wall.Seconds(), map[string]cost{"1.0": older, "1.1": newer})
}

// giveFormat11 also fills the new columns, as they are in a lake that DuckDB 2.0 has written.
func giveFormat11(b *testing.B, place laketest.Place) {
	laketest.ToFormat11(b, place)
	const fill = `
		UPDATE ducklake_data_file SET row_group_count = 1;
		UPDATE ducklake_delete_file SET row_group_count = 1;
		UPDATE ducklake_file_column_stats SET min_is_exact = true, max_is_exact = true;
		UPDATE ducklake_table_column_stats SET min_is_exact = true, max_is_exact = true`
	db := laketest.Catalog(b, place)
	defer db.Close()
	db.Exec(fill)
}
