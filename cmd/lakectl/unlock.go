package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newUnlockCommand(a *app) *cobra.Command {
	var options maintenance.UnlockOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Clear the leases of a maintenance run that has died",
		Long: `Clear the leases of a maintenance run that has died.

This is rarely needed. A lease ends within a minute of its run, and at once if
that was on the same machine.`,
		Example: "  lakectl unlock\n  lakectl unlock --force",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			lake, err := a.open(cmd, !dryRun)
			if err != nil {
				return err
			}
			plan, err := maintenance.PlanUnlock(cmd.Context(), lake, options)
			if err != nil {
				return err
			}
			report, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
			return a.report(cmd, report, err, func(t *ui.Text) {
				if len(report.Runs) == 0 {
					t.Line("No run holds a lease.")
				}
				for _, run := range report.Runs {
					verb := "Left"
					if run.Cleared {
						verb = tense(dryRun, "Would clear", "Cleared")
					}
					t.Line("%s %s of %s.", verb, ui.Plural(run.Leases, "lease"), run.Holder)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&options.Force, "force", false,
		"also clear the leases of a run that may be alive, which can then commit nothing more")
	addDryRun(cmd, &dryRun)
	return cmd
}
