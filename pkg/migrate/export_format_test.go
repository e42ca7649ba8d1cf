package migrate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestExportOfWhatFormat11Adds(t *testing.T) {
	t.Parallel()
	py := laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), "1.1")
	py.Run(`
		lake.set_option("write_deletion_vectors", True); lake.set_option("data_inlining_row_limit", 0)
		for schema in ["a", "a.b", "b", ("a.b",)]:
			lake.create_namespace(schema)
		for name in [("a.b", "t"), ("b", "t")]:
			create(name, id="int64"); append(name, id=[len(name[0])])
		create("a.b.t", id="int64", ts="timestamp").set_partitioning(by.epoch_year("ts"), by.epoch_month("ts"))
		append("a.b.t", id=range(6), ts=[-1] * 4 + [0] * 2)
		table("a.b.t").delete(col("id") == 0)
		table("a.b.t").delete(col("id") == 1)
		table("a.b.t").update_schema().add_column("n", type_of("null")).add_column("row_id", type_of("varchar")).commit()
		append("a.b.t", id=[6], ts=[1], n=[None], row_id=["file"])
		append("a.b.t", id=[7], ts=[2], n=[None], row_id=["inlined"], inline=True)`)
	latest := py.Latest()
	var requests []string
	rest := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case strings.HasSuffix(r.URL.Path, "/tables/t"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(r.URL.Path, "/namespaces"):
			requests = append(requests, strings.TrimSpace(string(body)))
		case r.Method == http.MethodPost:
			requests = append(requests, r.URL.EscapedPath())
		}
		fmt.Fprint(w, "{}")
	}))
	defer rest.Close()
	opened, to := lake{t, py.Place}.open(), t.TempDir()
	defer opened.Close()
	reader := laketest.Plain(t, "avro", "iceberg")
	run := func(options export.Options) (scans []string, tables []export.Table) {
		t.Helper()
		options.To = to
		plan, err := export.Plan(t.Context(), opened, options)
		must(t, err)
		report, err := plan.Apply(t.Context())
		must(t, err)
		for _, table := range report.Tables {
			scans = append(scans, "FROM iceberg_scan("+laketest.Quote(table.Metadata)+")")
		}
		return scans, report.Tables
	}

	betweenDeletes := &ducklake.Point{ID: latest - 4}
	scans, _ := run(export.Options{Tables: []string{"a.b.t"}, At: betweenDeletes, Register: "rest:" + rest.URL})
	reader.Expect("SELECT id "+scans[0]+" ORDER BY id", "1; 2; 3; 4; 5")
	want := []string{`{"namespace":["a"]}`, `{"namespace":["a","b"]}`, "/v1/namespaces/a%1Fb/register"}
	if !slices.Equal(requests, want) {
		t.Errorf("the catalog got %q, want %q", requests, want)
	}

	scans, tables := run(export.Options{Tables: []string{"a.b.t", `"a.b".t`, "b.t"}})
	reader.Expect("SELECT id, n, row_id "+scans[0]+" ORDER BY id",
		"2|NULL|NULL; 3|NULL|NULL; 4|NULL|NULL; 5|NULL|NULL; 6|NULL|file; 7|NULL|inlined")
	reader.Expect("SELECT id "+scans[0]+" WHERE ts < '1970-01-01' ORDER BY id", "2; 3")
	reader.Expect(scans[1], "3")
	reader.Expect(scans[2], "1")
	entries := "iceberg_metadata(" + laketest.Quote(tables[0].Metadata) + ")"
	reader.Exec("SET VARIABLE manifests = (SELECT list(DISTINCT manifest_path) FROM " + entries + " WHERE manifest_content = 'DATA')")
	reader.Expect("SELECT data_file.partition FROM read_avro(getvariable('manifests')) ORDER BY 1",
		"{'mon_2': -1}; {'mon_2': 0}; {'mon_2': 0}; {'mon_2': 0}")

	release, err := export.PlanRelease(t.Context(), opened, []string{"b.t"}, to)
	must(t, err)
	released, err := release.Apply(t.Context())
	if err != nil || !slices.Equal(released.Locations, []string{to + "/b/t"}) || tables[0].Location != to+"/a__b/t" {
		t.Errorf("a.b.t lies in %s, and a release of b.t gave %+v, %v", tables[0].Location, released, err)
	}
}
