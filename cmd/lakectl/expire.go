package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newExpireCommand(a *app) *cobra.Command {
	return stepCommand(a, maintenance.Expire, &cobra.Command{
		Use:   "expire",
		Short: "Forget old snapshots",
		Long: `Forget old snapshots, and queue the files that only they needed for cleanup.

The newest snapshot stays, as do the one in force at the cutoff and all that are
tagged or held. With both --retain and --keep-last, a snapshot stays if either
keeps it. With no retention set anywhere, nothing expires.`,
		Example: `  lakectl expire --retain 7d --dry-run
  lakectl expire --keep-last 100
  lakectl expire --snapshot 41 --snapshot 42`,
	},
		(*cli.MaintenanceFlags).AddExpire,
		(*cli.MaintenanceFlags).AddAllowRecent,
		(*cli.MaintenanceFlags).AddDeleteExternal)
}
