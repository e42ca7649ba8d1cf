package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/ui"
)

// notRun has a phrase of the examples that are only parsed against the command tree, each with the reason.
var notRun = map[string]string{
	" rest:":                 "it needs an Iceberg REST catalog; pkg/migrate tests that against a stand-in",
	" glue:":                 "it needs AWS Glue; pkg/migrate tests that against a stand-in",
	" md:":                   "it needs MotherDuck",
	" --tls-cert":            "it listens beyond loopback; internal/iceberg/server tests TLS",
	"LAKECTL_EXTENSION_DIR=": "it would download every extension",
}

var (
	fenced       = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	helpExamples = regexp.MustCompile(`(?s)\nExamples:\n(.*)`)
)

// firstPage creates the lake from which the other tasks go on.
const firstPage = "../../docs/getting-started.md"

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(pages, "../../README.md")
}

// TestTheManualsExamplesRun runs each block of the README and of every page in docs/, the command reference included.
// A page's console blocks run in turn, in the folder that [firstPage] leaves, and must print what they show.
// Every other block runs by itself, in a folder as [newSandbox] fills it.
func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	box := newSandbox(t)
	first, err := os.ReadFile(firstPage)
	must(t, err)
	must(t, os.Mkdir(box.dir, 0o777))
	box.holdTranscript(t, firstPage, string(first))
	started := filepath.Join(t.TempDir(), "started")
	must(t, os.CopyFS(started, os.DirFS(box.dir)))
	must(t, os.CopyFS(started+"/warehouse", os.DirFS(box.sample+"/warehouse")))

	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		must(t, err)
		name := filepath.Base(page)
		if page != firstPage && len(transcriptOf(string(text))) > 0 {
			t.Run("console/"+name, func(t *testing.T) {
				box.fill(t, started)
				box.holdTranscript(t, page, string(text))
			})
		}
		for _, block := range examplesOf(t, page, string(text)) {
			t.Run(name, func(t *testing.T) { box.run(t, block) })
		}
	}
}

// examplesOf returns a page's blocks as shell, after checking those that are something else.
func examplesOf(t *testing.T, page, text string) (blocks []string) {
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		switch language, block := match[1], match[2]; language {
		case "sh":
			blocks = append(blocks, block)
		case "console": // see holdTranscript
		case "text":
			if examples := helpExamples.FindStringSubmatch(block); examples != nil {
				blocks = append(blocks, examples[1])
			}
		case "sql", "toml":
			file := filepath.Join(t.TempDir(), "example")
			must(t, os.WriteFile(file, []byte(block), 0o600))
			if language == "sql" {
				blocks = append(blocks, "lakectl init\nlakectl exec -f "+file+"\n")
			} else if _, err := config.Profiles(file); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		default:
			if language != "go" || page != goPage {
				t.Errorf("%s has a block of %q, which nothing checks", page, language)
			}
		}
	}
	return blocks
}

const goPage = "../../docs/go-api.md"

func TestTheManualsGoProgramPrintsWhatItSays(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(goPage)
	must(t, err)
	var program, want string
	for _, match := range fenced.FindAllStringSubmatch(string(page), -1) {
		if match[1] == "go" {
			program += match[2]
		}
		want = match[2] // the last block
	}
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "shop")
	must(t, os.WriteFile(source, []byte(program), 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	run := exec.CommandContext(t.Context(), binary)
	run.Dir = dir
	if got, err := run.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("error %v, and the output:\n%s\nwant:\n%s", err, got, want)
	}
}

// parseOnly is a program that takes lakectl's command line, and runs nothing.
func parseOnly() {
	root := newRootCommand(&cli.App{Console: ui.New(os.Stdout, os.Stderr)})
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.Annotations[cli.NeedsSubcommand] == "" {
			cmd.RunE = func(*cobra.Command, []string) error { return nil }
		}
	})
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(cli.ExitUsage)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
