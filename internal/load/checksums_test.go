package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestEveryWrittenFileHasAChecksum(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		laketest.Stock(t, place).Close()
		lake := open(t, place)
		_, _, err := run(t, lake, piped(Request{Table: "loaded"}, "id\n"+strings.Repeat("7\n", 20)))
		must(0, err)
		const script = "CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id < 20; DELETE FROM t WHERE id < 40; FROM absent"
		_, err = lake.Exec(t.Context(), script, ducklake.ExecOptions{})
		if err == nil {
			t.Fatal("the script did not fail")
		}
		plan := must(history.PlanRestore(t.Context(), lake, history.Restore{Names: []string{"t"}, To: 2}))
		defer plan.Close()
		must(0, plan.Apply(t.Context(), history.CommitOptions{}))
		if must(check.Run(t.Context(), lake, check.Options{Deep: true})).HasNewChecksums() {
			t.Error("a file had no checksum")
		}

		path := must(filepath.Glob(filepath.Join(place.DataPath, "main/loaded/*.parquet")))[0]
		content := must(os.ReadFile(path))
		content[strings.LastIndex(string(content), "DuckDB")] ^= 1
		write(path, string(content))
		report := must(check.Run(t.Context(), lake, check.Options{Deep: true}))
		if !slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Code == "changed_file" }) {
			t.Errorf("got %+v", report.Findings)
		}
	})
}
