package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestInitGivesTheStepsThatAnAdoptedLakeNeeds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setting, value, command string }{
		"an old format":        {"version", "0.3", "lakectl upgrade"},
		"a relative data path": {"data_path", "data/", "lakectl relocate "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			db := laketest.Stock(t, place)
			db.Exec("CREATE TABLE t AS FROM range(100)")
			db.Exec("UPDATE __ducklake_metadata_lake.ducklake_metadata SET value = '" + c.value + "' WHERE key = '" + c.setting + "'")
			db.Close()
			if c.setting == "data_path" {
				c.command += place.DataPath
			}

			adopt := exec.CommandContext(t.Context(), "lakectl", "init", "--json")
			adopt.Dir = place.Dir
			output, err := adopt.Output()
			must(t, err)
			var result initResult
			must(t, json.Unmarshal(output, &result))
			if !result.Adopted || result.Catalog != place.Catalog || result.NextSteps[0].Command != c.command {
				t.Errorf("the first step is not %q in %s", c.command, output)
			}
			_, err = os.Stat(filepath.Join(place.Dir, "lakectl.toml"))
			must(t, err)
		})
	}
}
