// Package extension finds the files of DuckDB's extensions, and fetches a
// missing one once.
package extension

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/lakectl/lakectl/internal/problem"
)

// DuckDBVersion is the version of the embedded DuckDB. An extension loads only into the version it was built for.
var DuckDBVersion = mapping.LibraryVersion()

const (
	dirVariable     = "LAKECTL_EXTENSION_DIR"
	sourcesVariable = "LAKECTL_EXTENSION_SOURCES"
	suffix          = ".duckdb_extension"
)

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// Ensure returns the path of the named extension's file, which it fetches if
// no folder has it. It tells notify, which may be nil, before it does.
func Ensure(ctx context.Context, name string, notify func(string)) (string, error) {
	path, _, err := ensure(ctx, name, searchDirs(), false, notify)
	return path, err
}

// Install is [Ensure] as the user asks for it: if a folder is chosen, a copy
// elsewhere does not count. A dry run only tells whether the file is missing.
func Install(ctx context.Context, name string, dryRun bool, notify func(string)) (path string, missing bool, err error) {
	if dir := chosenDir(); dir != "" {
		return ensure(ctx, name, []string{versioned(dir), dir}, dryRun, notify)
	}
	return ensure(ctx, name, searchDirs(), dryRun, notify)
}

func ensure(ctx context.Context, name string, dirs []string, dryRun bool, notify func(string)) (path string, missing bool, err error) {
	if !validName.MatchString(name) {
		return "", true, problem.Usage("%q is not the name of a DuckDB extension", name).
			Hint("run `lakectl extensions list` for the names")
	}
	name = FullName(name)
	if path, ok := findIn(dirs, name); ok || dryRun {
		return path, !ok, nil
	}
	f, err := newFetcher(os.Getenv(sourcesVariable), os.Getenv("PIP_INDEX_URL"), notify)
	if err != nil {
		return "", true, err
	}
	path, err = f.install(ctx, name, installDirs())
	return path, true, err
}

// Find returns the first file of that name that is built for this DuckDB and platform. It never fetches.
func Find(name string) (path string, ok bool) { return findIn(searchDirs(), name) }

func findIn(dirs []string, name string) (path string, ok bool) {
	for _, dir := range dirs {
		path := filepath.Join(dir, name+suffix)
		if checkBuild(path) == nil {
			return path, true
		}
	}
	return "", false
}

// platform is DuckDB's name for this system.
func platform() string {
	if runtime.GOOS == "darwin" {
		return "osx_" + runtime.GOARCH
	}
	return runtime.GOOS + "_" + runtime.GOARCH
}

// versioned is the folder below root in which DuckDB's own layout keeps this build's extensions.
func versioned(root string) string { return filepath.Join(root, DuckDBVersion, platform()) }

func searchDirs() []string {
	var roots, dirs []string
	if dir := chosenDir(); dir != "" {
		roots = append(roots, dir)
	}
	if binary, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(binary); err == nil {
			binary = resolved
		}
		bin := filepath.Dir(binary)
		roots = append(roots, bin, filepath.Join(bin, "extensions"), filepath.Join(bin, "..", "lib", "lakectl", "extensions"))
	}
	for _, root := range roots {
		dirs = append(dirs, versioned(root), root)
	}
	return append(dirs, defaultDirs()...)
}

// installDirs lists where a fetched file may go; the first that can be written is used.
func installDirs() []string {
	if dir := chosenDir(); dir != "" {
		return []string{versioned(dir)}
	}
	return defaultDirs()
}

func chosenDir() string {
	dir := os.Getenv(dirVariable)
	if absolute, err := filepath.Abs(dir); dir != "" && err == nil {
		return absolute
	}
	return dir
}

// defaultDirs is DuckDB's own folder, then a temporary one for accounts without a
// writable home. That one need not be private, as DuckDB checks the signature on every load.
func defaultDirs() []string {
	var dirs []string
	if home := homeDir(); home != "" {
		dirs = append(dirs, versioned(filepath.Join(home, ".duckdb", "extensions")))
	}
	return append(dirs, versioned(filepath.Join(os.TempDir(), fmt.Sprintf("lakectl-extensions-%d", os.Getuid()))))
}

func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}
