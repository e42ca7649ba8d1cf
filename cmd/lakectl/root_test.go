package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandHasASummaryAndExamples(t *testing.T) {
	eachCommand(newRootCommand(&cli.App{}), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "lakectl") {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
	})
}

func TestHelpFitsANarrowTerminal(t *testing.T) {
	const width = 60
	eachCommand(newRootCommand(&cli.App{}), func(cmd *cobra.Command) {
		for line := range strings.SplitSeq(cli.HelpText(cmd, width), "\n") {
			if len(line) > width && !strings.Contains(cmd.Example+"\n  "+cmd.UseLine(), line) { // commands stay whole, to be copied
				t.Errorf("%s: %s", cmd.CommandPath(), line)
			}
		}
	})
}

// run runs a command line in this process, and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return cli.Run(ctx, newRootCommand, args, stdin, stdout, stderr)
}
