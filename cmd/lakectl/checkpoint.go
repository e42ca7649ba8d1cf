package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

func newCheckpointCommand(a *app) *cobra.Command {
	var flags cli.CheckpointFlags
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Flush, expire, compact and clean up",
		Long: `Run flush, expire, compact and cleanup --orphans, in that order. Before those it
deletes the rows that are past their table's retention; see 'lakectl retention'.

With --table, --retain shortens the history of those tables alone.

It is safe to run beside writers and other checkpoints, and to kill. A table
that fails does not stop the others: the report names it, and the exit code is 3.
A dry run plans each step on the lake as it is now.`,
		Example: `  lakectl checkpoint
  lakectl checkpoint --retain 7d --dry-run
  lakectl checkpoint -q --max-duration 30m --skip cleanup`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.Run(a.App, cmd, flags.Here)
		},
	}
	flags.Add(cmd)
	a.completeTableFlag(cmd)
	flags.Backup.Add(cmd)
	addDryRun(cmd, &flags.DryRun)
	return cmd
}
