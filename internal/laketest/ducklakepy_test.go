package laketest

import (
	"slices"
	"strings"
	"testing"
)

func TestDuckLakePyShowsWhatAPlainDuckDBShows(t *testing.T) {
	t.Parallel()
	for _, kind := range PyKinds {
		t.Run(kind, func(t *testing.T) {
			py := NewPyLake(t, NewPlace(t, kind), "1.0")
			py.Run(`
				create("main.t", id="int64", name="varchar")
				append("main.t", id=[1, 2], name=["é", None])
				append("main.t", id=[3], name=["c"], inline=True)
				table("main.t").update(col("id") == 1, {"name": "a"})`)
			stock := Stock(t, py.Place)
			stock.Expect("SELECT rowid, * FROM t AT (VERSION => 3) ORDER BY 1", py.Text("main.t", 3))
			stock.Expect("SELECT rowid, * FROM t ORDER BY 1", py.Text("main.t", py.Latest()))
			stock.Close()

			py.Migrate()
			if got := py.Run("print(lake.spec_version())"); got != "1.1" {
				t.Errorf("the format is %s", got)
			}
			if got := py.History(4)[4]["rows of main.t"]; !slices.Equal(got, []string{"0|1|a", "1|2|NULL", "2|3|c"}) {
				t.Errorf("the rows are %q", got)
			}
			if got := py.Changes("main.t", 4, 4); !slices.Equal(got, []string{"4|0|update_postimage|1|a", "4|0|update_preimage|1|é"}) {
				t.Errorf("the feed is %q", got)
			}
		})
	}
}

func TestTheAuditFindsEachFalsehood(t *testing.T) {
	t.Parallel()
	py := NewPyLake(t, NewPlace(t, KindSQLite), "1.1")
	py.Run(`
		create("main.t", id="int64", name="varchar", at="timestamp_ns").set_partitioning(by.epoch_hour("at"))
		append("main.t", id=[1, 2], name=["ab", "cd"], at=[-1, -2])`)
	faults := func() string {
		return strings.Join(slices.Concat(py.FileFaults(0), py.TableFaults(), py.FilterFaults(py.Latest())), "\n")
	}
	if found := faults(); found != "" {
		t.Fatal(found)
	}
	// Each falsehood stays, so each has a complaint of its own.
	for _, c := range [][2]string{
		{"data_file SET row_group_count = 2", "row_group_count is 2, and the footer has 1"},
		{"file_column_stats SET min_value = 'a' WHERE column_id = 2", "min 'a', which counts as exact"},
		{"file_column_stats SET min_value = '0', min_is_exact = false WHERE column_id = 1", "min '0', which counts as exact"},
		{"file_column_stats SET max_is_exact = NULL", "only one of max_value and max_is_exact"},
		{"file_column_stats SET max_value = 'c' WHERE column_id = 2", "max 'c', which leaves out 'cd'"},
		{"table_column_stats SET max_value = '3' WHERE column_id = 1", "main.t: column 1 has the max '3', which counts as exact"},
		{"file_partition_value SET partition_value = '0'", "epoch_hour is 0, and the rows have {'-1'}"},
		{"file_column_stats SET max_value = '1' WHERE column_id = 1", "has [], and a full scan ['2|cd|-2']"},
	} {
		py.Exec("UPDATE ducklake_" + c[0])
		if found := faults(); !strings.Contains(found, c[1]) {
			t.Errorf("after %s, nothing says %q:\n%s", c[0], c[1], found)
		}
	}
}
