package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// newerLake has nested schemas, and in a.b.t one file and one inlined row.
func newerLake(t *testing.T, kind string) *laketest.PyLake {
	t.Helper()
	py := laketest.NewPyLake(t, laketest.NewPlace(t, kind), "1.1")
	py.Run(`
		lake.create_namespace("a"); lake.create_namespace("a.b"); lake.create_namespace("b")
		create("a.b.t", id="int64", name="varchar")
		append("a.b.t", id=[5, 6], name=["ab", "cd"])
		append("a.b.t", id=[7], name=["b"], inline=True)`)
	return py
}

func findings(t *testing.T, py *laketest.PyLake, options check.Options, want string) {
	t.Helper()
	lake := open(t, py.Place)
	defer lake.Close()
	expect(t, lake, options, want)
}

func TestSchemaPathsAndInlinedNamesAreChecked(t *testing.T) {
	t.Parallel()
	py := newerLake(t, laketest.KindSQLite)
	deep := check.Options{Deep: true}
	findings(t, py, deep, "")
	inlined := "ALTER TABLE " + py.Query("SELECT table_name FROM ducklake_inlined_data_tables")
	set := func(id, assignment string) string {
		return "UPDATE ducklake_schema SET " + assignment + " WHERE schema_id = " + id
	}
	for _, c := range []struct{ fault, undo, want string }{
		{set("1", "end_snapshot = 4"), set("1", "end_snapshot = NULL"), "wrong_parent_schema"},
		{set("2", "parent_schema_id = 77"), set("2", "parent_schema_id = 1"), "wrong_parent_schema"},
		{set("2", "parent_schema_id = 2"), set("2", "parent_schema_id = 1"), "wrong_parent_schema"},
		{set("3", "parent_schema_id = 1"), set("3", "parent_schema_id = NULL"), "duplicate_schema_name"},
		{inlined + " RENAME _ducklake_row_id TO row_id", inlined + " RENAME row_id TO _ducklake_row_id", "misnamed_inlined_columns"},
		// DuckDB 2.0 leaves these.
		{"UPDATE ducklake_table_stats SET record_count = NULL", "UPDATE ducklake_table_stats SET record_count = 3", ""},
		{"DELETE FROM ducklake_snapshot WHERE snapshot_id < 5", "DELETE FROM ducklake_snapshot_changes WHERE snapshot_id < 5", ""},
	} {
		py.Exec(c.fault)
		findings(t, py, deep, c.want)
		py.Exec(c.undo)
	}
}

func TestFalseCountsAndExactBoundsAreFoundAndMended(t *testing.T) {
	t.Parallel()
	for _, kind := range laketest.PyKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			py := newerLake(t, kind)
			// A bound that says that it is cut short is no fault.
			py.Exec("UPDATE ducklake_file_column_stats SET max_value = 'd', max_is_exact = false WHERE column_id = 2")
			py.Exec("UPDATE ducklake_table_column_stats SET max_value = 'd', max_is_exact = false WHERE column_id = 2")
			findings(t, py, check.Options{Deep: true}, "")

			py.Exec("UPDATE ducklake_data_file SET row_group_count = 3")
			py.Exec("UPDATE ducklake_file_column_stats SET min_value = 'a' WHERE column_id = 2")
			py.Exec("UPDATE ducklake_table_column_stats SET max_value = '9', max_is_exact = false WHERE column_id = 1")
			lake := open(t, py.Place)
			options := check.Options{Deep: true, AcceptChangedFiles: true}
			report := expect(t, lake, options, "inexact_statistics* inexact_statistics* wrong_row_group_count*")
			if advice := report.Findings[0].Advice; advice != "run `lakectl check --deep --repair`" {
				t.Errorf("the advice is: %s", advice)
			}
			must(t, report.Repair(t.Context(), "", ""))
			expect(t, lake, options, "")
			must(t, lake.Close())
			if faults := slices.Concat(py.FileFaults(0), py.TableFaults()); len(faults) > 0 {
				t.Error(faults)
			}
		})
	}
}

func TestLostRowsNoLongerAnswerMinAndMax(t *testing.T) {
	t.Parallel()
	py := newerLake(t, laketest.KindSQLite)
	lost, _ := filepath.Glob(py.Place.DataPath + "*/*/*.parquet")
	py.Run(`append("a.b.t", id=[6], name=["c"])`)
	must(t, os.Remove(lost[0]))
	lake := open(t, py.Place)
	must(t, expect(t, lake, check.Options{DropLostRows: true}, "missing_file*").Repair(t.Context(), "", ""))
	must(t, lake.Close())
	if got := py.Text("a.b.t", py.Latest()); got != "2|7|b; 3|6|c" {
		t.Errorf("the rows are %s", got)
	}
	if faults := py.TableFaults(); len(faults) > 0 {
		t.Error(faults)
	}
}

func TestAnUnknownPuffinBlobIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	py := newerLake(t, laketest.KindSQLite)
	py.Run(`
		lake.set_option("write_deletion_vectors", True); lake.set_option("data_inlining_row_limit", 0)
		append("a.b.t", id=range(100, 200), name=["x"] * 100)
		table("a.b.t").delete(col("id") == 100); table("a.b.t").delete(col("id") == 101)`)
	findings(t, py, check.Options{Deep: true}, "")
	files, _ := filepath.Glob(py.Place.DataPath + "*/*/*.puffin")
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		must(t, os.WriteFile(file, bytes.ReplaceAll(content, []byte("vector-v1"), []byte("vector-v2")), 0o600))
	}
	const paths = "SELECT f.path, d.path FROM ducklake_data_file f JOIN ducklake_delete_file d USING (data_file_id)"
	before := py.Query(paths)

	lake := open(t, py.Place)
	_, checking := check.Run(t.Context(), lake, check.Options{Deep: true, DropLostRows: true})
	report, compacting := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{})
	must(t, lake.Close())
	reported, err := json.Marshal(report)
	must(t, err)
	for _, said := range []string{fmt.Sprint(checking), string(reported)} {
		if compacting == nil || !strings.Contains(said, "does not know Puffin blobs of the type") {
			t.Errorf("error = %v, and it says %s", compacting, said)
		}
	}
	if after := py.Query(paths); after != before {
		t.Errorf("the files were %s, and are %s", before, after)
	}
}
