package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
)

var update = flag.Bool("update", false, "rewrite the expected output in transcripts")

func TestMain(m *testing.M) {
	testscript.Main(laketest.Suite{M: m, OneThread: true}, map[string]func(){"lakectl": main, "parse-lakectl": parseOnly})
}

// TestScript runs each transcript in testdata/script once, in an empty folder.
// Besides testscript's own commands, a transcript has:
//
//	exits N PROGRAM ARG...     run a program that must exit with code N
//	stock [-c LOCATION] SQL    run statements in a plain DuckDB attached to the lake, creating it if absent
//	rows [-c LOCATION] QUERY   the same for one query, with its rows on stdout as a|b
//	need postgres|s3|shared    set $POSTGRES to an empty database, $S3 to an empty prefix, or $SHARED; gcs and azure are like s3
//	capture NAME               set a variable to the last command's stdout
//
// The lake of stock and rows is $LAKECTL_CATALOG, or else lake.ducklake.
func TestScript(t *testing.T) {
	t.Parallel()
	testscript.Run(t, transcripts("testdata/script", nil, func(*testscript.Env) {}))
}

// TestReleases opens what earlier releases have stored. $ARCHIVES is the folder that has it.
func TestReleases(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Abs("testdata/release")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, transcripts(archives, nil, func(env *testscript.Env) { env.Setenv("ARCHIVES", archives) }))
}

// TestBackends runs each transcript in testdata/backends on two kinds of catalog, or [laketest.Everywhere] on all.
// $LAKECTL_CATALOG and $DATA name a place that holds no lake yet. The
// conditions are [duckdb], [sqlite], [postgres], [quack], and [s3] when $DATA is in a bucket of any store.
func TestBackends(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/backends/*.txtar")
	must(t, err)
	for nth, traits := range [][]string{
		{laketest.KindDuckDB},
		{laketest.KindSQLite, "s3", "gcs"},
		{laketest.KindPostgres, "s3"},
		{laketest.KindQuack, "s3", "azure"},
	} {
		t.Run(strings.Join(traits, "+"), func(t *testing.T) {
			t.Parallel()
			params := transcripts("", traits, func(env *testscript.Env) {
				place := laketest.NewPlace(env.T().(testing.TB), traits[0])
				if store, remote := stores[traits[len(traits)-1]]; remote {
					place.DataPath = store(env.T().(testing.TB))
				}
				env.Setenv("LAKECTL_CATALOG", place.Catalog)
				env.Setenv("DATA", place.DataPath)
			})
			for i, file := range files {
				if (i+nth)%2 == 0 || laketest.Everywhere() || *update {
					params.Files = append(params.Files, file)
				}
			}
			testscript.Run(t, params)
		})
	}
}

var stores = map[string]func(testing.TB) string{"s3": laketest.S3, "gcs": laketest.GCS, "azure": laketest.Azure}

type testKey struct{}

func transcripts(dir string, traits []string, setup func(*testscript.Env)) testscript.Params {
	return testscript.Params{
		Dir:           dir,
		UpdateScripts: *update,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "stock": stock, "rows": rows, "need": need, "capture": capture,
		},
		Condition: func(name string) (bool, error) {
			if name != "s3" && name != laketest.KindQuack && !slices.Contains(laketest.Kinds, name) {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return slices.Contains(traits, name), nil
		},
		Setup: func(env *testscript.Env) error {
			setup(env)
			env.Values[testKey{}] = env.T()
			variables, err := programEnv()
			env.Vars = append(env.Vars, variables...)
			return err
		},
	}
}

// programEnv is what lakectl needs of an environment, which has no home folder in which to find extensions.
func programEnv() (env []string, err error) {
	var path string
	for _, name := range extension.Names() {
		if path, err = extension.Ensure(context.Background(), name, nil); err != nil {
			return nil, err
		}
	}
	return append(laketest.Env(), "TZ=UTC", "USER=etl",
		"PIP_INDEX_URL="+os.Getenv("PIP_INDEX_URL"), "LAKECTL_EXTENSION_DIR="+filepath.Dir(path)), nil
}

// exits exists because testscript's "! exec" accepts any failure, a panic included.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits N PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		code = failure.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("exit code %d, want %s and no stack trace", code, args[0])
	}
}

func stock(ts *testscript.TestScript, negated bool, args []string) {
	db, sql := attachStock(ts, args)
	defer db.Close()
	expect(ts, negated, db.Try(sql))
}

func rows(ts *testscript.TestScript, negated bool, args []string) {
	db, sql := attachStock(ts, args)
	defer db.Close()
	result, err := db.TryRows(sql)
	out := ts.Stdout()
	for _, row := range result {
		fmt.Fprintln(out, strings.Join(row, "|"))
	}
	expect(ts, negated, err)
}

func expect(ts *testscript.TestScript, wantFailure bool, err error) {
	if err != nil {
		fmt.Fprintln(ts.Stderr(), err)
	}
	if (err != nil) != wantFailure {
		ts.Fatalf("the error is %v", err)
	}
}

func attachStock(ts *testscript.TestScript, args []string) (*laketest.DuckDB, string) {
	place := laketest.Place{Kind: laketest.KindDuckDB, Catalog: ts.Getenv("LAKECTL_CATALOG"), DataPath: ts.Getenv("DATA")}
	if len(args) == 3 && args[0] == "-c" {
		place.Catalog, place.DataPath, args = args[1], "", args[2:]
	}
	if len(args) != 1 {
		ts.Fatalf("usage: stock|rows [-c LOCATION] SQL")
	}
	switch path, isSQLite := strings.CutPrefix(place.Catalog, "sqlite:"); {
	case isSQLite:
		place.Kind, place.Catalog = laketest.KindSQLite, "sqlite:"+ts.MkAbs(path)
	case strings.HasPrefix(path, "postgres"):
		place.Kind = laketest.KindPostgres
	case strings.HasPrefix(path, "quack:"):
		place.Kind = laketest.KindQuack
	case path == "":
		place.Catalog = ts.MkAbs("lake.ducklake")
	case !strings.Contains(path, ":"):
		place.Catalog = ts.MkAbs(path)
	}
	db := laketest.Stock(ts.Value(testKey{}).(testing.TB), place)
	if ts.Getenv("S3") != "" {
		db.Load("httpfs")
	}
	return db, args[0]
}

func need(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	for _, what := range args {
		switch what {
		case "postgres":
			ts.Setenv("POSTGRES", laketest.Postgres(t))
		case "s3":
			ts.Setenv("S3", laketest.S3(t))
		case "gcs", "azure":
			ts.Setenv(strings.ToUpper(what), stores[what](t))
		case "shared":
			ts.Setenv("SHARED", laketest.Shared(t, ""))
		default:
			ts.Fatalf("usage: need postgres|s3|gcs|azure|shared")
		}
	}
	for _, entry := range laketest.Env() {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 1 {
		ts.Fatalf("usage: capture NAME")
	}
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}
