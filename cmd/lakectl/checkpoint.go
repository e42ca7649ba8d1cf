package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newCheckpointCommand(a *app) *cobra.Command {
	var flags maintenanceFlags
	var skip []string
	var backupFlags checkpointBackup
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Flush, expire, compact and clean up",
		Long: `Run flush, expire, compact and cleanup --orphans, in that order.

It is safe to run beside writers and other checkpoints, and to kill. A table
that fails does not stop the others: the report names it, and the exit code is 3.
A dry run plans each step on the lake as it is now.`,
		Example: `  lakectl checkpoint
  lakectl checkpoint --retain 7d --dry-run
  lakectl checkpoint -q --max-duration 30m --skip cleanup`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options(a, cmd)
			if err != nil {
				return err
			}
			for _, step := range skip {
				options.Skip = append(options.Skip, maintenance.Step(step))
			}
			lake, err := a.open(cmd, !flags.dryRun)
			if err != nil {
				return err
			}
			backup, err := backupFlags.run(a, cmd, lake, flags.dryRun)
			if err != nil {
				return err
			}
			checkpoint := maintenance.Checkpoint
			if flags.dryRun {
				checkpoint = maintenance.PlanCheckpoint
			}
			report, err := checkpoint(cmd.Context(), lake, options)
			if backup != nil {
				return a.reportWithBackup(cmd, backup, report, err)
			}
			return a.reportMaintenance(cmd, report, err)
		},
	}
	flags.addTables(cmd)
	flags.addExpire(cmd)
	flags.addCompact(cmd)
	flags.addCleanup(cmd)
	flags.addAllowRecent(cmd)
	flags.addDeleteExternal(cmd)
	backupFlags.add(cmd)
	addDryRun(cmd, &flags.dryRun)
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "leave out a `STEP`: flush, expire, compact or cleanup; repeatable")
	_ = cmd.Flags().MarkHidden("orphans") // always on here
	_ = cmd.RegisterFlagCompletionFunc("skip", cobra.FixedCompletions([]string{"flush", "expire", "compact", "cleanup"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
