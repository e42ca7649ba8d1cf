package migrate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

type sharedTable struct {
	Name, Format, Expected, Refuse string
	Rows                           int
}

// statedRows has the rows of the tables that no independent reader gave a file for, as their Parquet files and manifests state them.
var statedRows = map[string]string{
	"v1_legacy_fields": "1|alpha|10; 2|beta|20; 3|alpha|NULL",
	"v1_migrated_nested": "{'int_array_col': [0], 'string_col': A, 'bool_int_map_col': {true=1}}|{2=3}|" +
		"{'struct_3_col': {'float_col': 0.5, 'string_double_map_col': {B=1.5}, 'bigint_array_col': [4]}, 'int_int_map_col': {5=6}}",
	"v3_bare_deletion_vector": "1|legacy; 3|legacy",
}

func TestTablesOfOtherEngines(t *testing.T) {
	t.Parallel()
	for _, set := range []string{"tables", "tables-2"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			importShared(t, laketest.Shared(t, set))
		})
	}
}

func importShared(t *testing.T, root string) {
	index, err := os.ReadFile(filepath.Join(root, "index.json"))
	must(t, err)
	var tables []sharedTable
	must(t, json.Unmarshal(index, &tables))

	l := newLake(t)
	reports := map[string]*migrate.Table{}
	sources := []migrate.Source{migrate.Iceberg{Tables: []string{root + "/iceberg"}}, migrate.Delta{Tables: []string{root + "/delta"}}}
	for _, source := range sources {
		m, _ := l.try(source, migrate.Options{Verify: migrate.VerifyRows})
		for _, report := range m.Tables {
			reports[strings.TrimPrefix(report.Name, "main.")] = &report
		}
	}
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("SET TimeZone = 'Asia/Tokyo'")
		for _, table := range tables {
			report := reports[table.Name]
			switch {
			case report == nil || (report.Error == "") != (table.Refuse == "") || !strings.Contains(report.Error, table.Refuse):
				t.Errorf("%s: %+v", table.Name, report)
				continue
			case table.Refuse != "":
				continue
			case table.Expected != "":
				expectSame(db, table.Name, laketest.Quote(filepath.Join(root, table.Expected)))
			default:
				db.Expect("FROM "+table.Name+" ORDER BY ALL", statedRows[table.Name])
			}
			db.Expect("SELECT count(*) FROM "+table.Name, strconv.Itoa(table.Rows))
			if report.Rows != int64(table.Rows) || table.Expected != "" && report.Verified != migrate.VerifyRows {
				t.Errorf("%+v", report)
			}
		}
	})
}
