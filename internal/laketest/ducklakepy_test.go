package laketest

import (
	"slices"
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
