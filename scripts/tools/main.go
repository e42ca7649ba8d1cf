// Command tools installs what the project's checks need.
//
//	tools test    the test servers and DuckDB's extensions
//	tools linter  golangci-lint, whose path it prints
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest/tool"
)

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "tools:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, what string) error {
	switch what {
	case "test":
		return installForTests(ctx)
	case "linter":
		path, err := tool.Linter.Ensure(ctx)
		fmt.Println(path)
		return err
	}
	return errors.New("usage: tools test|linter")
}

func installForTests(ctx context.Context) error {
	for _, known := range extension.Known {
		if _, err := extension.Ensure(ctx, known.Name, func(note string) { fmt.Fprintln(os.Stderr, note) }); err != nil {
			return err
		}
	}
	// go test hides what a passing package prints, so a skip has to be announced here.
	for _, server := range tool.Servers {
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
