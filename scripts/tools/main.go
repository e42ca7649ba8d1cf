// Command tools installs what the project's checks need.
//
//	tools test COMMAND...  installs the test servers and DuckDB's extensions, and runs the command
//	tools install          only installs them
//	tools linter           installs golangci-lint, and prints its path
//	tools lint-python      installs ruff and mypy, and runs them
//	tools judge            is a plain DuckDB for a test that links one without extensions
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tools:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) > 1 && args[0] == "test":
		return runTests(ctx, args[1], args[2:])
	case len(args) == 1 && args[0] == "install":
		return installForTests(ctx)
	case len(args) == 1 && args[0] == "linter":
		path, err := tool.Linter.Ensure(ctx)
		fmt.Println(path)
		return err
	case len(args) == 1 && args[0] == "lint-python":
		return lintPython(ctx)
	case len(args) == 1 && args[0] == "judge":
		return laketest.ServeJudge()
	}
	return errors.New("usage: tools test COMMAND... | tools install | tools linter | tools lint-python | tools judge")
}

func runTests(ctx context.Context, program string, args []string) error {
	if err := installForTests(ctx); err != nil {
		return err
	}
	stop, err := laketest.ShareS3()
	defer stop()
	if err != nil {
		return err
	}
	tests := exec.CommandContext(ctx, program, args...)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	return tests.Run()
}

func installForTests(ctx context.Context) error {
	for _, known := range extension.Known {
		if _, err := extension.Ensure(ctx, known.Name, func(note string) { fmt.Fprintln(os.Stderr, note) }); err != nil {
			return err
		}
	}
	// go test hides what a passing package prints, so a skip has to be announced here.
	for _, server := range tool.ForTests {
		if _, err := server.Ensure(ctx); err != nil && os.Getenv("CI") != "" {
			return err
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "\n*** SKIPPING THE TESTS THAT NEED %s: %v ***\n\n", server.Program, err)
		}
	}
	if _, err := os.Stat("../shared"); err != nil {
		fmt.Fprint(os.Stderr, "\n*** SKIPPING THE TESTS THAT READ ../shared: it is absent ***\n\n")
	}
	return nil
}
