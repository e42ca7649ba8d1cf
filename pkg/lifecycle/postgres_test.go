package lifecycle

import (
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func TestPostgresOverTLS(t *testing.T) {
	t.Parallel()
	url, certificate := laketest.PostgresTLS(t)
	place := laketest.Place{Kind: laketest.KindPostgres, Catalog: url + "?sslmode=verify-full&sslrootcert=" + certificate, DataPath: t.TempDir()}
	must(0, must(ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})).Close())
	must(0, with(t, place, true, func(lake *ducklake.Lake) error { return execute(t, lake, "CREATE TABLE t AS SELECT 7") }))
	laketest.Stock(t, place).Expect("FROM t", "7")

	for options, want := range map[string]string{"?sslmode=disable": "no encryption", "?sslmode=verify-full&sslrootcert=system": "certificate verify failed"} {
		place.Catalog = url + options
		wantError(t, with(t, place, false, nil), want)
	}
}

func TestAReadOnlyRoleCanRead(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
	want := history(t, place)
	must(backUp(t, place, place.Dir))
	role := "reader_" + place.Catalog[strings.LastIndexByte(place.Catalog, '/')+1:]
	laketest.PostgresExec(t, place.Catalog, "CREATE ROLE "+role+" LOGIN PASSWORD '"+laketest.PostgresPassword+"'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+role)
	place.Catalog = strings.Replace(place.Catalog, "//lake:", "//"+role+":", 1)

	must(0, with(t, place, false, func(lake *ducklake.Lake) error {
		if tables, holds := must(lake.Tables(t.Context(), nil)), must(Holds(t.Context(), lake)); tables[0].Rows != 66 || len(holds) != 1 {
			t.Errorf("got %+v and %+v", tables, holds)
		}
		_, err := maintenance.PlanCheckpoint(t.Context(), lake, maintenance.Options{})
		return err
	}))
	published := must(publish(t, place, PublishOptions{Destination: t.TempDir()}))
	sameHistory(t, history(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: published.Catalog}), want)
	wantError(t, purge(t, place), "no permission to write")
}
