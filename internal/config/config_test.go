package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/problem"
)

// project writes a configuration file and moves to a folder below it.
func project(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	written := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600)
	if err := errors.Join(written, os.Mkdir(filepath.Join(dir, "below"), 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(dir, "below"))
	return dir
}

func TestPrecedence(t *testing.T) {
	dir := project(t, "\ufeff"+strings.ReplaceAll(`catalog = "sqlite:data/lake.db"
metadata_schema = "top"
threads = 2
[lakes.prod]
catalog = "postgres://etl:${PW}@db/lake"
threads = 8
[lakes.keys]
catalog = "postgres:host=db password=${PW}"
[lakes.unused]
catalog = "${NOT_SET}"
`, "\n", "\r\n"))
	t.Setenv("PW", "p@ss w'/")
	const prod = "postgres://etl:p%40ss%20w%27%2F@db/lake"
	for name, c := range map[string]struct {
		flags Flags
		env   map[string]string
		want  Settings
	}{
		"file": {want: Settings{Catalog: "sqlite:" + dir + "/data/lake.db", MetadataSchema: "top", Threads: 2}},
		"environment": {
			env:  map[string]string{"LAKECTL_CATALOG": "e", "LAKECTL_THREADS": "3"},
			want: Settings{Catalog: "e", Threads: 3},
		},
		"profile": {
			flags: Flags{Lake: "prod"},
			env:   map[string]string{"LAKECTL_CATALOG": "e", "LAKECTL_METADATA_SCHEMA": "e"},
			want:  Settings{Catalog: prod, Threads: 8},
		},
		"profile variable":  {env: map[string]string{"LAKECTL_LAKE": "prod"}, want: Settings{Catalog: prod, Threads: 8}},
		"password as a key": {flags: Flags{Lake: "keys"}, want: Settings{Catalog: `postgres:host=db password='p@ss w\'/'`, Threads: 2}},
		"flag": {
			flags: Flags{Settings: Settings{Catalog: "f", Threads: 1}, Lake: "prod"},
			env:   map[string]string{"LAKECTL_THREADS": "3"},
			want:  Settings{Catalog: "f", Threads: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for key, value := range c.env {
				t.Setenv(key, value)
			}
			if got, err := Resolve(c.flags); err != nil || got != c.want {
				t.Errorf("got %+v, %v; want %+v", got, err, c.want)
			}
		})
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"\ncatalgo = 'x'":                                  `line 2: unknown key "catalgo" did you mean catalog?`,
		"[lakes.a]\nthread = 1":                            `did you mean threads?`,
		"[lake.a]\ncatalog = 'x'":                          `did you mean lakes?`,
		"threads = 'two'":                                  "line 1: the value is of the wrong type",
		"catalog = postgres://u:hunter2@h":                 "line 1",
		"catalog = '${NOT_SET}'":                           "export NOT_SET",
		"memory_limit = 'lots'":                            "not a size",
		"default_lake = 'prd'\n[lakes.prod]\ncatalog='x'":  `did you mean prod?`,
		"[lakes.a]\ncatalog = 'x'\n[lakes.b]\ncatalog='y'": "--lake with one of a, b",
		"[lakes.a]\nthreads = 1":                           "has no catalog",
	} {
		project(t, text)
		_, err := Resolve(Flags{})
		if !errors.Is(err, problem.ErrUsage) {
			t.Fatalf("%q: %v", text, err)
		}
		if got := err.Error() + " " + problem.HintOf(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestWriteRoundTripsAndNeverReplaces(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	if err := Write(path, Settings{Catalog: `it's "${odd}".ducklake`}); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, Settings{Catalog: "other"}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second write gave %v", err)
	}
	if got, err := Resolve(Flags{File: path}); err != nil || got.Catalog != filepath.Join(dir, `it's "${odd}".ducklake`) {
		t.Errorf("got %+v, %v", got, err)
	}
}
