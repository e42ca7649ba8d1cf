// Package tool finds the programs that the tests and checks need, and installs
// a missing one into a cache.
package tool

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/lakectl/lakectl/internal/engine/extension"
)

// Tool is a program and the package that brings it.
type Tool struct {
	Program string
	// Package is its name in the registry, and the version that the project is tested with.
	Package string
	from    registry
	// elsewhere is a pattern for where distributions put the program without adding it to PATH.
	elsewhere string
	// private means that a copy on PATH will not do.
	private bool
	// module means that Program is a Python package, whose path is a folder.
	module bool
	// Unprivileged programs refuse to run as root.
	Unprivileged bool
}

// registry is where packages come from, through its own client.
type registry struct {
	client string
	// args install into the folder that follows them, whose programs are then in bin.
	args []string
	bin  string
}

var (
	conda = registry{
		"micromamba", []string{"create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"}, "bin",
	}
	npm  = registry{"npm", []string{"install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"}, "node_modules/.bin"}
	pypi = registry{"python3", []string{"-m", "pip", "install", "--quiet", "--target"}, "duckdb_cli"}
)

// into is the registry for a package whose programs land in another folder.
func (r registry) into(bin string) registry {
	r.bin = bin
	return r
}

// debian unpacks a package without installing it, and so needs no root. It keeps its own lists of packages.
var debian = registry{client: "sh", bin: "usr/bin", args: []string{"-ec", `
	mkdir -p "$0/apt/lists/partial" && cd "$0/apt"
	get() { apt-get -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; }
	get update && get download "$@" && dpkg-deb -x ./*.deb "$0" && rm -rf "$0/apt"`}}

var duckdbVersion = strings.TrimPrefix(extension.DuckDBVersion, "v")

// The programs that the project uses.
var (
	Postgres = Tool{
		Program: "initdb", Package: "postgresql=18", from: conda, elsewhere: "/usr/lib/postgresql/*/bin/initdb", Unprivileged: true,
	}
	SeaweedFS = Tool{Program: "weed", Package: "seaweedfs=4.18", from: conda}
	Azurite   = Tool{Program: "azurite-blob", Package: "azurite@3.35.0", from: npm}
	MySQL     = Tool{Program: "mysqld", Package: "mysql-server=9.6", from: conda, private: true, Unprivileged: true}
	Temporal  = Tool{Program: "temporal", Package: "temporalio-cli=1.7", from: conda, private: true}
	Linter    = Tool{Program: "golangci-lint", Package: "golangci-lint=2.12", from: conda}
	// Promtool is for `make soak`. conda-forge's Prometheus comes without it.
	Promtool = Tool{Program: "promtool", Package: "prometheus", from: debian}
	// DuckDB is the shell. The Python module lies in the folder above its own.
	DuckDB = Tool{Program: "duckdb", Package: "duckdb-cli==" + duckdbVersion + " duckdb==" + duckdbVersion, from: pypi, private: true}
	// DuckDB2 is the shell of the release whose files lakectl's DuckDB cannot read.
	DuckDB2 = Tool{Program: "duckdb", Package: "duckdb-cli==2.0.1", from: pypi, private: true}
	// PyIceberg's Python modules, likewise, lie in the folder above its own.
	PyIceberg = Tool{Program: "pyiceberg", Package: "pyiceberg==0.12.0 pyarrow==27.0.0", from: pypi.into("bin"), private: true}
	Spark     = Tool{Program: "spark-sql", Package: "pyspark==4.1.4", from: pypi.into("pyspark/bin"), private: true}
	// Trino is for `make interop`. Its Java lies beside it.
	Trino = Tool{Program: "trino-server", Package: "trino-server=434", from: conda, private: true}
	// IcebergOpenAPI has the client that Apache Polaris generates from the OpenAPI file of Iceberg's REST catalog.
	IcebergOpenAPI = Tool{Program: "apache_polaris", Package: "apache-polaris==1.9.1 jsonschema==4.25.1", from: pypi.into(""), module: true}
	// DuckLakePy reads and writes lakes without DuckDB. The modules that it needs lie beside it.
	DuckLakePy = Tool{
		Program: "ducklakepy", Package: "ducklakepy[postgres,encryption]==0.1.0.dev0 pyarrow==27.0.0 sqlalchemy==2.1.10",
		from: pypi.into(""), module: true,
	}
	// OpenPyXL reads the workbooks that lakectl writes.
	OpenPyXL = Tool{Program: "openpyxl", Package: "openpyxl==3.1.5", from: pypi.into(""), module: true}
	// DBT and SQLMesh are for `make interop`. They run with the DuckDB that lakectl has.
	DBT = Tool{
		Program: "dbt", Package: "dbt-core==1.11.17 dbt-duckdb==1.12.0 duckdb==" + duckdbVersion, from: pypi.into("bin"), private: true,
	}
	SQLMesh = Tool{Program: "sqlmesh", Package: "sqlmesh==0.236.4 duckdb==" + duckdbVersion, from: pypi.into("bin"), private: true}

	Ruff = Tool{Program: "ruff", Package: "ruff==0.17.8", from: pypi.into("bin"), private: true}
	Mypy = Tool{Program: "mypy", Package: "mypy==2.5.0", from: pypi.into(""), module: true}
)

