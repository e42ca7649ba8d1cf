package session

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestACatalogFileIsWholeAfterCloseAtExit(t *testing.T) {
	for name, statement := range map[string]string{
		"alone":                "SELECT 1",
		"beside a transaction": "BEGIN; FROM __ducklake_metadata_lake.ducklake_snapshot",
		"beside a database":    "ATTACH '%s.other' AS other; CREATE TABLE other.t AS SELECT 1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			laketest.Stock(t, place).Close()
			location, err := catalog.ParseLocation(place.Catalog, "")
			must(t, err)
			s, err := Open(t.Context(), Config{Location: location, Writable: true})
			must(t, err)
			defer s.Close()
			must(t, s.Conn().Exec(t.Context(), "UPDATE __ducklake_metadata_lake.ducklake_snapshot_changes SET author = 'kept'"))
			must(t, s.Conn().Exec(t.Context(), strings.ReplaceAll(statement, "%s", place.Catalog)))
			must(t, s.CloseAtExit())

			if logs, _ := filepath.Glob(place.Catalog + "*.wal"); len(logs) > 0 {
				t.Errorf("%s were left", logs)
			}
			file, err := os.ReadFile(place.Catalog)
			must(t, err)
			copied := laketest.NewPlace(t, laketest.KindDuckDB)
			must(t, os.WriteFile(copied.Catalog, file, 0o600))
			if got := laketest.Catalog(t, copied).Text("SELECT author FROM ducklake_snapshot_changes"); got != "kept" {
				t.Errorf("a copy of the file has the author %q", got)
			}
		})
	}
}
