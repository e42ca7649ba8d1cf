package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandHasASummaryAndExamples(t *testing.T) {
	eachCommand(newRootCommand(&app{}), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "lakectl") {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
	})
}

func TestHelpFitsANarrowTerminal(t *testing.T) {
	const width = 60
	eachCommand(newRootCommand(&app{}), func(cmd *cobra.Command) {
		for line := range strings.SplitSeq(helpText(cmd, width), "\n") {
			if len(line) > width && !strings.Contains(cmd.Example+"\n  "+cmd.UseLine(), line) { // commands stay whole, to be copied
				t.Errorf("%s: %s", cmd.CommandPath(), line)
			}
		}
	})
}
