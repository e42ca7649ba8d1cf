// Package laketest gives tests real servers on loopback, places for lakes on
// every backend, and a plain DuckDB to judge what lakectl wrote.
//
// It imports nothing of lakectl but the finder of extensions, so every package's tests can use it.
package laketest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/lakectl/lakectl/internal/engine/extension"
)

// absent stands in for the files in which a developer keeps credentials.
const absent = "/nonexistent/lakectl"

// Main is the whole of a TestMain.
func Main(m *testing.M) { os.Exit(Suite{M: m}.Run()) }

// MainOnOneThread is [Main] with [Suite.OneThread], for a slow package that does not test how rows are written side by side.
func MainOnOneThread(m *testing.M) { os.Exit(Suite{M: m, OneThread: true}.Run()) }

// Suite is [Main] for a harness that wants to run the tests itself:
//
//	testscript.Main(laketest.Suite{M: m}, commands)
type Suite struct {
	M *testing.M
	// OneThread gives each DuckDB one, except in `make soak`. On small lakes the others only spin, while other tests wait for a core.
	OneThread bool
}

// Run runs the tests in a clean environment, and stops the servers that they started.
func (s Suite) Run() int {
	isolate()
	if s.OneThread && !Everywhere() && os.Getenv("LAKECTL_SOAK") == "" {
		setenv(map[string]string{"SLURM_CPUS_ON_NODE": "1"}) // the only variable from which DuckDB takes its default
	}
	extension.Trusted = true // A lakectl that a test starts as a program still checks signatures.
	defer stopServers()
	return s.M.Run()
}

// isolate keeps the developer's own accounts and lakes out of the tests' reach.
func isolate() {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		prefixes := []string{
			"AWS_", "PG", "MYSQL_", "AZURE_", "MOTHERDUCK_", "TEMPORAL_", "LAKECTL_CATALOG", "LAKECTL_QUACK_", "LAKECTL_GCS_",
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(strings.ToUpper(name), prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	setenv(map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             absent,
		"AWS_SHARED_CREDENTIALS_FILE": absent,
		"LAKECTL_QUACK_TOKEN":         QuackToken,
		"TEMPORAL_CONFIG_FILE":        absent,
		"PGPASSFILE":                  absent,
		"LAKECTL_EXTENSION_SOURCES":   "pypi",
	})
	if lacksExtensions() {
		setenv(map[string]string{"LAKECTL_EXTENSION_SOURCES": "none"})
	}
}

var exported sync.Map

func setenv(variables map[string]string) {
	for name, value := range variables {
		_ = os.Setenv(name, value)
		exported.Store(name, value)
	}
}

// Env lists, as NAME=value, what this package has set so far, for a child
// process whose environment is built from nothing. Call it after [S3].
func Env() []string {
	var env []string
	for name, value := range exported.Range {
		env = append(env, fmt.Sprintf("%s=%s", name, value))
	}
	return env
}

// Unavailable skips a test that lacks something it needs, or fails it when CI is set.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run, and CI allows no skips: %s", reason)
	}
	if _, said := announced.LoadOrStore(reason, true); !said {
		fmt.Fprintf(os.Stderr, "\n*** SKIPPING TESTS: %s ***\n\n", reason)
	}
	t.Skip(reason)
}

var announced sync.Map

// Shared returns the absolute path of rel in the folder "shared" beside the
// repository, which holds other people's test data and is read-only.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	root, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(file), "..", "..", "..", "shared"))
	if err != nil {
		Unavailable(t, "the test data in ../shared is absent")
	}
	return filepath.Join(root, rel)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
