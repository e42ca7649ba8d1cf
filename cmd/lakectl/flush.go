package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

func newFlushCommand(a *app) *cobra.Command {
	return stepCommand(a, maintenance.Flush, &cobra.Command{
		Use:   "flush",
		Short: "Move inlined rows and deletes to Parquet files",
		Long: `Move inlined rows and deletes to Parquet files.

DuckLake keeps small inserts and deletes in the catalog. A flush writes them out
and leaves every snapshot as it was. It refuses a table rather than round a value.`,
		Example: `  lakectl flush
  lakectl flush --table 'events_*' --dry-run`,
	}, (*cli.MaintenanceFlags).AddTables)
}
