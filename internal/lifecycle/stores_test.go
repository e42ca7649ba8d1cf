package lifecycle

import (
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestRelocateAcrossStores(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	want := history(t, place)
	for _, store := range []string{laketest.GCS(t), laketest.Azure(t)} {
		must(relocate(t.Context(), t, place, RelocateOptions{DataPath: store + "data", Copy: true}))
		place.DataPath = store + "data/"
		sameHistory(t, history(t, place), want)
	}
}

func TestCatalogsInOtherStores(t *testing.T) {
	t.Parallel()
	from := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	to := from
	backup := laketest.Place{Kind: laketest.KindDuckDB, Catalog: must(backUp(t, from, laketest.GCS(t))).Destination}
	to.Catalog = laketest.Azure(t) + "lake.ducklake"
	must(move(t, backup, to, false))
	must(0, with(t, to, true, func(lake *ducklake.Lake) error {
		text := must(Connect(t.Context(), lake, ConnectOptions{Client: "duckdb"}))
		if !strings.Contains(text, "getenv('AZURE_STORAGE_CONNECTION_STRING')") {
			t.Errorf("connect gives:\n%s", text)
		}
		return execute(t, lake, "INSERT INTO t (i) VALUES (-1)")
	}))
	laketest.Stock(t, to, "READ_ONLY").Expect("SELECT min(i), sum(i) FROM t", "-1|3205")
}
