package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var shellExample = regexp.MustCompile("(?s)```sh\n(.*?)```")

// The pages are one story, told in this order.
func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	script := []byte("exec sh -ex examples.sh\n-- examples.sh --\n")
	for _, page := range []string{"getting-started", "audit-and-undo", "configuration", "maintenance", "install"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		examples := shellExample.FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Fatalf("%s has no examples: %v", page, err)
		}
		for _, example := range examples {
			script = append(script, example[1]...)
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "manual.txtar"), script, 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, transcripts(dir, nil, func(*testscript.Env) {}))
}
