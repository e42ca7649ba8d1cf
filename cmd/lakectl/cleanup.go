package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newCleanupCommand(a *app) *cobra.Command {
	return stepCommand(a, maintenance.Cleanup, &cobra.Command{
		Use:   "cleanup",
		Short: "Delete files that nothing needs",
		Long: `Delete files that nothing needs.

A file goes only if it is past the grace period, lies under the lake's data path,
and no catalog row or hold names it. Nothing is deleted while files that the lake
needs are missing, or if this catalog is a copy of the one that owns the data path.`,
		Example: `  lakectl cleanup --dry-run
  lakectl cleanup --orphans --grace 7d`,
	},
		(*cli.MaintenanceFlags).AddCleanup,
		(*cli.MaintenanceFlags).AddAllowRecent,
		(*cli.MaintenanceFlags).AddDeleteExternal)
}
