package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func TestServeMakesATokenAndStopsCleanly(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.Stock(t, place).Close()
	lakectl := func(token string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "lakectl", args...)
		cmd.Env = slices.Concat(os.Environ(), []string{quackToken + "=" + token})
		return cmd
	}
	var stderr strings.Builder
	server := lakectl("", "serve", "-c", place.Catalog, "--listen", "127.0.0.1:0", "--json")
	server.Stderr = &stderr
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	var started struct{ Catalog, Token string }
	must(t, json.NewDecoder(out).Decode(&started))

	said, err := lakectl("another-token", "tables", "-c", started.Catalog).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "the server's token") {
		t.Errorf("with a wrong token: %v\n%s", err, said)
	}
	said, err = lakectl(started.Token, "exec", "-v", "-c", started.Catalog, "CREATE TABLE t AS SELECT 7").CombinedOutput()
	if err != nil || strings.Contains(string(said), started.Token) {
		t.Errorf("with the token: %v\n%s", err, said)
	}
	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := server.Wait(); err != nil || strings.Contains(stderr.String(), "TLS") {
		t.Errorf("the server ended with %v, and said %q", err, &stderr)
	}
	if _, err := os.Stat(place.Catalog + ".wal"); err == nil {
		t.Error("the server left its log")
	}
	laketest.Stock(t, place).Expect("FROM t", "7")
}

// No test listens beyond loopback, so this one only announces such a server.
func TestAServerBeyondLoopbackWarnsOfTLS(t *testing.T) {
	var out, stderr strings.Builder
	server := &lifecycle.Server{Location: "quack:0.0.0.0:9494", Token: laketest.QuackToken}
	err := announce(newApp(&cli.App{Console: ui.New(&out, &stderr)}), &cobra.Command{}, server, false)
	if err != nil || !strings.Contains(stderr.String(), "TLS") || strings.Contains(out.String(), server.Token) {
		t.Errorf("%v, with %q and %q", err, &out, &stderr)
	}
}
