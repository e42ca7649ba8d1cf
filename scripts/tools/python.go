package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// lintPython runs ruff and mypy, whose settings are in pyproject.toml.
func lintPython(ctx context.Context) error {
	ruff, err := tool.Ruff.Ensure(ctx)
	if err != nil {
		return err
	}
	var modules []string
	for _, module := range []tool.Tool{tool.Mypy, tool.DuckLakePy} {
		path, err := module.Ensure(ctx)
		if err != nil {
			return err
		}
		modules = append(modules, filepath.Dir(path))
	}
	for _, line := range [][]string{{ruff, "check", "--quiet"}, {ruff, "format", "--quiet", "--diff"}, {"python3", "-m", "mypy"}} {
		linter := exec.CommandContext(ctx, line[0], line[1:]...)
		linter.Env = append(os.Environ(), "PYTHONPATH="+strings.Join(modules, string(filepath.ListSeparator)))
		linter.Stdout, linter.Stderr = os.Stdout, os.Stderr
		if err := linter.Run(); err != nil {
			return fmt.Errorf("%s: %w", strings.Join(line, " "), err)
		}
	}
	return nil
}
