package ducklake_test

import (
	"fmt"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestUnknownVersionsAndColumnsStopTheWork(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		change := func(sql string) {
			db := laketest.Catalog(t, place)
			defer db.Close()
			db.Exec(sql)
		}
		refused := func(writable bool, want string) {
			t.Helper()
			_, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{Writable: writable})
			wantError(t, err, want)
		}
		version := func(text string) { change("UPDATE ducklake_metadata SET value = '" + text + "' WHERE key = 'version'") }

		change("ALTER TABLE ducklake_data_file ADD COLUMN branch_id BIGINT")
		refused(true, "ducklake_data_file has a column branch_id, which format 1.0 does not have")
		change("ALTER TABLE ducklake_data_file DROP COLUMN branch_id")
		version("1.1")
		refused(false, "ducklake_data_file lacks the column row_group_count")
		version("1.1-dev1")
		refused(false, `format "1.1-dev1", a draft`)
		version("2.0-dev1")
		refused(false, "newer than the 1.0 and 1.1")
	})
}

func TestNestedSchemasGoByTheirPaths(t *testing.T) {
	t.Parallel()
	py := laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), "1.1")
	py.Run(`
		for path in [("a",), ("a", "b"), ("a.b",), ("b",), ("lake",), ("lake", "b")]:
			lake.create_namespace(path)
			create((*path, "t"), **{"in_" + "_".join(path): "null"})`)
	lake, err := ducklake.Open(t.Context(), py.Place.Catalog, ducklake.Options{Writable: true})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	tables, err := lake.Tables(t.Context(), nil)
	if got := fmt.Sprint(tables); got != `[a.t a.b.t "a.b".t b.t lake.t lake.b.t]` || err != nil {
		t.Errorf("the tables are %s, %v", got, err)
	}
	for name, want := range map[string]string{
		"A.B.T": "in_a_b", `"a.b".t`: "in_a.b", "b.t": "in_b", "lake.a.b.t": "in_a_b", "lake.b.t": "in_lake_b", "lake.t": "in_lake",
	} {
		d, err := lake.Describe(t.Context(), name, nil)
		if err != nil || d.Columns[0].Name != want || d.Columns[0].Type != "NULL" {
			t.Errorf("%s is %+v, %v", name, d, err)
		}
	}
	_, err = lake.Describe(t.Context(), "t", nil)
	wantError(t, err, "several schemas")

	setOption(t, lake, ducklake.Scope{Schema: "a"}, "parquet_compression", "zstd")
	setOption(t, lake, ducklake.Scope{Schema: `"a.b"`}, "parquet_compression", "gzip")
	for table, want := range map[string]string{"a.t": "zstd", "a.b.t": "snappy", `"a.b".t`: "gzip"} {
		settings, err := lake.Settings(t.Context(), ducklake.Scope{Table: table}, "parquet_compression")
		if err != nil || settings[0].Value != want {
			t.Errorf("%s has %+v, %v", table, settings, err)
		}
	}
}

func setOption(t *testing.T, lake *ducklake.Lake, scope ducklake.Scope, key, value string) {
	t.Helper()
	plan, err := lake.PlanSetting(t.Context(), scope, key, &value)
	if err == nil {
		_, err = plan.Apply(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestSkippedColumnsAreGivenByNameAndStoredByID(t *testing.T) {
	t.Parallel()
	const key = "skip_stats_columns"
	place := laketest.NewPlace(t, laketest.KindSQLite)
	lake := madeByStock(t, place, `CREATE TABLE t (id INT, "x,y" INT, s STRUCT(a INT), day DATE, v VARIANT);
		ALTER TABLE t SET PARTITIONED BY (day)`)
	table := ducklake.Scope{Table: "t"}
	for value, want := range map[string]string{"idd": "no column", "day": "cannot be skipped", "id,v": "cannot be skipped"} {
		_, err := lake.PlanSetting(t.Context(), table, key, &value)
		wantError(t, err, want)
	}
	_, err := lake.PlanSetting(t.Context(), ducklake.Scope{}, key, new("id"))
	wantError(t, err, "the columns of one table")

	setOption(t, lake, table, key, `S, "x,y",s`)
	execute(t, lake, "ALTER TABLE t RENAME s TO renamed")
	settings, err := lake.Settings(t.Context(), table, key)
	if err != nil || settings[0].Value != `renamed,"x,y"` {
		t.Errorf("the option is %+v, %v", settings, err)
	}
	judge(t, lake, place).Expect("SELECT value FROM __ducklake_metadata_lake.ducklake_metadata WHERE key = '"+key+"'", "3,2")
}
