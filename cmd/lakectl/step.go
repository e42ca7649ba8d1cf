package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// stepCommand completes the command of one step.
func stepCommand(a *app, step maintenance.Step, cmd *cobra.Command, groups ...func(*cli.MaintenanceFlags, *cobra.Command)) *cobra.Command {
	flags := &cli.MaintenanceFlags{}
	for _, add := range groups {
		add(flags, cmd)
	}
	addDryRun(cmd, &flags.DryRun)
	a.completeTableFlag(cmd)
	cmd.Args = argsBetween(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := flags.Options(a.App, cmd)
		if err != nil {
			return err
		}
		lake, err := a.open(cmd, !flags.DryRun)
		if err != nil {
			return err
		}
		a.LimitHeap()
		plan, err := maintenance.PlanStep(cmd.Context(), lake, step, options)
		if err != nil {
			return err
		}
		report, err := cli.PreviewOrApply(cmd.Context(), plan, flags.DryRun)
		return a.ReportMaintenance(cmd, report, err)
	}
	return cmd
}
