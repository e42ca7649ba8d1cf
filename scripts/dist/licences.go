package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const preface = `lakectl and lakectl-fleet are built with the Go modules below, and with DuckDB.

The files in lib/lakectl/extensions are DuckDB's own signed builds of its extensions.
They are under the same MIT licence as DuckDB (Stichting DuckDB Foundation), which
stands below with github.com/duckdb/duckdb-go-bindings. They link further libraries,
among them OpenSSL, curl, libpq, SQLite, Avro and the AWS and Azure SDKs, which each
extension's repository at https://github.com/duckdb lists in its vcpkg.json.
`

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// unlicensed has what is said of a module that is known to come without a licence. Any other version of it fails again.
var unlicensed = map[string]string{
	"github.com/nexus-rpc/nexus-proto-annotations v0.1.0": "This version is published without a licence file. " +
		"Temporal's SDK depends on it, and only lakectl-fleet has it.\n",
}

// writeLicences gathers the licence of every module in the binaries, and fails if one has none that is not [unlicensed].
func writeLicences(ctx context.Context, target string) error {
	list := exec.CommandContext(ctx, "go", "list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return err
	}
	text := []byte(preface)
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n"))) {
		module, dir, isModule := strings.Cut(line, "\t")
		if !isModule {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !licenceName.MatchString(e.Name()) })
		if remark, known := unlicensed[module]; known {
			text = fmt.Appendf(text, "\n==== %s\n\n%s", module, remark)
		} else if len(entries) == 0 {
			return fmt.Errorf("%s has no licence file", module)
		}
		for _, entry := range entries {
			licence, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			text = fmt.Appendf(text, "\n==== %s: %s\n\n%s", module, entry.Name(), licence)
		}
	}
	return os.WriteFile(target, text, 0o644)
}
