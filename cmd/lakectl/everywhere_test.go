package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

// TestEveryCommand runs testdata/everywhere on an encrypted lake over Quack, and on a catalog in a bucket.
// With LAKECTL_EVERYWHERE set it runs on the other catalogs and stores too. Each part of a place's name is a condition.
//
//	unpushed PROGRAM ARG...    run a program, after which a catalog in a bucket must have the same ETag
//	pick NAME PATTERN          set a variable to the pattern's group in the last command's stdout
func TestEveryCommand(t *testing.T) {
	t.Parallel()
	places := []string{"quack+encrypted"}
	if laketest.Everywhere() {
		places = append(places, "bucket+s3", "bucket+gcs", "bucket+azure", "sqlite+azure", "postgres+gcs", "quack+s3", "duckdb")
	}
	for _, name := range places {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			traits := strings.Split(name, "+")
			params := transcripts("testdata/everywhere", traits, func(env *testscript.Env) { setUpEverywhere(env, traits) })
			params.Condition = func(name string) (bool, error) { return slices.Contains(traits, name), nil }
			params.Cmds["unpushed"], params.Cmds["pick"] = unpushed, pick
			testscript.Run(t, params)
		})
	}
}

func setUpEverywhere(env *testscript.Env, traits []string) {
	t := env.T().(testing.TB)
	place := laketest.NewPlace(t, strings.Replace(traits[0], "bucket", laketest.KindDuckDB, 1))
	if len(traits) > 1 && stores[traits[1]] != nil {
		place.DataPath = stores[traits[1]](t)
	}
	if traits[0] == "bucket" {
		place.Catalog = stores[traits[1]](t) + "lake.ducklake"
	}
	env.Setenv("LAKECTL_CATALOG", place.Catalog)
	env.Setenv("DATA", place.DataPath)

	orders := icebergtest.New(t, env.WorkDir+"/warehouse/orders", "1 id long")
	orders.Commit(orders.Data("FROM range(3) r(id)"))
	orders.Save()
	db := laketest.Plain(t)
	defer db.Close()
	db.Exec(strings.ReplaceAll(`COPY (FROM range(4) r(id)) TO '@/numbers' (FORMAT parquet, PER_THREAD_OUTPUT);
		COPY (FROM range(5) r(id)) TO '@/events/0.parquet';
		ATTACH '@/shop.duckdb'; CREATE TABLE shop.prices AS FROM range(6) r(id)`, "@", env.WorkDir))
	log := env.WorkDir + "/events/_delta_log/00000000000000000000.json"
	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	size := db.Text("SELECT size FROM read_blob(" + laketest.Quote(env.WorkDir+"/events/0.parquet") + ")")
	if err := os.WriteFile(log, []byte(strings.Replace(string(text), "SIZE", size, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
}

func pick(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func unpushed(ts *testscript.TestScript, _ bool, args []string) {
	etag := func() string {
		location := ts.Getenv("LAKECTL_CATALOG")
		if !strings.HasSuffix(location, ".ducklake") || storage.IsLocal(location) {
			return ""
		}
		object, err := storage.New().Stat(ts.Value(testKey{}).(testing.TB).Context(), location)
		ts.Check(err)
		return object.ETag
	}
	before := etag()
	ts.Check(ts.Exec(args[0], args[1:]...))
	if etag() != before {
		ts.Fatalf("the catalog was uploaded, although nothing changed")
	}
}

func TestTheTranscriptHasEveryCommand(t *testing.T) {
	text, err := os.ReadFile("testdata/everywhere/commands.txtar")
	if err != nil {
		t.Fatal(err)
	}
	lakeless := []string{"completion", "extensions", "generate", "help", "version"}
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if slices.Contains(lakeless, cmd.Name()) {
				continue
			}
			visit(cmd)
			if !cmd.HasSubCommands() && !regexp.MustCompile(`(?m)^[^#]*?`+cmd.CommandPath()+`\b`).Match(text) {
				t.Errorf("%s is not run on every catalog", cmd.CommandPath())
			}
		}
	}
	visit(newRootCommand(&cli.App{}))
}
