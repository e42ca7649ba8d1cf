package lifecycle

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func upgrade(t *testing.T, place laketest.Place) (*Upgrade, error) {
	u, err := PlanUpgrade(t.Context(), place.Catalog, ducklake.Options{})
	if err == nil {
		err = u.Apply(t.Context())
	}
	return u, err
}

func oldCatalog(t *testing.T, name string) (laketest.Place, []byte) {
	packed := must(os.ReadFile(laketest.Shared(t, "old-catalogs/"+name+".db.gz")))
	content := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	must(0, os.WriteFile(place.Catalog, content, 0o644))
	place.DataPath = ""
	return place, content
}

func TestUpgradeOldCatalogs(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{"v01_partitioned": "0.1", "v02": "0.3-dev1", "v03_types": "0.3", "v04": "0.4"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place, original := oldCatalog(t, name)
			u := must(upgrade(t, place))
			if u.From != format || !bytes.Equal(must(os.ReadFile(u.Backup)), original) {
				t.Errorf("%+v, or its backup differs", u)
			}
			if again := must(upgrade(t, place)); again.From != "1.0" || again.Backup != "" {
				t.Errorf("a second run: %+v", again)
			}
			stock := laketest.Stock(t, place)
			want := stock.Text("SELECT schema, name, column_names, column_types FROM (SHOW ALL TABLES)")
			stock.Close()
			moved := elsewhere(t, laketest.KindSQLite, place)
			if must(move(t, place, moved, true, nil)).OwnsData {
				t.Error("the move marked a relative data path below the working directory")
			}
			laketest.Stock(t, moved).Expect("SELECT schema, name, column_names, column_types FROM (SHOW ALL TABLES)", want)
			if want == "" {
				t.Error("the lake has no tables")
			}
		})
	}
}

func TestFailedUpgradeLeavesTheFileAlone(t *testing.T) {
	t.Parallel()
	place, original := oldCatalog(t, "v04-dev1_types")
	_, err := upgrade(t, place)
	wantError(t, err, "it is as it was")
	if left := must(filepath.Glob(place.Dir + "/*")); len(left) != 1 || !bytes.Equal(must(os.ReadFile(place.Catalog)), original) {
		t.Errorf("the catalog has changed, or the folder holds %v", left)
	}
}

func TestUpgradeOnPostgres(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	want := history(t, place)
	setFormat := func(format string) {
		laketest.PostgresExec(t, place.Catalog, "UPDATE ducklake_metadata SET value = '"+format+"' WHERE key = 'version'")
	}
	setFormat("2.0")
	_, err := upgrade(t, place)
	wantError(t, err, "newer")

	// The first step from this format fails, on tables that are in truth of the latest.
	setFormat("0.2")
	_, err = upgrade(t, place)
	wantError(t, err, "it is as it was")
	wantError(t, with(t, place, false, nil), "older format 0.2")

	setFormat("0.4")
	u := must(PlanUpgrade(t.Context(), place.Catalog, ducklake.Options{}))
	u.Backup += "_again"
	must(0, u.Apply(t.Context()))
	sameHistory(t, history(t, place), want)
	place.MetadataSchema = u.Backup
	wantError(t, with(t, place, false, nil), "older format 0.4")
	laketest.Stock(t, place, "AUTOMATIC_MIGRATION true").Close()
	sameHistory(t, history(t, place), want)
}
