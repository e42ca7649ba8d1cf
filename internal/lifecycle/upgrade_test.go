package lifecycle

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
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
			if must(move(t, place, moved, true)).OwnsData {
				t.Error("the move put a marker in a data path that is not here")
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

func TestUpgradeInABucket(t *testing.T) {
	t.Parallel()
	place, original := oldCatalog(t, "v03_types")
	place.Catalog = laketest.S3(t) + "lake.ducklake"
	store := storage.New()
	must(store.Put(t.Context(), place.Catalog, bytes.NewReader(original), storage.Condition{}))
	if u := must(upgrade(t, place)); !bytes.Equal(must(store.ReadFile(t.Context(), u.Backup)), original) {
		t.Errorf("the backup %s differs", u.Backup)
	}
	laketest.Stock(t, place, "READ_ONLY").Expect("SELECT value FROM lake.options() WHERE option_name = 'version'", "1.0")
}

func TestUpgradeOnSQLite(t *testing.T) {
	t.Parallel()
	place := seed(t, laketest.NewPlace(t, laketest.KindSQLite))
	want := history(t, place)
	stockExec(t, place, "UPDATE __ducklake_metadata_lake.ducklake_metadata SET value = '0.4' WHERE key = 'version'")
	backup := laketest.Place{Catalog: must(upgrade(t, place)).Backup}
	sameHistory(t, history(t, place), want)
	wantError(t, with(t, backup, false, nil), "older format 0.4")
}

// onServer runs a query on a served catalog.
func onServer(client *laketest.DuckDB, place laketest.Place, query string) string {
	arguments := laketest.Quote(place.Catalog) + ", " + laketest.Quote(query)
	return client.Text("FROM quack_query(" + arguments + ", token => '" + laketest.QuackToken + "')")
}

// servedTables is the definition and the rows of every table in a schema of a served catalog.
func servedTables(client *laketest.DuckDB, place laketest.Place, schema string) string {
	query := onServer(client, place, `SELECT string_agg(format('SELECT {}, list(t::VARCHAR ORDER BY t::VARCHAR) FROM {}.{} t',
		'$$' || table_name || substr(sql, instr(sql, '(')) || '$$', schema_name, table_name), ' UNION ALL ')
		FROM duckdb_tables() WHERE schema_name = '`+schema+"'")
	return onServer(client, place, query+" ORDER BY 1")
}

func servedOldCatalog(t *testing.T, name string) laketest.Place {
	place, _ := oldCatalog(t, name)
	place.Kind, place.Catalog = laketest.KindQuack, laketest.QuackOn(t, place.Catalog, "ducklake")
	return place
}

func TestUpgradeThroughQuack(t *testing.T) {
	t.Parallel()
	names := []string{"v01_partitioned", "v03_types"}
	if laketest.Everywhere() {
		names = append(names, "v01", "v02", "v03-dev1", "v03", "v04-dev1", "v04", "compacted_files", "per_table_schema")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place, client := servedOldCatalog(t, name), laketest.Plain(t, "httpfs", "quack")
			original := servedTables(client, place, "main")
			u := must(PlanUpgrade(t.Context(), place.Catalog, ducklake.Options{}))
			unchanged := func(schema, when string) {
				if got := servedTables(client, place, schema); got != original || got == "" {
					t.Fatalf("%s, %s holds\n%s\nand should hold\n%s", when, schema, got, original)
				}
			}
			unchanged("main", "after the preview")

			failing := *u
			failing.Backup, failing.migration = "first", append(slices.Clone(u.migration), "SELECT error('the disk is full')")
			wantError(t, failing.Apply(t.Context()), "it is as it was")
			unchanged("main", "after a failure at the very end")

			must(0, u.Apply(t.Context()))
			unchanged(u.Backup, "after the upgrade")
			twin, _ := oldCatalog(t, name)
			laketest.Stock(t, twin, "AUTOMATIC_MIGRATION true").Close()
			twin.Catalog = laketest.QuackOn(t, twin.Catalog)
			if got, want := servedTables(client, place, "main"), servedTables(client, twin, "main"); got != want {
				t.Errorf("the catalog holds\n%s\nand the extension makes of its file\n%s", got, want)
			}

			// The backup is a lake in a schema of its own.
			backup := must(PlanUpgrade(t.Context(), place.Catalog, ducklake.Options{MetadataSchema: "first"}))
			backup.Backup = "second"
			must(0, backup.Apply(t.Context()))
			if servedTables(client, place, "first") != servedTables(client, place, "main") {
				t.Error("the backup's upgrade differs")
			}
		})
	}
}

func TestAFailedRehearsalLeavesTheServerAlone(t *testing.T) {
	t.Parallel()
	place, client := servedOldCatalog(t, "v04-dev1_types"), laketest.Plain(t, "httpfs", "quack")
	original := servedTables(client, place, "main")
	_, err := upgrade(t, place)
	wantError(t, err, "it is as it was")
	schemas := onServer(client, place, "SELECT DISTINCT schema_name FROM duckdb_tables()")
	if servedTables(client, place, "main") != original || schemas != "main" {
		t.Error("the served file has changed")
	}
}
