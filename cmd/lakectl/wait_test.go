package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
)

// lockCatalog makes a lake with a table t, and keeps other processes from writing until the returned DuckDB is closed.
func lockCatalog(t *testing.T, place laketest.Place) *laketest.DuckDB {
	t.Helper()
	db := laketest.Stock(t, place)
	db.Exec("CREATE TABLE t (id INTEGER)")
	db.Exec("BEGIN; UPDATE __ducklake_metadata_lake.ducklake_metadata SET value = value")
	return db
}

// insertWaiting runs an insert, calls meanwhile once that says that it waits, and returns its exit code and all its messages.
func insertWaiting(t *testing.T, place laketest.Place, meanwhile func(*os.Process), env []string, args ...string) (int, string) {
	t.Helper()
	args = append(args, "exec", "INSERT INTO t VALUES (7)", "-c", place.Catalog)
	cmd := exec.CommandContext(t.Context(), "lakectl", args...)
	cmd.Dir, cmd.Env = place.Dir, append(os.Environ(), env...)
	pipe, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	messages := bufio.NewReader(pipe)
	first, _ := messages.ReadString('\n')
	meanwhile(cmd.Process)
	rest, _ := io.ReadAll(messages)
	_ = cmd.Wait() // The exit code tells.
	if !strings.HasPrefix(first, "Waiting up to ") || strings.Contains(string(rest), "Waiting") {
		t.Errorf("it does not say once that it waits: %s%s", first, rest)
	}
	return cmd.ProcessState.ExitCode(), string(rest)
}

func TestWaitForALockedCatalog(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{laketest.KindDuckDB, laketest.KindSQLite} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, kind)
			holder := lockCatalog(t, place)
			must(t, os.WriteFile(filepath.Join(place.Dir, "lakectl.toml"), []byte(`wait = "1h"`), 0o644))

			code, messages := insertWaiting(t, place, func(*os.Process) {}, []string{"LAKECTL_WAIT=1s"})
			if code != cli.ExitBusy || !strings.Contains(messages, "--wait") {
				t.Errorf("when time is up: exit code %d and %s", code, messages)
			}
			code, messages = insertWaiting(t, place, func(p *os.Process) { must(t, p.Signal(os.Interrupt)) }, nil)
			if code != cli.ExitInterrupted || messages != "error: interrupted\n" {
				t.Errorf("when interrupted: exit code %d and %s", code, messages)
			}
			code, messages = insertWaiting(t, place, func(*os.Process) { holder.Close() }, []string{"LAKECTL_WAIT=0s"}, "--wait", "10m")
			if code != cli.ExitDone {
				t.Errorf("when the lock is given up: exit code %d and %s", code, messages)
			}
			laketest.Stock(t, place).Expect("FROM t", "7")
		})
	}
}
