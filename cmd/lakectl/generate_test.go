package main

import (
	"os"
	"testing"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generatedFiles(newRootCommand(&cli.App{}))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile("../../" + name); err != nil || string(got) != want {
			t.Errorf("%s is stale; run `make generate`", name)
		}
	}
}
