package lifecycle

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestOtherProgramsConnect(t *testing.T) {
	t.Parallel()
	shell, err := tool.DuckDB.Ensure(t.Context())
	if err != nil {
		laketest.Unavailable(t, "%v", err)
	}
	// With the extensions in place, INSTALL needs no network.
	home, ducklakeFile := t.TempDir(), must(extension.Ensure(t.Context(), "ducklake", nil))
	installed := filepath.Join(home, ".duckdb", "extensions", extension.DuckDBVersion, filepath.Base(filepath.Dir(ducklakeFile)))
	must(0, os.MkdirAll(installed, 0o755))
	for _, name := range []string{"ducklake", "httpfs", "sqlite_scanner", "postgres_scanner", "quack"} {
		file := must(extension.Ensure(t.Context(), name, nil))
		must(0, os.Symlink(file, filepath.Join(installed, filepath.Base(file))))
	}

	connects := func(t *testing.T, place laketest.Place) {
		if place.Kind == laketest.KindPostgres {
			place = place.OnS3(t)
			place.MetadataSchema = "second"
		}
		stockExec(t, place, "CREATE TABLE t AS FROM range(100) r(i)")
		texts := map[string]string{}
		must(0, with(t, place, false, func(lake *ducklake.Lake) error {
			for _, client := range Clients() {
				texts[client] = must(Connect(t.Context(), lake, ConnectOptions{Client: client, PluginDir: t.TempDir()}))
			}
			return nil
		}))
		for client, text := range texts {
			leaks := strings.Contains(text, laketest.PostgresPassword) || strings.Contains(text, laketest.S3Secret)
			reaches := "ducklake"
			if icebergClients[client] != nil {
				reaches = "http://127.0.0.1:8181"
			}
			if leaks || !strings.Contains(text, reaches) {
				t.Errorf("for %s:\n%s", client, text)
			}
		}
		if !strings.Contains(texts["dbt"], `create_if_not_exists: "false"`) {
			t.Errorf("dbt would make a lake in place of a lost one:\n%s", texts["dbt"])
		}
		for program, script := range map[string]string{
			shell:     texts["duckdb"] + "SELECT sum(i) FROM t;",
			"python3": texts["python"] + `print(con.sql("SELECT sum(i) FROM t").fetchone())`,
		} {
			run := exec.CommandContext(t.Context(), program)
			run.Stdin = strings.NewReader(script)
			run.Env = append(os.Environ(),
				"HOME="+home, "PGPASSWORD="+laketest.PostgresPassword, "PYTHONPATH="+filepath.Dir(filepath.Dir(shell)))
			if output, err := run.CombinedOutput(); err != nil || !strings.Contains(string(output), "4950") {
				t.Errorf("%s: %v\n%s\n%s", program, err, script, output)
			}
		}
	}
	laketest.Backends(t, connects)
	t.Run("commits.py", func(t *testing.T) {
		t.Parallel()
		run := exec.CommandContext(t.Context(), "python3", "-B", "-m", "unittest", "test_commits")
		run.Dir = "python"
		run.Env = append(os.Environ(), "HOME="+home, "LAKECTL_AUTHOR=", "PYTHONPATH="+filepath.Dir(filepath.Dir(shell)))
		if output, err := run.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
	t.Run(laketest.KindQuack, func(t *testing.T) { connects(t, laketest.NewPlace(t, laketest.KindQuack)) })
}
