package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

func newUpgradeCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Bring a lake of an older format up to date",
		Long: `Back up a catalog of an older DuckLake format, and migrate it in one transaction.

Stop its clients first: those that know only the older format cannot open it
afterwards. A catalog that is a file or on a Quack server is tried in a copy
first, also by --dry-run.`,
		Example: "  lakectl upgrade --dry-run\n  lakectl upgrade",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			location, options, err := a.LakeOptions()
			if err != nil {
				return err
			}
			upgrade, err := lifecycle.PlanUpgrade(cmd.Context(), location, options)
			if err != nil {
				return err
			}
			if !dryRun {
				if err := upgrade.Apply(cmd.Context()); err != nil {
					return err
				}
			}
			return a.report(cmd, upgrade, nil, func(t *ui.Text) {
				if upgrade.From == upgrade.To {
					t.Line("The lake already has format %s.", upgrade.To)
					return
				}
				t.Good("%s the lake from format %s to %s: %s.",
					tense(dryRun, "Would upgrade", "Upgraded"), upgrade.From, upgrade.To, cli.DescribeContents(upgrade.Contents))
				t.Fields("backup", upgrade.Backup)
			})
		},
	}
	addDryRun(cmd, &dryRun)
	return cmd
}
