package datafile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
)

func TestDefaultsAndValuesInFolderNamesAreWrittenAsTheyRead(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place, "DATA_INLINING_ROW_LIMIT 0")
	stock.Exec("CREATE TABLE t (id BIGINT, city VARCHAR, day DATE)")
	for _, folder := range []string{"city=S%C3%A3o%20Paulo/day=2025-01-02", "city=__HIVE_DEFAULT_PARTITION__/day=1969-12-31"} {
		file := filepath.Join(place.Dir, folder, "0.parquet")
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		stock.Exec("COPY (FROM range(30) r(id)) TO " + engine.Literal(file))
		stock.Exec("CALL ducklake_add_data_files('lake', 't', " + engine.Literal(file) + ", hive_partitioning => true)")
	}
	stock.Exec("INSERT INTO t VALUES (1, 'stored', '2000-01-01')")
	for i, kind := range flatTypes[1:] {
		stock.Exec(fmt.Sprintf("ALTER TABLE t ADD c%d %s DEFAULT %s", i, kind[0], engine.Literal(kind[len(kind)-1])))
	}
	stock.Exec("INSERT INTO t (id, c0, c10) VALUES (2, NULL, 'own')")
	want := stock.Text(contents)
	stock.Close()

	tb := openTable(t, place)
	var err error
	tb.source, err = tb.WithConstants(t.Context(), tb.target, tb.source)
	must(t, err)
	merged, err := tb.merge(t, true)
	must(t, err)
	tb.replaceAll(t, merged)
	if got := laketest.Stock(t, place).Text(contents); got != want {
		t.Errorf("contents = %s, want %s", got, want)
	}
}

func TestAMappingOfNamesThatDifferOnlyInCaseIsLeftToDuckDB(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	file := engine.Literal(filepath.Join(place.Dir, "0.parquet"))
	stock.Exec("CREATE TABLE t (a INT, b INT); COPY (SELECT 1 AS a, 2 AS b) TO " + file)
	stock.Exec("CALL ducklake_add_data_files('lake', 't', " + file + ")")
	stock.Close()
	tb := openTable(t, place)
	mapping := tb.source.Files[0].MappingID.V
	tb.source.Mappings[mapping] = catalog.NameMapping{{ID: 0, Source: "a", ColumnID: 1}, {ID: 1, Source: "A", ColumnID: 2}}
	if merged, err := tb.merge(t, true); !errors.Is(err, errUnsupported) {
		t.Errorf("wrote %q, with the error %v", merged.Path, err)
	}
}
