package main

import (
	"github.com/spf13/cobra"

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
	}, (*maintenanceFlags).addCleanup, (*maintenanceFlags).addAllowRecent, (*maintenanceFlags).addDeleteExternal)
}

func (f *maintenanceFlags) addCleanup(cmd *cobra.Command) {
	cmd.Flags().Var(&f.grace, "grace", "delete only files unneeded for this long (default the lake's delete_older_than, or 2d)")
	cmd.Flags().BoolVar(&f.Orphans, "orphans", false, "also delete files that a failed write left in a table's folder")
	cmd.Flags().BoolVar(&f.AllowManyOrphans, "allow-many-orphans", false, "go on even if most of a table's folder looks orphaned")
	cmd.Flags().BoolVar(&f.TakeOver, "take-over", false, "make this catalog the owner of the data path, after a restore or a move")
}