// ForTests lists the tools that tests run.
var ForTests = []Tool{Postgres, SeaweedFS, Temporal, Azurite, MySQL, DuckDB, DuckDB2, PyIceberg, IcebergOpenAPI, DuckLakePy, OpenPyXL}

// Nobody is the user and group id under which root runs an unprivileged program.
const Nobody = 65534

// Credential is the account to run the tool under, or nil for the present one.
func (t Tool) Credential() *syscall.Credential {
	if t.Unprivileged && os.Geteuid() == 0 {
		return &syscall.Credential{Uid: Nobody, Gid: Nobody}
	}
	return nil
}

var separators = regexp.MustCompile(`[][=@, ]+`)

// Ensure returns the program's path: from PATH, from the cache, or newly installed there.
func (t Tool) Ensure(ctx context.Context) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, separators.ReplaceAllString(t.Package, "-"))
	if path, ok := t.find(ctx, prefix); ok {
		return path, nil
	}
	client, err := exec.LookPath(t.from.client)
	if err != nil {
		return "", fmt.Errorf("%s is not installed: install %s, or install %s to have it fetched", t.Program, t.Package, t.from.client)
	}
	unlock, err := lock(cache)
	if err != nil {
		return "", err
	}
	defer unlock()
	if path, ok := t.find(ctx, prefix); ok {
		return path, nil
	}
	if err := t.install(ctx, client, prefix); err != nil {
		return "", err
	}
	if path, ok := t.find(ctx, prefix); ok {
		return path, nil
	}
	return "", fmt.Errorf("%s was installed in %s but does not run", t.Program, prefix)
}

const installedStamp = ".installed"

func (t Tool) find(ctx context.Context, prefix string) (string, bool) {
	installed := filepath.Join(prefix, t.from.bin, t.Program)
	_, unstamped := os.Stat(filepath.Join(prefix, installedStamp))
	if t.module {
		return installed, unstamped == nil
	}
	var candidates []string
	if !t.private {
		candidates = append(candidates, t.Program)
	}
	if unstamped == nil {
		candidates = append(candidates, installed)
	}
	others, _ := filepath.Glob(t.elsewhere)
	slices.Reverse(others)
	for _, candidate := range append(candidates, others...) {
		if path, err := exec.LookPath(candidate); err == nil && t.usable(ctx, path) {
			return path, true
		}
	}
	return "", false
}

// usable rules out a copy in a folder that the unprivileged account cannot enter.
func (t Tool) usable(ctx context.Context, path string) bool {
	if t.Credential() == nil {
		return true
	}
	probe := exec.CommandContext(ctx, path, "--version")
	probe.Dir, probe.SysProcAttr = "/", &syscall.SysProcAttr{Credential: t.Credential()}
	return probe.Run() == nil
}

func (t Tool) install(ctx context.Context, client, prefix string) error {
	fmt.Fprintf(os.Stderr, "installing %s into %s\n", t.Package, prefix)
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	create := exec.CommandContext(ctx, client, slices.Concat(t.from.args, []string{prefix}, strings.Fields(t.Package))...)
	if output, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("installing %s: %w\n%s", t.Package, err, output)
	}
	return os.WriteFile(filepath.Join(prefix, installedStamp), nil, 0o644)
}

// cacheDir is outside root's home, which the account that runs PostgreSQL cannot enter.
func cacheDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache/lakectl-tools", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "lakectl-tools"), err
}

// lock keeps test processes that start together from installing into one folder.
func lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
