package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

func TestEveryRemedyIsGivenAsAFlagOrCommandThatExists(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../../internal/remedy/remedy.go")
	if err != nil {
		t.Fatal(err)
	}
	// Two remedies with the same words would not compile as keys of the map.
	if declared := strings.Count(string(source), ` Name = "`); declared != len(cli.FlagNames) {
		t.Errorf("%d remedies are declared, and the command has words for %d", declared, len(cli.FlagNames))
	}
	known := map[string]bool{}
	var collect func(*cobra.Command)
	collect = func(cmd *cobra.Command) {
		known[cmd.CommandPath()] = true
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { known["--"+flag.Name], known["-"+flag.Shorthand] = true, true })
		for _, below := range cmd.Commands() {
			collect(below)
		}
	}
	collect(newRootCommand(&cli.App{}))
	for name, words := range cli.FlagNames {
		named := regexp.MustCompile(`(^| )--?[a-z][a-z0-9-]*|lakectl [a-z]+`).FindAllString(words, -1)
		exists := func(word string) bool { return known[strings.TrimSpace(word)] }
		if name.String() != words || len(named) == 0 || len(slices.DeleteFunc(named, exists)) > 0 {
			t.Errorf("%s is given as %s", string(name), name)
		}
	}
}
