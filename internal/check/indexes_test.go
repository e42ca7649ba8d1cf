package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// crowdedCatalog has one real table, among the statistics of many others.
func crowdedCatalog(t testing.TB, rows int) (laketest.Place, *laketest.DuckDB) {
	place := laketest.NewPlace(t, laketest.KindPostgres)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS FROM range(100) r(i)")
	laketest.PostgresExec(t, place.Catalog, fmt.Sprintf(`INSERT INTO ducklake_file_column_stats
		SELECT 1000 + n / 10, 1000 + n / 10 %% 200, n %% 10, 100, 10, 0, '1', '9' FROM generate_series(1, %d) n; ANALYZE`, rows))
	return place, stock
}

func advisedIndex(t testing.TB, place laketest.Place) string {
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	status, err := ReadStatus(t.Context(), lake)
	if err != nil {
		t.Fatal(err)
	}
	for _, advice := range status.Advice {
		if strings.HasPrefix(advice.Command, "CREATE INDEX") {
			return advice.Command
		}
	}
	return ""
}

func TestAnIndexIsAdvisedUntilItExists(t *testing.T) {
	t.Parallel()
	place, _ := crowdedCatalog(t, 110_000)
	index := advisedIndex(t, place)
	if index == "" {
		t.Fatal("no index was advised")
	}
	laketest.PostgresExec(t, place.Catalog, index)
	if again := advisedIndex(t, place); again != "" {
		t.Errorf("still advised: %s", again)
	}
}

func BenchmarkAdvisedIndex(b *testing.B) {
	place, stock := crowdedCatalog(b, 1_000_000)
	query := func(b *testing.B) {
		for b.Loop() {
			stock.Exec("SELECT sum(i) FROM t WHERE i < 50")
		}
	}
	b.Run("without", query)
	laketest.PostgresExec(b, place.Catalog, advisedIndex(b, place))
	b.Run("with", query)
}
